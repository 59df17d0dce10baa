"""What a run is told when the only isolation is another uid."""

import os
import threading

import pytest

from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure
from caliper_ci.network.layout import make_layout
from caliper_ci.network.policy import Policy
from caliper_ci.sandbox.choice import open_sandbox
from tests.support.isolations import public_folder, use_local

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can use another uid")


def refusal(env, policy, hidden):
    use_local("another uid", env)
    around = {"hidden": hidden, "environ": env, "stopping": threading.Event(), "say": print}
    with pytest.raises(CannotMeasure) as raised:
        open_sandbox(Config(sandbox="local"), {}, make_layout([], policy), **around).__enter__()
    [problem] = raised.value.problems
    return problem


def test_an_open_network_is_offered_only_where_nothing_else_is_exposed(env):
    with public_folder() as checkout:
        network = refusal(env, Policy(), [])
        files = refusal(env, None, [checkout])
        both = refusal(env, Policy(), [checkout])

    assert network.cause.endswith("could reach this machine's network and services.")
    assert files.cause.endswith(f"could reach {checkout} (open to every user).")
    assert both.cause.endswith(f"network and services and {checkout} (open to every user).")
    assert ["`network: open`" in problem.fix for problem in (network, files, both)] == [True, False, False]
