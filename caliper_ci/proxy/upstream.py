"""The user's model provider, as the environment describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.model import Api


@dataclass(frozen=True)
class Provider:
    key_variables: Mapping[str, str]
    """The header that each variable's value is sent in."""
    url_variable: str
    default_url: str
    model_calls: frozenset[str]
    url_includes: str = ""
    """The start of each call's path that this provider's base URLs already hold."""

    @property
    def usual_key(self) -> str:
        """The variable that we ask users to set."""
        return next(iter(self.key_variables))


PROVIDERS = {
    Api.ANTHROPIC: Provider(
        {"ANTHROPIC_API_KEY": "x-api-key", "ANTHROPIC_AUTH_TOKEN": "authorization"},
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
        frozenset({"/v1/messages", "/v1/messages/count_tokens"}),
    ),
    Api.OPENAI: Provider(
        {"OPENAI_API_KEY": "authorization"},
        "OPENAI_BASE_URL",
        "https://api.openai.com/v1",
        frozenset({"/v1/chat/completions", "/v1/responses"}),
        url_includes="/v1",
    ),
}


@dataclass(frozen=True)
class Upstream:
    provider: Provider
    url: str
    credentials: Mapping[str, str] = field(repr=False)
    """Headers."""

    def url_for(self, path: str) -> str:
        return self.url.rstrip("/") + path.removeprefix(self.provider.url_includes)


def find_upstream(api: Api, environ: Mapping[str, str]) -> Upstream:
    provider = PROVIDERS[api]
    credentials = {}
    for variable, header in provider.key_variables.items():
        if key := environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise CannotMeasure(
                    Problem(f"{variable} holds a character that no key has.", "Set it again.")
                )
            credentials[header] = f"Bearer {key}" if header == "authorization" else key
    if not credentials:
        fix = (
            "Export it, or in a workflow pass the secret in the step's `env`. "
            "Pull requests from forks and Dependabot get no secrets."
        )
        raise CannotMeasure(Problem(f"{provider.usual_key} is not set.", fix))
    url = environ.get(provider.url_variable, "").strip() or provider.default_url
    if not _is_web_address(url):
        raise CannotMeasure(Problem(f"{provider.url_variable} is not a URL.", "Start it with https://."))
    return Upstream(provider, url, credentials)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
