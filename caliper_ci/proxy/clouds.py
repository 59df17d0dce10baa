"""The clouds that Claude Code can use in place of Anthropic's API."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.proxy.upstream import Upstream

BACKEND = "claude-code"
MODEL_VARIABLE = re.compile(r"ANTHROPIC_(DEFAULT_.*_)?MODEL")


@dataclass(frozen=True)
class Cloud:
    name: str
    switch: str
    """The variable that makes Claude Code use this cloud."""


BEDROCK = Cloud("Amazon Bedrock", "CLAUDE_CODE_USE_BEDROCK")
VERTEX = Cloud("Google Vertex AI", "CLAUDE_CODE_USE_VERTEX")
UNSUPPORTED = (
    Cloud("Amazon Bedrock's Mantle endpoint", "CLAUDE_CODE_USE_MANTLE"),
    Cloud("Microsoft Foundry", "CLAUDE_CODE_USE_FOUNDRY"),
    Cloud("Claude Platform on AWS", "CLAUDE_CODE_USE_ANTHROPIC_AWS"),
    Cloud("Claude Platform on Google Cloud", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD"),
)
CLOUDS = (*UNSUPPORTED, BEDROCK, VERTEX)


def is_switched_on(name: str, environ: Mapping[str, str]) -> bool:
    """Reads a switch as Claude Code does."""
    return environ.get(name, "").strip().lower() in ("1", "true", "yes", "on")


def cloud_of(backend: str, environ: Mapping[str, str]) -> Cloud | None:
    for cloud in CLOUDS:
        if backend == BACKEND and is_switched_on(cloud.switch, environ):
            return cloud
    return None


def model_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that choose which of a cloud's models answers."""
    return {name: value for name, value in environ.items() if MODEL_VARIABLE.fullmatch(name)}


def find_cloud(cloud: Cloud, models: Collection[str], environ: Mapping[str, str]) -> Upstream:
    """Raises CannotMeasure if credentials are lacking. `models` are the ones that the settings name."""
    if cloud in UNSUPPORTED:
        cause = f"{cloud.switch} asks for {cloud.name}, which the key proxy cannot call."
        fix = f"Unset it, and use ANTHROPIC_API_KEY, {BEDROCK.switch} or {VERTEX.switch}."
        raise CannotMeasure(Problem(cause, fix))
    chosen = model_variables(environ)
    named = frozenset(model.removesuffix("[1m]") for model in (*models, *chosen.values()))
    # Each cloud's library takes about half a second to import.
    if cloud is BEDROCK:
        from caliper_ci.proxy.bedrock import find_bedrock

        return find_bedrock(named, environ)
    from caliper_ci.proxy.vertex import find_vertex

    return find_vertex(named, environ)
