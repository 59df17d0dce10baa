"""Sets up what the attempts of one run share: the key proxies, the network and the sandbox."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from caliper_ci.agents import claude_code
from caliper_ci.agents.base import Agent
from caliper_ci.agents.install import locate
from caliper_ci.agents.registry import MCP_VARIABLE, agent_for
from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.grading.outputs import extract_texts
from caliper_ci.model import Api, Engine, File
from caliper_ci.network import users_proxy
from caliper_ci.network.addresses import listening_ports, own_addresses
from caliper_ci.network.hosts import parse_host
from caliper_ci.network.layout import make_layout
from caliper_ci.network.policy import Policy
from caliper_ci.network.way_out import allow_more_descriptors
from caliper_ci.proxy.meter import Meter
from caliper_ci.proxy.server import KeyProxy
from caliper_ci.proxy.services import OwnService, Service, upstream_for
from caliper_ci.runner.access import explain_a_missing_key, service_of
from caliper_ci.runner.direct_judge import DirectJudge
from caliper_ci.runner.rehearsal_notice import REHEARSING, rehearsal_notice
from caliper_ci.sandbox.base import PYTHON, Command, Isolation, Sandbox, passed_variables
from caliper_ci.sandbox.choice import open_sandbox
from caliper_ci.text.redact import Redactor, secrets_in

VERSION = re.compile(r"\d+\.\d+[\w.+-]{0,40}\b")
VERSION_SECONDS = 120
OUR_PYTHON = "/opt/caliper-ci/bin/python"
"""In our own image, the Python that has our libraries."""


@dataclass(frozen=True, repr=False)  # it holds secrets
class Session:
    sandbox: Sandbox
    open_default_sandbox: Callable[[], contextlib.AbstractContextManager[Sandbox]]
    """This opens a sandbox with no agent and no network, and ignores the user's choice of image."""
    proxies: Mapping[Service, KeyProxy]
    judge: Engine
    timeout: float
    redact: Redactor
    stopping: threading.Event
    environ: Mapping[str, str]
    passed: Mapping[str, str]
    """The variables that `pass_env` gives to the agent, hooks and asserts."""
    notes: Sequence[str]
    """What a report should say about the limits of this run's isolation."""
    meter: Meter
    """What the calls through all the proxies have used."""
    has_no_network: bool = False
    reaches_own_hosts: bool = False
    """Whether boxes can reach hosts that are not public, such as the user's own database."""
    direct_judge: DirectJudge | None = None
    """Set if the judge's model can also be asked without its CLI."""
    shared_tmp: threading.Lock = field(default_factory=threading.Lock)
    """Where boxes share /tmp, an attempt that names it holds this."""
    _versions_lock: threading.Lock = field(default_factory=threading.Lock)
    _versions: dict[str, str | None] = field(default_factory=dict)

    def version_of(self, agent: Agent) -> str | None:
        """Returns the version that the agent's CLI states. It is asked once, in an empty box."""
        with self._versions_lock:
            if agent.NAME not in self._versions:
                with self.sandbox.open([]) as box:
                    finished = box.run(Command([*box.tool(agent.NAME), "--version"], VERSION_SECONDS))
                found = VERSION.search(finished.message)
                self._versions[agent.NAME] = found[0] if found and finished.exit_code == 0 else None
            return self._versions[agent.NAME]

    def read_documents(self, documents: Sequence[File]) -> dict[str, str]:
        """Extracts their text in an empty box, with our own Python: a user's image may lack the libraries."""
        if not documents:
            return {}
        with contextlib.ExitStack() as stack:
            sandbox = self.sandbox
            if sandbox.isolation is Isolation.DOCKER:
                sandbox = stack.enter_context(self.open_default_sandbox())
            box = stack.enter_context(sandbox.open([]))
            python = [OUR_PYTHON] if sandbox.isolation is Isolation.DOCKER else box.tool(PYTHON)
            return extract_texts(documents, box, python)


@contextlib.contextmanager
def open_session(
    config: Config,
    engines: Sequence[Engine],
    judge: Engine,
    *,
    hidden: Sequence[Path],
    environ: Mapping[str, str],
    stopping: threading.Event,
    say: Callable[[str], None],
    declared_urls: Iterable[str] = (),
    sealed: bool = False,
    meter: Meter | None = None,
    callers: Sequence[Engine] | None = None,
) -> Iterator[Session]:
    """Opens a session. Keys are checked before anything is installed, so a missing one is reported at once.

    Boxes may reach `declared_urls`: those of the MCP servers that the user, and not the change, declares.
    With `sealed`, for a stranger's code, attempts run in containers and get no credential, or do not run.
    Without a `meter`, calls are counted on a new one that has no limit.
    With `callers`, only those engines will be started, so the others need no key. The boxes stay the same.
    """
    meter = meter or Meter()
    everyone = (*engines, judge)
    calling = everyone if callers is None else callers
    passed = passed_variables(config.pass_env, environ)
    if sealed:
        _refuse_unsealed(config, passed)
        config = config.model_copy(update={"sandbox": "docker"})
    for engine in calling:
        explain_a_missing_key(engine, config, environ, for_a_stranger=sealed)
    service_by_engine = {engine: service_of(engine, passed, environ) for engine in calling}
    services = dict.fromkeys(filter(None, service_by_engine.values()))
    models = [engine.model for engine in calling if engine.model]
    upstreams = {service: upstream_for(service, models, environ) for service in services}
    agents = {engine.backend: agent_for(engine) for engine in everyone}
    programs = {name: locate(agent, environ, say) for name, agent in agents.items()}
    allow_more_descriptors()
    open_here = partial(open_sandbox, hidden=hidden, environ=environ, stopping=stopping)
    with contextlib.ExitStack() as stack:
        proxies = {
            service: stack.enter_context(KeyProxy(upstreams[service], environ, meter)) for service in services
        }
        policy = network_policy(config, declared_urls, passed, environ)
        network = make_layout(list(proxies.values()), policy)
        sandbox = stack.enter_context(open_here(config, programs, network, say=say))
        if engines and callers is None and REHEARSING in environ:
            say(rehearsal_notice(sandbox.isolation))
        defaults = Config(allow_unisolated=config.allow_unisolated)
        open_default = partial(open_here, defaults, {}, make_layout([], Policy()), say=lambda message: None)
        redact = Redactor([*secrets_in(environ), *passed.values()])
        notes = [*sandbox.notes, *_notes_on_credentials(config, passed, services)]
        direct_judge = None
        # Never on a subscription, whose token is for the CLI alone.
        if (
            judge.backend == claude_code.NAME
            and not judge.effort
            and service_by_engine.get(judge) is Api.ANTHROPIC
        ):
            direct_judge = DirectJudge(judge, proxies[Api.ANTHROPIC], sandbox, stopping)
        yield Session(
            sandbox,
            open_default,
            proxies,
            judge,
            config.timeout,
            redact,
            stopping,
            environ,
            passed,
            notes,
            meter,
            has_no_network=config.network == "none",
            reaches_own_hosts=policy is None or bool(policy.listed),
            direct_judge=direct_judge,
        )


def _notes_on_credentials(
    config: Config, passed: Mapping[str, str], services: Iterable[Service]
) -> Iterator[str]:
    if passed:
        yield f"Through pass_env, this change's code could read {', '.join(passed)}."
    if left_out := [name for name in config.pass_env if name not in passed]:
        yield f"Not passed, being unset or the sandbox's own: {', '.join(left_out)}."
    if OwnService.CLAUDE_SUBSCRIPTION in services:
        yield "Claude Code ran on a subscription. Its cost is what the same calls would cost with an API key."


def network_policy(
    config: Config, declared_urls: Iterable[str], passed: Mapping[str, str], environ: Mapping[str, str]
) -> Policy | None:
    """Returns what boxes may reach, or None for `network: open`. A URL may name the `passed` variables."""
    if config.network == "open":
        return None
    hosts = list(filter(None, map(parse_host, config.network_allow)))
    for url in declared_urls:
        server = parse_host(MCP_VARIABLE.sub(lambda match: passed.get(match[1], ""), url))
        # A local server that is not yet running is one that `setup` starts, and it needs the port itself.
        if server and (not server.is_loopback or server.port in listening_ports()):
            hosts.append(server)
    return Policy(
        allows_public=config.network == "public",
        listed=tuple(dict.fromkeys(hosts)),
        own_addresses=own_addresses(),
        environ=environ,
        proxy_is_lent=any(name.lower() in users_proxy.VARIABLES for name in passed),
    )


def _refuse_unsealed(config: Config, passed: Mapping[str, str]) -> None:
    if config.sandbox == "local":
        obstacle, fix = "`sandbox` is `local`", "Set it to `docker`."
    elif passed:
        obstacle, fix = f"pass_env would hand it {', '.join(passed)}", "Leave these unset in this workflow."
    else:
        return
    cause = f"This code may run only in a container with no credentials, but {obstacle}."
    raise CannotMeasure(Problem(cause, fix))
