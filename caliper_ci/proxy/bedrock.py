"""Amazon Bedrock. The proxy signs each call, so that no AWS credential enters a box."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as AwsConnectionError
from botocore.session import Session

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.proxy.clouds import BEDROCK, is_switched_on, model_variables
from caliper_ci.proxy.event_stream import EventStreamWatcher
from caliper_ci.proxy.replies import ReplyWatcher
from caliper_ci.proxy.upstream import (
    REGION,
    CloudUpstream,
    NotForwarded,
    NotSigned,
    Provider,
    base_url,
    credential_headers,
    custom_headers,
)

FIX = "Set AWS credentials that may invoke the model in AWS_REGION, or AWS_BEARER_TOKEN_BEDROCK."
PROVIDER = Provider(
    {"AWS_BEARER_TOKEN_BEDROCK": "authorization"}, "ANTHROPIC_BEDROCK_BASE_URL", fix_for_key=FIX
)
GATEWAY_KEY = {"ANTHROPIC_AUTH_TOKEN": "authorization"}
SKIP_AUTH = "CLAUDE_CODE_SKIP_BEDROCK_AUTH"
DEFAULT_REGION = "us-east-1"
CALL = re.compile(r"/model/(?P<model>[^/?]+)/(?P<action>invoke|invoke-with-response-stream|count-tokens)")
CLAUDE = re.compile(r"([a-z-]+\.)?anthropic\.claude-[\w.:-]+", re.ASCII)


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
        return f"{self.url.rstrip('/')}/model/{quote(model, safe=':')}/{call['action']}"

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
    credentials = credential_headers(PROVIDER.key_variables, environ)
    if is_gateway and not credentials:
        credentials = credential_headers(GATEWAY_KEY, environ)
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
    headers = custom_headers(PROVIDER.headers_variable, environ)
    if tier := environ.get("ANTHROPIC_BEDROCK_SERVICE_TIER", "").strip():
        headers["x-amzn-bedrock-service-tier"] = tier  # it sets the price, so a box may not choose it
    settings = {name: value for name, value in environ.items() if name.startswith("ANTHROPIC_BEDROCK_")}
    settings |= {BEDROCK.switch: "1", SKIP_AUTH: "1", "AWS_REGION": region}
    return Bedrock(
        PROVIDER,
        base_url(PROVIDER, environ) or f"https://bedrock-runtime.{region}.amazonaws.com",
        credentials,
        headers,
        region=region,
        named_models=named_models,
        signer=signer,
        agent_settings=settings | model_variables(environ),
    )
