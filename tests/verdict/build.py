"""The one place where these tests call the product: scripted pairs in, states and exit codes out."""

import itertools
import json
import random
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from caliper_ci.config import Thresholds
from caliper_ci.errors import Cancelled, ExitCode
from caliper_ci.faults import Fault, FaultKind
from caliper_ci.gate.draws import Draw, Slot
from caliper_ci.gate.evidence import Pot
from caliper_ci.gate.gate import Gate
from caliper_ci.gate.suite_gate import Rules, SuiteGate
from caliper_ci.gate.trends import seconds, tokens
from caliper_ci.jobs.shards import merge, select
from caliper_ci.measure.measure import stop_error
from caliper_ci.model import (
    Attempt,
    Baseline,
    Check,
    CheckKind,
    CheckResult,
    Outcome,
    Task,
    Trigger,
    Usage,
)
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import OneSkill, Request
from caliper_ci.results.json_form import to_json_data
from caliper_ci.results.lift import Estimate, LiftGroup, LiftVerdict, Triggering
from caliper_ci.results.result import (
    Acceptance,
    Result,
    Shard,
    SuiteResult,
    ThresholdResult,
    ThresholdState,
    Verdict,
)
from caliper_ci.verdict.combine import combine
from caliper_ci.verdict.conclude import conclude
from caliper_ci.verdict.label import failed_gates
from caliper_ci.verdict.without_a_plan import error_result
from tests.support import repos
from tests.support.results import plan_diff, scripted_measurement, suite_result_of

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


def task(planned, then=(), name="A", checks=1, **fields):
    """`then` has the pairs that are chosen later. In `planned`, a None is a slot that is never filled."""
    graded = tuple(Check(f"check {n}", CheckKind.JUDGED, ("",)) for n in range(checks))
    return SimpleNamespace(task=Task(name, "Hi.", graded, **fields), planned=planned, then=then)


def probe(planned, trigger=WANTED, **fields):
    return task(planned, checks=0, trigger=trigger, **fields)


def _run(tasks, suites=1, controls=(), **rules):
    """The budget ends when the gate asks for a chosen pair that the script does not have."""
    script = [(Slot(index, round), p) for index, t in enumerate(tasks) for round, p in enumerate(t.planned)]
    script.sort(key=lambda entry: entry[1] is None)
    rules = Rules(in_pairs=True, suites=suites, controls=tuple(controls), **rules)
    suite = SuiteGate(
        [t.task for t in tasks], [slot for slot, _ in script], rules, Pot(1 / suites), Pot(1 / suites)
    )
    gate = Gate([suite], random.Random(0))

    def record(draw, attempts):
        gate.start(draw)
        gate.record(draw, {arm: attempts[arm] for arm in draw.arms})

    arms = (*controls, "base", "head") if rules.compared else (*controls, "head")
    for slot, attempts in script:
        if attempts:
            record(Draw(slot.task, arms, slot), attempts)
    gate.close()
    suite.slots.clear()
    left = [list(t.then) for t in tasks]
    while (draw := gate.propose()) and left[draw.task]:
        record(draw, left[draw.task].pop(0))
    return suite


def measure(*tasks, bars=None, baseline="base", checks_first=False, skills=(SKILL,), **gate_options):
    bars, baseline = Thresholds(**bars or {}), Baseline(baseline)
    limits = {tokens: bars.max_token_increase, seconds: bars.max_wall_increase}
    limits = {measure: limit for measure, limit in limits.items() if limit is not None}
    gate = _run(tasks, compared=baseline.is_run, cost_limits=limits, **gate_options)
    return suite_result_of(gate, bars, baseline, skills, checks_first)


def suite(model="one", regressed=False, accepted=False, **states):
    """One whose thresholds are already in these states."""
    bars = tuple(
        ThresholdResult(name=name, bar=1, measured=None, state=ThresholdState(s))
        for name, s in states.items()
    )
    accepted = Acceptance(by="a maintainer", reason="meant") if accepted else None
    fields = {"model": model, "regressed": regressed, "accepted": accepted, "thresholds": bars}
    return SuiteResult(skill=SKILL, spec="a.eval.yaml", tasks=(), **fields)


def finished(*suites, **fields):
    return combine([Result(exit_code=ExitCode.OK, verdict=Verdict.NOTHING_TO_RUN, suites=suites, **fields)])


def stopped(error):
    return error_result(error)


def merged(*results):
    return combine(results)


def merged_shards(folder, shards, expected_plan=None):
    """Each is (number, plan, result), of a plan of two suites in two shards. A text is written as it is."""
    ours = _planned("diff", "{}")
    for place, (number, plan, result) in enumerate(shards):
        if plan:
            key = select(ours, "1/2").shard.shard.plan if plan == "plan" else plan
            result = replace(
                result, shard=Shard(number=number, count=2, plan=key, suites=(number - 1,), total_suites=2)
            )
        text = result if isinstance(result, str) else json.dumps(to_json_data(result))
        repos.write_files(folder, {f"{place}/result.json": text})
    return merge([folder], {None: None, "plan": ours, "other": _planned("diff", '{"k": 2}')}[expected_plan])


@cache
def _planned(command, config):
    evals = repos.spec(repos.task("A"), repos.task("B"))
    files = {repos.SKILL: repos.skill(), repos.SPEC: evals, repos.CONFIG: config}
    with tempfile.TemporaryDirectory() as folder:
        repo = repos.Repo(Path(folder)).change(files, {repos.SKILL: repos.skill(shell="echo hi")})
        if command == "diff":
            return plan_diff(repo)
        return prepare(Request(OneSkill(repo.path / SKILL, calibrate=command == "calibrate")))


def whole_run(command, attempts, stopped_by=None, cancelled=False, **config):
    """Of tasks A and B. `attempts` has lists to cycle through, by keys like "A head". The others pass."""
    plan = _planned(command, json.dumps(config))
    cycles = defaultdict(lambda: itertools.repeat(PASS), {k: itertools.cycle(v) for k, v in attempts.items()})
    measurement = scripted_measurement(plan, lambda name, arm: next(cycles[f"{name} {arm}"]))
    stop = Cancelled() if cancelled else stop_error(stopped_by, plan)
    return conclude(replace(measurement, stopped_by=stop or measurement.stopped_by))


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
    return list(failed_gates(LiftVerdict(verdict), groups, [figures], suites or [suite()]))
