"""The page's verdict, list and task views, in headless Chromium, on a wide screen and on a phone."""

import pytest

from caliper_ci.errors import ExitCode, Problem
from caliper_ci.jobs.save_reports import save_reports
from caliper_ci.report.headline import headline
from caliper_ci.results.changed_skills import ChangedSkill, Load, LoadState, Tokens
from caliper_ci.results.result import (
    Forecast,
    PlannedRun,
    Status,
    ThresholdResult,
    ThresholdState,
    Verdict,
    Waiting,
)
from caliper_ci.store.out_folder import OutFolder
from tests.report.page.conftest import SCREEN_HEIGHT
from tests.report.page.runs import MadeSuite, MadeTask, call, output, prose, write_run
from tests.report.scenes import SCENES, result_of
from tests.support.repos import SPEC

pytestmark = pytest.mark.browser

PROBLEM = Problem("The key `k` is no number.", "Write a number.", ".caliper-ci.yml", 3)
MISSED = ThresholdResult(name="min_success", bar=0.9, measured=0.5, state=ThresholdState.MISSED)
NO_TOKENS = Tokens(base=1, head=1)
BROKEN_SKILL = ChangedSkill(
    name="greet",
    folder="skills/greet",
    key="",
    description_tokens=NO_TOKENS,
    body_tokens=NO_TOKENS,
    loads=(Load(agent="codex", state=LoadState.BROKEN, problem=PROBLEM, error="missing field"),),
    missed=("regressions",),
)
PLANNED = PlannedRun(
    skill="greet",
    spec=SPEC,
    reason="it changed",
    format="caliper",
    model="codex",
    key="",
    baseline="base",
    tasks=2,
    sampled_tasks=2,
    attempts=12,
)


def diff_of(skill, old, new):
    return f"--- {skill}/SKILL.md\n+++ {skill}/SKILL.md\n@@ -1 +1 @@\n-{old}\n+{new}"


def is_on_screen(locator):
    box = locator.bounding_box()
    return box is not None and 0 <= box["y"] < SCREEN_HEIGHT - box["height"]


def follow(page, link):
    link.click()
    page.locator(".task.shown").wait_for()
    return page.locator(".task.shown")


@pytest.fixture(scope="module")
def large_run(tmp_path_factory):
    """2,000 tasks, of which the last in each suite regressed."""
    suites = []
    for number in range(20):
        same = [MadeTask(f"Case {number}x{n} holds", Status.UNCHANGED, answers={}) for n in range(99)]
        suites.append(MadeSuite([*same, MadeTask(f"Case {number} breaks")], f"skill{number}"))
    return write_run(tmp_path_factory.mktemp("large"), suites)


def test_the_first_screen_has_the_problem_the_missed_threshold_and_the_regression(tmp_path, visit):
    suite = MadeSuite([MadeTask("Same", Status.UNCHANGED), MadeTask()], thresholds=(MISSED,))

    page = visit(write_run(tmp_path, [suite], problems=(PROBLEM,)))

    assert "1 task" in page.inner_text(".verdict h1")
    assert is_on_screen(page.locator("#problems").get_by_text("Write a number."))
    assert is_on_screen(page.locator("#thresholds li", has_text="50%"))
    assert is_on_screen(page.locator("#bad-news").get_by_text("It was rude."))
    assert page.locator("#bad-news a").all_inner_texts() == ["Greets"]


@pytest.mark.parametrize(
    ("fields", "texts"),
    [
        ({"verdict": Verdict.BAD_INPUT, "problems": (PROBLEM,)}, [".caliper-ci.yml:3", "Write a number."]),
        ({"verdict": Verdict.NOT_MEASURED, "problems": (PROBLEM,)}, ["The key k is no number."]),
        (
            {"verdict": Verdict.FAILED, "changed_skills": (BROKEN_SKILL,)},
            ["missing field", "Write a number."],
        ),
        (
            {
                "verdict": Verdict.HELD,
                "waiting": Waiting(why="It is a fork.", plan=Forecast(suites=(PLANNED,)), command="/run abc"),
            },
            ["It is a fork.", "12 attempts", "/run abc"],
        ),
        ({"verdict": Verdict.NOTHING_TO_RUN, "deleted": ("<b>old</b>",)}, ["<b>old</b>"]),
    ],
)
def test_a_run_with_no_tasks_says_what_is_wrong_and_what_to_do(tmp_path, visit, fields, texts):
    page = visit(write_run(tmp_path, [], exit_code=ExitCode.OK, **fields))

    assert is_on_screen(page.locator(".verdict h1"))
    assert [text for text in texts if text not in page.inner_text("body")] == []
    assert page.locator("#tasks").count() == 0


def test_the_filter_finds_any_of_2000_tasks_by_text_and_status(large_run, visit):
    page = visit(large_run)
    names = page.locator(".row:not([hidden]) a")
    assert names.count() == 2000
    assert all(name.endswith("breaks") for name in names.all_text_contents()[:20])

    page.keyboard.press("/")
    page.keyboard.type("19X98 SKILL19")
    assert names.all_text_contents() == ["Case 19x98 holds"]
    assert is_on_screen(names)

    page.get_by_label("Find").fill("skill7")
    page.get_by_label("Status").select_option("regressed")
    assert names.all_text_contents() == ["Case 7 breaks"]

    page.get_by_role("link", name="20 regressed").click()
    assert page.inner_text("#filter-count") == "20 of 2,000 shown"


def test_going_back_from_a_task_returns_to_its_row(large_run, visit):
    page = visit(large_run)
    link = page.locator(".row a[href='#task-1500']")
    link.focus()
    page.keyboard.press("Enter")
    page.locator("#task-1500 h1:focus").wait_for()
    assert is_on_screen(page.locator("#task-1500 h1"))

    page.go_back()

    page.locator(".row a[href='#task-1500']:focus").wait_for()
    assert is_on_screen(link)


def test_the_keyboard_alone_reaches_a_task_and_its_folded_steps(folder, visit):
    turns = {arm: [call(command="pwd"), call(command=f"echo {arm}")] for arm in ("base", "head")}
    page = visit(folder(MadeTask(turns=turns)))

    def tab_to(text):
        for _ in range(12):
            page.keyboard.press("Tab")
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
            if page.evaluate("document.activeElement.textContent") == text:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab does not reach {text}")

    tab_to("Greets")
    page.locator(".task h1:focus").wait_for()
    assert "pwd" not in page.inner_text(".task")
    tab_to("The steps that they share")
    assert "pwd" in page.inner_text(".task")


def test_a_task_shows_its_skills_diff_and_where_the_attempts_part(tmp_path, visit, width):
    turns = {
        "base": [prose("Let me see."), call(command="ls"), output("a"), call(command="echo hello")],
        "head": [call(command="ls"), output("a"), prose("Now then."), call(command="echo bye")],
    }
    suite = MadeSuite([MadeTask(turns=turns)])
    diffs = {SPEC: (diff_of("wave", "Wave once.", "Wave twice."), diff_of("greet", "Say hello.", "Say bye."))}
    page = visit(write_run(tmp_path, [suite], diffs=diffs))

    task = follow(page, page.locator("#bad-news a"))

    assert task.locator(".added:visible").all_inner_texts() == ["+Say bye."]
    assert task.locator(".parting mark").all_inner_texts() == ["hello", "bye"]
    base, head = (side.bounding_box() for side in task.locator(".parting [data-arm]").all())
    if width == 1280:
        assert base["y"] == head["y"]
        assert base["x"] + base["width"] < head["x"]
    else:
        assert base["x"] == head["x"]
        assert 0 < head["y"] - base["y"] - base["height"] < 20


def test_attempts_that_take_the_same_steps_part_at_the_answer(folder, visit):
    page = visit(folder(MadeTask()), "#task-1")

    assert page.locator(".parting pre").all_inner_texts() == ["Hello from greet.", "Go away."]


def test_answers_that_differ_only_in_noise_do_not_part(folder, visit):
    page = visit(folder(MadeTask(answers={"base": "In /tmp/tmp.a1", "head": "In /tmp/tmp.b2"})), "#task-1")

    assert "They do not part" in page.inner_text(".task")
    assert page.locator(".parting").count() == 0


def test_a_control_arm_goes_beside_the_head_too(folder, visit):
    page = visit(folder(MadeTask(answers=dict.fromkeys(("base", "checklist", "head"), "Hi."))), "#task-1")

    assert page.locator(".comparison > summary b").all_inner_texts() == ["base", "head", "checklist", "head"]


def test_each_models_row_leads_to_that_models_attempts(tmp_path, visit):
    statuses = {"codex": Status.UNCHANGED, "pi": Status.REGRESSED}
    suites = [
        MadeSuite([MadeTask(status=status, answers={"base": "Hi.", "head": f"I am {model}."})], model=model)
        for model, status in statuses.items()
    ]
    out = write_run(tmp_path, suites)

    for model in statuses:
        page = visit(out)
        task = follow(page, page.locator(".row", has_text=f"on {model}").get_by_role("link"))
        assert task.locator(".parting [data-arm=head]").all_inner_texts() == [f"I am {model}."]


def test_a_rows_dot_lies_inside_its_interval_or_a_phone_gives_the_figures(folder, visit, width):
    page = visit(folder(MadeTask(status=Status.IMPROVED, rounds=3)))

    if width == 1280:
        plot, line, dot = (page.locator(f".row {part}").bounding_box() for part in ("svg", "line", "circle"))
        assert plot["x"] + plot["width"] / 2 < line["x"] < dot["x"] < line["x"] + line["width"]
    assert "+21 to +100" in follow(page, page.locator(".row a")).inner_text()


def test_nothing_scrolls_sideways_however_long_the_words(tmp_path, visit, width):
    word = "W" * 250
    turns = {arm: [call(word, command=word + arm), output(word)] for arm in ("base", "head")}
    task = MadeTask(word, answers={"base": word, "head": word * 2}, turns=turns, reason=word)
    suites = [MadeSuite([task], word[:60], model, (MISSED,)) for model in (word[:80], "codex")]
    out = write_run(
        tmp_path,
        suites,
        problems=(Problem(word, word, word),),
        changed_skills=(BROKEN_SKILL,),
        diffs={suites[0].spec: (diff_of(word, word, word * 2),)},
    )

    for fragment in ("", "#task-1", "#blind"):
        page = visit(out, fragment)
        page.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate(
            "[...document.querySelectorAll('.row')].every((r) => r.scrollWidth <= innerWidth)"
        )


LEAST_CONTRAST = """() => {
  const light = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const paper = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? paper(node.parentElement) : colour;
  };
  const shown = [...document.body.querySelectorAll("*")].filter((node) => node.checkVisibility());
  const ratios = shown.map((node) => light(getComputedStyle(node).color) / light(paper(node)));
  return [Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio))), light(paper(document.body)) < 0.5];
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_is_legible_in_either_scheme(folder, visit, scheme):
    turns = {arm: [call(command=f"echo {arm}")] for arm in ("base", "head")}
    tasks = [MadeTask(status.value, status, turns=turns) for status in Status]
    out = folder(*tasks, diffs={SPEC: (diff_of("greet", "Say hello.", "Say bye."),)})

    for fragment in ("", "#task-1", "#blind"):
        contrast, is_dark = visit(out, fragment, color_scheme=scheme).evaluate(LEAST_CONTRAST)
        assert contrast >= 4.5
        assert is_dark == (scheme == "dark")


def test_with_scripts_off_the_verdict_and_the_tasks_still_show(folder, visit):
    page = visit(folder(MadeTask()), java_script_enabled=False)
    assert page.locator(".verdict").is_visible()

    page.locator("#bad-news a").click()

    assert page.locator(".parting").is_visible()
    assert not page.locator(".verdict").is_visible()


def test_a_pull_requests_text_stays_text(folder, visit):
    markup = "\"'></pre></script><script>document.title='ran'</script> `<img src=x.png>`<!-- {{ 7*7 }}"
    turns = {arm: [call(markup, command=f"{arm} {markup}")] for arm in ("base", "head")}
    task = MadeTask(markup, answers={"base": markup, "head": markup + "!"}, turns=turns, reason=markup)
    problem = Problem(markup, markup, markup)

    page = visit(folder(task, problems=(problem,), diffs={SPEC: (diff_of(markup, "", markup),)}), "#task-1")

    assert page.text_content(".row a") == page.inner_text(".task h1") == markup
    assert page.inner_text(".task .added") == f"+{markup}"
    assert markup in page.text_content("#answer-a")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.title() == "caliper-ci evidence"


def test_the_policy_would_stop_markup_that_got_through(folder, visit):
    out = folder(MadeTask())
    file = out / "evidence.html"
    file.write_text(file.read_text().replace("<main>", "<script>document.title='ran'</script><main>", 1))

    page = visit(out)

    assert page.title() == "caliper-ci evidence"
    assert "Content Security Policy" in visit.complaints.pop()


@pytest.mark.parametrize("scene", [name for name in SCENES if not name.endswith("sweep")])
def test_each_scene_of_the_comment_opens_on_the_same_verdict(repo, tmp_path, visit, width, scene):
    result = result_of(repo, *SCENES[scene]())
    save_reports(OutFolder(tmp_path / "out"), result)

    page = visit(tmp_path / "out")

    assert page.inner_text(".verdict h1") == headline(result).sentence.replace("`", "")
    assert page.evaluate("document.documentElement.scrollWidth") == width
