"""Amazon Bedrock. The proxy signs each call, so that no AWS credential enters a box."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, unquote

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.eventstream import EventStreamBuffer, ParserError
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as AwsConnectionError
from botocore.session import Session

from caliper_ci.documents.loose_json import json_object
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.proxy.clouds import BEDROCK, is_switched_on, model_variables
from caliper_ci.proxy.replies import MAX_MESSAGE_CHARACTERS, Failure, ReplyWatcher, Trouble
from caliper_ci.proxy.upstream import REGION, CloudUpstream, NotForwarded, NotSigned, Provider

FIX = "Set AWS credentials that may invoke the model in AWS_REGION, or AWS_BEARER_TOKEN_BEDROCK."
PROVIDER = Provider(
    {"AWS_BEARER_TOKEN_BEDROCK": "authorization"},
    "ANTHROPIC_BEDROCK_BASE_URL",
    fix_for_key=FIX,
    price_list="aws",
)
GATEWAY = replace(PROVIDER, key_variables={"ANTHROPIC_AUTH_TOKEN": "authorization"})
SKIP_AUTH = "CLAUDE_CODE_SKIP_BEDROCK_AUTH"
DEFAULT_REGION = "us-east-1"
CALL = re.compile(r"/model/(?P<model>[^/?]+)/(?P<action>invoke|invoke-with-response-stream|count-tokens)")
CLAUDE = re.compile(r"([a-z-]+\.)?anthropic\.claude-[\w.:-]+", re.ASCII)
STATUSES = {
    "validationException": 400,
    "modelTimeoutException": 408,
    "throttlingException": 429,
    "serviceUnavailableException": 503,
}
"""The HTTP status that each error would have had outside a stream. Any other error counts as 500."""


class EventStreamWatcher(ReplyWatcher):
    """Reads Bedrock's binary stream, whose frames wrap the events of the Messages API."""

    def __init__(self) -> None:
        super().__init__()
        self._frames = EventStreamBuffer()

    def feed(self, chunk: bytes) -> bool:
        if self.failure:
            return False
        self._frames.add_data(chunk)
        try:
            progress = [self._read_frame(frame.headers, frame.payload) for frame in self._frames]
        except (ParserError, ValueError, TypeError):
            self.failure = Failure(Trouble.BROKE_OFF, "The reply's stream is damaged.")
            return False
        return any(progress)

    def _read_frame(self, headers: dict[str, Any], payload: bytes) -> bool:
        content = json_object(payload)
        if headers.get(":message-type") not in ("exception", "error"):
            return self.read_event(json_object(base64.b64decode(content.get("bytes", ""))))
        name = str(headers.get(":exception-type") or headers.get(":error-code", ""))
        message = str(content.get("message") or headers.get(":error-message") or name)
        self.failure = Failure(Trouble.ERROR, message[:MAX_MESSAGE_CHARACTERS], STATUSES.get(name, 500), name)
        return False


@dataclass(frozen=True, kw_only=True)
class Bedrock(CloudUpstream):
    region: str
    signer: Credentials | None = field(repr=False)

    def url_for(self, path: str) -> str:
        call = CALL.fullmatch(path)
        if not call:
            raise NotForwarded
        model = unquote(call["model"])
        self.check_model(model, CLAUDE)
        return self.url_with(f"/model/{quote(model, safe=':')}/{call['action']}")

    def requested_model(self, path: str, body: bytes) -> str:
        call = CALL.match(path)
        return unquote(call["model"]) if call else ""

    def authorised(self, url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
        completed = super().authorised(url, headers, body)
        if self.signer is None:
            return completed
        try:
            current = self.signer.get_frozen_credentials()  # it renews those that are about to expire
        except (BotoCoreError, ClientError, OSError, RuntimeError) as error:
            raise NotSigned(f"AWS gave no credentials: {error}", is_temporary=_is_temporary(error)) from None
        request = AWSRequest("POST", url, headers=completed, data=body)
        SigV4Auth(current, "bedrock", self.region).add_auth(request)
        return {name.lower(): value for name, value in request.headers.items()}

    def watcher(self, content_type: str) -> ReplyWatcher:
        return EventStreamWatcher() if "amazon.eventstream" in content_type else ReplyWatcher()


def _is_temporary(error: Exception) -> bool:
    if isinstance(error, ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        return status >= 500 or "Throttl" in error.response.get("Error", {}).get("Code", "")
    return isinstance(error, AwsConnectionError | HTTPClientError)


def find_bedrock(named_models: frozenset[str], environ: Mapping[str, str]) -> Bedrock:
    is_gateway = is_switched_on(SKIP_AUTH, environ)
    credentials = PROVIDER.credentials(environ)
    if is_gateway and not credentials:
        credentials = GATEWAY.credentials(environ)
    needs_signer = not (credentials or is_gateway)
    try:
        session = Session()
        region = environ.get("AWS_REGION", "").strip() or session.get_config_variable("region")
        signer = session.get_credentials() if needs_signer else None
    except (BotoCoreError, ClientError, OSError, ValueError) as error:
        raise CannotMeasure(Problem(f"The AWS settings cannot be used: {error}", FIX)) from None
    if needs_signer and not signer:
        raise CannotMeasure(Problem(f"{BEDROCK.switch} is set, but no AWS credentials were found.", FIX))
    region = region or DEFAULT_REGION
    if not REGION.fullmatch(region):
        raise CannotMeasure(Problem("AWS_REGION names no region.", "Write it as in eu-west-1."))
    headers = PROVIDER.custom_headers(environ)
    if tier := environ.get("ANTHROPIC_BEDROCK_SERVICE_TIER", "").strip():
        headers["x-amzn-bedrock-service-tier"] = tier  # it sets the price, so a box may not choose it
    settings = {name: value for name, value in environ.items() if name.startswith("ANTHROPIC_BEDROCK_")}
    settings |= {BEDROCK.switch: "1", SKIP_AUTH: "1", "AWS_REGION": region}
    return Bedrock(
        PROVIDER,
        PROVIDER.base_url(environ) or f"https://bedrock-runtime.{region}.amazonaws.com",
        credentials,
        headers,
        region=region,
        named_models=named_models,
        signer=signer,
        agent_settings=settings | model_variables(environ),
    )
