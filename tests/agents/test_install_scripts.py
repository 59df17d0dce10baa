"""npm 12 runs no install script unasked, and several CLIs are a stub until theirs has run."""

import json
import os
import subprocess
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from caliper_ci.agents.declared import declared_agent
from caliper_ci.agents.install import AGENTS_FOLDER_VARIABLE, locate
from caliper_ci.errors import CannotMeasure
from caliper_ci.model import Declaration
from caliper_ci.system.loopback import LoopbackServer
from tests.support.agents import TOOLS
from tests.support.repos import Executable, write_files

pytestmark = pytest.mark.online

AGENT = declared_agent(Declaration(("stubby",), "skills", package="stubby@1.0.0"))
MANIFEST = {"name": "stubby", "version": "1.0.0", "bin": {"stubby": "cli"}}
MANIFEST["scripts"] = {"postinstall": "cat real > cli"}
PACKAGE = {
    "package.json": json.dumps(MANIFEST),
    "cli": Executable("#!/bin/sh\necho The install script has not run.; exit 1\n"),
    "real": "#!/bin/sh\necho 1.0.0\n",
}


@pytest.fixture(scope="module")
def with_npm_12(tmp_path_factory):
    """An environment with that npm, and with a registry on loopback that has our one package."""
    folder, path = tmp_path_factory.mktemp("npm"), f"{TOOLS}/node/bin:{os.environ['PATH']}"
    install = ["npm", "install", "--prefix", folder, "npm@12"]
    subprocess.run(install, env={**os.environ, "PATH": path}, check=True)
    write_files(folder / "package", PACKAGE)
    with tarfile.open(folder / "stubby.tgz", "w:gz") as archive:
        archive.add(folder / "package", "package")
    with LoopbackServer(partial(SimpleHTTPRequestHandler, directory=folder)) as registry:
        tarball = "stubby/-/stubby-1.0.0.tgz"
        release = {**MANIFEST, "dist": {"tarball": f"{registry.url}/{tarball}"}}
        listing = json.dumps({"name": "stubby", "versions": {"1.0.0": release}})
        write_files(folder, {"stubby/index.html": listing, tarball: (folder / "stubby.tgz").read_bytes()})
        path = f"{folder}/node_modules/.bin:{path}"
        yield {"PATH": path, "HOME": str(folder), "NPM_CONFIG_REGISTRY": registry.url}


def test_the_packages_own_install_script_runs(with_npm_12, tmp_path):
    found = locate(AGENT, {**with_npm_12, AGENTS_FOLDER_VARIABLE: str(tmp_path)}, print)

    assert subprocess.run([found, "--version"], capture_output=True).stdout == b"1.0.0\n"


def test_an_install_that_leaves_a_stub_is_refused_and_not_kept(with_npm_12, tmp_path):
    environ = {**with_npm_12, AGENTS_FOLDER_VARIABLE: str(tmp_path), "NPM_CONFIG_IGNORE_SCRIPTS": "true"}

    with pytest.raises(CannotMeasure, match="`stubby --version` failed: The install script has not run"):
        locate(AGENT, environ, print)

    assert not list(tmp_path.iterdir())
