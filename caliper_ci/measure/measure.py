"""Runs a plan's attempts through the gates."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from caliper_ci.agents import claude_code
from caliper_ci.agents.features import refuse_lacking
from caliper_ci.changes.fingerprint import suite_key
from caliper_ci.changes.impact import PlannedSuite
from caliper_ci.gate.budget import Budget, Screening
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.gate.trends import thrift
from caliper_ci.grading.activation import activation_passed
from caliper_ci.grading.trial import Trial
from caliper_ci.measure.cached_attempts import StoredMemory
from caliper_ci.measure.conditions import conditions_keys
from caliper_ci.measure.judge_trial import trial_notes, try_the_judge
from caliper_ci.measure.outside_world import Surroundings
from caliper_ci.measure.prices import save_prices
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.measure.screening import screening_for
from caliper_ci.measure.spend import Spend
from caliper_ci.model import BASE, HEAD, Arm, Attempt, Outcome
from caliper_ci.prepare.planner import Prepared
from caliper_ci.runner.attempt import run_attempt
from caliper_ci.runner.comparing import Comparer
from caliper_ci.runner.judging import Judge
from caliper_ci.runner.passed_env import passed_variables
from caliper_ci.runner.pools import Job, StepAside, ThreadPool
from caliper_ci.runner.session import open_session
from caliper_ci.runner.workspace import Assignment
from caliper_ci.store.cache import Cache
from caliper_ci.store.out_folder import OutFolder
from caliper_ci.verdict.blind import rubric_for
from caliper_ci.verdict.held_out import is_held_out
from caliper_ci.verdict.thresholds import cost_limits


@dataclass(frozen=True)
class Measurement:
    gates: Sequence[SuiteGate]
    """One for each of the plan's suites."""
    spend: Spend
    k: int
    isolation: str
    notes: tuple[str, ...] = ()
    judge_trial: Trial | None = None


def make_gates(prepared: Prepared) -> tuple[list[SuiteGate], Screening]:
    config, suites, screening = prepared.config, prepared.plan.suites, screening_for(prepared)
    lift = prepared.request.lift
    gates = [
        SuiteGate(
            planned.suite.tasks,
            slots,
            random.Random(suite_key(planned)),
            compared=planned.baseline.is_run,
            suites=max(screening.gated + prepared.suites_set_aside, 1),
            confirm_gains=config.confirm_gains,
            fail_fast=config.fail_fast,
            cost_limits={thrift: 0} if lift else cost_limits(config.thresholds_for(planned.configured_as)),
            controls=tuple(planned.controls),
            proves_lift=lift is not None,
            confirms=not prepared.request.calibrates,
        )
        for planned, slots in zip(suites, screening.slots, strict=True)
    ]
    return gates, screening


def budget_for(prepared: Prepared, screening: Screening) -> Budget:
    config, share = prepared.config, screening.share
    return Budget(round(config.max_attempts * share, 6), config.max_cost * share, config.max_minutes * 60)


def measure(prepared: Prepared, out: OutFolder, around: Surroundings) -> Measurement:
    cancellation, progress = around.cancellation, around.progress
    request, config, suites = prepared.request, prepared.config, prepared.plan.suites
    passed = passed_variables(config.pass_env, around.environ)
    for planned in suites:
        refuse_lacking(prepared.engine_of(planned), planned.suite, passed)
    gates, screening = make_gates(prepared)

    cache = Cache(request.cache, writable=request.writes_cache) if request.cache else None
    memory = None
    if cache:
        # A `rerun` command sets aside what was stored before it, though it cannot write the cache itself.
        conditions = [
            key + str(request.reruns.get(suite_key(planned), ""))
            for key, planned in zip(conditions_keys(prepared, around.environ), suites, strict=True)
        ]
        memory = StoredMemory(
            cache,
            suites,
            gates,
            conditions,
            on_claude_code=[prepared.engine_of(planned).backend == claude_code.NAME for planned in suites],
            fresh=request.fresh,
            uses_baselines=not request.lift,
        )

    comparer = Comparer()

    def is_compared(job: Job) -> bool:
        gate = gates[job.gate]
        screens_graded = job.pair.slot is not None and not gate.logs[job.pair.task].task.is_probe
        return config.blind and gate.compared and screens_graded and job.arm in (BASE, HEAD)

    def run(job: Job, step_aside: StepAside) -> Attempt:
        planned = suites[job.gate]
        task = planned.suite.tasks[job.pair.task]
        arm = Arm(job.arm, prepared.engine_of(planned), planned.skills_of(job.arm))
        if request.lift and task.is_probe and not arm.skills:  # with nothing installed, nothing can load
            silent = activation_passed(task.trigger, ())
            return Attempt(Outcome.NOT_CHECKED, activation_passed=silent, agent_ran=False)
        assignment = Assignment(
            planned.suite,
            task,
            arm,
            planned.fixtures,
            planned.head,
            keeps_files=is_compared(job),
            base=planned.base,
        )
        attempt, transcript = run_attempt(session, assignment, step_aside)
        if assignment.keeps_files:
            rubric = rubric_for(prepared, planned)
            attempt = comparer.finish(
                job, attempt, transcript, Judge(session), task, rubric, planned.base + planned.head
            )
        if is_held_out(prepared, planned, task):
            return attempt
        out.save_attempt(
            _folder_name(prepared, planned),
            planned.suite,
            task,
            job.pair.number + 1,
            job.arm,
            attempt,
            transcript,
        )
        return attempt

    def save_blame(job: Job, attempt: Attempt) -> None:
        planned = suites[job.gate]
        task = planned.suite.tasks[job.pair.task]
        out.revise_attempt(_folder_name(prepared, planned), task, job.pair.number + 1, job.arm, attempt)

    def show(job: Job, attempt: Attempt) -> None:
        planned = suites[job.gate]
        task = planned.suite.tasks[job.pair.task]
        name = "held out" if is_held_out(prepared, planned, task) else task.name
        label = f"{planned.skill}: {name} ({job.arm})"
        if attempt.agent_ran or attempt.fault:
            progress.advance(label, attempt, confirming=job.pair.slot is None)

    checkouts = (prepared.root,) if prepared.checkouts is None else prepared.checkouts
    with (
        open_session(
            config,
            prepared.engines,
            prepared.judge,
            hidden=[*checkouts, *(path.resolve() for path in (out.path, request.cache) if path)],
            environ=around.environ,
            stopping=cancellation.stopping,
            say=progress.say,
            declared_urls=prepared.declared_urls,
            sealed=request.from_a_stranger,
        ) as session,
        cancellation.deferred(),
    ):
        judge = Judge(session)
        trial = try_the_judge(prepared, judge, cache, around.environ)
        progress.expect(screening.attempts)
        spend = Scheduler(
            gates,
            ThreadPool(run),
            workers=config.workers,
            budget=budget_for(prepared, screening),
            memory=memory,
            stopping=cancellation.stopping,
            on_attempt=show,
            on_blamed=save_blame,
        ).run()
    if judge.cost is not None:
        spend.dollars = (spend.dollars or 0.0) + judge.cost
    notes = [*session.notes, *trial_notes(trial)]
    if cache:
        save_prices(cache, prepared, gates)
        if cache.write_error:
            notes.append(f"The cache could not be written: {cache.write_error.strerror}.")
    return Measurement(gates, spend, screening.k, session.sandbox.isolation, tuple(notes), trial)


def _folder_name(prepared: Prepared, planned: PlannedSuite) -> str:
    """One spec can run more than once: on each engine, and as the base has it."""
    engine = str(planned.engine) if len(prepared.engines) > 1 else ""
    return " ".join(filter(None, [planned.suite.path, engine, "protected" * planned.is_protected]))
