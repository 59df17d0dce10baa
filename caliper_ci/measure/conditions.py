"""Cache keys for all that an attempt's outcome depends on, beside its skills and its task."""

import hashlib
import tempfile
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from caliper_ci.agents import claude_code
from caliper_ci.agents.install import AGENTS_FOLDER_VARIABLE, locate
from caliper_ci.agents.registry import agent_for
from caliper_ci.changes.fingerprint import digest
from caliper_ci.grading.judge import TRIAL_QUESTION
from caliper_ci.model import Engine
from caliper_ci.proxy.clouds import cloud_of, model_variables
from caliper_ci.proxy.upstream import PROVIDERS, is_web_address, without_credentials
from caliper_ci.sandbox.base import passed_variables
from caliper_ci.stages import Plan
from caliper_ci.store.cache import JUDGING_RULES
from caliper_ci.system import process
from caliper_ci.text.redact import SECRET_NAME, URL_PASSWORD

VERSION_SECONDS = 30
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def conditions_keys(plan: Plan, environ: Mapping[str, str]) -> list[str]:
    """A key for each of the plan's suites."""
    by_engine = {engine: _engine_key(plan, engine, environ) for engine in plan.engines}
    return [
        by_engine[planned.engine] + planned.rubric_key + "".join(skill.watched for skill in planned.head)
        for planned in plan.suites
    ]


def judge_key(plan: Plan, environ: Mapping[str, str]) -> str:
    judge = plan.judge
    route = _route(judge, environ)
    return digest(judge, _version(judge, environ), route, TRIAL_QUESTION.prompt, plan.rehearse)


def _engine_key(plan: Plan, engine: Engine, environ: Mapping[str, str]) -> str:
    config = plan.config
    versions = {each.backend: _version(each, environ) for each in (engine, plan.judge)}
    if config.agent:
        versions["declared"] = config.agent.model_dump_json()
    sandbox = [config.sandbox_image, config.sandbox_packages, config.pass_env]
    judge = [str(plan.judge), JUDGING_RULES]
    parts = [str(engine), versions, judge, float(config.timeout), sandbox, plan.rehearse]
    settings = _route(engine, environ) | _route(plan.judge, environ) | _passed(config.pass_env, environ)
    settings |= {name: environ[name] for name in claude_code.USER_SETTINGS if environ.get(name)}
    if config.network != "public" or config.network_allow:
        settings["network"] = " ".join([config.network, *sorted(config.network_allow)])
    # A run with none of these has the key that format 1 gave it.
    return digest(*parts, settings) if settings else digest(*parts)


def _route(engine: Engine, environ: Mapping[str, str]) -> dict[str, str]:
    """What decides, beside the model's name, which model answers."""
    if cloud := cloud_of(engine.backend, environ):
        return {"cloud": cloud.name, **model_variables(environ)}
    api = agent_for(engine).api(engine)
    if api is None:
        return {}
    provider = PROVIDERS[api]
    url = environ.get(provider.url_variable, "").strip() or provider.default_url
    address = without_credentials(url) if is_web_address(url) else ""
    # A server on loopback is started by the job, on whatever port is free.
    if address == provider.default_url or urlsplit(address).hostname in LOOPBACK_HOSTS:
        return {}
    return {provider.url_variable: address}


def _passed(names: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    """The values of `pass_env`. A secret counts only as set.

    Many are new in every job, and a weak one could be guessed from a hash.
    """
    passed = passed_variables(names, environ)
    without_secrets = {
        name: "set" if SECRET_NAME.search(name) else URL_PASSWORD.sub("", value)
        for name, value in passed.items()
    }
    return {f"pass_env {name}": without_secrets.get(name, "") for name in names}


def _version(engine: Engine, environ: Mapping[str, str]) -> str:
    """The pinned version if we install the CLI, else what it says of itself, else a hash of its file."""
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
