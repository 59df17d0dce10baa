"""The provider that Copilot CLI's own variables name. The CLI makes the paths, and the proxy adds the key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.model import Endpoint
from caliper_ci.proxy.upstream import NotForwarded, Provider, Upstream

URL_VARIABLE = "COPILOT_PROVIDER_BASE_URL"
KEY_VARIABLE = "COPILOT_PROVIDER_API_KEY"
BEARER_VARIABLE = "COPILOT_PROVIDER_BEARER_TOKEN"
HEADERS_VARIABLE = "COPILOT_PROVIDER_HEADERS"
TYPE_VARIABLE = "COPILOT_PROVIDER_TYPE"
KEY_HEADERS = {"openai": "authorization", "azure": "api-key", "anthropic": "x-api-key"}
"""By the provider's type."""
SETTINGS = (
    TYPE_VARIABLE,
    "COPILOT_PROVIDER_WIRE_API",
    "COPILOT_PROVIDER_AZURE_API_VERSION",
    "COPILOT_MODEL",
    "COPILOT_PROVIDER_MODEL_ID",
    "COPILOT_PROVIDER_WIRE_MODEL",
    "COPILOT_PROVIDER_MAX_PROMPT_TOKENS",
    "COPILOT_PROVIDER_MAX_OUTPUT_TOKENS",
)
"""The variables that hold no secret, and so go to the CLI."""
AZURE_ROUTE = r"/openai(/v1|/deployments/\w[\w.-]*)?"
MODEL_CALL = re.compile(rf"/v1/messages(/count_tokens)?|({AZURE_ROUTE})?/(chat/completions|responses)")
AZURE_ENDING = re.compile(r"(?<!/)/openai(/[^?]*)?(?=\?|$)")


@dataclass(frozen=True, kw_only=True)
class CopilotProvider(Upstream):
    settings: Mapping[str, str]

    def agent_environment(self, asked: Mapping[str, str], endpoint: Endpoint) -> dict[str, str]:
        defaults = {TYPE_VARIABLE: "openai", "COPILOT_PROVIDER_WIRE_API": "completions"}
        return {**asked, **defaults, **self.settings, URL_VARIABLE: endpoint.url}

    def url_for(self, path: str) -> str:
        if not MODEL_CALL.fullmatch(path.partition("?")[0]):
            raise NotForwarded
        return self.url_with(path)


def settings_in(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: environ[name].strip() for name in SETTINGS if environ.get(name, "").strip()}


def find_copilot_provider(environ: Mapping[str, str]) -> CopilotProvider:
    """As in the CLI, a key is optional, and a bearer token wins over it."""
    if environ.get(f"{KEY_VARIABLE}_COMMAND"):
        cause = f"The key proxy does not run {KEY_VARIABLE}_COMMAND."
        raise CannotMeasure(Problem(cause, f"Unset it, and set {KEY_VARIABLE} or {BEARER_VARIABLE}."))
    settings = settings_in(environ)
    kind = settings.get(TYPE_VARIABLE, "openai").lower()
    if kind not in KEY_HEADERS:
        cause = f"{TYPE_VARIABLE} is no type of provider."
        raise CannotMeasure(Problem(cause, f"Use one of: {', '.join(KEY_HEADERS)}."))
    provider = Provider(
        {KEY_VARIABLE: KEY_HEADERS[kind]},
        URL_VARIABLE,
        url_includes="/v1" if kind == "openai" else "",
        headers_variable=HEADERS_VARIABLE,
        fix_for_key=f"Set {KEY_VARIABLE} or {BEARER_VARIABLE} to a valid key.",
        input_includes_cache=kind != "anthropic",
    )
    if environ.get(BEARER_VARIABLE, "").strip():
        provider = replace(provider, key_variables={BEARER_VARIABLE: "authorization"})
    url = provider.base_url(environ)
    if kind == "azure":  # the CLI's paths start with this part
        url = AZURE_ENDING.sub("", url)
    # The CLI also takes a written-out `\n` between headers.
    headers = {HEADERS_VARIABLE: environ.get(HEADERS_VARIABLE, "").replace("\\n", "\n")}
    return CopilotProvider(
        provider, url, provider.credentials(environ), provider.custom_headers(headers), settings=settings
    )
