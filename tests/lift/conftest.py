import pytest

from caliper_ci.prepare.from_one_skill import prepare_lift
from caliper_ci.prepare.request import LiftRequest, Request
from tests.support.results import scripted_run


@pytest.fixture
def plan_lift(repo):
    def plan(files, checklist=None, baseline=None, calibrate=False, **flags):
        """The files stay uncommitted."""
        repo.write(files)
        asked = LiftRequest(repo.path / "skills/greet", checklist, baseline, calibrate)
        return prepare_lift(Request(repo.path, None, flags=flags, lift=asked), asked)

    return plan


@pytest.fixture
def lifted(plan_lift):
    return lambda files, outcomes, **options: scripted_run(plan_lift(files, **options), outcomes)
