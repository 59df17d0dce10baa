from caliper_ci.faults import FaultKind
from caliper_ci.report.files import report_files
from caliper_ci.report.terminal import render_terminal
from tests.support.repos import CONFIG, EVALS, SKILL, SPEC, evals, skill, spec, task
from tests.support.results import failing, passing, scripted_result, voided

TASKS = [task("Open"), *(task(f"Secret {n}", "Greet our secret guest.", expect='"hello"') for n in (1, 2))]
BASE = {SKILL: skill(), SPEC: spec(*TASKS), CONFIG: "held_out: [Secret *]"}
EDIT = {SKILL: skill(shell="echo hello there")}


def everything_reported(result):
    reports = [render_terminal(result, 140, colour=False), *report_files(result).values()]
    return "\n".join(reports).lower()


def test_a_held_out_regression_gates_and_shows_only_in_totals(repo):
    outcomes = {("Secret 2", "head"): [failing("The secret reason.")]}

    result = scripted_result(
        repo.change(BASE, EDIT), outcomes, regressions="fail", must_pass=["Secret 1", "Secret 2"]
    )

    [suite] = result.suites
    shown, totals = suite.tasks
    assert (result.exit_code, shown.name, totals.status, totals.held_out) == (3, "Open", "regressed", 2)
    assert (totals.base.passed, totals.head.passed, totals.delta) == (totals.base.usable, 3, -0.5)
    assert (suite.thresholds[-1].measured, suite.thresholds[-1].state) == ("1/2", "missed")
    assert "secret" not in everything_reported(result)


def test_they_are_counted_as_measured(repo):
    reported = everything_reported(scripted_result(repo.change(BASE, EDIT), {}))

    assert "no regression in 3 tasks" in reported
    assert "to fit the budget" not in reported


def test_a_failure_to_measure_one_does_not_name_it(repo):
    result = scripted_result(repo.change(BASE, EDIT), {("Secret 1", "head"): [voided(FaultKind.HOOK)]})

    assert result.problems[0].cause.startswith(
        "A held-out task could not be measured because of a hook failure"
    )
    assert "secret" not in everything_reported(result)


def test_a_probe_made_from_one_is_held_out_too(repo):
    cases = [{"id": 7, "name": "Secret", "prompt": "A secret.", "expectations": ["Fine."]}]
    repo.change(
        {SKILL: skill(), EVALS: evals(*cases), CONFIG: "held_out: 7"}, {SKILL: skill(description="Hi.")}
    )

    result = scripted_result(repo, {})

    assert [task.held_out for task in result.suites[0].tasks] == [2]
    assert "secret" not in everything_reported(result)


def test_lift_gives_them_a_group_and_warns_of_a_name_that_matches_nothing(lifted):
    files = BASE | {CONFIG: "skills: {skills/greet: {held_out: [Secret *, Typo]}}"}

    result = lifted(files, {("Secret 1", "base"): [failing()]})

    lifts = {group.task_type: group.over["base"].lift for group in result.lift.groups}
    assert (result.lift.verdict, lifts) == ("PASS", {None: 0.333333, "held out": 0.5, "untagged": 0})
    assert ["Typo" in warning.cause for warning in result.warnings] == [True]
    assert "secret" not in everything_reported(result)


def test_calibrating_only_counts_them(lifted):
    result = lifted(BASE, lambda name, arm: passing(), calibrate=True)

    assert result.lift.calibration.pass_without_skill == ("Open", "2 among the held-out tasks")


def test_no_transcript_or_log_line_gives_one_away(repo, diff, model):
    repo.change(BASE, EDIT)

    run = diff("--k", "1")

    written = [path.read_text() + str(path) for path in run.out.rglob("*") if path.is_file()]
    assert (run.result["attempts"], len(run.transcripts())) == (6, 2)
    assert "secret" not in "".join([run.stdout, run.stderr, *written]).lower()


def test_editing_or_removing_one_is_called_out_without_its_name(repo):
    gutted = {SPEC: spec(TASKS[0], TASKS[1] | {"expect": "Anything."})}

    reported = everything_reported(scripted_result(repo.change(BASE, gutted), {}))

    assert "this change edits held out: 1 task" in reported
    assert "this change removes 1 task: a held-out task" in reported
    assert "secret" not in reported
