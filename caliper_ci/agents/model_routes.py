"""Which provider a model's name points to, for the agents that work with any."""

from dataclasses import dataclass
from typing import Literal

from caliper_ci.model import Api, Engine

DEFAULT_MODEL = "anthropic/claude-sonnet-4-6"


@dataclass(frozen=True)
class Route:
    provider: Literal["anthropic", "openai", "compatible"]
    """`compatible` is any server that speaks OpenAI's Chat Completions."""
    model: str


def route(engine: Engine) -> Route:
    name = engine.model or DEFAULT_MODEL
    match name.split("/", 1):
        case ["anthropic", model]:
            return Route("anthropic", model)
        case ["openai", model]:
            return Route("openai", model)
        case ["compatible", model]:
            return Route("compatible", model)
    if name.startswith("claude-"):
        return Route("anthropic", name)
    return Route("openai" if name.startswith("gpt-") else "compatible", name)


def routed_api(engine: Engine) -> Api:
    return Api.ANTHROPIC if route(engine).provider == "anthropic" else Api.OPENAI
