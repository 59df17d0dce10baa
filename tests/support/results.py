"""Results made by the real gate and the real reporting code, from scripted attempts."""

import itertools
import time
from collections import defaultdict
from pathlib import Path

from caliper_ci.changes.impact import Impact
from caliper_ci.config import Config, Thresholds
from caliper_ci.errors import Cancelled
from caliper_ci.faults import Fault, FaultKind
from caliper_ci.gate.budget import Budget
from caliper_ci.measure.cached_attempts import StoredMemory
from caliper_ci.measure.gates import budget_for, open_gate
from caliper_ci.measure.measure import stop_error
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.measure.spend import Spend
from caliper_ci.model import Attempt, Baseline, CheckResult, Engine, Outcome, Skill, Suite, Usage
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.runner.pools import VirtualPool
from caliper_ci.stages import MeasuredSuite, Measurement, Origin, Plan, PlannedSuite, Spent
from caliper_ci.store.cache import Cache
from caliper_ci.verdict.conclude import conclude
from caliper_ci.verdict.power import Sight
from caliper_ci.verdict.suite_result import conclude_suite

GREET = ("skills/greet",)
USUAL = {"seconds": 20.0, "cost": 0.02, "model": "some-model", "cli_version": "2.1.0"}


def passing(loaded=GREET, tokens=30_000, **fields):
    checks = (CheckResult("expect", True),)
    defaults = {"checks": checks, "loaded": loaded, "usage": Usage(tokens, 0) if tokens else None}
    return Attempt(Outcome.PASS, **(USUAL | defaults | fields))


def failing(reason="It said goodbye.", loaded=GREET, **fields):
    checks = (CheckResult("expect", False, reason),)
    defaults = {"checks": checks, "loaded": loaded, "usage": Usage(30_000, 0), "excerpt": "Goodbye."}
    return Attempt(Outcome.TASK_FAIL, reason=reason, **(USUAL | defaults | fields))


def voided(kind=FaultKind.PROVIDER, detail="API Error: 500"):
    return Attempt(Outcome.INFRA_ERROR, fault=Fault(kind, detail))


def plan_diff(repo, flags=None, base="main", head="change", **request):
    return prepare(Request(TwoCommits(repo.path, base, head), flags or {}, **request))


def scripted_result(repo, outcomes, cache=None, clock=time.time, **flags):
    """`outcomes` has attempts to cycle through by (task name, arm), or is a function of those two."""
    return scripted_run(plan_diff(repo, flags), outcomes, cache, clock)


def scripted_run(plan, outcomes, cache=None, clock=time.time):
    return conclude(scripted_measurement(plan, outcomes, cache, clock))


def scripted_measurement(plan, outcomes, cache=None, clock=time.time):
    if not callable(outcomes):
        cycles = defaultdict(lambda: itertools.repeat(passing()))
        cycles.update({key: itertools.cycle(attempts) for key, attempts in outcomes.items()})

        def outcomes(name, arm):
            return next(cycles[name, arm])

    def run(job):
        return outcomes(plan.suites[job.draw.suite].suite.tasks[job.draw.task].name, job.arm), 0

    gate, spend = open_gate(plan), Spend(budget=budget_for(plan))
    engines = [str(planned.engine) for planned in plan.suites]
    memory = cache and StoredMemory(Cache(cache), plan.suites, engines, clock=clock)
    Scheduler(gate, VirtualPool(run), spend=spend, engines=engines, memory=memory).run()
    suites = [MeasuredSuite(*both) for both in zip(plan.suites, gate.suites, strict=True)]
    stopped_by = stop_error(spend.stopped_by, plan)
    return Measurement(plan, suites, spend.total(), spend.budget, "bubblewrap", stopped_by)


def suite_result_of(gate, thresholds=None, baseline=Baseline.BASE, skills=GREET, checks_first=False):
    """What a gate's attempts come to, with no repository behind them."""
    tasks = tuple(log.task for log in gate.logs)
    suite = Suite("a.eval.yaml", "caliper", tasks, skills, checks_first=checks_first)
    head, engine = tuple(Skill(folder, "greet", ()) for folder in skills), Engine("claude-code")
    settings = {"engine": engine, "thresholds": thresholds or Thresholds(), "held_out": frozenset()}
    controls = dict.fromkeys(gate.rules.controls)
    planned = PlannedSuite(
        suite, "greet", "", baseline, (), head, controls=controls, rubric="", rubric_key="", **settings
    )
    plan = Plan(
        (planned,), Impact(), Origin(Path(), ()), Config(), (engine,), engine, (), {}, None, False, False
    )
    measured = MeasuredSuite(planned, gate)
    # As after a stop, so that a task which was planned and never run is listed too.
    measurement = Measurement(plan, [measured], Spent(), Budget(), "bubblewrap", stopped_by=Cancelled())
    return conclude_suite(measured, measurement, Sight()).result
