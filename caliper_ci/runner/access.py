"""How one run of an agent reaches its model: through the key proxy, or with a key from `pass_env`."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from caliper_ci.agents.registry import agent_for
from caliper_ci.model import Api, Endpoint, Engine
from caliper_ci.proxy.calls import Calls
from caliper_ci.proxy.clouds import Cloud, cloud_of
from caliper_ci.proxy.server import KeyProxy
from caliper_ci.proxy.upstream import Upstream

Service = Api | Cloud


@dataclass(frozen=True)
class Access:
    endpoint: Endpoint
    environment: Callable[[Mapping[str, str]], Mapping[str, str]]
    """Completes the variables that the agent asked for."""
    calls: Callable[[], Calls] = Calls
    """What the key proxy has seen so far."""
    upstream: Upstream | None = None


def service_of(engine: Engine, environ: Mapping[str, str]) -> Service | None:
    """Where the key proxy sends this engine's calls. None if they cannot go through it."""
    return cloud_of(engine.backend, environ) or agent_for(engine).api(engine)


@contextlib.contextmanager
def proxied_access(proxy: KeyProxy) -> Iterator[Access]:
    with proxy.grant() as grant:
        endpoint = Endpoint(proxy.url, grant.token)
        environment = partial(proxy.upstream.agent_environment, endpoint=endpoint)
        yield Access(endpoint, environment, lambda: proxy.calls_of(grant), proxy.upstream)


def own_access(passed: Mapping[str, str]) -> Access:
    """For an agent that calls its maker's service with a key from `pass_env`, also when it judges."""
    return Access(Endpoint("", ""), lambda asked: {**passed, **asked})
