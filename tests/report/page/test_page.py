"""The evidence page, in headless Chromium."""

import json

import pytest

pytestmark = pytest.mark.browser

GREETS = {"Greets": {"base": "Go away.", "head": "Hello from greet."}}


def test_the_chart_draws_each_delta_inside_its_interval(folder, visit):
    page = visit(folder(GREETS, rounds=3))

    zero, line, dot = (page.locator(f"svg {part}").bounding_box() for part in (".zero", ".range", "circle"))

    assert page.locator("td.figure").inner_text() == "+100 points +21 to +100"
    assert zero["x"] < line["x"] < dot["x"] < line["x"] + line["width"]


def test_a_tasks_link_opens_every_arm_side_by_side(folder, visit):
    arms = {"base": "No idea.", "checklist": "Checked.", "head": "Hello."}
    page = visit(folder({"First": arms, "Second": arms}))
    columns = page.locator("#case-2 section")
    assert not columns.first.is_visible()

    page.get_by_role("link", name="Second").first.click()
    columns.first.wait_for()

    boxes = [column.bounding_box() for column in columns.all()]
    assert columns.locator("h3").all_inner_texts() == ["base failed", "checklist failed", "head passed"]
    assert boxes[0]["y"] == boxes[1]["y"] == boxes[2]["y"]
    assert boxes[0]["x"] < boxes[1]["x"] < boxes[2]["x"]


def test_blind_picks_hide_the_arms_and_export_the_right_ones(folder, visit):
    tasks = {f"Task {n}": GREETS["Greets"] for n in range(14)} | {"Same": {"base": "Hi.", "head": "Hi."}}
    out = folder(tasks, rounds=3)
    page = visit(out, "#blind")
    seen = page.locator("body").inner_text()
    assert "Hello from [skill]." in seen
    assert not [word for word in ("base", "head", "greet", "passed", "failed") if word in seen]

    page.get_by_role("button", name="A is better").click()
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="No difference").click()
    for _ in range(41):
        side = "a" if "Hello" in page.inner_text("#answer-a") else "b"
        page.dispatch_event(f"#pick-{side}", "click")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export picks").click()

    exported = json.loads(download.value.path().read_text())
    assert [pick["better"] for pick in exported["picks"]] == [None, *["head"] * 41]
    assert {pick["a"] for pick in exported["picks"]} == {"base", "head"}  # by chance, once in 2**41 runs not
    assert (exported["pairs"], exported["identical"]) == (42, 3)
    assert exported["protocol_hash"] == json.loads((out / "manifest.json").read_text())["protocol_hash"]
    assert "no difference 1, head 41" in page.inner_text("#progress")


def test_a_pull_requests_text_stays_text(folder, visit):
    markup = "\"'></pre></script><script>document.title='ran'</script><img src=x.png><!-- {{ 7*7 }}"
    page = visit(folder({markup: {"base": markup, "head": markup + "!"}}))

    assert page.locator("td a").inner_text() == markup
    assert page.locator("section pre").first.inner_text() == markup
    assert markup in page.text_content("#answer-a")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.title() == "caliper-ci evidence"


def test_the_policy_would_stop_markup_that_got_through(folder, visit):
    out = folder(GREETS)
    file = out / "evidence.html"
    file.write_text(file.read_text().replace("<h1>", "<script>document.title='ran'</script><h1>", 1))

    page = visit(out)

    assert page.title() == "caliper-ci evidence"
    assert "Content Security Policy" in visit.complaints.pop()
