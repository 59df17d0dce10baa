"""Cache keys for all that an attempt's outcome depends on, beside its skills and its task."""

import hashlib
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from caliper_ci.agents import claude_code
from caliper_ci.agents.install import AGENTS_FOLDER_VARIABLE, ask_version, locate
from caliper_ci.agents.registry import agent_for
from caliper_ci.changes.fingerprint import digest
from caliper_ci.grading.judge import TRIAL_QUESTION
from caliper_ci.model import HEAD, Api, Engine
from caliper_ci.proxy import copilot_provider
from caliper_ci.proxy.clouds import Cloud, model_variables
from caliper_ci.proxy.services import OwnService
from caliper_ci.proxy.upstream import PROVIDERS, is_web_address, without_credentials
from caliper_ci.runner.access import service_of
from caliper_ci.sandbox.base import passed_variables
from caliper_ci.stages import Plan
from caliper_ci.store.cache import JUDGING_RULES
from caliper_ci.text.redact import SECRET_NAME, URL_PASSWORD, plain_query

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def conditions_keys(plan: Plan, environ: Mapping[str, str], arm: str = HEAD) -> list[str]:
    """A key for that arm of each of the plan's suites."""
    by_engine = {engine: _engine_key(plan, engine, environ) for engine in (*plan.engines, *plan.old_engines)}
    return [
        by_engine[planned.engine_of(arm)]
        + planned.rubric_key
        + "".join(skill.watched for skill in planned.head)
        for planned in plan.suites
    ]


def judge_key(plan: Plan, environ: Mapping[str, str]) -> str:
    judge = plan.judge
    route = _route(judge, plan, environ)
    return digest(judge, _version(judge, environ), route, TRIAL_QUESTION.prompt, plan.rehearse)


def _engine_key(plan: Plan, engine: Engine, environ: Mapping[str, str]) -> str:
    config = plan.config
    versions = {each.backend: _version(each, environ) for each in (engine, plan.judge)}
    if config.agent:
        versions["declared"] = config.agent.model_dump_json()
    sandbox = [config.sandbox_image, config.sandbox_packages, config.pass_env]
    judge = [str(plan.judge), JUDGING_RULES]
    parts = [str(engine), versions, judge, float(config.timeout), sandbox, plan.rehearse]
    settings = _route(engine, plan, environ) | _route(plan.judge, plan, environ)
    settings |= _passed(config.pass_env, environ)
    settings |= {name: environ[name] for name in claude_code.USER_SETTINGS if environ.get(name)}
    if config.network != "public" or config.network_allow:
        settings["network"] = " ".join([config.network, *sorted(config.network_allow)])
    # A run with none of these has the key that format 1 gave it.
    return digest(*parts, settings) if settings else digest(*parts)


def _route(engine: Engine, plan: Plan, environ: Mapping[str, str]) -> dict[str, str]:
    """What decides, beside the model's name, which model answers."""
    service = service_of(engine, passed_variables(plan.config.pass_env, environ), environ)
    if service is None:
        return {}
    if isinstance(service, Cloud):
        return {"cloud": service.name, **model_variables(environ)}
    if service is OwnService.COPILOT_PROVIDER:
        return copilot_provider.settings_in(environ) | _address(copilot_provider.URL_VARIABLE, "", environ)
    provider = PROVIDERS[service if isinstance(service, Api) else Api.ANTHROPIC]
    route = _address(provider.url_variable, provider.default_url, environ)
    if service is OwnService.CLAUDE_SUBSCRIPTION:  # on which the CLI has another default model
        route["service"] = service.name
    return route


def _address(variable: str, default_url: str, environ: Mapping[str, str]) -> dict[str, str]:
    url = environ.get(variable, "").strip() or default_url
    address = without_credentials(url) if is_web_address(url) else ""
    query = {f"{variable} query": plain_query(url)} if plain_query(url) else {}
    # A server on loopback is started by the job, on whatever port is free.
    if address == default_url or urlsplit(address).hostname in LOOPBACK_HOSTS:
        return query
    return {variable: address, **query}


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
    finished = ask_version(executable, environ)
    if finished.exit_code == 0 and finished.stdout.count(b"\n") <= 1:
        return finished.stdout.decode(errors="replace").strip()
    with executable.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
