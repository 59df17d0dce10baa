"""Splits a plan over several jobs, and joins their results.

A shard holds whole suites, and gets its part of the budget and of the 5% chance of a false alarm. The parts
add up to those of a single run.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from caliper_ci.changes.fingerprint import digest, suite_key
from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.measure.gates import usual_attempts
from caliper_ci.measure.price_guess import DEAR_ATTEMPT
from caliper_ci.results.json_form import from_json
from caliper_ci.results.report_names import RESULT_FILE
from caliper_ci.results.result import Result, Shard, Verdict
from caliper_ci.stages import Plan, ShardPlan
from caliper_ci.verdict.build_result import Findings, build_result
from caliper_ci.verdict.combine import combine
from caliper_ci.verdict.without_a_plan import error_result

MAX_SHARDS = 256
ATTEMPTS_TO_CONFIRM = 12
SHARD_ID = re.compile(r"(?P<number>\d+)/(?P<count>\d+)(:(?P<plan>[0-9a-f]+):(?P<suites>\d+(\.\d+)*))?")
RUN_AGAIN = "Run all of the workflow's jobs again."


def most_shards(plan: Plan) -> int:
    """Each shard has to pay for an attempt to learn the price, so too many would overspend by that alone."""
    return max(1, min(MAX_SHARDS, int(plan.config.max_cost / DEAR_ATTEMPT), plan.config.max_attempts))


def split(plan: Plan, costs: Sequence[float], count: int) -> list[str]:
    """The ids of at most `count` shards of about equal cost, given each suite's."""
    groups, key = _balanced_groups(costs, min(count, most_shards(plan))), _plan_key(plan)
    return [f"{n}/{len(groups)}:{key}:{'.'.join(map(str, group))}" for n, group in enumerate(groups, 1)]


def select(plan: Plan, shard_id: str) -> Plan:
    """The plan of one shard, from an id that `split` made or from a plain `2/8`."""
    match = SHARD_ID.fullmatch(shard_id)
    if not match or not 1 <= int(match["number"]) <= int(match["count"]):
        fix = "Give one that `plan --shards` printed, or N/COUNT."
        raise BadInput(Problem(f"'{shard_id}' names no shard.", fix))
    number, count = int(match["number"]), int(match["count"])
    usual = [usual_attempts(plan, planned) for planned in plan.suites]
    key = _plan_key(plan)
    if match["plan"]:
        indices = [int(index) for index in match["suites"].split(".")]
        if match["plan"] != key or max(indices) >= len(plan.suites):
            cause = "This shard belongs to another plan: the commits or settings differ."
            raise CannotMeasure(Problem(cause, RUN_AGAIN))
    else:
        groups = _balanced_groups(usual, min(count, most_shards(plan)))
        indices = groups[number - 1] if number <= len(groups) else []

    budget_share = _budget_share(plan, usual, indices, min(count, most_shards(plan), max(len(usual), 1)))
    compared = sum(planned.baseline.is_run for planned in plan.suites)
    shard = Shard(
        number=number,
        count=count,
        plan=key,
        suites=tuple(indices),
        total_suites=len(plan.suites),
        comment_template=plan.origin.comment_template,
    )
    suites = tuple(plan.suites[index] for index in indices)
    return replace(plan, suites=suites, shard=ShardPlan(shard, budget_share, compared))


def _budget_share(plan: Plan, usual: Sequence[int], indices: Sequence[int], shards: int) -> float:
    """Every shard first gets enough for one attempt. The rest goes by what its suites usually take."""
    least = min(max(DEAR_ATTEMPT / plan.config.max_cost, 1 / plan.config.max_attempts), 1 / shards)
    # However small a suite is, a regression in it takes as many attempts to confirm.
    claims = [attempts + ATTEMPTS_TO_CONFIRM for attempts in usual]
    return least + (1 - least * shards) * sum(claims[index] for index in indices) / max(sum(claims), 1)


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
    settings["sets_k"] = plan.config.sets_k
    return digest(plan.origin.base, plan.origin.head, list(map(suite_key, plan.suites)), settings)[:12]


def _balanced_groups(costs: Sequence[float], count: int) -> list[list[int]]:
    """Deals out the suites, by index: the dearest first, each to the group that has least so far."""
    count = min(count, sum(cost > 0 for cost in costs))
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
