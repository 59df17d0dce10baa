import shutil

import pytest

from caliper_ci.jobs.save_reports import save_evidence
from caliper_ci.model import Role, Suite, Task, Transcript, Turn
from caliper_ci.report.page.content import Comparison, Evidence, Score, TaskScores
from caliper_ci.results.result import Provenance
from caliper_ci.store.out_folder import OutFolder
from tests.support.repos import SPEC
from tests.support.requirements import unavailable
from tests.support.results import failing, passing

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def folder(tmp_path):
    """Writes an output folder from answers by task and arm. The last arm passes, and is the one compared."""

    def write(answers, rounds=1, steps=1):
        out = OutFolder(tmp_path / "out")
        suite = Suite(SPEC, "caliper", tuple(Task(name, f"Prompt of {name}") for name in answers))
        first, *_, last = next(iter(answers.values()))
        for task in suite.tasks:
            for arm, answer in answers[task.name].items():
                turns = (Turn(Role.TOOL_USE, tool_name="Bash", tool_input={"command": answer}),) * steps
                attempt = passing() if arm == last else failing(answer)
                for pair in range(1, rounds + 1):
                    out.save_attempt(SPEC, suite, task, pair, arm, attempt, Transcript(turns, answer))
        scores = [TaskScores(name, Score(0, rounds), Score(rounds, rounds)) for name in answers]
        comparisons = [Comparison("greet", SPEC, first, last, scores)]
        origin = Provenance({SPEC: "0" * 64}, {}, {})
        save_evidence(
            out, Evidence("A headline", "A footer", True, origin, comparisons, skill_names=["greet"])
        )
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
