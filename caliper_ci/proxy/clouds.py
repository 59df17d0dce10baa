"""The clouds that Claude Code can use in place of Anthropic's API, and which upstream an agent gets."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.model import Api
from caliper_ci.proxy.upstream import Upstream, find_upstream

BACKEND = "claude-code"
MODEL_VARIABLES = ("ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_*_MODEL")


@dataclass(frozen=True)
class Cloud:
    name: str
    switch: str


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
    """As Claude Code reads its switches."""
    return environ.get(name, "").strip().lower() in ("1", "true", "yes", "on")


def cloud_of(backend: str, environ: Mapping[str, str]) -> Cloud | None:
    chosen = (cloud for cloud in CLOUDS if is_switched_on(cloud.switch, environ))
    return next(chosen, None) if backend == BACKEND else None


def model_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Those that choose which of a cloud's models answers."""
    return {
        name: value
        for name, value in environ.items()
        if any(fnmatchcase(name, glob) for glob in MODEL_VARIABLES)
    }


def upstream_for(service: Api | Cloud, models: Collection[str], environ: Mapping[str, str]) -> Upstream:
    """`models` are those that the user's settings name. Raises CannotMeasure if credentials are lacking."""
    if isinstance(service, Api):
        return find_upstream(service, environ)
    if service in UNSUPPORTED:
        cause = f"{service.switch} asks for {service.name}, which the key proxy cannot call."
        fix = f"Unset it, and use ANTHROPIC_API_KEY, {BEDROCK.switch} or {VERTEX.switch}."
        raise CannotMeasure(Problem(cause, fix))
    chosen = model_variables(environ)
    named = frozenset(model.removesuffix("[1m]") for model in (*models, *chosen.values()))
    # Each cloud's library takes about half a second to import.
    if service is BEDROCK:
        from caliper_ci.proxy.bedrock import find_bedrock

        return find_bedrock(named, environ)
    from caliper_ci.proxy.vertex import find_vertex

    return find_vertex(named, environ)
