"""Above the fold, a comment says what happened, why, and what to do, and nothing else."""

import json
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caliper_ci.model import Attempt, Outcome
from caliper_ci.report import escape
from caliper_ci.report.comment import render_comment
from caliper_ci.report.terminal import render_terminal
from caliper_ci.results.json_form import from_json, to_json_data
from caliper_ci.results.result import Result, Status
from caliper_ci.verdict.combine import combine
from tests.report.scenes import BASE, EDIT, SCENES, THIRTEEN, forgets_the_name, graded, in_sight, result_of
from tests.support.repos import CONFIG, EVALS, GATED, SKILL, SPEC, evals, skill, spec, task
from tests.support.results import failing, passing, scripted_result

FLOOR = "thresholds: {min_success: 1}"
ONE_CASE = evals(json.loads(THIRTEEN)["evals"][2])


def sight(result):
    return "\n".join(in_sight(render_comment(result)))


@pytest.mark.parametrize("scene", ["green", "green_sweep"])
def test_green_is_three_lines(repo, scene):
    verdict, measured, cost = in_sight(render_comment(result_of(repo, *SCENES[scene]())))

    assert verdict.startswith("### ✅")
    assert "would have caught a broken task" in measured
    assert cost.startswith("Cost:")
    assert "/actions/runs/7#artifacts" in cost


def test_noise_is_folded_beside_a_regression_too(repo):
    outcomes = {("Greets", "head"): [failing()], ("Stays polite", "head"): [failing(), *[passing()] * 9]}
    result = result_of(repo, BASE, EDIT, outcomes)

    assert Status.UNCONFIRMED in [task.status for task in result.suites[0].tasks]
    assert "Greets" in sight(result)
    assert "Stays polite" not in sight(result)


def test_broken_tasks_past_those_that_the_gate_confirms_stay_in_sight(repo):
    def broken(name, arm):
        return graded(*[arm == "base" or int(name) > 6] * 4)

    result = result_of(repo, {SKILL: skill(), EVALS: THIRTEEN}, EDIT, broken)

    assert result.count_unaccepted(Status.REGRESSED) < 6
    assert [number for number in range(1, 14) if f"visitor {number} at" in sight(result)] == [
        1,
        2,
        3,
        4,
        5,
        6,
    ]


def test_red_names_the_check_that_newly_fails_and_not_one_that_always_did(repo):
    shown = sight(result_of(repo, *SCENES["red"]()))

    assert "Newly fails “It uses the visitor's name”" in shown
    assert "with no name" in shown
    assert "offers a seat" not in shown


@pytest.mark.parametrize("failing_check", range(4))
def test_a_missed_floor_names_a_check_that_fails_and_blames_no_line_if_the_base_fails_it(repo, failing_check):
    attempt = graded(*(index != failing_check for index in range(4)))
    result = result_of(repo, {SKILL: skill(), EVALS: ONE_CASE, CONFIG: FLOOR}, EDIT, lambda *_: attempt)

    assert f"**Fails “{attempt.checks[failing_check].name}”" in sight(result)
    assert "The base fails alike" in sight(result)
    assert "echo hi" not in render_comment(result)


def test_a_base_that_fails_the_check_now_and_then_is_no_reason_to_blame_a_line(repo):
    outcomes = {
        ("Greets", "head"): [failing(), passing()],
        ("Greets", "base"): [failing(), passing(), passing()],
    }

    result = result_of(repo, BASE | {CONFIG: f"k: 3\n{FLOOR}"}, EDIT, outcomes)

    assert result.exit_code == 3
    assert "echo hi" not in render_comment(result)


def test_a_base_that_seldom_fails_does_not_clear_the_change(repo):
    outcomes = {("Greets", "head"): [failing()], ("Greets", "base"): [failing(), passing(), passing()]}

    result = result_of(repo, BASE | {CONFIG: f"k: 3\nmax_attempts: 18\n{FLOOR}"}, EDIT, outcomes)

    assert (result.exit_code, result.count_unaccepted(Status.REGRESSED)) == (3, 0)
    assert "fails alike" not in sight(result)


def test_a_base_that_fails_another_check_is_no_excuse(repo):
    files = {SKILL: skill(), EVALS: ONE_CASE, CONFIG: f"max_attempts: 4\nk: 2\n{FLOOR}"}

    shown = sight(result_of(repo, files, EDIT, forgets_the_name()))

    assert "“It uses the visitor's name”" in shown
    assert "+echo hi" in shown


@pytest.mark.parametrize("queries", [[True, False, False], [False, False]])
def test_a_run_in_which_the_skill_never_loaded_gets_no_tick(repo, queries):
    triggers = json.dumps([{"query": f"Q{n}?", "should_trigger": wanted} for n, wanted in enumerate(queries)])
    files = {SKILL: skill(), "skills/greet/evals/trigger.json": triggers, CONFIG: GATED}

    def silent(name, arm):
        return Attempt(Outcome.NOT_CHECKED, activation_passed=not (queries[0] and "Q0" in name))

    shown = sight(result_of(repo, files, {SKILL: skill(description="Does sums.")}, silent))

    assert shown.startswith("### ⚪ Not tested: no attempt loaded greet")


def test_one_skill_that_never_loaded_takes_the_tick_from_a_run_of_several(repo):
    wave = {"wave/SKILL.md": skill("wave"), "wave/wave.eval.yaml": spec(task("Quiet", activates=[]))}
    silent = [Attempt(Outcome.NOT_CHECKED, activation_passed=True)]
    edits = EDIT | {"wave/SKILL.md": skill("wave", description="Waves.")}

    shown = sight(result_of(repo, BASE | wave, edits, {("Quiet", "base"): silent, ("Quiet", "head"): silent}))

    assert shown.startswith("### ⚪ No regression in 4 tasks, but no attempt loaded wave")


def test_shards_that_each_see_one_suite_of_a_skill_agree_that_it_loaded(repo):
    quiet = {"skills/greet/quiet.eval.yaml": spec(task("Quiet", activates=[]))}
    silent = [Attempt(Outcome.NOT_CHECKED, activation_passed=True)]
    outcomes = {("Quiet", "base"): silent, ("Quiet", "head"): silent}
    whole = result_of(repo, BASE | quiet, {SKILL: skill(description="Says hello.")}, outcomes)

    parts = [replace(whole, suites=(suite,)) for suite in whole.suites]

    assert [part.never_loaded for part in parts] == [[], ["greet"]]
    assert sight(combine(parts)).startswith("### ✅")


def test_a_numeric_id_is_shown_with_its_prompt_wherever_it_is_named_and_stored_bare(repo):
    cases = json.loads(THIRTEEN)["evals"]
    edited = evals(cases[0] | {"prompt": "Bow to the mayor."}, *cases[2:])
    result = result_of(repo, {SKILL: skill(), EVALS: THIRTEEN}, EDIT | {EVALS: edited}, forgets_the_name())

    assert "#### greet: 3: Greet visitor 3" in sight(result)
    assert "edits 1: Bow to the mayor" in sight(result)
    assert "removes 1 task: 2: Greet visitor 2" in sight(result)
    assert (result.suites[0].tasks[0].name, result.suites[0].removed_tasks) == ("1", ("2",))


def test_the_headline_and_the_threshold_give_one_figure_and_say_what_it_is_of(repo):
    shown = sight(result_of(repo, *SCENES["floor"]()))

    assert shown.count("66.7%") == 2
    assert "67%" not in shown
    assert "from the 9 attempts on this change that were planned in advance" in shown


def test_no_base_rate_is_set_against_a_head_rate_of_other_tasks(repo):
    def alike(name, arm):
        return graded(*(index < int(name) for index in range(4)))

    files = {SKILL: skill(), EVALS: evals(*json.loads(THIRTEEN)["evals"][:4]), CONFIG: "max_attempts: 7"}
    result = result_of(repo, files, EDIT, alike)

    suite = result.suites[0]
    assert suite.base.checks is not None
    assert suite.base.checks != suite.head.checks
    assert f"checks passed {suite.head.checks:.0%}" in render_comment(result)
    assert "% →" not in render_comment(result)


def test_a_verdict_from_the_cache_or_from_result_json_keeps_its_reason(repo, tmp_path):
    repo.change(BASE, EDIT)
    first = scripted_result(repo, {("Greets", "head"): [failing("It waved.")]}, tmp_path / "cache")

    again = scripted_result(repo, {}, tmp_path / "cache")

    assert (first.exit_code, again.exit_code, again.attempts) == (3, 3, 0)
    assert "> It waved." in sight(from_json(Result, json.dumps(to_json_data(again))))


def test_the_terminal_gives_each_failing_check_with_its_reason(repo):
    result = result_of(repo, *SCENES["red"]())

    text = render_terminal(result, 120, colour=False)

    assert "fails “It uses the visitor's name”: passed 0 of 7, and 6 of 6 on the base\n    The answer" in text
    assert "fails “It offers a seat”: passed 0 of 7, and 0 of 6 on the base\n    No seat" in text


def words_as_read(command):
    script = f'set -- {command}; printf "%s\\0" "$@"'
    return subprocess.run(["bash", "-c", script], capture_output=True).stdout.decode().split("\0")[:-1]


def test_the_reproduce_line_tests_the_working_tree_and_keeps_the_name(repo):
    name = "Strips <!-- it's  a::b ##[x] --> $HOME"
    result = result_of(repo, BASE | {SPEC: spec(task(name))}, EDIT, {(name, "head"): [failing()]})

    (line,) = (line for line in render_comment(result).splitlines() if line.startswith("caliper-ci diff"))

    assert words_as_read(line)[-1] == name
    assert "--head" not in line
    assert line in render_terminal(result, 120, colour=False)


@given(st.lists(st.sampled_from(["<", "!--", ":", "#", "[", " ", "'", "\n", "\t", "\xa0", "é", "$", "\\"])))
def test_a_command_survives_both_escapes(pieces):
    word = "".join(pieces)
    line = escape.shell_line(["x", word])

    assert escape.log(line) == line == escape.fenced(line).split("\n")[1]
    assert words_as_read(line) == ["x", word]
