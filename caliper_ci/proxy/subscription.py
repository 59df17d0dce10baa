"""Claude Code on a Claude subscription. The CLI holds the token, and the proxy only relays and meters.

Anthropic's terms may forbid a tool to stand between such a token and the CLI. So the proxy never adds it to
a call, and passes on only the calls that come with it.
"""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass, replace

from caliper_ci.model import Api, Endpoint
from caliper_ci.proxy.upstream import (
    ATTEMPT_HEADER,
    PROVIDERS,
    SUBSCRIPTION_TOKEN,
    NotForwarded,
    Upstream,
)

PROVIDER = replace(
    PROVIDERS[Api.ANTHROPIC],
    key_variables={SUBSCRIPTION_TOKEN: "authorization"},
    fix_for_key=f"Run `claude setup-token`, and set {SUBSCRIPTION_TOKEN} to the new token.",
)


@dataclass(frozen=True)
class Subscription(Upstream):
    def agent_environment(self, asked: Mapping[str, str], endpoint: Endpoint) -> dict[str, str]:
        return {
            **asked,
            # The CLI would prefer either to the token, and `pass_env` may name them.
            **dict.fromkeys(PROVIDERS[Api.ANTHROPIC].key_variables, ""),
            SUBSCRIPTION_TOKEN: self.credentials["authorization"].removeprefix("Bearer "),
            PROVIDER.headers_variable: f"{ATTEMPT_HEADER}: {endpoint.token}",
        }

    def relayed_headers(self, given: Mapping[str, str]) -> dict[str, str]:
        # With any other token, a box could send what it has to a stranger's account.
        sent = given.get("authorization", "")
        if not hmac.compare_digest(sent.encode(), self.credentials["authorization"].encode()):
            raise NotForwarded("Only calls that carry the subscription's token are relayed.")
        return {**super().relayed_headers(given), "authorization": sent}

    def authorised(self, url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
        return self.with_custom_headers(headers)


def find_subscription(environ: Mapping[str, str]) -> Subscription:
    url, headers = PROVIDER.base_url(environ), PROVIDER.custom_headers(environ)
    return Subscription(PROVIDER, url, PROVIDER.credentials(environ), headers)
