"""Google Vertex AI. The proxy gets and renews the access token, so that no Google credential enters a box."""

import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

import google.auth
from google.auth.credentials import Credentials
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.urllib3 import Request

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.proxy.clouds import VERTEX, is_switched_on, model_variables
from caliper_ci.proxy.outbound import connection_pool
from caliper_ci.proxy.upstream import REGION, CloudUpstream, NotForwarded, NotSigned, Provider

FIX = "Name credentials that may call the model in GOOGLE_APPLICATION_CREDENTIALS."
PROVIDER = Provider(
    {"ANTHROPIC_AUTH_TOKEN": "authorization"},
    "ANTHROPIC_VERTEX_BASE_URL",
    url_includes="/v1",
    fix_for_key=FIX,
    price_list="google",
)
SKIP_AUTH = "CLAUDE_CODE_SKIP_VERTEX_AUTH"
PROJECT_VARIABLE = "ANTHROPIC_VERTEX_PROJECT_ID"
REGION_VARIABLE = "CLOUD_ML_REGION"
DEFAULT_REGION = "us-east5"
SCOPE = "https://www.googleapis.com/auth/cloud-platform"
CALL = re.compile(
    r"/projects/(?P<project>[^/]+)/locations/(?P<region>[^/]+)/publishers/anthropic"
    r"/models/(?P<model>[^/:]+):(?P<action>rawPredict|streamRawPredict)"
)
CLAUDE = re.compile(r"claude-[\w.@-]+|count-tokens", re.ASCII)


class Signer:
    def __init__(self, credentials: Credentials, environ: Mapping[str, str]) -> None:
        self._credentials = credentials
        self._environ = environ
        self._lock = threading.Lock()

    def sign(self, url: str, headers: dict[str, str]) -> None:
        try:
            with self._lock:  # or each of the first calls would fetch a token of its own
                self._credentials.before_request(self._request, "POST", url, headers)
        except (GoogleAuthError, OSError, ValueError) as error:
            is_temporary = isinstance(error, TransportError) or getattr(error, "retryable", False)
            reason = "its token service cannot be reached" if is_temporary else error.args[0]
            raise NotSigned(f"Google gave no access token: {reason}", is_temporary=is_temporary) from None

    def _request(self, url: str, **options: Any) -> Any:
        """Calls the token service with the same proxy and certificates as a model call."""
        return Request(connection_pool(url, self._environ))(url, **options)


@dataclass(frozen=True, kw_only=True)
class Vertex(CloudUpstream):
    project: str
    regions: Mapping[str, str]
    """The regions that may be called, each under the name of the variable that sets it."""
    has_own_url: bool
    signer: Signer | None = field(repr=False)

    def url_for(self, path: str) -> str:
        call = CALL.fullmatch(path.removesuffix("?beta=true"))
        if not call:
            raise NotForwarded
        project, region, model = (unquote(call[part]) for part in ("project", "region", "model"))
        if project != self.project or region not in self.regions.values():
            raise NotForwarded("Only the project and the regions that the settings name may be called.")
        self.check_model(model, CLAUDE)
        place = f"projects/{quote(project, safe=':')}/locations/{region}"
        path = f"/{place}/publishers/anthropic/models/{quote(model, safe='@')}:{call['action']}"
        return self.url_with(path) if self.has_own_url else _regional_url(region) + path

    def requested_model(self, path: str, body: bytes) -> str:
        call = CALL.match(path)
        return unquote(call["model"]) if call else ""

    def authorised(self, url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
        completed = super().authorised(url, headers, body)
        if self.signer:
            self.signer.sign(url, completed)
        return completed


def find_vertex(named_models: frozenset[str], environ: Mapping[str, str]) -> Vertex:
    project = environ.get(PROJECT_VARIABLE, "").strip()
    if is_switched_on(SKIP_AUTH, environ):  # a gateway signs
        credentials = PROVIDER.credentials(environ)
        signer = None
    else:
        try:
            found, own_project = google.auth.default(scopes=[SCOPE])
        except (GoogleAuthError, OSError, ValueError, AttributeError) as error:  # JSON that is no object
            cause = f"{VERTEX.switch} is set, but no Google credentials can be used: {error.args[0]}"
            raise CannotMeasure(Problem(cause, f"{FIX} In a workflow, keep it in the workspace.")) from None
        credentials = {}
        signer = Signer(found, environ)
        project = project or own_project or ""
    if not project:
        raise CannotMeasure(Problem(f"{PROJECT_VARIABLE} is not set.", "Set it to your project's id."))
    regions = _regions(environ)
    own_url = PROVIDER.base_url(environ)
    settings = {VERTEX.switch: "1", SKIP_AUTH: "1", PROJECT_VARIABLE: project, **regions}
    return Vertex(
        PROVIDER,
        own_url or _regional_url(regions[REGION_VARIABLE]),
        credentials,
        PROVIDER.custom_headers(environ),
        project=project,
        regions=regions,
        has_own_url=bool(own_url),
        named_models=named_models,
        signer=signer,
        agent_settings=settings | model_variables(environ),
    )


def _regions(environ: Mapping[str, str]) -> dict[str, str]:
    regions = {REGION_VARIABLE: DEFAULT_REGION}
    for name, value in environ.items():
        region = value.strip()
        if region and (name == REGION_VARIABLE or name.startswith("VERTEX_REGION_")):
            if not REGION.fullmatch(region):
                raise CannotMeasure(Problem(f"{name} names no region.", "Write it as in europe-west1."))
            regions[name] = region
    return regions


def _regional_url(region: str) -> str:
    if region == "global":
        return "https://aiplatform.googleapis.com/v1"
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com/v1"
    return f"https://{region}-aiplatform.googleapis.com/v1"
