"""In a partial or sparse checkout, commands answer as in a whole one, and fetch little in few requests."""

import pytest

from caliper_ci.errors import CannotMeasure
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import OneSkill, Request, TwoCommits
from caliper_ci.repo import command
from caliper_ci.repo.git import open_repo
from tests.support.checkouts import BULK_BYTES, NAMES, PARTIAL, monorepo, snapshot
from tests.support.git_remote import git
from tests.support.repos import CONFIG, SKILL, skill, write_files

pytestmark = pytest.mark.slow
EDIT = {SKILL: skill(shell="echo hi"), "skills/greet/scripts/0.sh": "echo new"}
NO_SKILL = {"README.md": "new", "app/a.bin": "new"}
each_kind = pytest.mark.parametrize("inputs", PARTIAL.values(), ids=PARTIAL)


def suites(folder, base, head=None):
    return prepare(Request(TwoCommits(folder, base, head))).impact.suites


@each_kind
@pytest.mark.parametrize("head", ["HEAD", None])
def test_a_changed_skill_gets_the_same_arms(repo, clone, sent, inputs, head):
    repo.change(monorepo(), EDIT)
    folder = clone(**inputs)
    before = snapshot(folder)

    [planned] = suites(folder, "origin/main", head)

    assert (planned,) == suites(repo.path, "main", head)
    assert len(sent) <= 6
    assert sum(sent) < BULK_BYTES
    assert snapshot(folder) == before


@each_kind
@pytest.mark.parametrize("name", ["plan", "diff"])
def test_a_change_to_no_skill_needs_at_most_the_skills_pages(repo, clone, sent, cli, inputs, name):
    repo.change(monorepo(), NO_SKILL)

    run = cli(name, "--base", "origin/main", cwd=clone(**inputs))

    assert (run.code, run.stdout) == (0, cli(name, "--base", "main", cwd=repo.path).stdout)
    lacks_skills = "docs" in str(inputs.get("sparse"))
    lacks_trees = inputs.get("filter") == "tree:0"
    assert len(sent) == lacks_skills + lacks_trees
    assert sum(sent) < BULK_BYTES


def test_every_skill_at_once_takes_no_request_for_each(repo, clone, sent):
    repo.change(monorepo(), {})

    everything = suites(clone(sparse=["docs"]), None)

    assert (len(everything), everything) == (len(NAMES), suites(repo.path, None))
    assert len(sent) <= 5
    assert sum(sent) < BULK_BYTES


def test_many_shared_files_take_no_request_for_each(repo, clone, sent):
    pages = {f"notes/{number}/page.md": f"page {number}" for number in range(30)}
    repo.change(monorepo() | pages, {SKILL: skill(shell=" ".join(f"../../{page}" for page in pages))})

    assert suites(clone(sparse=["skills"]), "origin/main") == suites(repo.path, "main")
    assert len(sent) <= 6


def remove_origin(folder):
    git(folder, "remote", "remove", "origin")


def forget_the_token(folder):
    [key] = git(folder, "config", "--name-only", "--get-regexp", "extraheader").split()
    git(folder, "config", key, "AUTHORIZATION: basic d3Jvbmc=")


def move_origin(folder):
    git(folder, "remote", "set-url", "origin", str(folder / "gone"))


@pytest.mark.parametrize("cut_off", [remove_origin, forget_the_token, move_origin])
@pytest.mark.parametrize("kind", ["blobless", "cone with the skills"])
def test_without_origin_only_what_is_needed_is_an_error(repo, clone, cli, cut_off, kind):
    first = repo.commit(monorepo())
    second = repo.change(EDIT, NO_SKILL).git("rev-parse", "main")
    folder = clone(**PARTIAL[kind])
    cut_off(folder)

    for name in ("plan", "diff"):
        assert cli(name, "--base", second, cwd=folder).code == 0
        run = cli(name, "--base", first, cwd=folder)
        said = " ".join(run.stdout.split())
        assert run.code == 2
        assert "The checkout lacks a version of skills/greet/" in said
        assert "or check out with no" in said


@pytest.mark.parametrize(
    ("server", "said"), [("echo no such login >&2; false", "no such login"), ("sleep 60;", "did not finish")]
)
def test_a_fetch_that_fails_or_stalls_says_so(repo, clone, monkeypatch, server, said):
    repo.change(monorepo(), EDIT)
    folder = clone(filter="blob:none")
    git(folder, "remote", "set-url", "origin", repo.path.as_uri())
    git(folder, "config", "remote.origin.uploadpack", server)
    monkeypatch.setattr(command, "GIT_SECONDS", 2)

    with pytest.raises(CannotMeasure, match=said):
        suites(folder, "origin/main")


def test_the_remote_need_not_be_called_origin(repo, clone):
    repo.change(monorepo(), EDIT)
    folder = clone(filter="blob:none")
    git(folder, "remote", "rename", "origin", "upstream")
    git(folder, "remote", "add", "origin", str(folder / "gone"))

    assert suites(folder, "upstream/main") == suites(repo.path, "main")


@pytest.mark.parametrize("kind", ["cone without them", "patterns", "sparse index"])
def test_a_sparse_working_tree_keeps_what_is_left_out_and_sees_every_edit(repo, clone, kind):
    repo.change(monorepo(), {})
    folder = clone(**PARTIAL.get(kind, {"sparse": ["docs"]}))
    if kind == "sparse index":
        git(folder, "sparse-checkout", "reapply", "--sparse-index")
    edits = {"docs/guide.md": None, "docs/new.md": "", SKILL: "edited", "skills/new/SKILL.md": skill("new")}
    write_files(folder, edits | {"docs/ignored.log": ""})

    with open_repo(folder) as opened:
        assert opened.working_tree().changed_since(opened.tree("HEAD")) == edits.keys()


def test_lift_and_validate_find_a_skills_files_outside_the_cone(repo, clone, cli):
    repo.change(monorepo(), {})
    folder = clone(sparse=["/skills/greet/", "!/skills/greet/evals/files/"], cone=False)

    def lift(root):
        return prepare(Request(OneSkill(root / "skills/greet", baseline="HEAD~1"))).impact.suites

    assert lift(folder) == lift(repo.path)
    sparse, whole = (cli("validate", cwd=root) for root in (folder, repo.path))
    assert (sparse.code, sparse.stdout) == (0, whole.stdout)


@pytest.mark.parametrize(
    ("path", "inputs"),
    [(".github/workflows/caliper.yml", PARTIAL["cone with the skills"]), (CONFIG, PARTIAL["patterns"])],
)
def test_init_does_not_take_a_file_that_is_left_out_for_missing(repo, clone, cli, path, inputs):
    repo.change(monorepo() | {path: "{}"}, EDIT)
    folder = clone(**inputs)

    run = cli("init", cwd=folder)

    assert (run.code, git(folder, "status", "--porcelain")) == (1, "")
    assert f"{path}: This sparse checkout leaves it out." in run.stderr
    git(folder, *run.stderr.split("`")[1].split()[1:])
    assert cli("init", cwd=folder).code == 0
