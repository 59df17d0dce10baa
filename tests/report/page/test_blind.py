"""The blind picks, in headless Chromium, on a wide screen and on a phone."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.report.page.runs import MadeTask

pytestmark = pytest.mark.browser

GIVEAWAYS = ("base", "head", "greet", "passed", "failed", "worse", "regressed")


def giveaways(page):
    seen = page.title() + page.inner_text("body")
    return [word for word in GIVEAWAYS if word in seen]


@pytest.fixture
def three_pairs(folder):
    return folder(MadeTask("Task", rounds=3))


@pytest.fixture
def stalled_download(three_pairs):
    """The address of a page that stops arriving just before its last line."""
    start = (three_pairs / "evidence.html").read_bytes().partition(b'<div id="end">')[0]
    test_is_over = threading.Event()

    class Stalls(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(start)
            test_is_over.wait()

    with ThreadingHTTPServer(("127.0.0.1", 0), Stalls) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/evidence.html"
        test_is_over.set()
        server.shutdown()


def test_picks_hide_the_arms_and_export_the_right_ones(folder, visit):
    same = MadeTask("Same", answers={"base": "Hi.", "head": "Hi."}, rounds=3)
    out = folder(same, *(MadeTask(f"Task {n}", rounds=3) for n in range(14)))
    page = visit(out, "#blind")
    assert "Hello from [skill]." in page.inner_text("body")
    assert giveaways(page) == []

    page.get_by_role("button", name="A is better").click()
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="No difference").click()
    for _ in range(41):
        page.keyboard.press("a" if "Hello" in page.inner_text("#answer-a") else "b")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export picks").click()

    exported = json.loads(download.value.path().read_text())
    picks = exported.pop("picks")
    protocol_hash = json.loads((out / "manifest.json").read_text())["protocol_hash"]
    assert exported == {"format": 1, "protocol_hash": protocol_hash, "pairs": 42, "identical": 3}
    assert list(picks[0]) == ["suite", "task", "attempt", "a", "b", "better"]
    assert [pick["better"] for pick in picks] == [None, *["base"] * 41]
    assert {pick["a"] for pick in picks} == {"base", "head"}  # by chance, once in 2**41 runs not
    assert "no difference 1, base 41" in page.inner_text("#progress")


@pytest.mark.parametrize("has_scripts", [True, False])
def test_no_result_shows_while_the_page_is_still_arriving(three_pairs, stalled_download, visit, has_scripts):
    page = visit(three_pairs, "#blind", java_script_enabled=has_scripts)
    assert giveaways(page) == []

    page.goto(f"{stalled_download}#blind", wait_until="commit")
    page.locator(".task").wait_for(state="attached")

    assert page.evaluate("document.readyState") == "loading"
    assert giveaways(page) == []


def test_a_double_click_picks_once(three_pairs, visit):
    page = visit(three_pairs, "#blind")

    page.get_by_role("button", name="B is better").dblclick()

    assert page.inner_text("#progress") == "Pair 2 of 3."


def test_a_double_tap_picks_once_and_a_later_tap_again(three_pairs, visit):
    page = visit(three_pairs, "#blind", has_touch=True)
    button = page.get_by_role("button", name="B is better")

    for moment, taps in (("2030-01-01T10:00:00", 2), ("2030-01-01T10:00:01", 1)):
        page.clock.set_fixed_time(moment)
        for _ in range(taps):
            button.tap()

    assert page.inner_text("#progress") == "Pair 3 of 3."


@pytest.mark.parametrize("key", ["a", "Enter", "Space"])
def test_a_key_that_is_held_down_picks_once(three_pairs, visit, key):
    page = visit(three_pairs, "#blind")
    page.get_by_role("button", name="A is better").focus()

    for _ in range(3):
        page.keyboard.down(key)
    page.keyboard.up(key)

    assert page.inner_text("#progress") == "Pair 2 of 3."


def test_keys_pick_only_in_the_blind_view_and_with_no_modifier(three_pairs, visit):
    page = visit(three_pairs)
    page.get_by_label("Find").press_sequentially("ban")

    page.get_by_role("link", name="Pick blind").click()
    page.locator("#blind h1:focus").wait_for()
    page.keyboard.press("Control+a")

    assert page.inner_text("#progress") == "Pair 1 of 3."


def test_the_focus_is_not_lost_with_the_last_pair(three_pairs, visit):
    page = visit(three_pairs, "#blind")

    for _ in range(3):
        page.get_by_role("button", name="No difference").press("Enter")

    assert page.inner_text(":focus") == "Done. You picked: no difference 3."
