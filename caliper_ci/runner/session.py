"""What the attempts of one run share, and how an agent is started in a box."""

import contextlib
import posixpath
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from caliper_ci.agents.base import Call
from caliper_ci.agents.install import locate
from caliper_ci.agents.registry import agent_for
from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.model import Api, Engine, Fault, FaultKind, File, McpServer, PastTurn, Transcript
from caliper_ci.process import Finished
from caliper_ci.proxy.bypass import Bypass, find_bypass
from caliper_ci.proxy.server import KeyProxy
from caliper_ci.proxy.upstream import find_upstream
from caliper_ci.redact import Redactor, secrets_in
from caliper_ci.runner.access import Access, direct_access, own_access, proxied_access
from caliper_ci.runner.launching import Versions, read_back, with_outage
from caliper_ci.runner.passing import passed_variables, passing_notes, sparing_loopback
from caliper_ci.runner.redacting_box import RedactingBox
from caliper_ci.sandbox.base import DOCKER, HOME, Box, Command, Sandbox
from caliper_ci.sandbox.choice import open_sandbox

STALL_SECONDS = 90
"""A timeout that ends this long a silence is the provider's, not the agent's."""


@dataclass(frozen=True)
class Session:
    sandbox: Sandbox
    proxies: Mapping[Api, KeyProxy]
    judge: Engine
    timeout: float
    redact: Redactor
    stopping: threading.Event
    shared_tmp: threading.Lock = field(default_factory=threading.Lock)
    bypasses: Mapping[str, Bypass] = field(default_factory=dict)
    """By backend, for those that reach their model with no proxy."""
    passed: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What `pass_env` gives to agent, hooks and asserts."""
    notes: Sequence[str] = ()
    """What a report should say about the limits of this run's isolation."""
    versions: Versions = field(default_factory=Versions)

    @property
    def sealed(self) -> bool:
        """Whether attempts run in containers, and are handed no credential."""
        return self.sandbox.isolation == DOCKER and not self.bypasses and not self.passed

    def run_agent(
        self,
        box: Box,
        engine: Engine,
        prompt: str,
        *,
        timeout: float,
        env: Mapping[str, str] | None = None,
        judging: bool = False,
        seen_enough: Callable[[set[str]], bool] | None = None,
        mcp_servers: tuple[McpServer, ...] = (),
        history: tuple[PastTurn, ...] = (),
    ) -> tuple[Transcript, Finished]:
        """`seen_enough` is given the names of the skills loaded so far, and can end the run early."""
        agent, box = agent_for(engine), RedactingBox(box, self.redact)
        reader = agent.reader()

        def on_line(line: str) -> bool:
            reader.feed(line)
            return seen_enough is not None and seen_enough(reader.skills_loaded())

        with self._access(engine, box) as access:
            launch = agent.launch(
                Call(engine, prompt, access.endpoint, box.path(HOME), judging, mcp_servers, history)
            )
            if launch.home_files:
                box.put(in_folder(HOME, launch.home_files))
            version = None if judging or launch.states_version else self.versions.of(agent, self.sandbox)
            finished = box.run(
                Command(
                    argv=[*box.tool(agent.NAME), *launch.arguments],
                    timeout=timeout,
                    env=sparing_loopback({**(env or {}), **access.environment(launch.env)}),
                    stdin=launch.stdin.encode(errors="replace"),
                    on_line=on_line,
                )
            )
            silence, last_status = access.silence(), access.last_status()
        transcript = with_outage(reader.transcript(finished, read_back(box, launch)), last_status)
        transcript = replace(
            transcript, model=transcript.model or launch.model, cli_version=transcript.cli_version or version
        )
        if finished.timed_out and silence > min(timeout / 4, STALL_SECONDS):
            stall = Fault(FaultKind.PROVIDER, f"The provider sent nothing for {silence:.0f} s.")
            transcript = replace(transcript, fault=stall)
        return transcript, finished

    def _access(self, engine: Engine, box: Box) -> AbstractContextManager[Access]:
        if bypass := self.bypasses.get(engine.backend):
            return contextlib.nullcontext(direct_access(bypass, box))
        if api := agent_for(engine).api(engine):
            return proxied_access(self.proxies[api], self.sandbox)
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
    sealed: bool = False,
) -> Iterator[Session]:
    """Keys are checked before anything is installed, so that a missing one is reported at once.

    With `sealed`, for a stranger's code, it raises CannotMeasure unless `Session.sealed` would hold.
    """
    agents = {engine.backend: agent_for(engine) for engine in (*engines, judge)}
    bypasses = {name: bypass for name in agents if (bypass := find_bypass(name, environ))}
    passed = passed_variables(config.pass_env, environ)
    clouds = sorted({bypass.cloud for bypass in bypasses.values()})
    if sealed:
        _refuse_unsealed(config, clouds, passed)
        config = config.model_copy(update={"sandbox": DOCKER})
    apis = [agent_for(engine).api(engine) for engine in (*engines, judge) if engine.backend not in bypasses]
    upstreams = {api: find_upstream(api, environ) for api in apis if api}
    programs = {name: locate(agent, environ, say) for name, agent in agents.items()}
    in_files = [secret for bypass in bypasses.values() for secret in bypass.secrets_in_files()]
    redact = Redactor([*secrets_in(environ), *passed.values(), *in_files])
    with contextlib.ExitStack() as stack:
        proxies = {
            api: stack.enter_context(KeyProxy(upstream, environ)) for api, upstream in upstreams.items()
        }
        servers = list(proxies.values())
        sandbox = stack.enter_context(
            open_sandbox(
                config, programs, servers, hidden=hidden, environ=environ, stopping=stopping, say=say
            )
        )
        notes = [*sandbox.notes, *passing_notes(config.pass_env, passed)]
        notes += [
            f"{cloud} cannot go through the key proxy, so this change's code could read its credentials."
            for cloud in clouds
        ]
        yield Session(
            sandbox,
            proxies,
            judge,
            config.timeout,
            redact,
            stopping,
            bypasses=bypasses,
            passed=passed,
            notes=notes,
        )


def _refuse_unsealed(config: Config, clouds: Sequence[str], passed: Mapping[str, str]) -> None:
    if config.sandbox == "local":
        obstacle, fix = "`sandbox` is `local`", "Set it to `docker`."
    elif clouds:
        obstacle, fix = f"{clouds[0]} cannot go through the key proxy", "Use an API key."
    elif passed:
        obstacle, fix = f"pass_env would hand it {', '.join(passed)}", "Leave these unset in this workflow."
    else:
        return
    raise CannotMeasure(
        Problem(f"This code may run only in a container with no credentials, but {obstacle}.", fix)
    )
