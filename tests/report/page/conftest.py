import shutil

import pytest

from caliper_ci.errors import ExitCode
from caliper_ci.jobs.save_reports import save_reports
from caliper_ci.model import HEAD, Role, Suite, Task, Transcript, Turn
from caliper_ci.results.result import Provenance, Result, Status, SuiteResult, Tally, TaskResult, Verdict
from caliper_ci.store.out_folder import OutFolder, SuiteRun
from tests.support.repos import SPEC
from tests.support.requirements import unavailable
from tests.support.results import failing, passing

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def folder(tmp_path):
    """Writes an output folder from answers by task and arm. Only the head passes."""

    def write(answers, rounds=1, steps=1):
        out, run = OutFolder(tmp_path / "out"), SuiteRun(SPEC, "", "")
        suite = Suite(SPEC, "caliper", tuple(Task(name, f"Prompt of {name}") for name in answers))
        for task in suite.tasks:
            for arm, answer in answers[task.name].items():
                turns = (Turn(Role.TOOL_USE, tool_name="Bash", tool_input={"command": answer}),) * steps
                attempt = passing() if arm == HEAD else failing(answer)
                for pair in range(1, rounds + 1):
                    out.save_attempt(run, suite, task, pair, arm, attempt, Transcript(turns, answer))
        base, head = (Tally(passed=passed, usable=rounds, unusable=0) for passed in (0, rounds))
        tasks = [TaskResult(name=n, status=Status.IMPROVED, delta=1, base=base, head=head) for n in answers]
        result = Result(
            exit_code=ExitCode.OK,
            verdict=Verdict.PASSED,
            suites=[SuiteResult(skill="greet", spec=SPEC, tasks=tasks, total_tasks=len(tasks))],
            provenance=Provenance({SPEC: "0" * 64}, {}, {}),
        )
        save_reports(out, result)
        return out.path

    return write


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        unavailable("Chromium is not installed: run scripts/test as root, or install it")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("Playwright is not installed: run scripts/setup dev")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a folder's page, and fails if the page logs an error or asks for anything else."""
    complaints, requests = [], []
    page = browser.new_page()
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(out, fragment=""):
        page.goto((out / "evidence.html").as_uri() + fragment)
        return page

    open_page.complaints = complaints
    yield open_page
    page.close()
    assert complaints == []
    assert [url for url in requests if "/evidence.html" not in url] == []
