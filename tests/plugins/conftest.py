import pytest

from tests.support.results import plan_diff


@pytest.fixture
def prepared(repo):
    def prepare_change(base, head, **flags):
        repo.change(base, head)
        return plan_diff(repo, flags)

    return prepare_change


@pytest.fixture
def plan(prepared):
    return lambda base, head: prepared(base, head).impact
