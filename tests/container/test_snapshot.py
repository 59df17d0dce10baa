"""Snapshots of the docker sandbox's boxes."""

import pytest

from tests.container.test_docker_sandbox import isolation  # noqa: F401
from tests.sandbox.test_snapshot import TestSnapshot  # noqa: F401

pytestmark = pytest.mark.container
