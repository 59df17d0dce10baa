import shutil

import pytest

from tests.report.page.runs import MadeSuite, write_run
from tests.support.requirements import unavailable

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SCREEN_HEIGHT = 844


@pytest.fixture
def folder(tmp_path):
    """Writes an output folder whose one suite has these tasks."""
    return lambda *tasks, **fields: write_run(tmp_path / "out", [MadeSuite(list(tasks))], **fields)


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


@pytest.fixture(params=[1280, 390])
def width(request):
    return request.param


@pytest.fixture
def visit(browser, width):
    """Opens a folder's page at each width, and fails if the page logs an error or asks for anything else."""
    complaints, requests, pages = [], [], []

    def open_page(out, fragment="", **options):
        page = browser.new_page(viewport={"width": width, "height": SCREEN_HEIGHT}, **options)
        pages.append(page)
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((out / "evidence.html").as_uri() + fragment)
        return page

    open_page.complaints = complaints
    yield open_page
    for page in pages:
        page.close()
    assert complaints == []
    assert [url for url in requests if "/evidence.html" not in url] == []
