"""Chooses which of the user's credentials an engine runs on."""

from collections.abc import Collection, Mapping

from caliper_ci.agents import claude_code, copilot
from caliper_ci.agents.registry import agent_for
from caliper_ci.config import CONFIG_FILE, Config
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.model import Api, Engine
from caliper_ci.proxy import copilot_provider
from caliper_ci.proxy.clouds import CLOUDS, cloud_of
from caliper_ci.proxy.services import OwnService, Service
from caliper_ci.proxy.upstream import HOW_TO_SET_A_KEY, PROVIDERS, SUBSCRIPTION_TOKEN
from caliper_ci.sandbox.base import passed_variables

PLAN_TOKENS = {claude_code.NAME: SUBSCRIPTION_TOKEN, copilot.NAME: copilot.PLAN_TOKEN}
"""By agent, the variable for a subscription's token. Only the CLI may use it, so it has to enter the box."""
CLOUD_CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK", "GOOGLE_APPLICATION_CREDENTIALS")


def has_any_credential(environ: Mapping[str, str]) -> bool:
    """Whether a job was given a secret for some model. One that it may not read comes as an empty text."""
    keys = [variable for provider in PROVIDERS.values() for variable in provider.key_variables]
    keys += [copilot_provider.KEY_VARIABLE, copilot_provider.BEARER_VARIABLE]
    return any(environ.get(name, "").strip() for name in (*keys, *PLAN_TOKENS.values(), *CLOUD_CREDENTIALS))


def service_of(engine: Engine, passed: Collection[str], environ: Mapping[str, str]) -> Service | None:
    """Returns where the key proxy sends this engine's calls, or None if they cannot go through it.

    `passed` names the variables that are set and that `pass_env` lets into a box.
    """
    if cloud := cloud_of(engine.backend, environ):
        return cloud
    if PLAN_TOKENS.get(engine.backend) in passed:
        return OwnService.CLAUDE_SUBSCRIPTION if engine.backend == claude_code.NAME else None
    if engine.backend == copilot.NAME and environ.get(copilot_provider.URL_VARIABLE, "").strip():
        return OwnService.COPILOT_PROVIDER
    return agent_for(engine).api(engine)


def without_other_services(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns an environment in which every engine that can runs on its provider's usual key."""
    choosers = {*(cloud.switch for cloud in CLOUDS), *PLAN_TOKENS.values(), copilot_provider.URL_VARIABLE}
    return {name: value for name, value in environ.items() if name not in choosers}


def key_variable_of(engine: Engine, pass_env: Collection[str]) -> str | None:
    """Returns the variable that we ask the user to set for this engine, if it needs one that we know."""
    if PLAN_TOKENS.get(engine.backend) in pass_env:
        return PLAN_TOKENS[engine.backend]
    api = agent_for(engine).api(engine)
    return PROVIDERS[api].usual_key if api else None


def explain_a_missing_key(
    engine: Engine, config: Config, environ: Mapping[str, str], *, for_a_stranger: bool = False
) -> None:
    """Raises if the engine has no key, and the user may mean it to run on a subscription."""
    token = PLAN_TOKENS.get(engine.backend)
    service = service_of(engine, passed_variables(config.pass_env, environ), environ)
    if not token or not isinstance(service, Api) or PROVIDERS[service].credentials(environ):
        return
    key, is_set = PROVIDERS[service].usual_key, bool(environ.get(token, "").strip())
    if token in config.pass_env:
        cause = f"`pass_env` lists {token}, but it is not set, and neither is {key}."
        raise CannotMeasure(Problem(cause, HOW_TO_SET_A_KEY))
    if is_set and for_a_stranger:
        cause = f"{token} is set, but a fork's code never gets it."
        raise CannotMeasure(Problem(cause, f"Set {key}, which stays in the key proxy."))
    if is_set:
        cause = f"{token} is set, but attempts do not get it unasked, since a change's code could read it."
        fix = (
            f"Set {key}, which stays in the key proxy. Or accept that risk: "
            f"add `pass_env: [{token}]` to the base's {CONFIG_FILE}."
        )
        raise CannotMeasure(Problem(cause, fix))
    if engine.backend == copilot.NAME and not for_a_stranger:  # most of its users have a plan, and no key
        fix = (
            f"Set it, or {copilot_provider.URL_VARIABLE} for another provider. For a Copilot plan, "
            f"set {token} and add `pass_env: [{token}]` to the base's {CONFIG_FILE}."
        )
        raise CannotMeasure(Problem(f"Copilot CLI has no credential: {key} is not set.", fix))
