"""`action` on a shallow checkout of a merge commit, with real PyGithub and the GitHub fake."""

import re
from xml.etree import ElementTree

import pytest

from caliper_ci.bot.step import SETTING_INPUTS
from caliper_ci.config import Config, Thresholds
from tests.support.github_fake import NUMBER, REPOSITORY, pull_request_event
from tests.support.repos import CONFIG, GATED, SKILL, SPEC, Link, skill, spec

GREET = {SKILL: skill(), SPEC: spec(), CONFIG: GATED}


def test_one_comment_follows_the_pull_request_from_red_to_green(repo, action, github, model):
    repo.change(GREET, {SKILL: skill(shell="echo goodbye")})

    red = action()
    [comment] = github.comments
    assert (red.code, red.outputs["verdict"], red.outputs["regressed"]) == (3, "failed", "1")
    assert "makes 1 task worse" in comment["body"]
    assert "makes 1 task worse" in red.summary
    red_commit = repo.git("rev-parse", "--short=7", "change")
    assert red_commit in comment["body"]
    assert f"::error file={SPEC},line=4::'Greets' regressed" in red.stdout
    assert ElementTree.parse(red.out / "junit.xml").getroot().attrib["failures"] == "2"

    repo.commit({SKILL: skill()})
    assert action().code == 0
    [comment] = github.comments
    assert "No skill changed" in comment["body"]
    assert f"Earlier red verdicts on this pull request: {red_commit} (1 regressed)" in comment["body"]


@pytest.mark.parametrize("check_out", [f"refs/pull/{NUMBER}/merge", "change"])
def test_what_the_base_gained_meanwhile_is_not_the_pull_requests(repo, action, github, check_out):
    repo.change(GREET, {"README.md": "hello"})
    repo.git("switch", "main")
    repo.commit({SKILL: skill(shell="echo goodbye")})

    run = action(check_out)

    assert (run.code, run.outputs["verdict"], github.comments) == (0, "nothing_to_run", [])


@pytest.mark.parametrize(
    ("head", "inputs", "code", "words"),
    [
        ({SPEC: "tasks: ["}, {}, 1, "Invalid YAML"),
        ({SKILL: skill(shell="true")}, {"min_success": "lots"}, 1, "min-success"),
        ({SKILL: skill(shell="true")}, {}, 2, "ANTHROPIC_API_KEY"),
    ],
)
def test_a_run_that_cannot_start_still_reports(repo, action, github, head, inputs, code, words):
    repo.change(GREET, head)

    run = action(**inputs)

    assert (run.code, run.outputs["exit-code"]) == (code, str(code))
    assert words in run.summary
    assert words in github.comments[0]["body"]
    assert re.search(f"^::error.*{words}", run.stdout, re.MULTILINE)


def test_failing_to_post_keeps_the_verdicts_code(repo, action, github):
    repo.change(GREET, {"new/SKILL.md": skill("new", description="Bake bread.")})
    github.read_only = True

    run = action()

    assert run.code == 0
    assert re.search("^::warning::.*pull-requests: write", run.stdout, re.MULTILINE)
    assert "Not tested" in run.summary


@pytest.mark.parametrize("link", ["caliper-ci-out", "caliper-ci-out/result.json"])
def test_a_committed_link_does_not_redirect_our_writes(repo, action, tmp_path, link):
    (tmp_path / "elsewhere").mkdir()
    target = tmp_path / "elsewhere" / link.partition("/")[2]
    repo.change(GREET, {link: Link(str(target))})

    assert action().result["exit_code"] == 0
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_every_setting_input_is_a_config_key():
    keys = {name.replace("-", "_") for name in SETTING_INPUTS}

    assert keys <= Config.model_fields.keys() | Thresholds.model_fields.keys()


UNTESTED = {"new/SKILL.md": skill("new", description="Bake bread.")}


def test_an_older_run_never_overwrites_a_newer_one(repo, jobs):
    repo.change(GREET, UNTESTED)
    old_event = pull_request_event(jobs.head, jobs.publish())
    repo.git("branch", "old-merge", f"refs/pull/{NUMBER}/merge")
    repo.commit({"newer/SKILL.md": skill("newer")})
    jobs.pull_request(run_id=2)

    jobs.run("pull_request", old_event, "old-merge", run_id=1)

    assert "newer" in jobs.report


def test_the_comment_is_found_on_any_page_and_a_retried_post_makes_no_second(repo, jobs, github):
    repo.change(GREET, {SPEC: "tasks: ["})
    for _ in range(120):
        github.add_comment("<!-- caliper-ci -->", login="contributor")
    github.fail(502, method="POST", path=f"/repos/{REPOSITORY}/issues/{NUMBER}/comments", after_saving=True)

    jobs.pull_request()
    jobs.pull_request()

    assert len(github.comments) == 121
    assert "Earlier red" not in github.comments[-1]["body"]


def test_each_comment_id_has_its_own_comment_and_status(repo, action, github):
    repo.change(GREET, UNTESTED)

    for name in ("", "nightly -->", ""):
        action(comment_id=name, status="true")

    assert [c["body"].split("\n")[0] for c in github.comments] == [
        "<!-- caliper-ci -->",
        "<!-- caliper-ci/nightly -->",
    ]
    assert {status["context"] for status in github.statuses} == {"caliper-ci", "caliper-ci/nightly"}


def test_invalid_front_matter_is_annotated(repo, action):
    repo.change(GREET, {"new/SKILL.md": "---\nname: new\ndescription: Use when: asked\n---\n"})

    assert "::warning file=new/SKILL.md,line=3::Invalid YAML" in action().stdout


@pytest.mark.parametrize(
    ("template", "shown"),
    [
        ("**{{ headline }}** {{ result.untested[0] }}", r"Not tested: no evals can run for a\*b** a\*b"),
        ("{{ result.__class__.__mro__ }}", "The comment template failed"),
        ("{% if %}", "failed on line 1"),
    ],
)
def test_a_users_template_is_the_bases_and_is_sandboxed(repo, jobs, template, shown):
    repo.change(
        {CONFIG: "comment_template: t.j2", "t.j2": template}, {"a/SKILL.md": skill("a*b"), "t.j2": "forged"}
    )

    assert jobs.pull_request().code == 0
    assert shown in jobs.report


def test_a_users_template_sees_the_earlier_red_verdicts(repo, jobs):
    template = "Red before: {{ result.earlier | map(attribute='exit_code') | join }}. {{ report }}"
    repo.change(GREET | {CONFIG: "comment_template: t.j2", "t.j2": template}, {SPEC: "tasks: ["})
    jobs.pull_request()
    repo.commit({SPEC: spec()} | UNTESTED)

    run = jobs.pull_request()

    assert "Red before: 1." in jobs.report
    assert "Earlier red verdicts" in jobs.report
    assert run.result["earlier"] == []


@pytest.mark.parametrize(
    ("pull", "inputs", "code", "status"),
    [
        ({"draft": True}, {"hold_drafts": "true"}, 0, None),
        ({"labels": ["later"]}, {"hold_label": "later"}, 2, None),
        ({"labels": ["later"]}, {"hold_label": "later", "status": "true"}, 0, "pending"),
    ],
)
def test_drafts_and_a_label_hold_back_the_spend(repo, jobs, pull, inputs, code, status):
    repo.change(GREET, {SKILL: skill(shell="true")})
    jobs.pull = pull

    run = jobs.pull_request(**inputs)

    assert (run.code, run.outputs["verdict"], jobs.status) == (code, "held", status)
    assert "5 attempts if nothing looks worse" in jobs.report
