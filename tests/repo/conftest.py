import pytest

from tests.support.git_remote import check_out, serve_repository


@pytest.fixture
def sent():
    """The size of each pack that origin has sent since the checkout was made."""
    return []


@pytest.fixture
def clone(repo, sent, tmp_path):
    """Checks `change` out from a server on loopback, with the branch `main` beside it."""
    with serve_repository(repo.path, "secret", sent) as url:

        def make(depth=0, **inputs):
            folder = tmp_path / "clone"
            folder.mkdir()
            where = {"server_url": url, "repository": "o/r", "ref": "change", "token": "secret"}
            check_out(folder, **where, depth=depth, **inputs)
            sent.clear()
            return folder

        yield make
