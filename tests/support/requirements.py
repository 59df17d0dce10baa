"""What a test does when the machine lacks something that it needs."""

import functools
import os
import shutil
import subprocess

import pytest


def unavailable(reason):
    """Skip, except in CI, where a skipped test would pass for a tested one."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@functools.cache
def has_bubblewrap():
    """It is often installed and yet refused, as inside a container."""
    bwrap = shutil.which("bwrap")
    trial = [bwrap, "--unshare-net", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return bool(bwrap) and subprocess.run(trial, capture_output=True).returncode == 0
