import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.git_remote import git

ROOT = Path(__file__).parents[1]
IMAGE = "ghcr.io/owner/caliper-ci:1.2.0@sha256:" + "ab" * 32


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init", "--bare", "--initial-branch=main", "origin")
    return tmp_path / "origin"


@pytest.fixture
def repo(tmp_path, origin):
    git(tmp_path, "clone", "origin", "repo")
    repo = tmp_path / "repo"
    git(repo, "config", "user.name", "Test")
    git(repo, "config", "user.email", "test@example.com")
    (repo / "caliper_ci").mkdir()
    (repo / "action.yml").write_text((ROOT / "action.yml").read_text())
    commit_version(repo, "1.2.0")
    return repo


def commit_version(repo, version):
    (repo / "caliper_ci/__init__.py").write_text(f'__version__ = "{version}"\n')
    git(repo, "add", ".")
    git(repo, "commit", "--message", version)


def release(repo, *arguments):
    env = {"PATH": os.environ["PATH"]}
    return subprocess.run(
        [ROOT / "scripts/release", *arguments], cwd=repo, env=env, capture_output=True, text=True
    )


def test_prints_the_version(repo):
    assert release(repo, "version").stdout == "1.2.0\n"


def test_both_tags_pull_the_image_and_change_nothing_else(repo, origin):
    head = git(repo, "rev-parse", "HEAD")
    assert release(repo, "tag", IMAGE).returncode == 0

    expected = yaml.safe_load((ROOT / "action.yml").read_text())
    expected["runs"]["image"] = f"docker://{IMAGE}"
    assert yaml.safe_load(git(origin, "show", "v1.2.0:action.yml")) == expected
    assert git(origin, "rev-parse", "v1") == git(origin, "rev-parse", "v1.2.0")
    assert git(origin, "rev-parse", "v1^") == head == git(repo, "rev-parse", "HEAD")
    assert git(origin, "diff", "--name-only", "v1^", "v1") == "action.yml"
    assert git(repo, "status", "--porcelain") == ""


@pytest.mark.parametrize(("version", "v1"), [("1.10.0", "v1.10.0"), ("1.1.9", "v1.2.0"), ("2.0.0", "v1.2.0")])
def test_the_major_tag_follows_its_newest_version(repo, origin, version, v1):
    release(repo, "tag", IMAGE)
    commit_version(repo, version)
    assert release(repo, "tag", IMAGE).returncode == 0
    assert git(origin, "rev-parse", "v1") == git(origin, "rev-parse", v1)


@pytest.mark.parametrize("arguments", [["version"], ["tag", IMAGE]])
def test_a_version_is_released_once(repo, arguments):
    release(repo, "tag", IMAGE)
    again = release(repo, *arguments)
    assert again.returncode == 1
    assert "v1.2.0 is already released" in again.stderr


@pytest.mark.parametrize(
    ("version", "action", "image", "complaint"),
    [
        ("1.3.0rc1", "runs:\n  image: Dockerfile\n", IMAGE, "not X.Y.Z"),
        (
            "1.3.0",
            "runs:\n  image: Dockerfile\n",
            "ghcr.io/owner/caliper-ci:1.3.0",
            "not IMAGE@sha256:DIGEST",
        ),
        ("1.3.0", "runs:\n  using: composite\n", IMAGE, "no 'image: Dockerfile' line"),
    ],
)
def test_bad_input_pushes_no_tag(repo, origin, version, action, image, complaint):
    (repo / "action.yml").write_text(action)
    commit_version(repo, version)
    refused = release(repo, "tag", image)
    assert (refused.returncode, git(origin, "tag")) == (1, "")
    assert complaint in refused.stderr
