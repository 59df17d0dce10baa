import os
import socket

import pytest

from caliper_ci.agents import claude_code, install
from caliper_ci.errors import CannotMeasure


def test_a_silent_registry_ends_the_install_with_the_way_round_it(tmp_path, monkeypatch):
    monkeypatch.setattr(install, "INSTALL_SECONDS", 1)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        environ = {
            "PATH": os.environ["PATH"],
            "HOME": str(tmp_path),
            "NPM_CONFIG_REGISTRY": f"http://127.0.0.1:{silent.getsockname()[1]}",
        }
        with pytest.raises(CannotMeasure) as raised:
            install.install(claude_code, tmp_path / "agents", environ, print)

    assert f"npm did not install {claude_code.PACKAGE} in 1 s. Check" in str(raised.value)
    assert "NPM_CONFIG_OFFLINE=true" in str(raised.value)
    assert not list(tmp_path.glob("agents/*/.complete"))
