"""The second stage: runs a plan's attempts through its gates, within the budget."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from caliper_ci.agents.registry import refuse_unsupported
from caliper_ci.changes.fingerprint import suite_key
from caliper_ci.errors import Cancelled, CannotMeasure, ExpectedError
from caliper_ci.faults import Fault
from caliper_ci.measure.attempts import AttemptRunner
from caliper_ci.measure.cached_attempts import StoredMemory
from caliper_ci.measure.conditions import conditions_keys
from caliper_ci.measure.gates import budget_for, open_gate, price_of_pairs, usual_attempts
from caliper_ci.measure.judge_trial import try_the_judge
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.measure.prices import save_prices
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.measure.spend import Spend
from caliper_ci.model import BASE, HEAD, SCRIPTED_MODEL
from caliper_ci.proxy.meter import Meter
from caliper_ci.report import notes, problems
from caliper_ci.runner.judge_calls import Judge
from caliper_ci.runner.pools import ThreadPool
from caliper_ci.runner.session import Session, open_session
from caliper_ci.sandbox.base import passed_variables
from caliper_ci.stages import MeasuredSuite, Measurement, Plan, Spent
from caliper_ci.store.cache import Cache
from caliper_ci.store.out_folder import OutFolder


@dataclass(frozen=True)
class CacheUse:
    writes: bool = True
    fresh: bool = False
    """Take no attempt from the cache."""
    reruns: Mapping[str, int] = field(default_factory=dict)
    """By suite key, the comment that last asked for fresh attempts."""


def measure(plan: Plan, use: CacheUse, out: OutFolder, world: OutsideWorld) -> Measurement:
    """Raises an ExpectedError if no attempt can start. What stops a run later is in the measurement."""
    refuse_what_cannot_run(plan, world.environ)
    out.forget_earlier_transcripts()
    gate, spend = open_gate(plan), Spend(budget=budget_for(plan))
    suites = [MeasuredSuite(*both) for both in zip(plan.suites, gate.suites, strict=True)]
    cache = Cache(plan.cache, writable=use.writes) if plan.cache else None
    memory = _stored_memory(plan, cache, use, world.environ) if cache else None
    our_folders = plan.our_folders(out.path)
    meter = Meter(spend.budget.dollars)

    with open_session_for(plan, our_folders, world, meter) as session, world.cancellation.deferred():
        # The judge is tried in the way that it will be asked.
        judged = (task for planned in plan.suites for task in planned.suite.tasks if task.is_judged)
        judge = Judge(session, directly=all(task.rules for task in judged))
        trial = try_the_judge(plan, judge, cache, spend, world.environ, fresh=use.fresh)
        runner = AttemptRunner(plan, session, out, world.progress)
        usual = sum(usual_attempts(plan, planned) for planned in plan.suites)
        world.progress.expect(int(min(usual, spend.budget.attempts)))
        Scheduler(
            gate,
            ThreadPool(runner.run),
            workers=plan.config.workers,
            spend=spend,
            engines=[planned.engine for planned in plan.suites],
            memory=memory,
            stopping=world.cancellation.stopping,
            on_attempt=runner.show,
            on_blamed=runner.save_blame,
        ).run()

    # The meter also has the calls of attempts that were cancelled, but not of an agent that passes it by.
    if meter.dollars is not None and meter.dollars > (spend.dollars or 0):
        spend.dollars = meter.dollars
    spent = replace(spend.total(), tokens=meter.tokens or None, is_estimate=meter.estimated_calls > 0)
    remarks = [*session.notes, *_notes_on_cost(plan, spent, session)]
    if cache:
        save_prices(cache, plan, suites)
        if cache.write_error:
            remarks.append(notes.cache_not_written(cache.write_error))
    stopped_by = Cancelled() if world.cancellation.requested else stop_error(spend.stopped_by, plan)
    isolation = session.sandbox.isolation
    return Measurement(plan, suites, spent, spend.budget, isolation, stopped_by, trial, tuple(remarks))


def _notes_on_cost(plan: Plan, spent: Spent, session: Session) -> list[str]:
    found = price_of_pairs(plan) if spent.limit_reached else []
    unpriced = [session.redact(model) for model in session.meter.unpriced_models if model != SCRIPTED_MODEL]
    passed_the_meter_by = spent.attempts and not (spent.tokens or spent.faults) and spent.dollars is None
    if not plan.rehearse and (unpriced or passed_the_meter_by):
        found.append(notes.no_price(unpriced, plan.config))
    return found


def refuse_what_cannot_run(plan: Plan, environ: Mapping[str, str]) -> None:
    passed = passed_variables(plan.config.pass_env, environ)
    for planned in plan.suites:
        refuse_unsupported(planned.engine, planned.suite, passed)


def open_session_for(
    plan: Plan, hidden: Iterable[Path], world: OutsideWorld, meter: Meter | None = None
) -> AbstractContextManager[Session]:
    """Opens the sandbox and the key proxy. No attempt sees the checkouts, or the `hidden` folders."""
    return open_session(
        plan.config,
        (*plan.engines, *plan.old_engines),
        plan.judge,
        hidden=[*plan.origin.checkouts, *hidden],
        environ=world.environ,
        stopping=world.cancellation.stopping,
        say=world.progress.say,
        declared_urls=plan.declared_urls,
        sealed=plan.from_a_stranger,
        meter=meter,
    )


def stop_error(cause: Fault | Exception | None, plan: Plan) -> ExpectedError | None:
    """What stopped the scheduler, as an error to report. A bug of ours is raised, with its traceback."""
    if cause is None or isinstance(cause, ExpectedError):
        return cause
    if isinstance(cause, Fault):
        return CannotMeasure(problems.run_stopped(cause, plan.key_variables))
    if isinstance(cause, OSError):
        return CannotMeasure(problems.machine_failed(cause))
    raise cause


def _stored_memory(plan: Plan, cache: Cache, use: CacheUse, environ: Mapping[str, str]) -> StoredMemory:
    # A `rerun` command sets aside what was stored before it, though it cannot write the cache itself.
    reruns = [str(use.reruns.get(suite_key(planned), "")) for planned in plan.suites]

    def conditions(arm: str) -> list[str]:
        return [key + rerun for key, rerun in zip(conditions_keys(plan, environ, arm), reruns, strict=True)]

    return StoredMemory(
        cache,
        plan.suites,
        conditions(HEAD),
        base_conditions=conditions(BASE) if plan.old_engines else (),
        fresh=use.fresh,
        uses_baselines=plan.origin.lift is None,
    )
