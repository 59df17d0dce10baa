"""The user's model provider, as the environment describes it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode, urlsplit, urlunsplit

from caliper_ci.documents.loose_json import json_object, text
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.model import Api, Endpoint
from caliper_ci.proxy.replies import ReplyWatcher
from caliper_ci.text.redact import MASK, SHORTEST_SECRET, secrets_in_query

HEADER = re.compile(r"([\w-]+)\s*:\s*([ -~]*)", re.ASCII)
BETAS = "anthropic-beta"
ATTEMPT_HEADER = "x-caliper-ci-attempt"
"""Carries an attempt's token where the CLI's own credentials take the usual headers."""
SUBSCRIPTION_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
OAUTH_PREFIX = "sk-ant-oat"
HOW_TO_SET_A_KEY = (
    "Export it, or in a workflow pass the secret in the step's `env`. "
    "A fork's pull request gets no secrets, and Dependabot's gets only Dependabot secrets."
)
# A box's header is relayed if its name starts with one of these. Others could redirect a gateway's key.
CLIENT_HEADERS = ("content-type", "accept", "user-agent", "x-stainless-")
CLAUDE_CODE_HEADERS = ("anthropic-", "x-app", "x-claude-code-")
CODEX_HEADERS = ("openai-beta", "x-openai-", "x-codex-", "x-client-request-id", "originator")
SESSION_HEADERS = ("session-id", "thread-id")  # by which a provider finds its cache of the prompt
RELAYED_HEADERS = (*CLIENT_HEADERS, *CLAUDE_CODE_HEADERS, *CODEX_HEADERS, *SESSION_HEADERS)
REGION = re.compile(r"[a-z0-9-]+")
SIGNATURE_HEADERS = ("authorization", "x-amz-security-token")
"""A cloud's library puts secrets in these headers when it signs a call."""


class NotForwarded(Exception):
    """A box asked for something other than a model call that it may make."""

    def __init__(self, reason: str = "Only model calls are forwarded.") -> None:
        super().__init__(reason)


class NotSigned(Exception):
    """A cloud's credentials could not be fetched or renewed."""

    def __init__(self, reason: str, *, is_temporary: bool) -> None:
        super().__init__(reason)
        self.is_temporary = is_temporary


@dataclass(frozen=True)
class Provider:
    """A model API, and the variables that configure it."""

    key_variables: Mapping[str, str]
    """The header that each variable's value is sent in."""
    url_variable: str
    default_url: str = ""
    model_calls: frozenset[str] = frozenset()
    url_includes: str = ""
    """The start of each call's path that this provider's base URLs already hold."""
    headers_variable: str = "ANTHROPIC_CUSTOM_HEADERS"
    """The variable that holds further headers, one on each line, such as a gateway needs."""
    account_variables: Mapping[str, str] = field(default_factory=dict)
    """The variables that say whom to bill, each with the header that it is sent in."""
    fix_for_key: str = ""
    """What to do if the credentials are rejected, where that is more than to set another key."""
    input_includes_cache: bool = False
    """Whether a reply's count of the input includes what was read from the cache and written to it."""
    price_list: str = ""
    """genai-prices' id for the prices that hold here, whatever the base URL."""

    @property
    def usual_key(self) -> str:
        """The variable that we ask users to set."""
        return next(iter(self.key_variables))

    def credentials(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Returns a header for each key that is set."""
        headers = {}
        for variable, header in self.key_variables.items():
            if key := _header_value(variable, environ):
                headers[header] = f"Bearer {key}" if header == "authorization" else key
        return headers

    def base_url(self, environ: Mapping[str, str]) -> str:
        """Returns the base URL that the user has set, or else `default_url`."""
        url = environ.get(self.url_variable, "").strip()
        if url and not is_web_address(url):
            fix = "Start it with https://, or with http:// for a server of your own that has no certificate."
            raise CannotMeasure(Problem(f"{self.url_variable} is not a URL.", fix))
        return url or self.default_url

    def custom_headers(self, environ: Mapping[str, str]) -> dict[str, str]:
        headers = {}
        for variable, name in self.account_variables.items():
            if account := _header_value(variable, environ):
                headers[name] = account
        for number, line in enumerate(environ.get(self.headers_variable, "").splitlines(), 1):
            if header := HEADER.fullmatch(line.strip()):
                headers[header[1].lower()] = header[2]
            elif line.strip():
                cause = f"Line {number} of {self.headers_variable} is not a header."
                raise CannotMeasure(Problem(cause, "Write `Name: value` in ASCII, one on each line."))
        return headers


def _header_value(variable: str, environ: Mapping[str, str]) -> str:
    value = environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise CannotMeasure(Problem(f"{variable} holds a character that no key has.", "Set it again."))
    return value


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
        headers_variable="OPENAI_CUSTOM_HEADERS",
        account_variables={
            "OPENAI_ORG_ID": "openai-organization",  # the names in OpenAI's libraries
            "OPENAI_PROJECT_ID": "openai-project",
            "OPENAI_ORGANIZATION": "openai-organization",  # and in Codex
            "OPENAI_PROJECT": "openai-project",
        },
        input_includes_cache=True,
    ),
}


@dataclass(frozen=True)
class Upstream:
    """Where the proxy sends an agent's calls, and the headers that it adds to them."""

    provider: Provider
    url: str
    credentials: Mapping[str, str] = field(repr=False)
    custom_headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def address(self) -> str:
        return without_credentials(self.url)

    @property
    def likely_address(self) -> str:
        """The address, ending as this provider's base URLs usually do."""
        root = re.sub(r"(/v1)*(/messages|/chat/completions|/responses)?$", "", self.address, count=1)
        has_a_version = re.search(r"/v\d\w*(/|$)", urlsplit(root).path)
        return root if has_a_version else root + self.provider.url_includes

    def agent_environment(self, asked: Mapping[str, str], endpoint: Endpoint) -> dict[str, str]:
        """Returns the variables that an agent asked for, changed so that it calls this upstream's paths."""
        return dict(asked)

    def url_for(self, path: str) -> str:
        """Returns the provider's URL for a path that a box called. Raises NotForwarded."""
        if path.partition("?")[0] not in self.provider.model_calls:
            raise NotForwarded
        return self.url_with(path.removeprefix(self.provider.url_includes))

    def url_with(self, path: str) -> str:
        """Puts a path between the base URL's own path and its query, which a box cannot override."""
        base = urlsplit(self.url)
        path, _, added = path.partition("?")
        taken = {name.lower() for name, _ in parse_qsl(base.query, keep_blank_values=True)}
        kept = [(name, value) for name, value in parse_qsl(added) if name.lower() not in taken]
        query = "&".join(filter(None, [base.query, urlencode(kept)]))
        return urlunsplit((base.scheme, base.netloc, base.path.rstrip("/") + path, query, ""))

    def requested_model(self, path: str, body: bytes) -> str:
        return text(json_object(body).get("model"))

    def relayed_headers(self, given: Mapping[str, str]) -> dict[str, str]:
        """Returns those of a box's headers, named in lower case, that go on. Raises NotForwarded."""
        relayed = {name: value for name, value in given.items() if name.startswith(RELAYED_HEADERS)}
        relayed.pop("accept-encoding", None)  # we read the reply as it passes
        return relayed

    def authorised(self, url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
        """Adds the headers that only the proxy holds to an agent's own. Raises NotSigned."""
        return self.with_custom_headers({**headers, **self.credentials})

    def with_custom_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        merged = {**headers, **self.custom_headers}
        if BETAS in headers and BETAS in self.custom_headers:  # the CLI's request depends on its own betas
            merged[BETAS] = f"{headers[BETAS]},{self.custom_headers[BETAS]}"
        return merged

    def watcher(self, content_type: str) -> ReplyWatcher:
        return ReplyWatcher()

    def without_secrets(self, body: bytes, sent: Mapping[str, str]) -> bytes:
        """Masks credentials: some gateways quote the key that they reject, and AWS the headers `sent`."""
        signatures = (sent.get(name, "") for name in SIGNATURE_HEADERS)
        in_headers = (*self.credentials.values(), *self.custom_headers.values(), *signatures)
        for value in (*in_headers, *secrets_in_query(self.url)):
            if len(secret := value.removeprefix("Bearer ")) >= SHORTEST_SECRET:
                body = body.replace(secret.encode(), MASK.encode())
        return body


@dataclass(frozen=True, kw_only=True)
class CloudUpstream(Upstream):
    """Bedrock or Vertex. The proxy poses as a gateway to it, and a call's path names the model."""

    named_models: frozenset[str]
    """The models that may be called beside Claude's own ids. Any other name could lead to any account."""
    agent_settings: Mapping[str, str]
    """The variables that make Claude Code call this cloud's paths, and sign nothing itself."""

    def agent_environment(self, asked: Mapping[str, str], endpoint: Endpoint) -> dict[str, str]:
        kept = {name: value for name, value in asked.items() if value not in (endpoint.url, endpoint.token)}
        gateway = {self.provider.url_variable: endpoint.url, "ANTHROPIC_AUTH_TOKEN": endpoint.token}
        return {**kept, **self.agent_settings, **gateway}

    def check_model(self, model: str, claude_ids: re.Pattern[str]) -> None:
        if not claude_ids.fullmatch(model) and model not in self.named_models:
            raise NotForwarded("Only Claude's models, and those that the settings name, may be called.")


def find_upstream(api: Api, environ: Mapping[str, str]) -> Upstream:
    provider = PROVIDERS[api]
    credentials = provider.credentials(environ)
    if not credentials:
        raise CannotMeasure(Problem(f"{provider.usual_key} is not set.", HOW_TO_SET_A_KEY))
    _refuse_a_subscriptions_token(provider, environ)
    return Upstream(provider, provider.base_url(environ), credentials, provider.custom_headers(environ))


def _refuse_a_subscriptions_token(provider: Provider, environ: Mapping[str, str]) -> None:
    """The proxy must not add such a token to calls, whichever variable it was put in."""
    token = environ.get(SUBSCRIPTION_TOKEN, "").strip()
    for variable, header in provider.key_variables.items():
        key = environ.get(variable, "").strip()
        # As a bearer, other OAuth tokens of Anthropic's may look the same.
        if key and (key == token or (key.startswith(OAUTH_PREFIX) and header == "x-api-key")):
            cause = f"{variable} holds a Claude subscription's token, which only Claude Code itself may use."
            fix = f"Put an API key there. Or set {SUBSCRIPTION_TOKEN} alone, and list it in `pass_env`."
            raise CannotMeasure(Problem(cause, fix))


def without_credentials(url: str) -> str:
    """Returns the URL with no password and no query, so that it can be shown."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
