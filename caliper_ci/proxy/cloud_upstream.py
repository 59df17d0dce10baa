"""What Bedrock and Vertex share: the proxy stands as a gateway, and the path names the model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from caliper_ci.model import Endpoint
from caliper_ci.proxy.upstream import NotForwarded, Upstream

REGION = re.compile(r"[a-z0-9-]+")


@dataclass(frozen=True, kw_only=True)
class CloudUpstream(Upstream):
    named_models: frozenset[str]
    """They may be called beside Claude's own ids. Any other name could lead to any model, in any account."""
    agent_settings: Mapping[str, str]
    """The variables that make Claude Code call this cloud's paths, and sign nothing itself."""

    def agent_environment(self, asked: Mapping[str, str], endpoint: Endpoint) -> dict[str, str]:
        kept = {name: value for name, value in asked.items() if value not in (endpoint.url, endpoint.token)}
        gateway = {self.provider.url_variable: endpoint.url, "ANTHROPIC_AUTH_TOKEN": endpoint.token}
        return {**kept, **self.agent_settings, **gateway}

    def check_model(self, model: str, claude_ids: re.Pattern[str]) -> None:
        if not claude_ids.fullmatch(model) and model not in self.named_models:
            raise NotForwarded("Only Claude's models, and those that the settings name, may be called.")
