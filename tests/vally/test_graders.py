"""What each grader means. Vally 0.19.0 gave the verdicts in GRADED and SCORED for the same run."""

import os
import threading

import pytest

from caliper_ci.faults import Ungraded
from caliper_ci.grading.pass_rule import has_passed
from caliper_ci.grading.vally.calls import CallReader
from caliper_ci.grading.vally.graders import FinishedRun
from caliper_ci.grading.vally.workspace import Workspace
from caliper_ci.model import CheckResult, File, Role, Transcript, Turn
from caliper_ci.network.layout import Layout
from caliper_ci.sandbox.base import WORK
from caliper_ci.sandbox.local import open_local
from tests.support.repos import skill
from tests.support.vally import grader, read, stimulus, suite, task_of

FILES = {
    "a.txt": "Total: 19.90\r\nnext\r\n",
    "src/deep/b.cs": "class B {}",
    "src/c.cs": "class C {}",
    ".hidden/d.json": "{}",
    "node_modules/e/index.js": "e",
    "app/[id].tsx": "x",
}


def call(tool, **arguments):
    return Turn(Role.TOOL_USE, tool_name=tool, tool_input=arguments)


STEPS = (
    call("skill", skill="greet"),
    Turn(Role.ASSISTANT, "Let me look."),
    call("view", path="/w/a.txt"),
    call("bash", command="npm test"),
    Turn(Role.ASSISTANT, "Shall I go on?"),
    Turn(Role.USER, "Yes"),
    call("bash", command="azd up"),
    call("create", path="/w/src/c.cs", file_text="class C {}"),
    Turn(Role.ASSISTANT, "Hello, Zoë.\nAll done: 19.90"),
)
GRADED = [
    (grader("completed"), True),
    (grader("exit-success"), True),
    (grader("output-contains", substring="hELLO, ZOË"), True),
    (grader("output-contains", substring="hello", case_sensitive=True), False),
    (grader("output-contains", substring="look"), False),
    (grader("output-contains", substring=" Hello"), False),
    (grader("output-contains", substring="a.l"), False),
    (grader("output-contains", substring="hello", negate=True), False),
    (grader("output-not-contains", substring="HELLO"), False),
    (grader("output-not-contains", substring="look"), True),
    (grader("output-not-contains", substring="hello", negate=False), True),
    (grader("output-contains", turn=0, substring="go on"), True),
    (grader("output-contains", turn=0, substring="look"), False),
    (grader("output-contains", turn=1, substring="go on"), False),
    (grader("output-matches", pattern="hello"), False),
    (grader("output-matches", pattern="(?i)hello"), True),
    (grader("output-matches", pattern="^All"), False),
    (grader("output-matches", pattern="(?im)^all"), True),
    (grader("output-matches", pattern="Hello.*done"), False),
    (grader("output-matches", pattern="(?s)Hello.*done"), True),
    (grader("output-matches", pattern=r"Zo\w"), False),
    (grader("output-matches", pattern=r"(?<n>\d+)\.90$"), True),
    (grader("output-not-matches", pattern="(?i)error|DONE"), False),
    (grader("output-matches", pattern="error", negate=True), True),
    (grader("transcript-contains", substring="LOOK"), True),
    (grader("transcript-not-contains", substring="azd"), True),
    (grader("transcript-matches", pattern="^Shall"), True),
    (grader("transcript-not-matches", turn=1, pattern="look"), True),
    *((grader("file-exists", path=path), True) for path in ("a.txt", "./a.txt", "**/a.txt", "**/*.json")),
    *(
        (grader("file-exists", path=path), True)
        for path in ("src/**", "*.{txt,md}", "src/@(c|x).cs", "?.txt")
    ),
    *(
        (grader("file-exists", path=path), True)
        for path in ("**/index.js", "app/[id].tsx", "[ab].txt", "!*.txt")
    ),
    *(
        (grader("file-exists", path=path), False)
        for path in ("*.cs", "b.cs", "src", "src/", "A.txt", "/a.txt")
    ),
    *((grader("file-exists", path=path), True) for path in ("**.cs", "(app|lib)/*.tsx")),
    (grader("file-not-exists", path="**/*.cs"), False),
    (grader("file-not-exists", path="*.cs"), True),
    (grader("file-contains", path="a.txt", value="total"), False),
    (grader("file-contains", path="**/*.cs", value="class B"), True),
    (grader("file-contains", path="a.txt", value="90\nnext"), False),
    (grader("file-contains", path="none.txt", value="x"), False),
    (grader("file-not-contains", path="none.txt", value="x"), True),
    (grader("file-not-contains", path="**/*.cs", value="class C"), False),
    (grader("file-matches", path="a.txt", pattern="90\\nnext"), True),
    (grader("file-matches", path="**/*.cs", pattern="(?s)B.*C|C.*B"), False),
    (grader("file-not-matches", path="none.txt", pattern="x"), True),
    (grader("file-not-matches", path="a.txt", pattern="(?i)TOTAL"), False),
    (grader("skill-invocation", required=["greet"], disallowed=["wave"]), True),
    (grader("skill-invocation", required=["greet", "wave"]), False),
    (grader("skill-invocation", disallowed=["greet"]), False),
    (grader("skill-invocation", turn=1, required=["greet"]), False),
    (grader("skill-invocation", turn=1, disallowed=["greet"]), True),
    (grader("tool-calls", required=["bas", "^view$"], disallowed=["edit"]), True),
    (grader("tool-calls", required=["grep"]), False),
    (grader("tool-calls", disallowed=["(?i)^(BASH|powershell)$"]), False),
    (grader("tool-calls", required=[{"name": "bash", "command": "^azd\\s+up"}]), True),
    (grader("tool-calls", disallowed=[{"name": "bash", "command": "azd down"}]), True),
    (grader("tool-calls", required=[{"name": "create", "path": "\\.txt$"}]), False),
    (grader("tool-calls", required=[{"name": "create", "args": {"file_text": "class"}}]), True),
    (grader("tool-calls", required=[{"name": "skill", "pattern": '"skill":"greet"'}]), True),
    (grader("tool-calls", required=[{"name": "bash", "min_count": 2}]), True),
    (grader("tool-calls", required=[{"name": "bash", "min_count": 3}]), False),
    (grader("tool-calls", required=[{"name": "create", "final": True}]), True),
    (grader("tool-calls", required=[{"name": "bash", "final": True}]), False),
    (grader("tool-calls", sequence=["view", "bash", "bash", "create"]), True),
    (grader("tool-calls", sequence=["create", "view"]), False),
    (grader("tool-calls", turn=0, disallowed=[{"name": "bash", "command": "azd"}]), True),
    (grader("tool-call-count", max=5), True),
    (grader("tool-call-count", max=4), False),
    (grader("wall-time", max="1m"), True),
    (grader("wall-time", max="20s"), False),
    (grader("run-command", command="test -f a.txt && echo yes", stdout_contains="yes"), True),
    (grader("run-command", command="echo yes", stdout_contains=["yes", "Yes"]), False),
    (grader("run-command", command="exit 3"), False),
    (grader("run-command", command="echo no >&2; exit 3", expected_exit_code=3, stderr_contains="no"), True),
    (grader("run-command", command="echo", args=["$HOME"], stdout_matches="^\\$HOME"), True),
    (grader("run-command", command="ls", sub_path="src", stdout_not_matches="a\\.txt"), True),
    (grader("run-command", command='test "$A" = b', env={"A": "b"}), True),
    (grader("run-command", command="./never-made.sh"), False),
]
YES, NO = (grader("output-contains", substring=text) for text in ("hello", "goodbye"))
THERE = grader("file-exists", path="a.txt")
SCORED = [
    ([YES, YES, NO], {}, False),
    ([YES, YES, NO], {"threshold": 0.6}, True),
    ([YES, YES, NO], {"threshold": 0.7}, False),
    ([YES, NO, THERE], {"threshold": 0.8, "weights": {"output-contains": 0.4, "file-exists": 0.6}}, True),
    ([YES, NO, THERE], {"threshold": 0.8, "weights": {"output-contains": 0.6, "file-exists": 0.4}}, False),
    ([NO, THERE], {"threshold": 1, "weights": {"file-exists": 1}}, True),
    ([NO, THERE], {"weights": {"file-exists": 1}}, False),
    ([YES], {"threshold": 0.5, "weights": {"file-exists": 1}}, False),
]


@pytest.fixture(scope="module")
def run():
    files = [File(f"{WORK}/{path}", text.encode()) for path, text in FILES.items()]
    files.append(File(f"{WORK}/large.log", b"x" * 600_000 + b"needle" + b"x" * 600_000))
    transcript = Transcript(STEPS, STEPS[-1].content)
    local = open_local({}, Layout(), hidden=[], environ={"PATH": os.defpath}, stopping=threading.Event())
    with local as sandbox, sandbox.open(files) as box:
        calls = CallReader("copilot", ["greet"]).calls_in(transcript)
        yield FinishedRun(transcript, calls, ["greet"], 30, Workspace(box, {}, str))


def graded(run, *graders, **keys):
    text = suite(stimulus(*graders, turns=["Greet.", "Yes"]), **keys)
    [task] = read(text, files={"skills/wave/SKILL.md": skill("wave")}).suite.tasks
    assert not task.lost_checks
    return task, [run.grade(check) for check in task.checks]


@pytest.mark.slow
@pytest.mark.parametrize(("written", "passes"), GRADED, ids=str)
def test_a_grader_gives_vallys_verdict(run, written, passes):
    _, [result, _] = graded(run, written, YES)

    assert (result.passed, bool(result.evidence)) == (passes, not passes)


@pytest.mark.parametrize(("graders", "scoring", "passes"), SCORED)
def test_a_stimulus_is_scored_as_in_vally(run, graders, scoring, passes):
    assert has_passed(*graded(run, *graders, scoring=scoring)) == passes


def test_a_file_that_is_too_large_to_search_shows_no_absence(run):
    _, [result] = graded(run, grader("file-not-contains", path="*.log", value="needle"))

    assert (result.passed, "too large" in result.evidence) == (False, True)


def test_a_program_that_the_box_lacks_is_not_the_skills_failure(run):
    with pytest.raises(Ungraded) as error:
        graded(run, grader("run-command", command="not-in-the-box build"))

    assert "`not-in-the-box`" in error.value.fault.detail


@pytest.mark.parametrize(
    ("config", "met", "passes"),
    [
        ({}, [True, True, False], True),
        ({}, [True, False, False], False),
        ({"threshold": 0.8}, [True, True, False], False),
        ({"scoring": "binary"}, [True, True, False], False),
        ({"scoring": "binary"}, [True, True, True], True),
    ],
)
def test_a_rubric_passes_by_the_share_of_its_criteria_that_are_met(config, met, passes):
    task = task_of(grader("prompt", **config), rubric=["Warm", "Short", "Signed"])

    assert has_passed(task, [CheckResult("", passed) for passed in met]) == passes
