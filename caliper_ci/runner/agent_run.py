"""Runs an agent's CLI in a box, for an attempt or as its judge."""

import contextlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from caliper_ci.agents.base import MAX_ARGUMENT_BYTES, Call, Launch
from caliper_ci.agents.reading import EventReader
from caliper_ci.agents.registry import agent_for
from caliper_ci.faults import Fault, FaultKind
from caliper_ci.model import Endpoint, Engine, McpServer, PastTurn, Transcript, Usage
from caliper_ci.plugin_types import RunRules
from caliper_ci.proxy.calls import Calls
from caliper_ci.proxy.meter import Charges
from caliper_ci.proxy.server import KeyProxy
from caliper_ci.runner.access import service_of
from caliper_ci.runner.assignment import in_folder
from caliper_ci.runner.fault_rules import find_fault, seconds_waited
from caliper_ci.runner.redacted_copies import redacted_fault
from caliper_ci.runner.session import Session
from caliper_ci.sandbox.base import HOME, PYTHON, Box, Command

GREETER = Path(__file__).with_name("greet_mcp_server.py")
STEP_SECONDS = 120
BACKGROUND_SHARE = 0.1
"""The share of the timeout for which an agent that has answered may wait on a background shell."""


@dataclass(frozen=True)
class AgentRun:
    transcript: Transcript
    """This is not redacted."""
    fault: Fault | None
    timed_out: bool = False
    seconds: float = 0
    """The time until it answered, less what it spent waiting out the provider's failures."""
    prompt_was_cut: bool = False
    charges: Charges = field(default_factory=Charges)
    """What the key proxy counted. The transcript has the CLI's own figures."""

    @property
    def cost(self) -> float | None:
        """A CLI misses calls and misprices unknown models, so its figure holds only if the proxy has none."""
        return self.charges.dollars if self.charges.calls else self.transcript.cost

    @property
    def usage(self) -> Usage | None:
        """The counts that the provider stated, or else the CLI's, or else the proxy's estimate."""
        if self.charges.stated_calls or (self.charges.calls and self.transcript.usage is None):
            return self.charges.usage
        return self.transcript.usage


@dataclass
class _Follower:
    """Feeds a CLI's output to its reader, and says when there is no more to wait for."""

    reader: EventReader
    seen_enough: Callable[[Transcript], bool] | None
    grace_seconds: float
    answered_at: float | None = None
    cut_short: bool = False

    def on_line(self, line: str) -> bool:
        self.reader.feed(line)
        if not self.reader.has_answered():
            self.answered_at = None
        elif self.answered_at is None:
            self.answered_at = time.monotonic()
        self.cut_short |= self.seen_enough is not None and self.seen_enough(self.reader.skill_use())
        return self.cut_short

    def has_lingered(self) -> bool:
        return self.answered_at is not None and time.monotonic() - self.answered_at > self.grace_seconds


@dataclass(frozen=True)
class Conversation:
    """What an agent is given beside its first prompt. A judge gets none of it."""

    mcp_servers: tuple[McpServer, ...] = ()
    history: tuple[PastTurn, ...] = ()
    follow_ups: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    plugin_servers: tuple[str, ...] = ()
    rules: RunRules | None = None
    only_granted: tuple[str, ...] | None = None


def run_agent(
    session: Session,
    box: Box,
    engine: Engine,
    prompt: str,
    conversation: Conversation | None = None,
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    reply_schema: Mapping[str, object] | None = None,
    seen_enough: Callable[[Transcript], bool] | None = None,
) -> AgentRun:
    """Runs the CLI on each prompt; with a `reply_schema`, as a judge. `seen_enough` can end the run early.

    `timeout` holds for each prompt.
    """
    agent, judging = agent_for(engine), reply_schema is not None
    given = conversation or Conversation()
    reader = agent.Reader(agent.EXECUTABLE)
    reader.keeps_events = given.rules is not None
    service = service_of(engine, session.passed, session.environ)
    proxy = session.proxies[service] if service else None
    with contextlib.ExitStack() as stack:
        endpoint = Endpoint("", "")
        if proxy:
            grant = stack.enter_context(proxy.grant())
            endpoint = Endpoint(proxy.url, grant.token)
        call = Call(
            engine,
            prompt,
            endpoint,
            box.path(HOME),
            judging,
            given.mcp_servers,
            given.history,
            reply_schema,
            plugins=given.plugins,
            plugin_servers=given.plugin_servers,
            rules=given.rules,
            has_follow_ups=bool(given.follow_ups),
            has_no_network=session.has_no_network,
            only_granted=given.only_granted,
        )
        follower = _Follower(reader, seen_enough, grace_seconds=timeout * BACKGROUND_SHARE)

        def is_over() -> bool:
            # After a refusal the attempt is void, and a skill's own script might retry until the timeout.
            return follower.has_lingered() or (proxy is not None and proxy.calls_of(grant).over_budget)

        seconds = 0.0
        for number, turn in enumerate((prompt, *given.follow_ups)):
            if number:
                reader.follow_up(turn)
                follower.answered_at = None
            launch = agent.launch(replace(call, prompt=turn, continues=number > 0))
            if launch.home_files:
                box.put(in_folder(HOME, launch.home_files))
            version = None if judging or launch.states_version else session.version_of(agent)
            variables = _environment(session, proxy, launch, endpoint, env or {})
            argv, stdin = [*box.tool(agent.NAME), *launch.arguments], launch.stdin.encode(errors="replace")
            started = time.monotonic()
            finished = box.run(Command(argv, timeout, variables, stdin, follower.on_line, until=is_over))
            seconds += follower.answered_at - started if follower.answered_at else finished.seconds
            has_answered = finished.exit_code == 0 or follower.has_lingered()
            if not has_answered or follower.cut_short or reader.has_failed(finished):
                break
        calls, upstream = Calls(), None
        if proxy:
            calls, upstream = proxy.calls_of(grant), proxy.upstream
    charges = grant.tab.total if proxy else Charges()
    transcript = follower.reader.transcript(finished, _read_back(box, launch))
    model, version = transcript.model or launch.model, transcript.cli_version or version
    transcript = replace(transcript, model=model, cli_version=version)
    timed_out = finished.timed_out and follower.answered_at is None
    timeout_reached = timeout if timed_out else None
    if fault := find_fault(transcript, calls, upstream, timeout_reached, cut_short=follower.cut_short):
        fault = redacted_fault(fault, session.redact)
    seconds = max(0.0, seconds - seconds_waited(transcript, calls))
    prompt_was_cut = launch.prompt_is_argument and len(prompt.encode(errors="replace")) > MAX_ARGUMENT_BYTES
    return AgentRun(transcript, fault, timed_out, seconds, prompt_was_cut, charges)


def _environment(
    session: Session, proxy: KeyProxy | None, launch: Launch, endpoint: Endpoint, given: Mapping[str, str]
) -> dict[str, str]:
    env = dict(given)
    if proxy:
        env |= proxy.upstream.agent_environment(launch.env, endpoint)
    else:  # it calls its maker's service with a key from `pass_env`, also when it judges
        env |= {**session.passed, **launch.env}
    env |= {name: session.environ[name] for name in launch.user_settings if session.environ.get(name)}
    return env | _loopback_exemption(env)


def check_mcp_servers(box: Box, servers: Sequence[McpServer], env: Mapping[str, str]) -> Fault | None:
    """Returns a fault if a server does not answer. An agent would go on without it, and fail the skill."""
    for server in servers:
        settings = json.dumps([server.transport, server.command, server.url, dict(server.values)]).encode()
        argv = [*box.tool(PYTHON), "-I", "-c", GREETER.read_text()]
        finished = box.run(Command(argv, STEP_SECONDS, env, stdin=settings))
        if finished.exit_code != 0:
            detail = finished.message or f"no answer in {STEP_SECONDS} s"
            return Fault(FaultKind.HOOK, f"The MCP server '{server.name}' did not start: {detail}")
    return None


def _loopback_exemption(env: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that keep an agent from asking the user's HTTP proxy for our key proxy."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in env):
        return {}
    exempt = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    return {"NO_PROXY": exempt, "no_proxy": exempt}


def _read_back(box: Box, launch: Launch) -> dict[str, bytes]:
    """Returns the files in which the CLI recorded its run, for one whose output does not say it all."""
    if launch.export:
        box.run(Command([*box.tool(PYTHON), "-I", "-c", launch.export], STEP_SECONDS))
    if not launch.read_back:
        return {}
    return {file.path: file.content for file in box.read(HOME, launch.read_back)}
