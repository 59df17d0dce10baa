"""The services that the key proxy can send an agent's calls to, and the upstream of each."""

from collections.abc import Collection, Mapping
from enum import Enum

from caliper_ci.model import Api
from caliper_ci.proxy.clouds import Cloud, find_cloud
from caliper_ci.proxy.copilot_provider import find_copilot_provider
from caliper_ci.proxy.subscription import find_subscription
from caliper_ci.proxy.upstream import Upstream, find_upstream


class OwnService(Enum):
    """A way to reach a model that only one agent has."""

    CLAUDE_SUBSCRIPTION = "a Claude subscription"
    COPILOT_PROVIDER = "the provider in Copilot's own variables"


Service = Api | Cloud | OwnService


def upstream_for(service: Service, models: Collection[str], environ: Mapping[str, str]) -> Upstream:
    """Raises CannotMeasure if credentials are lacking. `models` are the ones that the settings name."""
    if isinstance(service, Api):
        return find_upstream(service, environ)
    if isinstance(service, Cloud):
        return find_cloud(service, models, environ)
    if service is OwnService.CLAUDE_SUBSCRIPTION:
        return find_subscription(environ)
    return find_copilot_provider(environ)
