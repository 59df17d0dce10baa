"""What the attempts of one run share, and how an agent is started in a box."""

import contextlib
import posixpath
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from caliper_ci.agents.base import MAX_ARGUMENT_BYTES, Call, Reader
from caliper_ci.agents.install import locate
from caliper_ci.agents.registry import agent_for
from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.faults import Fault
from caliper_ci.grading.outputs import extract_texts
from caliper_ci.model import Engine, File, McpServer, PastTurn, Transcript
from caliper_ci.network.layout import make_layout
from caliper_ci.network.policy import Policy
from caliper_ci.network.way_out import allow_more_descriptors
from caliper_ci.proxy.clouds import upstream_for
from caliper_ci.proxy.server import KeyProxy
from caliper_ci.runner.access import Access, Service, own_access, proxied_access, service_of
from caliper_ci.runner.agent_run import Versions, read_back
from caliper_ci.runner.fault_rules import Observed, find_fault
from caliper_ci.runner.passed_env import passed_variables, passing_notes, sparing_loopback
from caliper_ci.runner.reach import network_policy
from caliper_ci.runner.redacted_copies import redacted_fault
from caliper_ci.sandbox.base import DOCKER, HOME, OUR_PYTHON, PYTHON, Box, Command, Sandbox
from caliper_ci.sandbox.choice import open_sandbox
from caliper_ci.text.redact import Redactor, secrets_in

BACKGROUND_SHARE = 0.1
"""Of the timeout: for how long an agent that has answered may wait for a background shell to wake it."""


@dataclass(frozen=True)
class AgentRun:
    transcript: Transcript
    """Not redacted."""
    fault: Fault | None
    timed_out: bool
    seconds: float
    """Until it answered, less what it spent waiting out the provider's failures."""
    prompt_was_cut: bool


class _Follower:
    """Feeds a CLI's output to its reader, and says when there is no more to wait for."""

    def __init__(
        self, reader: Reader, seen_enough: Callable[[Transcript], bool] | None, grace: float
    ) -> None:
        self._reader, self._seen_enough, self._grace = reader, seen_enough, grace
        self.answered_at: float | None = None
        self.cut_short = False

    def on_line(self, line: str) -> bool:
        self._reader.feed(line)
        self.answered_at = (self.answered_at or time.monotonic()) if self._reader.has_answered() else None
        self.cut_short |= self._seen_enough is not None and self._seen_enough(self._reader.skill_use())
        return self.cut_short

    def has_lingered(self) -> bool:
        return self.answered_at is not None and time.monotonic() - self.answered_at > self._grace


@dataclass(frozen=True)
class Session:
    sandbox: Sandbox
    proxies: Mapping[Service, KeyProxy]
    judge: Engine
    timeout: float
    redact: Redactor
    stopping: threading.Event
    shared_tmp: threading.Lock = field(default_factory=threading.Lock)
    passed: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What `pass_env` gives to agent, hooks and asserts."""
    notes: Sequence[str] = ()
    """What a report should say about the limits of this run's isolation."""
    versions: Versions = field(default_factory=Versions)
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    hidden: Sequence[Path] = ()
    """Folders that no box should see."""
    allow_unisolated: bool = False

    def run_agent(
        self,
        box: Box,
        engine: Engine,
        prompt: str,
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        reply_schema: Mapping[str, object] | None = None,
        seen_enough: Callable[[Transcript], bool] | None = None,
        mcp_servers: tuple[McpServer, ...] = (),
        history: tuple[PastTurn, ...] = (),
    ) -> AgentRun:
        """With a `reply_schema` it runs as a judge. `seen_enough` can end it, by the skills used so far."""
        agent, judging = agent_for(engine), reply_schema is not None
        reader = agent.reader()
        follower = _Follower(reader, seen_enough, grace=timeout * BACKGROUND_SHARE)
        with self._access(engine) as access:
            home = box.path(HOME)
            call = Call(engine, prompt, access.endpoint, home, judging, mcp_servers, history, reply_schema)
            launch = agent.launch(call)
            if launch.home_files:
                box.put(in_folder(HOME, launch.home_files))
            version = None if judging or launch.states_version else self.versions.of(agent, self.sandbox)
            users_own = {name: self.environ[name] for name in launch.user_settings if self.environ.get(name)}
            started = time.monotonic()
            finished = box.run(
                Command(
                    argv=[*box.tool(agent.NAME), *launch.arguments],
                    timeout=timeout,
                    env=sparing_loopback({**(env or {}), **access.environment(launch.env), **users_own}),
                    stdin=launch.stdin.encode(errors="replace"),
                    on_line=follower.on_line,
                    until=follower.has_lingered,
                )
            )
            calls = access.calls()
        transcript = reader.transcript(finished, read_back(box, launch))
        transcript = replace(
            transcript, model=transcript.model or launch.model, cli_version=transcript.cli_version or version
        )
        timed_out = finished.timed_out and follower.answered_at is None
        observed = Observed(
            transcript, calls, access.upstream, timeout if timed_out else None, follower.cut_short
        )
        fault = find_fault(observed)
        seconds = follower.answered_at - started if follower.answered_at else finished.seconds
        return AgentRun(
            transcript,
            redacted_fault(fault, self.redact) if fault else None,
            timed_out,
            seconds=max(0.0, seconds - observed.seconds_waited),
            prompt_was_cut=launch.prompt_is_argument
            and len(prompt.encode(errors="replace")) > MAX_ARGUMENT_BYTES,
        )

    def read_documents(self, documents: Sequence[File]) -> dict[str, str]:
        """In an empty box with our own Python, which has the libraries that an attempt's image may lack."""
        if not documents:
            return {}
        with contextlib.ExitStack() as stack:
            sandbox = self.sandbox
            if sandbox.isolation == DOCKER:
                sandbox = stack.enter_context(self._default_sandbox())
            box = stack.enter_context(sandbox.open([]))
            python = [OUR_PYTHON] if sandbox.isolation == DOCKER else box.tool(PYTHON)
            return extract_texts(documents, box, python)

    def _default_sandbox(self) -> AbstractContextManager[Sandbox]:
        return open_sandbox(
            Config(allow_unisolated=self.allow_unisolated),
            {},
            make_layout([], Policy()),
            hidden=self.hidden,
            environ=self.environ,
            stopping=self.stopping,
            say=lambda message: None,
        )

    def _access(self, engine: Engine) -> AbstractContextManager[Access]:
        if service := service_of(engine, self.environ):
            return proxied_access(self.proxies[service])
        return contextlib.nullcontext(own_access(self.passed))


def in_folder(folder: str, files: Sequence[File]) -> list[File]:
    return [replace(file, path=posixpath.normpath(posixpath.join(folder, file.path))) for file in files]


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
) -> Iterator[Session]:
    """Keys are checked before anything is installed, so that a missing one is reported at once.

    Boxes may reach `declared_urls`, which are of MCP servers that the user and not the change declares.
    With `sealed`, for a stranger's code, attempts run in containers and get no credential, or do not run.
    """
    everyone = (*engines, judge)
    passed = passed_variables(config.pass_env, environ)
    if sealed:
        _refuse_unsealed(config, passed)
        config = config.model_copy(update={"sandbox": DOCKER})
    services = dict.fromkeys(filter(None, (service_of(engine, environ) for engine in everyone)))
    models = [engine.model for engine in everyone if engine.model]
    upstreams = {service: upstream_for(service, models, environ) for service in services}
    agents = {engine.backend: agent_for(engine) for engine in everyone}
    programs = {name: locate(agent, environ, say) for name, agent in agents.items()}
    allow_more_descriptors()
    with contextlib.ExitStack() as stack:
        proxies = {
            service: stack.enter_context(KeyProxy(upstream, environ))
            for service, upstream in upstreams.items()
        }
        network = make_layout(list(proxies.values()), network_policy(config, declared_urls, passed, environ))
        sandbox = stack.enter_context(
            open_sandbox(
                config, programs, network, hidden=hidden, environ=environ, stopping=stopping, say=say
            )
        )
        yield Session(
            sandbox,
            proxies,
            judge,
            config.timeout,
            Redactor([*secrets_in(environ), *passed.values()]),
            stopping,
            passed=passed,
            notes=[*sandbox.notes, *passing_notes(config.pass_env, passed)],
            environ=environ,
            hidden=hidden,
            allow_unisolated=config.allow_unisolated,
        )


def _refuse_unsealed(config: Config, passed: Mapping[str, str]) -> None:
    if config.sandbox == "local":
        obstacle, fix = "`sandbox` is `local`", "Set it to `docker`."
    elif passed:
        obstacle, fix = f"pass_env would hand it {', '.join(passed)}", "Leave these unset in this workflow."
    else:
        return
    raise CannotMeasure(
        Problem(f"This code may run only in a container with no credentials, but {obstacle}.", fix)
    )
