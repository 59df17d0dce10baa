"""The manifest, the readable transcripts and the page, as files."""

import hashlib
import json
import re
import sys
from dataclasses import replace

import pytest

from caliper_ci.report.junit import render_junit
from caliper_ci.report.page.chart import Score, difference, interval_of
from caliper_ci.results.result import Result, Status, Tally, TaskResult
from caliper_ci.verdict.build_result import provenance
from tests.report.page.runs import MadeTask
from tests.support.repos import CONFIG, SKILL, SPEC, skill, spec, task
from tests.support.results import plan_diff


def manifest_of(out):
    return json.loads((out / "manifest.json").read_text())


def test_a_diff_leaves_evidence_and_a_manifest_of_every_file(repo, diff, model):
    repo.change({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="echo bye")})

    out = diff("--k", 1, "--max-attempts", 2).out

    manifest = manifest_of(out)
    files = [f for f in out.rglob("*") if f.is_file() and f.name not in ("manifest.json", ".gitignore")]
    hashes = {str(file.relative_to(out)): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    assert manifest["artifacts"] == hashes
    assert manifest["skills"]["base"]["skills/greet"] != manifest["skills"]["head"]["skills/greet"]
    assert (manifest["settings"]["k"], manifest["versions"]["scripted"]) == (1, True)
    (readable,) = out.glob("transcripts/*/*/*-head.txt")
    assert readable.read_text().startswith("Greets (head): failed\n")
    assert "Tool call: Bash\n    command: echo bye" in readable.read_text()
    page = (out / "evidence.html").read_text()
    assert "<pre>command: echo <mark>bye</mark></pre>" in page
    assert '<div class="added">+echo <mark>bye</mark></div>' in page


def test_a_lift_leaves_evidence_of_each_arm_and_none_of_a_held_out_task(repo, cli, model, tmp_path):
    tasks, out = spec(task(), task("Secret", "Greet our secret visitor.")), tmp_path / "out"
    config = "held_out: [Secret]\nchecklist: list.md\nk: 1\nmax_attempts: 14"
    repo.commit({SKILL: skill(), SPEC: tasks, CONFIG: config, "list.md": "Be careful."})

    cli("lift", repo.path / "skills/greet", "--out", out)

    manifest, page = manifest_of(out), (out / "evidence.html").read_text()
    assert {arm: len(own) for arm, own in manifest["skills"].items()} == {
        "base": 0,
        "checklist": 1,
        "head": 1,
    }
    assert manifest["exclusions"] == {"held_out_tasks": 1}
    assert "head against checklist" in page
    assert 'data-arm="checklist"' in page
    assert "secret" not in (page + json.dumps(manifest)).lower()


def test_with_no_skill_changed_no_library_is_loaded_for_the_reports(repo, cli, tmp_path):
    repo.change({SKILL: skill(), SPEC: spec()}, {"README.md": "Hello"})
    out, command = tmp_path / "out", [sys.executable, "-X", "importtime", "-m", "caliper_ci"]

    run = cli("diff", "--repo", repo.path, "--base", "main", "--out", out, command=command)

    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "caliper_ci.report.files" in imported
    assert not imported & {"caliper_ci.report.page.page", "jinja2", "xml.etree", "rich"}
    assert (out / "junit.xml").read_text() == render_junit(Result(exit_code=0, verdict="nothing_to_run"))
    assert "evidence.html" in manifest_of(out)["artifacts"]
    assert "<h1>No skill changed</h1>" in (out / "evidence.html").read_text()


def test_the_protocol_follows_the_tasks_and_a_skills_hash_its_files(repo):
    repo.change({SKILL: skill(), SPEC: spec()}, {SKILL: skill(shell="echo hi")})

    def after(files):
        repo.commit(files)
        return provenance(plan_diff(repo))

    first, new_skill = after({}), after({SKILL: skill(shell="echo hey")})
    new_task = after({SPEC: spec(task(prompt="Wave."))})

    assert first.protocol == new_skill.protocol != new_task.protocol
    assert first.skills != new_skill.skills == new_task.skills


def test_the_manifest_names_no_task_of_the_config(repo, diff):
    config = "skills: {skills/greet: {thresholds: {must_pass: [Greets]}}}"
    repo.change({SKILL: skill(), SPEC: spec(), CONFIG: config}, {"skills/greet/LICENSE": "MIT"})

    settings = manifest_of(diff().out)["settings"]

    assert settings["skills"]["skills/greet"]["thresholds"]["must_pass"] == 1


def test_files_that_were_already_in_the_folder_are_not_evidence(folder):
    folder(MadeTask(answers={"base": "An old answer.", "head": "Hello."}, rounds=2))

    out = folder(MadeTask())

    assert "An old answer." not in (out / "evidence.html").read_text()
    assert not [path for path in manifest_of(out)["artifacts"] if "/002-" in path]


def test_a_skill_with_no_evals_gets_a_page_that_says_what_was_checked(repo, diff):
    repo.change({SKILL: skill()}, {SKILL: skill(shell="echo bye")})

    page = (diff().out / "evidence.html").read_text()

    assert "caliper-ci draft skills/greet</code>" in page
    assert '<td data-column="Skill">greet</td>' in page


def test_a_task_that_also_runs_as_the_base_has_it_keeps_its_own_attempts(repo, diff, model):
    edited = spec(task(prompt="Greet our visitor, as the head asks."))
    base = {SKILL: skill(), SPEC: spec(task(prompt="Greet our visitor, as the base asks."))}
    repo.change(
        base | {CONFIG: "thresholds: {protect_tasks: true}"},
        {SKILL: skill(shell="echo hello you"), SPEC: edited},
    )

    page = (diff("--k", 1).out / "evidence.html").read_text()

    asked_by = {
        re.search(r"<h1.*?\((\w+)\)</h1>", view)[1]: re.search(r"<h3>Prompt</h3>.*as the (\w+) asks", view)[1]
        for view in page.split("<article")[1:]
    }
    assert asked_by == {"edited": "head", "protected": "base"}


def test_the_interval_counts_attempts_as_the_change_does():
    base, head = (Tally(passed=0, incomplete=count, usable=4, unusable=0) for count in (4, 1))
    partly_graded = TaskResult(name="Greets", status=Status.UNCONFIRMED, delta=-0.75, base=base, head=head)

    assert interval_of(partly_graded).estimate == partly_graded.delta
    assert interval_of(replace(partly_graded, held_out=2)) is None


@pytest.mark.parametrize(
    ("after", "before", "low", "high"),
    [
        ((56, 70), (48, 80), 0.0524, 0.3339),
        ((0, 10), (0, 20), -0.1611, 0.2775),
        ((10, 10), (0, 10), 0.6075, 1),
    ],
)
def test_intervals_are_newcombes(after, before, low, high):
    interval = difference(Score(*before), Score(*after))

    assert (interval.low, interval.high) == pytest.approx((low, high), abs=1e-4)
