"""Splits a plan over several jobs, and joins their results.

A shard holds whole suites. It samples, and sets its bar, as the whole plan does, so the chance of a false
alarm is that of a single run.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from caliper_ci.changes.fingerprint import digest, suite_key
from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.gate.budget import attempts_to_convict
from caliper_ci.measure.screening import screening_for
from caliper_ci.results.json_form import from_json
from caliper_ci.results.result import Result, Shard, Verdict
from caliper_ci.stages import Plan, ShardPlan
from caliper_ci.store.out_folder import RESULT_FILE
from caliper_ci.verdict.build_result import Findings, build_result
from caliper_ci.verdict.combine import combine
from caliper_ci.verdict.without_a_plan import error_result

MAX_SHARDS = 256
SHARD_ID = re.compile(r"(?P<number>\d+)/(?P<count>\d+)(:(?P<plan>[0-9a-f]+):(?P<suites>\d+(\.\d+)*))?")
RUN_AGAIN = "Run all of the workflow's jobs again."


def split(plan: Plan, costs: Sequence[float], count: int) -> list[str]:
    """The ids of at most `count` shards of about equal cost, given each suite's."""
    groups, key = _balanced_groups(costs, count), _plan_key(plan)
    return [f"{n}/{len(groups)}:{key}:{'.'.join(map(str, group))}" for n, group in enumerate(groups, 1)]


def select(plan: Plan, shard_id: str) -> Plan:
    """The plan of one shard, from an id that `split` made or from a plain `2/8`."""
    match = SHARD_ID.fullmatch(shard_id)
    if not match or not 1 <= int(match["number"]) <= int(match["count"]):
        fix = "Give one that `plan --shards` printed, or N/COUNT."
        raise BadInput(Problem(f"'{shard_id}' names no shard.", fix))
    number, count = int(match["number"]), int(match["count"])
    whole, key = screening_for(plan), _plan_key(plan)
    if match["plan"]:
        indices = [int(index) for index in match["suites"].split(".")]
        if match["plan"] != key or max(indices) >= len(plan.suites):
            cause = "This shard belongs to another plan: the commits or settings differ."
            raise CannotMeasure(Problem(cause, RUN_AGAIN))
    else:
        groups = _balanced_groups([len(slots) for slots in whole.slots], count)
        indices = groups[number - 1] if number <= len(groups) else []

    attempts = sum(len(whole.slots[index]) * plan.suites[index].arms for index in indices)
    # An even share of a small budget could confirm nothing, so a shard may go past it by that much.
    needed = (attempts + attempts_to_convict(whole.gated)) / plan.config.max_attempts
    share = min(max(attempts / max(whole.attempts, 1), needed), 1.0)
    slots = tuple(whole.slots[index] for index in indices)
    screening = replace(whole, slots=slots, attempts=attempts, share=share)
    shard = Shard(
        number=number,
        count=count,
        plan=key,
        suites=tuple(indices),
        total_suites=len(plan.suites),
        comment_template=plan.origin.comment_template,
    )
    suites = tuple(plan.suites[index] for index in indices)
    return replace(plan, suites=suites, shard=ShardPlan(shard, screening))


def merge(folders: Sequence[Path], plan: Plan | None = None) -> Result:
    """Joins the shards' results. With a `plan`, they have to be of that one, and its settled suites join."""
    results, problems = _read_results(folders)
    shards = [result.shard for result in results if result.shard]
    plans = {shard.plan for shard in shards}
    if plan:
        plans.add(_plan_key(plan))
    covered = [index for shard in shards for index in shard.suites]
    if len(plans) > 1 or len(set(covered)) < len(covered):
        cause = "The shards' results are not of one plan: commits or settings differ, or a shard is repeated."
        results, problems = [], [Problem(cause, RUN_AGAIN)]
    elif not shards:
        problems.append(Problem("No shard's result was found.", RUN_AGAIN))
    elif len(covered) < shards[0].total_suites:
        missing = sorted(set(range(1, shards[0].count + 1)) - {shard.number for shard in shards})
        problems.append(Problem(f"Missing the result of shard {', '.join(map(str, missing))}.", RUN_AGAIN))
    if any(result.verdict is Verdict.CANCELLED for result in results):
        problems.append(Problem("A shard was cancelled.", RUN_AGAIN))

    parts = [result for result in results if result.verdict is not Verdict.CANCELLED]
    if plan:
        parts.append(build_result(plan, Findings()))
    if problems:
        parts.append(error_result(CannotMeasure(*problems)))
    # The first part supplies the setup, so it should be one that measured, or at least had a plan.
    return combine(sorted(parts, key=lambda part: (not part.suites, not part.setup.model)))


def _plan_key(plan: Plan) -> str:
    """A hash of all that the jobs of one run have to agree on."""
    settings = plan.config.model_dump(exclude={"workers", "sandbox", "allow_unisolated"})
    return digest(plan.origin.base, plan.origin.head, list(map(suite_key, plan.suites)), settings)[:12]


def _balanced_groups(costs: Sequence[float], count: int) -> list[list[int]]:
    """Deals out the suites, by index: the dearest first, each to the group that has least so far."""
    count = min(count, MAX_SHARDS, sum(cost > 0 for cost in costs))
    if count == 0:
        return []
    groups: list[list[int]] = [[] for _ in range(count)]
    loads = [0.0] * count
    for suite in sorted(range(len(costs)), key=lambda index: -costs[index]):
        lightest = loads.index(min(loads))
        groups[lightest].append(suite)
        loads[lightest] += costs[suite]
    return [sorted(group) for group in groups]


def _read_results(places: Sequence[Path]) -> tuple[list[Result], list[Problem]]:
    paths: set[Path] = set()
    for place in places:
        paths.update(place.rglob(RESULT_FILE) if place.is_dir() else [place])
    results, problems = [], []
    for path in sorted({path.resolve() for path in paths if path.is_file()}):
        try:
            result = from_json(Result, path.read_bytes())
        except ValueError:
            problems.append(Problem(f"{path.parent.name}/{path.name} is not a shard's result.", RUN_AGAIN))
            continue
        # A shard that stopped early has only its problems to give. An earlier merge's result has nothing.
        if result.shard or (result.problems and not result.suites):
            results.append(result)
    return results, problems
