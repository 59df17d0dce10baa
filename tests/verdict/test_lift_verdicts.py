"""The verdict and the label, from the real gate on scripted attempts."""

import random

import pytest

from caliper_ci.model import Attempt, CheckResult, Outcome
from caliper_ci.report.comment import render_comment
from caliper_ci.report.terminal import render_terminal
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task
from tests.support.results import GREET, failing, passing, scripted_run, voided

ONE = {SKILL: skill(), SPEC: spec(task("A"))}
FIVE = [task(name, activates=["greet"], expect="Fine.") for name in "ABCDE"]
READY = {
    SKILL: skill(),
    SPEC: spec(*FIVE, task("Quiet", activates=[])),
    CONFIG: "checklist: generic.md",
    "generic.md": "Take care.",
}


def probe(loaded, passed):
    return Attempt(Outcome.NOT_CHECKED, loaded=loaded, activation_passed=passed)


def only_the_skill_works(name, arm):
    if name.startswith("Quiet"):
        return probe((), True)
    return passing(activation_passed=True) if arm == "head" else failing(loaded=(), activation_passed=False)


def test_better_outcomes_pass_and_the_missing_checklist_is_named(lifted):
    result = lifted(ONE, only_the_skill_works)

    assert (result.lift.verdict, result.exit_code, result.attempts) == ("PASS", 0, 10)
    assert "The checklist arm is missing" in render_comment(result)
    assert result.lift.label == "experimental"


def test_fewer_tokens_pass(lifted):
    result = lifted(ONE, {("A", "head"): [passing(tokens=20_000)]})

    assert result.lift.reasons == ("it takes fewer tokens on claude-code",)


def test_time_and_activation_never_prove_lift(lifted):
    def outcomes(name, arm):
        if name == "Loads":
            return probe(GREET * (arm == "head"), arm == "head")
        return passing(seconds=1 if arm == "head" else 99, activation_passed=arm == "head")

    result = lifted({SKILL: skill(), SPEC: spec(*FIVE, task("Loads", activates=["greet"]))}, outcomes)

    assert (result.lift.verdict, result.exit_code, result.attempts) == ("NO_LIFT", 3, 36)


@pytest.mark.parametrize(
    ("config", "verdict"),
    [
        ("", "FAIL"),
        ("skills: {skills/greet: {thresholds: {min_success: 0.6, max_token_increase: 0}}}", "PASS"),
        ("thresholds: {min_success: 0.6, must_pass: [A]}", "FAIL"),
        ("thresholds: {min_success: 0.6, must_pass: [Gone]}", "INCONCLUSIVE"),
    ],
)
def test_declared_floors_replace_the_default(lifted, config, verdict):
    outcomes = {("A", "base"): [failing()], ("A", "head"): [failing(), *[passing(tokens=90_000)] * 30]}

    assert lifted(ONE | {CONFIG: config}, outcomes).lift.verdict == verdict


def test_a_skill_that_never_loads_fails(lifted):
    never = failing(loaded=(), activation_passed=False)

    result = lifted({SKILL: skill(), SPEC: spec(*FIVE)}, lambda name, arm: never)

    assert result.lift.reasons == ("it misses `min_success`", "it misses `min_activation`")


def test_one_regression_fails_a_skill_that_clears_its_floors(lifted):
    def outcomes(name, arm):
        return (passing if (arm == "head") != (name == "A") else failing)(activation_passed=True)

    result = lifted({SKILL: skill(), SPEC: spec(*FIVE)}, outcomes)

    assert (result.lift.verdict, result.lift.reasons) == ("FAIL", ("something regresses",))


@pytest.mark.parametrize(
    ("outcomes", "flags", "cause"),
    [
        ({("A", "base"): [voided()]}, {}, "provider failure"),
        ({("A", "base"): [failing()]}, {"max_attempts": 8}, "looks better"),
        ({("A", "base"): [failing(model="other")]}, {}, "Different models"),
    ],
)
def test_missing_or_inconsistent_evidence_is_inconclusive(lifted, outcomes, flags, cause):
    result = lifted(ONE, outcomes, **flags)

    assert (result.lift.verdict, result.exit_code) == ("INCONCLUSIVE", 2)
    assert cause in result.problems[0].cause


def test_a_skill_with_no_effect_rarely_passes(plan_lift):
    plan, rng = (
        plan_lift({SKILL: skill(), SPEC: spec(task("A"), task("B"))}, min_success=0),
        random.Random(1),
    )

    def coin(name, arm):
        attempt = passing(tokens=rng.randint(20_000, 40_000))
        return attempt if rng.random() < 0.7 else failing()

    verdicts = [scripted_run(plan, coin).lift.verdict for _ in range(100)]

    assert verdicts.count("PASS") <= 10 < verdicts.count("NO_LIFT")


def test_the_arms_start_in_every_order(lifted):
    started = []
    lifted(READY, lambda name, arm: (started.append((name, arm)), passing())[1], k=8)

    graded = [arm for name, arm in started if name != "Quiet"]
    assert len({tuple(graded[i : i + 3]) for i in range(0, 105, 3)}) == 6


def test_stable_is_earned_on_every_agent(lifted):
    result = lifted(READY, only_the_skill_works, model=["claude-code:one", "claude-code:two"])

    assert (result.lift.label, result.lift.failed_gates) == ("stable", ())
    assert [(group.model, group.tasks) for group in result.lift.groups] == [
        (None, 5),
        ("claude-code:one", 5),
        ("claude-code:two", 5),
    ]
    assert "+100 points (+100 to +100)" in render_terminal(result, 100, colour=False)


@pytest.mark.parametrize(
    ("files", "exception", "gate"),
    [
        ({CONFIG: ""}, {}, "there is no checklist arm"),
        ({SPEC: spec(*FIVE[:4])}, {}, "fewer than 5 graded tasks were measured"),
        (
            {},
            {(name, "checklist"): passing() for name in "ABCDE"},
            "lift over the checklist is not positive on claude-code",
        ),
        ({}, {(name, "base"): passing() for name in "ABCD"}, "the interval does not exclude zero"),
        (
            {SPEC: spec(*FIVE, task("Quiet [lang:fr]", activates=[]))},
            {},
            "trigger precision was not measured on claude-code, in fr",
        ),
    ],
)
def test_each_gate_keeps_a_passing_skill_experimental(lifted, files, exception, gate):
    lift = lifted(READY | files, lambda *key: exception.get(key) or only_the_skill_works(*key)).lift

    assert (lift.verdict, lift.label, lift.failed_gates[0]) == ("PASS", "experimental", gate)


def test_one_weak_language_is_not_hidden_by_the_others(lifted):
    french = [task(f"{n} [lang: fr]", activates=["greet"]) for n in ("Oui", "Non")]
    more = [task(f"{n}", activates=["greet"], expect="Fine.") for n in range(5)]

    def outcomes(name, arm):
        return probe((), False) if name.startswith("Non") else only_the_skill_works(name, arm)

    lift = lifted(READY | {SPEC: spec(*FIVE, *more, *french)}, outcomes).lift

    assert lift.failed_gates == ("trigger recall is 0.5 on claude-code, in fr, under 0.9",)


def test_calibrating_lists_what_tells_little_and_confirms_nothing(lifted):
    unloaded = Attempt(Outcome.TASK_FAIL, checks=(CheckResult("expect", False),), seconds=20, cost=0.02)
    names = ["Easy", "Hard", "Flaky", "Good"]
    outcomes = {(name, arm): [unloaded] for name in names[1:] for arm in ("base", "empty")}
    outcomes |= {("Hard", "head"): [unloaded], ("Flaky", "head"): [passing(), failing()]}

    result = lifted({SKILL: skill(), SPEC: spec(*map(task, names))}, outcomes, calibrate=True)

    assert (result.exit_code, result.lift.verdict, result.attempts) == (0, None, 4 * 3 * 3)
    assert vars(result.lift.calibration) == {
        "pass_without_skill": ("Easy",),
        "never_load": ("Hard",),
        "pass_on_empty_answer": ("Easy: “expect”",),
        "never_pass": ("Hard: “expect”",),
        "flaky": ("Flaky (2/3)",),
        "attempt_seconds": 20,
        "attempt_cost": 0.02,
    }
    assert "An attempt takes 20 s, and costs \\$0.02." in render_comment(result)


@pytest.mark.parametrize(
    ("files", "flags", "cause"),
    [
        (ONE, {"k": 1, "max_attempts": 2}, "The skill looks better, but the run ended"),
        ({SKILL: skill(), SPEC: spec(*FIVE)}, {"max_attempts": 1}, "The budget ran out"),
        ({SKILL: skill(), SPEC: spec(task("Quiet", activates=[]))}, {}, "The tasks only check"),
    ],
)
def test_missing_evidence_is_not_no_lift(lifted, files, flags, cause):
    result = lifted(files, only_the_skill_works, **flags)

    assert (result.lift.verdict, result.exit_code) == ("INCONCLUSIVE", 2)
    assert result.problems[0].cause.startswith(cause)


@pytest.mark.parametrize(("budget", "attempts", "warns"), [(20, 20, False), (19, 18, True)])
def test_calibrating_keeps_no_budget_for_confirming(lifted, budget, attempts, warns):
    def outcomes(name, arm):
        return passing(agent_ran=arm in ("base", "head"))

    result = lifted({SKILL: skill(), SPEC: spec(*FIVE)}, outcomes, calibrate=True, max_attempts=budget)

    assert (result.attempts, "cannot show whether they are flaky" in str(result.notes)) == (attempts, warns)
