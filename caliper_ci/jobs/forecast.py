"""The job behind `plan`: what a diff would run, at what cost, and what it could catch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from caliper_ci.agents.registry import missing_features
from caliper_ci.changes.fingerprint import suite_key
from caliper_ci.errors import BadInput, CannotMeasure, ExpectedError
from caliper_ci.gate.budget import USUAL_DOLLARS_AN_ATTEMPT, Budget
from caliper_ci.gate.coins import attempt_with
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.jobs.shards import most_shards, select, split
from caliper_ci.measure.gates import budget_for, open_gate, price_of_pairs, usual_attempts
from caliper_ci.measure.prices import find_prices
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.measure.spend import Spend
from caliper_ci.model import NO_ANSWER, Attempt
from caliper_ci.report.config_changes import config_remarks
from caliper_ci.report.drafts import will_draft, will_fail
from caliper_ci.report.notes import fewer_shards
from caliper_ci.report.problems import unknown_must_pass
from caliper_ci.results.result import Forecast, PlannedRun
from caliper_ci.runner.pools import Job, VirtualPool
from caliper_ci.stages import Plan
from caliper_ci.store.cache import Price
from caliper_ci.verdict.build_result import unused_parts
from caliper_ci.verdict.exit_code import decide
from caliper_ci.verdict.power import Sight, sights

LEAST_SECONDS = 0.001  # a suite that costs nothing would get no shard


def forecast(plan: Plan, shards: int | None = None) -> Forecast:
    impact, prices = plan.impact, find_prices(plan)
    shard_ids = split(plan, _weights(plan, prices), shards) if shards else []
    gates, seen = harmless_run(plan), _sights_by_shard(plan, shard_ids, dollars_an_attempt(prices))
    runs = tuple(
        PlannedRun(
            skill=planned.skill,
            spec=planned.suite.path,
            reason=planned.reason,
            format=planned.suite.format,
            model=str(planned.engine),
            base_model=str(planned.old_engine or ""),
            key=suite_key(planned),
            baseline=planned.baseline,
            tasks=len(planned.suite.tasks),
            sampled_tasks=len(gate.started),
            attempts=attempts_of(gate),
            power=sight.power,
            needed_budget=sight.needed,
        )
        for planned, gate, sight in zip(plan.suites, gates, seen, strict=True)
    )
    seconds, dollars = _expected_costs(runs, prices)
    obstacle = _obstacle(plan)
    rounds = [len(log.planned) for gate in gates for log in gate.started.values()]
    remarks = [
        *config_remarks(plan.origin.config_changes),
        *plan.cautions,
        *plan.notes,
        *price_of_pairs(plan),
    ]
    if shards and len(shard_ids) == most_shards(plan) < min(shards, len(runs)):
        remarks.append(fewer_shards(len(shard_ids)))
    remarks += _on_untested_skills(plan)
    findings = [finding for skill in impact.reviewed for finding in skill.findings]
    return Forecast(
        exit_code=decide(stopped_by=obstacle).exit_code,
        suites=runs,
        untested=impact.untested,
        deleted=impact.deleted,
        inert=impact.inert,
        removed_suites=impact.removed_suites,
        skipped=impact.skipped,
        unused=unused_parts(plan),
        other_tools=dict(impact.other_tools),
        attempts=sum(run.attempts for run in runs),
        max_attempts=plan.config.max_attempts,
        max_cost=float(plan.config.max_cost),
        cost=round(sum(dollars), 2) if dollars else None,
        minutes=round(sum(seconds) / plan.config.workers / 60, 1) if seconds else None,
        k=max(min(rounds, default=plan.config.k), 1),
        shards=tuple(shard_ids),
        problems=obstacle.problems if obstacle else (),
        warnings=(*findings, *impact.warnings, *map(unknown_must_pass, impact.unknown_tasks)),
        notes=tuple(remarks),
    )


def harmless_run(plan: Plan) -> Sequence[SuiteGate]:
    """The suites' gates after a run, within `max_attempts`, in which every attempt passes."""

    def passing(job: Job) -> tuple[Attempt, float]:
        task = plan.suites[job.draw.suite].suite.tasks[job.draw.task]
        attempt = attempt_with((True,) * len(task.checks))
        return replace(attempt, activation_passed=True, agent_ran=job.arm != NO_ANSWER), 0

    gate = open_gate(plan)
    Scheduler(gate, VirtualPool(passing), spend=Spend(budget=Budget(plan.config.max_attempts))).run()
    return gate.suites


def attempts_of(gate: SuiteGate) -> int:
    return sum(attempt.agent_ran for log in gate.logs for attempt in log.all_attempts)


def dollars_an_attempt(prices: Sequence[Price | None]) -> list[float]:
    """For each suite, going by earlier runs or else a guess. It is 0 for a model that has no price."""
    return [price.dollars or 0.0 if price else USUAL_DOLLARS_AN_ATTEMPT for price in prices]


def _sights_by_shard(plan: Plan, shard_ids: Sequence[str], dollars: Sequence[float]) -> list[Sight]:
    """A shard sees only as much as its own part of the budget allows."""
    found = [Sight() for _ in plan.suites]
    for part in [select(plan, shard_id) for shard_id in shard_ids] or [plan]:
        places = part.shard.shard.suites if part.shard else range(len(plan.suites))
        prices = [[dollars[place]] * len(plan.suites[place].suite.tasks) for place in places]
        for place, sight in zip(
            places, sights(part, open_gate(part).suites, budget_for(part), prices), strict=True
        ):
            found[place] = sight
    return found


def _weights(plan: Plan, prices: Sequence[Price | None]) -> list[float]:
    """What each suite asks of its shard: time, if earlier runs tell that of all, or else attempts."""
    attempts = [float(usual_attempts(plan, planned)) for planned in plan.suites]
    seconds = [max(price.seconds, LEAST_SECONDS) for price in prices if price]
    if len(seconds) < len(attempts):
        return attempts
    return [count * each for count, each in zip(attempts, seconds, strict=True)]


def _obstacle(plan: Plan) -> ExpectedError | None:
    """What would keep the plan from running."""
    if plan.impact.errors:
        return BadInput(*plan.impact.errors)
    missing = [problem for each in plan.suites for problem in missing_features(each.engine, each.suite)]
    return CannotMeasure(*missing) if missing else None


def _expected_costs(
    runs: Sequence[PlannedRun], prices: Sequence[Price | None]
) -> tuple[list[float], list[float]]:
    """Each suite's seconds and dollars. A list is empty unless earlier runs give a figure for every suite."""
    seconds, dollars = [], []
    for run, price in zip(runs, prices, strict=True):
        if price is None:
            return [], []
        seconds.append(run.attempts * price.seconds)
        if price.dollars is not None:
            dollars.append(run.attempts * price.dollars)
    return seconds, dollars if len(dollars) == len(runs) else []


def _on_untested_skills(plan: Plan) -> Iterator[str]:
    if to_draft := [skill.change.after.name for skill in plan.untested_under("draft") if skill.original]:
        yield will_draft(to_draft)
    if to_fail := [skill.change.after.name for skill in plan.untested_under("fail")]:
        yield will_fail(to_fail)
