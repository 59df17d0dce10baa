"""A branch is compared with where it left its base, however little history the clone has."""

import pytest

from caliper_ci.repo import fork_point
from caliper_ci.repo.git import open_repo
from tests.support.checkouts import snapshot
from tests.support.git_remote import git
from tests.support.repos import SKILL, SPEC, skill, spec

pytestmark = pytest.mark.slow
BASE = {SKILL: skill(), SPEC: spec(), "README.md": "old"}


def with_main(folder, depth=1):
    git(folder, "fetch", "--quiet", f"--depth={depth}", "origin", "main")
    return folder


@pytest.fixture
def left_at(repo):
    """The commit at which a branch that edits the README left main, which has edited a skill since."""
    repo.change(BASE, {"README.md": "new"}).commit({"README.md": "newer"})
    repo.git("switch", "main")
    left = repo.git("rev-parse", "HEAD")
    for number in range(5):
        repo.commit({SKILL: skill(shell=f"echo {number}")})
    return left


@pytest.mark.parametrize("inputs", [{}, {"filter": "tree:0"}, {"sparse": ["docs"]}])
def test_a_branch_is_not_blamed_for_what_main_did(left_at, clone, cli, inputs):
    folder = with_main(clone(depth=1, **inputs))
    git(folder, "switch", "--quiet", "--create", "not-pushed")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=local")
    before = snapshot(folder)

    run = cli("diff", "--base", "origin/main", cwd=folder)

    assert (run.code, "No skill changed." in run.stdout) == (0, True)
    assert f"Compared with {left_at[:7]}" in run.stdout
    assert snapshot(folder) == before


def test_it_deepens_in_steps_up_to_the_whole_history(left_at, clone, sent, monkeypatch):
    monkeypatch.setattr(fork_point, "DEPTHS", (2, 2, fork_point.WHOLE_HISTORY))
    folder = with_main(clone(depth=1))
    sent.clear()

    with open_repo(folder) as opened:
        found = fork_point.find_fork_point(
            opened.objects, opened.commit("origin/main"), opened.commit("HEAD")
        )

    assert (found, len(sent)) == (left_at, 3)


@pytest.mark.parametrize("name", ["plan", "diff"])
def test_with_no_origin_it_says_why_it_cannot_compare(left_at, clone, cli, name):
    folder = with_main(clone(depth=1))
    git(folder, "remote", "set-url", "origin", str(folder / "gone"))

    run = cli(name, "--base", "origin/main", cwd=folder)

    said = " ".join(run.stdout.split())
    assert (run.code, "too shallow to tell" in said, "git fetch --unshallow" in said) == (2, True, True)


@pytest.mark.parametrize(("depth", "main_depth"), [(3, 6), (2, 6), (3, 5)])
def test_enough_history_needs_no_request(left_at, clone, sent, cli, depth, main_depth):
    folder = with_main(clone(depth=depth), main_depth)
    sent.clear()

    assert f"Compared with {left_at[:7]}" in cli("diff", "--base", "origin/main", cwd=folder).stdout
    assert sent == []


def test_a_shared_commit_that_only_seems_the_newest_is_not_taken(repo, clone, cli):
    """Main has merged an old side branch, so a few steps reach the root, but not the real fork point."""
    root = repo.commit(BASE)
    real = repo.commit({SKILL: skill(shell="echo main did this")})
    repo.git("switch", "--create", "change")
    repo.commit({"README.md": "new"})
    repo.git("switch", "--create", "side", root)
    repo.commit({"side.txt": ""})
    repo.git("switch", "main")
    for _ in range(6):
        repo.commit()
    repo.git("merge", "--no-edit", "side")
    folder = with_main(clone(depth=3), 3)
    assert git(folder, "merge-base", "origin/main", "HEAD") == root

    run = cli("diff", "--base", "origin/main", cwd=folder)

    assert (run.code, f"Compared with {real[:7]}" in run.stdout) == (0, True)


@pytest.mark.parametrize("depth", [0, 1])
def test_unrelated_histories_are_bad_input(repo, clone, cli, depth):
    repo.commit(BASE), repo.commit()
    repo.git("switch", "--orphan", "change")
    repo.commit({"README.md": "other"}), repo.commit()
    folder = clone(depth=depth)

    run = cli("plan", "--base", "origin/main", cwd=with_main(folder) if depth else folder)

    assert (run.code, "share no history" in run.stdout) == (1, True)
