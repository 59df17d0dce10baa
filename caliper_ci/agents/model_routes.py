"""Which provider a model's name points to, for the agents that work with several providers."""

from caliper_ci.model import Api, Engine

DEFAULT_MODEL = "anthropic/claude-sonnet-4-6"


def route(engine: Engine) -> tuple[str, str]:
    """Returns the provider and the model. `compatible` is any server that speaks Chat Completions."""
    name = engine.model or DEFAULT_MODEL
    match name.split("/", 1):
        case ["anthropic" | "openai" | "compatible" as provider, model]:
            return provider, model
    if name.startswith("claude-"):
        return "anthropic", name
    if name.startswith("gpt-"):
        return "openai", name
    return "compatible", name


def routed_api(engine: Engine) -> Api:
    provider, _ = route(engine)
    return Api.ANTHROPIC if provider == "anthropic" else Api.OPENAI
