"""The one place where these tests call the product: scripted pairs in, states and exit codes out."""

import itertools
import json
import random
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from caliper_ci.config import Thresholds
from caliper_ci.errors import ExitCode
from caliper_ci.faults import Fault, FaultKind
from caliper_ci.gate.suite_gate import Slot, SuiteGate
from caliper_ci.gate.trends import increase, seconds, tokens
from caliper_ci.jobs.shards import merge
from caliper_ci.measure.measure import Measurement, budget_for, make_gates
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.model import (
    Attempt,
    Baseline,
    Check,
    CheckKind,
    CheckResult,
    Outcome,
    Suite,
    Task,
    Trigger,
    Usage,
)
from caliper_ci.prepare.from_one_skill import prepare_lift
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import LiftRequest, Request
from caliper_ci.results.lift import Estimate, Lift, LiftGroup, Triggering
from caliper_ci.results.result import Acceptance, Result, Shard, SuiteResult, ThresholdResult
from caliper_ci.runner.pools import InlinePool
from caliper_ci.verdict import task_result as summary
from caliper_ci.verdict.combine import combine
from caliper_ci.verdict.conclude import conclude
from caliper_ci.verdict.exit_code import error_result, measured_verdict
from caliper_ci.verdict.label import failed_gates
from caliper_ci.verdict.thresholds import check_thresholds, cost_limits
from tests.support import repos

SKILL = "skills/greet"
WANTED = Trigger(required=frozenset({SKILL}), forbidden=frozenset())
UNWANTED = Trigger(required=frozenset(), forbidden=frozenset({SKILL}))


def attempt(*checks, loads=True, activation=None, tokens=100, seconds=10, **fields):
    """With no checks, it is a probe's."""
    outcome = Outcome.NOT_CHECKED if not checks else Outcome.PASS if all(checks) else Outcome.TASK_FAIL
    results = tuple(CheckResult("check", bool(passed)) for passed in checks)
    usage = None if tokens is None else Usage(tokens, 0)
    loaded = (SKILL,) * loads
    return Attempt(
        outcome, results, loaded, activation_passed=activation, usage=usage, seconds=seconds, **fields
    )


def pair(base, head, **controls):
    return {"base": base, "head": head, **controls}


PASS, FAIL, TIMEOUT = attempt(1), attempt(0), Attempt(Outcome.TIMEOUT)
HIT, MISS = attempt(activation=True), attempt(activation=False, loads=False)
FAULT = Attempt(Outcome.INFRA_ERROR, fault=Fault(FaultKind.JUDGE, "no answer"))
TIE, LOSS, WIN, VOID = pair(PASS, PASS), pair(PASS, FAIL), pair(FAIL, PASS), pair(PASS, FAULT)


def task(screening, then=(), name="A", checks=1, **fields):
    """`then` has its confirming pairs. No screening means sampled out; a None, planned and never run."""
    graded = tuple(Check(f"check {n}", CheckKind.JUDGED, ()) for n in range(checks))
    return SimpleNamespace(task=Task(name, "Hi.", graded, **fields), screening=screening, then=then)


def probe(screening, trigger=WANTED, **fields):
    return task(screening, checks=0, trigger=trigger, **fields)


def _run(tasks, **options):
    """The budget ends when the gate asks for a confirming pair that the script does not have."""
    script = [(index, p) for index, t in enumerate(tasks) for p in t.screening]
    script.sort(key=lambda entry: entry[1] is None)
    gate = SuiteGate([t.task for t in tasks], [Slot(0, i) for i, _ in script], random.Random(0), **options)

    def record(launched, attempts):
        gate.record(launched, {arm: attempts[arm] for arm in launched.arms})

    for attempts in filter(None, (attempts for _, attempts in script)):
        record(gate.start_screening(), attempts)
    gate.end_screening()
    left = [list(t.then) for t in tasks]
    while (wish := gate.most_urgent()) and left[wish[1]]:
        record(gate.start_confirming(wish[1]), left[wish[1]].pop(0))
    return gate


def measure(*tasks, bars=None, baseline="base", checks_first=False, skills=(SKILL,), **gate_options):
    """A suite's result, put together as `suite_result` does it, but with no repository."""
    bars, baseline = Thresholds(**bars or {}), Baseline(baseline)
    gate = _run(tasks, compared=baseline.is_run, cost_limits=cost_limits(bars), **gate_options)
    suite = Suite("a.eval.yaml", "caliper", (), skills, checks_first=checks_first)
    head = summary.screening_rates(gate, "head", SKILL)
    base = summary.screening_rates(gate, "base", SKILL) if gate.compared else None
    graded = [log.screening for log in gate.logs if log.task.checks]
    no_skill = "base" if baseline is Baseline.WITHOUT_SKILL else next(iter(gate.controls), None)
    listed = [index for index, t in enumerate(tasks) if t.screening]
    result = SuiteResult(
        skill=SKILL,
        spec=suite.path,
        tasks=tuple(summary.task_result(gate, index, baseline, suite) for index in listed),
        total_tasks=len(tasks),
        baseline=baseline,
        regressed=gate.losses.flagged,
        head=head,
        delta=round(head.success - base.success, 6) if base and base.success is not None else None,
        lift=summary.lift_over(gate, no_skill),
        token_increase=increase(graded, tokens),
        wall_increase=increase(graded, seconds),
    )
    return result.model_copy(update={"thresholds": tuple(check_thresholds(bars, result, gate))})


def suite(model="one", regressed=False, accepted=False, **states):
    """One whose thresholds are already in these states."""
    bars = tuple(ThresholdResult(name=name, bar=1, measured=None, state=s) for name, s in states.items())
    accepted = Acceptance(by="a maintainer", reason="meant") if accepted else None
    fields = {"model": model, "regressed": regressed, "accepted": accepted, "thresholds": bars}
    return SuiteResult(skill=SKILL, spec="a.eval.yaml", tasks=(), **fields)


def finished(*suites, **fields):
    return measured_verdict(Result(exit_code=ExitCode.OK, verdict="nothing_to_run", suites=suites, **fields))


def stopped(error):
    return error_result(error)


def merged(*results):
    return combine(results)


def merged_shards(folder, shards, expected_plan=None):
    """Each is (number, plan, result), of a plan of two suites in two shards. A text is written as it is."""
    for place, (number, plan, result) in enumerate(shards):
        if plan:
            shard = Shard(number=number, count=2, plan=plan, suites=(number - 1,), total_suites=2)
            result = result.model_copy(update={"shard": shard})
        text = result if isinstance(result, str) else result.model_dump_json()
        repos.write_files(folder, {f"{place}/result.json": text})
    return merge([folder], expected_plan)


@cache
def _planned(command, config):
    evals = repos.spec(repos.task("A"), repos.task("B"))
    files = {repos.SKILL: repos.skill(), repos.SPEC: evals, repos.CONFIG: config}
    with tempfile.TemporaryDirectory() as folder:
        repo = repos.Repo(Path(folder)).change(files, {repos.SKILL: repos.skill(shell="echo hi")})
        if command == "diff":
            return prepare(Request(repo.path, "main", "change"))
        asked = LiftRequest(repo.path / SKILL, None, None, command == "calibrate")
        return prepare_lift(Request(repo.path, None, lift=asked), asked)


def whole_run(command, attempts, stopped_by=None, cancelled=False, **config):
    """Of tasks A and B. `attempts` has lists to cycle through, by keys like "A head". The others pass."""
    prepared = _planned(command, json.dumps(config))
    cycles = defaultdict(lambda: itertools.repeat(PASS), {k: itertools.cycle(v) for k, v in attempts.items()})
    gates, screening = make_gates(prepared)

    def run(job):
        return next(cycles[f"{gates[job.gate].logs[job.pair.task].task.name} {job.arm}"])

    spend = Scheduler(gates, InlinePool(run), budget=budget_for(prepared, screening)).run()
    spend.stopped_by = stopped_by or spend.stopped_by
    return conclude(prepared, Measurement(gates, spend, screening.k, "bubblewrap"), cancelled)


def unmet_for_stable(verdict="PASS", tasks=5, low=0.01, lifts=None, triggering=None, suites=None):
    """`lifts` is by agent, then by arm. As it stands, the skill just earns the label."""
    lifts = {"one": {"base": 0.01, "checklist": 0.01}} if lifts is None else lifts

    def group(over, **scope):
        over = {arm: Estimate(lift=lift, low=low) for arm, lift in over.items()}
        return LiftGroup(tasks=tasks, arms={}, over=over, **scope)

    groups = [group({arm: 0.5 for over in lifts.values() for arm in over})] if lifts else []
    groups += [group(over, model=model) for model, over in lifts.items()]
    groups += [group({"base": -1}, model=model, task_type="edge") for model in lifts]
    figures = Triggering(**{"model": "one", "precision": 0.9, "recall": 0.9} | (triggering or {}))
    lift = Lift(verdict=verdict, groups=tuple(groups), triggering=(figures,))
    return list(failed_gates(lift, suites or [suite()]))
