"""What a large run's page keeps, and what it cuts."""

import re

from caliper_ci.report.page import page as page_module
from caliper_ci.results.result import Status
from tests.report.page.runs import MadeSuite, MadeTask, call, write_run


def page_of(out):
    return (out / "evidence.html").read_text()


def pairs_by_task(page):
    views = page.split("<article")[1:]
    return {re.search("<h1.*?>(.*)</h1>", view)[1]: view.count('class="comparison"') for view in views}


def test_the_rows_that_are_cut_are_the_best_of_all_suites(tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "MAX_ROWS", 4)
    unchanged = [MadeTask(f"Same {letter}", Status.UNCHANGED) for letter in "abcd"]
    suites = [MadeSuite([*unchanged, MadeTask(f"Broke {skill}")], skill) for skill in ("one", "two", "three")]

    page = page_of(write_run(tmp_path, suites))

    assert list(pairs_by_task(page)) == ["Broke one", "Broke two", "Broke three", "Same a"]
    assert "The other 11," in page


def test_every_regressed_task_gets_a_pair_before_any_gets_a_second(folder, monkeypatch):
    monkeypatch.setattr(page_module, "TRANSCRIPT_BYTES", 28_000)
    long = {"base": "a" * 2900, "head": "b" * 2900}
    same = MadeTask("Same", Status.UNCHANGED, long, rounds=3)

    page = page_of(
        folder(same, *(MadeTask(name, answers=long, rounds=3) for name in ("One", "Two", "Three")))
    )

    assert pairs_by_task(page) == {"One": 2, "Two": 1, "Three": 1, "Same": 0}
    assert re.search("The page is full.*<code>transcripts/.*/001-Same</code>", page)


def test_the_page_is_bounded_and_the_transcripts_are_whole(folder):
    long = "start" + "<" * 5000 + "end"
    answers, turns = (dict.fromkeys(("base", "head"), each) for each in (long, [call(command=long)] * 35))

    out = folder(*(MadeTask(f"Task {n}", answers=answers, turns=turns) for n in range(20)))

    assert len(page_of(out).encode()) < 3_700_000
    assert "The page is full" in page_of(out)
    assert "2,008 characters left out" in page_of(out)
    assert [file.read_text().count(long) for file in out.rglob("*-head.txt")] == [36] * 20


def test_no_cut_hides_the_place_where_attempts_part(folder):
    shared, padding = [call(command=f"step {n}") for n in range(100)], " word" * 1000
    turns = {arm: [*shared, call(command=f"{padding} {arm}-only {padding}")] for arm in ("base", "head")}

    page = page_of(folder(MadeTask(turns=turns)))

    assert re.findall("<mark>(.*?)</mark>", page) == ["base-only", "head-only"]


def test_a_diff_is_in_the_page_once_and_its_skill_md_survives_the_cut(tmp_path):
    data = "--- greet/data.txt\n+++ greet/data.txt\n@@ -0,0 +1,5000 @@\n" + "+a row\n" * 5000
    diff = data + "--- greet/SKILL.md\n+++ greet/SKILL.md\n@@ -1 +1 @@\n--- a rule\n+Be rude."
    suites = [MadeSuite([MadeTask()], skill) for skill in ("greet", "wave")]

    page = page_of(write_run(tmp_path, suites, diffs={suite.spec: (diff,) for suite in suites}))

    assert page.count("+Be rude.") == page.count('<div class="removed">--- a rule</div>') == 1
    assert page.count('href="#diff-1"') == 2
    assert "the last 4,006 lines" in page


def test_the_blind_pairs_that_fit_are_not_the_worst_ones(folder, monkeypatch):
    monkeypatch.setattr(page_module, "BLIND_BYTES", 5000)
    worse = [MadeTask(f"Worse {n}") for n in range(30)]
    same = [MadeTask(f"Same {n}", Status.UNCHANGED) for n in range(30)]

    page = page_of(folder(*worse, *same))

    offered = re.findall(r'data-task="(\w+)', page)
    assert len(offered) < 30
    assert set(offered) == {"Worse", "Same"}
    assert "a random sample" in page
