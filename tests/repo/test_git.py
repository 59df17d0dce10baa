"""Reading blobs from a clone that has to fetch them."""

import pytest

from caliper_ci.errors import CannotMeasure
from caliper_ci.repo import git
from tests.support.repos import Repo


@pytest.fixture
def partial_clone(repo, tmp_path):
    repo.commit({"a.md": "text"})
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--filter=blob:none", "--no-checkout", repo.path.as_uri(), str(tmp_path / "clone"))
    return Repo(tmp_path / "clone")


@pytest.mark.parametrize(
    ("server", "said"), [("echo no such login >&2; false", "no such login"), ("sleep 60;", "could not read")]
)
def test_a_fetch_that_fails_or_stalls_is_a_failure_to_measure(repo, partial_clone, monkeypatch, server, said):
    partial_clone.git("config", "remote.origin.uploadpack", server)

    with git.open_repo(partial_clone.path) as opened:
        monkeypatch.setattr(git, "GIT_SECONDS", 2)
        with pytest.raises(CannotMeasure) as raised:
            opened.blob(repo.git("rev-parse", "HEAD:a.md"))

    assert said in raised.value.problems[0].cause
