"""All that an attempt's outcome depends on, beside its skills and its task."""

import hashlib
import tempfile
from collections.abc import Mapping

from caliper_ci import process
from caliper_ci.agents.install import AGENTS_FOLDER_VARIABLE, locate
from caliper_ci.agents.registry import agent_for
from caliper_ci.changes.fingerprint import digest
from caliper_ci.grading.judge import INSTRUCTIONS
from caliper_ci.jobs.prepare import Prepared
from caliper_ci.model import Engine

VERSION_SECONDS = 30


def conditions_key(prepared: Prepared, engine: Engine, environ: Mapping[str, str]) -> str:
    config = prepared.config
    versions = {each.backend: _version(each, environ) for each in (engine, prepared.judge)}
    versions |= {"declared": config.agent.model_dump_json()} if config.agent else {}
    sandbox = [config.sandbox_image, config.sandbox_packages, config.pass_env]
    judge = [str(prepared.judge), INSTRUCTIONS]
    return digest(str(engine), versions, judge, float(config.timeout), sandbox, prepared.request.rehearse)


def _version(engine: Engine, environ: Mapping[str, str]) -> str:
    agent = agent_for(engine)
    if agent.PACKAGE and environ.get(AGENTS_FOLDER_VARIABLE):
        return str(agent.PACKAGE)
    executable = locate(agent, environ, lambda message: None)
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": environ.get("PATH", ""), "HOME": home}
        finished = process.run([str(executable), "--version"], env=env, timeout=VERSION_SECONDS)
    if finished.exit_code == 0 and finished.stdout.count(b"\n") <= 1:
        return finished.stdout.decode(errors="replace").strip()
    with executable.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
