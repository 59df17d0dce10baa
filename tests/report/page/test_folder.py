"""The manifest, the readable transcripts and the page, as files."""

import hashlib
import json
import sys

import pytest

from caliper_ci.report.junit import render_junit
from caliper_ci.report.page.chart import Score, difference
from caliper_ci.results.result import Result
from caliper_ci.verdict.build_result import provenance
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
    assert "<pre>bye</pre>" in (out / "evidence.html").read_text()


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
    folder({"Greets": {"base": "An old answer.", "head": "Hello."}}, rounds=2)

    out = folder({"Greets": {"base": "No.", "head": "Hello."}})

    assert "An old answer." not in (out / "evidence.html").read_text()
    assert not [path for path in manifest_of(out)["artifacts"] if "/002-" in path]


def test_the_page_is_bounded_and_the_transcripts_are_whole(folder):
    long = "start" + "<" * 5000 + "end"

    out = folder({f"Task {n}": {"base": long, "head": long} for n in range(16)}, steps=35)

    page = (out / "evidence.html").read_text()
    assert len(page.encode()) < 3_100_000
    assert "This page is full" in page
    assert "2,008 characters left out" in page
    assert [file.read_text().count(long) for file in out.rglob("*-head.txt")] == [36] * 16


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
