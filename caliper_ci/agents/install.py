"""Finds an agent's CLI, or installs it at its pinned version."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from caliper_ci.agents.base import Agent, Package
from caliper_ci.agents.declared import COMMAND, Declared
from caliper_ci.agents.installer_home import installer_environment
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.system import process
from caliper_ci.system.ownership import make_file
from caliper_ci.text.shorten import clip

AGENTS_FOLDER_VARIABLE = "CALIPER_CI_AGENTS"
INSTALL_SECONDS = 600
VERSION_SECONDS = 120
COMPLETE = ".complete"
CERTIFICATE_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")
# An install script is third-party code: it gets what an installer needs to reach its registry, and no key.
INSTALL_VARIABLES = ("PATH", "HOME", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", *CERTIFICATE_VARIABLES)


def locate(agent: Agent, environ: Mapping[str, str], say: Callable[[str], None]) -> Path:
    """Returns the agent's command: installed under $CALIPER_CI_AGENTS if that is set, else found on PATH."""
    package = agent.PACKAGE
    if package and (folder := environ.get(AGENTS_FOLDER_VARIABLE)):
        check_needs(agent, environ)
        return _installed_and_tried(agent, Path(folder).absolute(), environ, say)
    if found := shutil.which(agent.EXECUTABLE, path=environ.get("PATH", "")):
        check_needs(agent, environ)
        return Path(found).absolute()
    fix = "Install it."
    if package:
        command = f"pipx install '{package}'"
        if package.installer == "npm":
            command = f"npm install -g --allow-scripts={package.name} {package}"
        fix = f"Run `{command}`, or set {AGENTS_FOLDER_VARIABLE} to a folder to have it installed there."
    raise CannotMeasure(Problem(f"The {agent.NAME} CLI, `{agent.EXECUTABLE}`, is not on PATH.", fix))


def _installed_and_tried(
    agent: Agent, folder: Path, environ: Mapping[str, str], say: Callable[[str], None]
) -> Path:
    """An installer can succeed and leave only a stub, as npm does when it runs no install script."""
    prefix = _prefix(agent, folder)
    if (prefix / COMPLETE).exists():
        return installed_path(agent, folder)
    executable = install(agent, folder, environ, say)
    finished = ask_version(executable, environ)
    if finished.exit_code == 0:
        return executable
    said = clip(finished.message, 600) or "no message"
    cause = f"{agent.PACKAGE} was installed, but `{agent.EXECUTABLE} --version` failed: {said}"
    if isinstance(agent, Declared) and ask_version(executable, environ, "--help").exit_code == 0:
        return executable  # a CLI that we do not know may lack the flag
    shutil.rmtree(prefix)  # or the next run would take it for complete
    fix = "Check that npm may run its install script (`ignore-scripts`), and that it supports this machine."
    raise CannotMeasure(Problem(cause, fix))


def ask_version(executable: Path, environ: Mapping[str, str], flag: str = "--version") -> process.Finished:
    """Runs the CLI with that flag alone, in a new home and with no key."""
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": environ.get("PATH", ""), "HOME": home}
        # Through `env`, a file that cannot be started is one more failure with a message.
        argv = ["/usr/bin/env", os.fspath(executable), flag]
        return process.run(argv, env=env, cwd=Path(home), timeout=VERSION_SECONDS)


def check_needs(agent: Agent, environ: Mapping[str, str]) -> None:
    """Raises if a program that the CLI needs is missing, since attempts would fail and blame the skill."""
    if (package := agent.PACKAGE) is None:
        return
    path = environ.get("PATH", "")
    for helper, provided_by in package.helpers:
        if not shutil.which(helper, path=path):
            raise CannotMeasure(Problem(f"{agent.NAME} needs `{helper}` on PATH.", f"Install {provided_by}."))
    if package.least_node:
        printed = ""
        if node := shutil.which("node", path=path):
            printed = process.run([node, "--version"], env=_without_keys(environ), timeout=60).message
        found = re.match(r"v(\d+)\.(\d+)", printed)
        if not found or (int(found[1]), int(found[2])) < package.least_node:
            least = ".".join(map(str, package.least_node))
            cause = f"{agent.NAME} needs Node {least} or later, and PATH has {found[0] if found else 'none'}."
            raise CannotMeasure(Problem(cause, "Put a newer Node first on PATH."))


def installed_path(agent: Agent, folder: Path) -> Path:
    """Returns where `install` puts the agent's command."""
    assert agent.PACKAGE
    commands = "node_modules/.bin" if agent.PACKAGE.installer == "npm" else "bin"
    return _prefix(agent, folder) / commands / agent.EXECUTABLE


def install(agent: Agent, folder: Path, environ: Mapping[str, str], say: Callable[[str], None]) -> Path:
    package, prefix, executable = agent.PACKAGE, _prefix(agent, folder), installed_path(agent, folder)
    assert package
    if (prefix / COMPLETE).exists():
        return executable
    say(f"Installing {package}")
    # Grok's install script would put a second copy in ~/.grok, and edit the user's settings there.
    with (
        tempfile.TemporaryDirectory() as scratch,
        installer_environment(_without_keys(environ), prefix) as env,
    ):
        prefix.mkdir(parents=True, exist_ok=True)
        if package.installer == "npm":
            # From version 12, npm runs only the install scripts that the project allows.
            (prefix / "package.json").write_text(json.dumps({"allowScripts": {package.name: True}}))
        env["GROK_HOME"] = scratch
        for argv, fix in _steps(package, prefix):
            try:
                # Run from the prefix, since a checkout's .npmrc could name another registry.
                finished = process.run(argv, env=env, cwd=prefix, timeout=INSTALL_SECONDS)
            except FileNotFoundError:
                cause = f"npm is needed to install {package}."
                raise CannotMeasure(Problem(cause, "Install Node.js.")) from None
            if finished.exit_code != 0:
                cause = f"{package.installer} could not install {package}: {clip(finished.message, 600)}"
                if finished.exit_code is None:
                    cause = f"{package.installer} did not install {package} in {INSTALL_SECONDS} s."
                raise CannotMeasure(Problem(cause, fix))
    if not executable.exists():
        cause = f"{package} has no `{agent.EXECUTABLE}` for this machine."
        raise CannotMeasure(Problem(cause, f"Put it on PATH, and unset {AGENTS_FOLDER_VARIABLE}."))
    make_file(prefix / COMPLETE)
    return executable


def _prefix(agent: Agent, folder: Path) -> Path:
    assert agent.PACKAGE
    name = agent.NAME
    if name == COMMAND:  # a declared agent's name stays the same when its package changes
        name += "-" + re.sub(r"\W", "-", agent.PACKAGE.name)
    return folder / f"{name}-{agent.PACKAGE.version}"


def _steps(package: Package, prefix: Path) -> list[tuple[list[str], str]]:
    """Returns the commands that install a package, each with the advice to give if it fails."""
    if package.installer == "npm":
        npm = ["npm", "install", "--prefix", os.fspath(prefix), "--no-audit", "--no-fund", str(package)]
        fix = "Check that the npm registry can be reached, or set NPM_CONFIG_OFFLINE=true to use npm's cache."
        return [(npm, fix)]
    pip = [os.fspath(prefix / "bin/python"), "-I", "-m", "pip", "install", "--quiet", str(package)]
    return [
        ([sys.executable, "-I", "-m", "venv", os.fspath(prefix)], "On Debian, install python3-venv."),
        (pip, "Check that PyPI can be reached, and that the package supports this Python."),
    ]


def _without_keys(environ: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environ.items()
        if name.upper() in INSTALL_VARIABLES or name.upper().startswith(("NPM_CONFIG_", "PIP_"))
    }
