"""Splits a plan over several jobs, and joins their results.

A shard holds whole suites. It samples, and sets its bar, as the whole plan does, so the chance of a false
alarm is that of a single run.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from caliper_ci.changes.fingerprint import digest, suite_key
from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.gate.budget import Screening, attempts_to_convict
from caliper_ci.measure.screening import screening_for
from caliper_ci.prepare.planner import Prepared
from caliper_ci.results.result import Result, Shard, Verdict
from caliper_ci.store.earlier_output import RESULT_FILE
from caliper_ci.verdict.combine import combine
from caliper_ci.verdict.exit_code import error_result

MAX_SHARDS = 256
SHARD_ID = re.compile(r"(\d+)/(\d+)(?::([0-9a-f]+):(\d+(?:\.\d+)*))?")
RUN_AGAIN = "Run all of the workflow's jobs again."


def plan_key(prepared: Prepared) -> str:
    settings = prepared.config.model_dump(exclude={"workers", "sandbox", "allow_unisolated"})
    return digest(prepared.base, prepared.head, list(map(suite_key, prepared.plan.suites)), settings)[:12]


def split(prepared: Prepared, costs: Sequence[float], count: int) -> list[str]:
    """Ids of at most `count` shards, from each suite's cost: the dearest first, each to the lightest."""
    groups: list[list[int]] = [[] for _ in range(min(count, MAX_SHARDS, sum(cost > 0 for cost in costs)))]
    loads = [0.0] * len(groups)
    for suite in sorted(range(len(costs)), key=lambda index: -costs[index]) if groups else ():
        lightest = loads.index(min(loads))
        groups[lightest].append(suite)
        loads[lightest] += costs[suite]
    key = plan_key(prepared)
    return [
        f"{n}/{len(groups)}:{key}:{'.'.join(map(str, sorted(group)))}" for n, group in enumerate(groups, 1)
    ]


def select(prepared: Prepared, shard_id: str) -> tuple[Prepared, Shard]:
    """From an id that `split` made, or from a plain `2/8`."""
    match, whole, key = SHARD_ID.fullmatch(shard_id), screening_for(prepared), plan_key(prepared)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise BadInput(
            Problem(f"'{shard_id}' names no shard.", "Give one that `plan --shards` printed, or N/COUNT.")
        )
    number, count, planned_key, listed = int(match[1]), int(match[2]), match[3], match[4]
    if planned_key is None:
        ids = split(prepared, [len(slots) for slots in whole.slots], count)
        listed = ids[number - 1].rpartition(":")[2] if number <= len(ids) else ""
    indices = [int(index) for index in listed.split(".") if index]
    if planned_key not in (None, key) or any(index >= len(whole.slots) for index in indices):
        raise CannotMeasure(
            Problem("This shard belongs to another plan: the commits or settings differ.", RUN_AGAIN)
        )
    suites = [prepared.plan.suites[index] for index in indices]
    slots = tuple(whole.slots[index] for index in indices)
    attempts = sum(len(own) * planned.arms for own, planned in zip(slots, suites, strict=True))
    # An even share of a small budget could confirm nothing, so a shard may go past it by that much.
    needed = (attempts + attempts_to_convict(whole.gated)) / prepared.config.max_attempts
    share = min(max(attempts / max(whole.attempts, 1), needed), 1.0)
    part = Screening(whole.k, slots, attempts, whole.gated, share)
    shard = Shard(number=number, count=count, plan=key, suites=tuple(indices), total_suites=len(whole.slots))
    return replace(prepared.with_suites(suites), screening=part), shard


def merge(folders: Sequence[Path], expected_plan: str | None = None) -> Result:
    results, problems = [], []
    paths = {
        path.resolve()
        for folder in folders
        for path in (folder.rglob(RESULT_FILE) if folder.is_dir() else [folder])
    }
    for path in sorted(filter(Path.is_file, paths)):
        try:
            results.append(Result.model_validate_json(path.read_bytes()))
        except ValidationError:
            problems.append(Problem(f"{path.parent.name}/{path.name} is not a shard's result.", RUN_AGAIN))
    # A shard that stopped before it had a plan has only its problems to give. An earlier merge has nothing.
    results = [r for r in results if r.shard or (r.problems and not r.suites)]
    shards = [result.shard for result in results if result.shard]
    plans = {shard.plan for shard in shards} | ({expected_plan} if expected_plan else set())
    covered = sorted(index for shard in shards for index in shard.suites)
    if len(plans) > 1 or len(set(covered)) < len(covered):
        cause = "The shards' results are not of one plan: commits or settings differ, or a shard is repeated."
        return error_result(CannotMeasure(Problem(cause, RUN_AGAIN)))
    if not shards:
        problems.append(Problem("No shard's result was found.", RUN_AGAIN))
    elif len(covered) < shards[0].total_suites:
        missing = sorted(set(range(1, shards[0].count + 1)) - {shard.number for shard in shards})
        problems.append(Problem(f"Missing the result of shard {', '.join(map(str, missing))}.", RUN_AGAIN))
    if any(result.verdict is Verdict.CANCELLED for result in results):
        results = [result for result in results if result.verdict is not Verdict.CANCELLED]
        problems.append(Problem("A shard was cancelled.", RUN_AGAIN))
    results.sort(key=lambda result: not result.suites)
    return combine([*results, error_result(CannotMeasure(*problems))] if problems else results)
