from pathlib import Path

import psutil
import pytest

from tests.support.engine import copy_of_the_images, running_engine, why_unavailable
from tests.support.requirements import unavailable

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def engine():
    if reason := why_unavailable():
        unavailable(reason)
    # Containers share the engine's network, and a real agent CLI runs in them.
    if any(stats.isup for name, stats in psutil.net_if_stats().items() if name != "lo"):
        unavailable("the container tests run with no network: scripts/offline .venv/bin/pytest -m container")
    with copy_of_the_images() as images, running_engine(images) as started:
        yield started


@pytest.fixture(scope="session")
def image(engine):
    """The real Dockerfile, built from the working tree on the layers that need the network."""
    built = engine.docker("build", "--network", "host", "--tag", "caliper-ci:test", ROOT, check=False)
    if built.returncode:
        hint = "If a step wanted the network, run scripts/setup-containers again."
        pytest.fail(f"{built.stdout}{built.stderr}\n{hint}", pytrace=False)
    return "caliper-ci:test"
