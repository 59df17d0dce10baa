import random
import re

import pytest

from caliper_ci.report.comment import render_comment
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task
from tests.support.results import failing, passing, plan_diff, scripted_result

TASKS = [task("A", activates=["greet"], expect="x"), task("B")]
EDIT = {SKILL: skill(shell="echo hi")}
LOADED, NOT_LOADED = passing(activation_passed=True), passing(activation_passed=False)


@pytest.fixture
def result(repo):
    def run(thresholds, outcomes=None, head=EDIT, **flags):
        repo.change({SKILL: skill(), SPEC: spec(*TASKS), CONFIG: f"thresholds: {{{thresholds}}}"}, head)
        return scripted_result(
            repo, {("A", "base"): [LOADED], ("A", "head"): [LOADED]} | (outcomes or {}), **flags
        )

    return run


def states(result):
    return [str(bar.state) for suite in result.suites for bar in suite.thresholds]


@pytest.mark.parametrize(
    ("threshold", "outcomes"),
    [
        ("regressions: fail", {("B", "head"): [failing()]}),
        ("min_success: 90%", {("B", "head"): [passing(), passing(), failing()]}),
        ("min_checks: 0.9", {("B", "head"): [passing(), passing(), failing()]}),
        ("min_activation: 0.9", {("A", "head"): [LOADED, LOADED, NOT_LOADED]}),
        ("max_drop: 0.1", {("B", "head"): [failing()]}),
        ("max_token_increase: 25%", {("B", "head"): [passing(tokens=90_000)]}),
        ("max_wall_increase: 0.5", {("B", "head"): [passing(seconds=90)]}),
        ("must_pass: [B]", {("B", "head"): [passing(), passing(), failing()]}),
    ],
)
@pytest.mark.parametrize("worse", [False, True])
def test_each_threshold_is_met_or_missed(result, threshold, outcomes, worse):
    found = result(threshold, outcomes if worse else None)

    assert (found.exit_code, states(found)) == ((3, ["missed"]) if worse else (0, ["met"]))


@pytest.mark.parametrize(
    ("threshold", "unlucky"),
    [("max_drop: 0.1", failing()), ("max_token_increase: 0.25", passing(tokens=900_000))],
)
def test_a_figure_past_its_bar_that_fresh_pairs_do_not_confirm_is_noise(result, threshold, unlucky):
    found = result(threshold, {("B", "head"): [unlucky, *[passing(tokens=29_000)] * 99]})

    [bar] = found.suites[0].thresholds
    assert (found.exit_code, bar.state, bar.measured > bar.bar) == (0, "met", True)
    assert "did not confirm" in bar.note


def test_missing_token_counts_never_meet_a_threshold(result):
    silent = [passing(tokens=None, activation_passed=True)]

    found = result("max_token_increase: 0.25", {("A", "head"): silent, ("B", "head"): silent})

    assert (found.exit_code, states(found), found.suites[0].tasks[0].head.tokens) == (2, ["unmeasured"], None)


def test_renaming_a_task_that_must_pass_does_not_meet_the_threshold(result):
    found = result("must_pass: [B]", head=EDIT | {SPEC: spec(TASKS[0], task("C"))})

    assert (found.exit_code, "names 'B'" in found.problems[0].cause) == (2, True)


def test_a_name_that_must_pass_may_be_another_skills(repo):
    other = {"wave/SKILL.md": skill("wave"), "wave/wave.eval.yaml": spec(task("Waves"))}
    repo.change(
        {SKILL: skill(), SPEC: spec(), CONFIG: "thresholds: {must_pass: Waves, min_activation: 1}"} | other,
        EDIT,
    )

    found = scripted_result(repo, {})

    assert (found.exit_code, states(found)) == (0, ["not_applicable"])


@pytest.mark.parametrize("evals", [spec(TASKS[0]), None])
@pytest.mark.parametrize(("protect", "exit_code"), [("true", 3), ("false", 0)])
def test_protected_tasks_gate_as_the_base_has_them(repo, evals, protect, exit_code):
    config = f"thresholds: {{regressions: fail, protect_tasks: {protect}}}"
    repo.change(
        {SKILL: skill(), SPEC: spec(*TASKS), "skills/greet/b.eval.yaml": spec(), CONFIG: config},
        EDIT | {SPEC: evals},
    )

    assert scripted_result(repo, {("B", "head"): [failing()]}).exit_code == exit_code


@pytest.mark.parametrize(("mode", "exit_code"), [("fail", 2), ("warn", 0)])
def test_a_budget_that_ends_on_a_strong_suspect_says_what_would_settle_it(result, mode, exit_code):
    found = result(f"regressions: {mode}", {("B", "head"): [failing()]}, max_attempts=9)

    assert (found.exit_code, found.attempts) == (exit_code, 9)
    assert all(
        "more attempts would settle it: raise `max_attempts`" in problem.fix for problem in found.problems
    )


@pytest.fixture
def sweep(repo):
    """46 skills and 828 tasks, of which one must pass and one is new."""

    def files(shell, extra=()):
        tasks = {n: [task(f"{n}-{t}") for t in range(18)] for n in range(46)}
        tasks[7] += extra
        skills = {f"s{n}/SKILL.md": skill(f"s{n}", shell) for n in range(46)}
        return skills | {f"s{n}/s.eval.yaml": spec(*tasks[n]) for n in range(46)}

    config = {CONFIG: "thresholds: {regressions: fail, must_pass: [3-17]}"}
    return repo.change(files("true") | config, files("false", [task("new")]))


@pytest.mark.slow
@pytest.mark.parametrize(("head_rate", "exit_code"), [(0.9, 0), (0.0, 3)])
def test_a_sweep_gets_a_sampled_answer_within_the_default_budget(sweep, head_rate, exit_code):
    rng = random.Random(1)

    def flip(name, arm):
        passes = rng.random() < (0.9 if arm == "base" else head_rate) or name == "3-17"
        loaded = ("s7" if name == "new" else f"s{name.partition('-')[0]}",)
        return passing(loaded) if passes else failing(loaded=loaded)

    found = scripted_result(sweep, flip)

    assert (found.exit_code, found.attempts <= 200) == (exit_code, True)
    assert all(suite.tasks for suite in found.suites)
    assert {"3-17", "new"} <= {task.name for suite in found.suites for task in suite.tasks}
    assert re.search(r"measured \d+ of 829 tasks", render_comment(found))


def test_a_changed_skill_that_gets_no_attempt_is_named_and_not_green(sweep):
    found = scripted_result(sweep, {}, max_attempts=40)

    left_out = [suite.skill for suite in found.suites if not suite.tasks]
    assert (found.exit_code, len(left_out)) == (2, 6)
    assert f"Left out: {', '.join(sorted(left_out))}." in render_comment(found)


def test_a_pile_of_new_tasks_does_not_crowd_out_the_old(result):
    padded = spec(*TASKS, *(task(f"easy {n}") for n in range(300)))

    assert (
        result("regressions: fail", {("B", "head"): [failing()]}, head=EDIT | {SPEC: padded}).exit_code == 3
    )


GRADED = task("B", setup='cp "$CALIPER_SPEC_DIR/fixtures/expected.txt" .')


@pytest.mark.parametrize(
    "dodge",
    [{"skills/greet/fixtures/expected.txt": ""}, {SPEC: spec(GRADED, skills=["../../wave/SKILL.md"])}],
)
def test_tasks_are_protected_from_a_gutted_fixture_and_from_losing_their_skill(repo, dodge):
    files = {
        SKILL: skill(),
        SPEC: spec(GRADED),
        "skills/greet/fixtures/expected.txt": "x",
        "wave/SKILL.md": skill("wave"),
    }
    repo.change(files | {CONFIG: "thresholds: {protect_tasks: true}"}, EDIT | dodge)

    [protected] = [p for p in plan_diff(repo).suites if p.has_the_bases_tasks]

    assert ([file.content for file in protected.fixtures], protected.baseline) == ([b"x"], "base")
