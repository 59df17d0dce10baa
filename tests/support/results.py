"""Results made by the real gate and the real reporting code, from scripted attempts."""

import itertools
import time
from collections import defaultdict

from caliper_ci.faults import Fault, FaultKind
from caliper_ci.measure.cached_attempts import StoredMemory
from caliper_ci.measure.measure import Measurement, budget_for, make_gates
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.model import Attempt, CheckResult, Outcome, Usage
from caliper_ci.prepare.planner import Request, prepare
from caliper_ci.runner.pools import InlinePool
from caliper_ci.store.cache import Cache
from caliper_ci.verdict.conclude import conclude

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


def scripted_result(repo, outcomes, cache=None, clock=time.time, **flags):
    """`outcomes` has attempts to cycle through by (task name, arm), or is a function of those two."""
    return scripted_run(prepare(Request(repo.path, "main", "change", flags)), outcomes, cache, clock)


def scripted_run(prepared, outcomes, cache=None, clock=time.time):
    if not callable(outcomes):
        cycles = defaultdict(lambda: itertools.repeat(passing()))
        cycles.update({key: itertools.cycle(attempts) for key, attempts in outcomes.items()})

        def outcomes(name, arm):
            return next(cycles[name, arm])

    gates, screening = make_gates(prepared)

    def run(job):
        return outcomes(gates[job.gate].logs[job.pair.task].task.name, job.arm)

    suites, budget = prepared.plan.suites, budget_for(prepared, screening)
    memory = cache and StoredMemory(
        Cache(cache),
        suites,
        gates,
        [str(planned.engine) for planned in suites],
        on_claude_code=[prepared.engine_of(planned).backend == "claude-code" for planned in suites],
        clock=clock,
    )
    spend = Scheduler(gates, InlinePool(run), budget=budget, memory=memory).run()
    return conclude(prepared, Measurement(gates, spend, screening.k, "bubblewrap"), cancelled=False)
