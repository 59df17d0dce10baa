"""What a test does when the machine lacks something that it needs."""

import os

import pytest


def unavailable(reason):
    """Skip, except in CI, where a skipped test would pass for a tested one."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
