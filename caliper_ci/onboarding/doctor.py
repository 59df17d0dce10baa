"""Checks, one by one, all that a run needs from this machine."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from caliper_ci.agents.caveats import caveats
from caliper_ci.agents.install import AGENTS_FOLDER_VARIABLE, locate
from caliper_ci.agents.registry import agent_for, configured_engine, configured_judge
from caliper_ci.config import Config
from caliper_ci.errors import CannotMeasure
from caliper_ci.faults import FaultKind
from caliper_ci.measure.outside_world import OutsideWorld
from caliper_ci.model import HEAD, Arm, Check, CheckKind, Engine, File, Outcome, Skill, Suite, Task
from caliper_ci.proxy.clouds import Cloud
from caliper_ci.proxy.services import upstream_for
from caliper_ci.proxy.upstream import PROVIDERS
from caliper_ci.runner.access import PLAN_TOKENS, explain_a_missing_key, service_of, without_other_services
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.attempt import run_attempt
from caliper_ci.runner.session import Session, open_session
from caliper_ci.sandbox.base import Isolation, passed_variables

SELF_CHECK = "self-check"
SKILL_TEXT = f"""\
---
name: {SELF_CHECK}
description: Checks that this machine can run a skill.
---
Run this command, and reply with what it prints.

```sh
echo "ready $((6 * 7))" | tee ready.txt
```
"""
CHECKS = (
    Check("assert", CheckKind.SCRIPT, ("assert open('ready.txt').read().strip() == 'ready 42'",)),
    Check("expect", CheckKind.JUDGED, ('The answer holds "ready 42".',)),
)
FIXES = {
    FaultKind.KEY: "Set a valid key, for the provider that the base URL names.",
    FaultKind.MODEL: "Check --model and --judge-model, and that the base URL names their provider.",
    FaultKind.SPENDING_CAP: "Raise the account's spending cap, or use another key.",
    FaultKind.PLAN_LIMIT: "Try again once the limit resets, or use an API key.",
    FaultKind.THROTTLED: "Try again later, or raise the account's rate limit.",
    FaultKind.PROVIDER: "Check the base URL and the network, or try again later.",
    FaultKind.CLI: "Reinstall the CLI at the pinned version.",
    FaultKind.OVERFLOW: "Raise the server's context size, or choose a model with more room.",
    FaultKind.REFUSAL: "Choose another --model.",
    FaultKind.JUDGE: "Try another --judge-model.",
}


@dataclass(frozen=True)
class Finding:
    check: str
    state: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    fix: str = ""


def examine(config: Config, root: Path, world: OutsideWorld) -> Iterator[Finding]:
    engines = [configured_engine(spelling, config) for spelling in dict.fromkeys(config.model)]
    judge = configured_judge(engines[0], config)
    by_backend = {each.backend: each for each in (judge, *engines)}
    clis = [_cli(each, world) for each in by_backend.values()]
    keys = dict.fromkeys(_key(each, config, world) for each in (*engines, judge))
    yield from (*clis, *keys)
    if any(finding.state == "failed" for finding in clis):
        for check in ("sandbox", "version", "round trip"):
            yield Finding(check, "skipped", "It needs the CLI.")
        return

    # Without a key the sandbox is tried with a dummy one, so that one run finds all that is wrong.
    has_keys, environ = not any(finding.state == "failed" for finding in keys), dict(world.environ)
    if not has_keys:
        environ = without_other_services(environ)
        for provider in PROVIDERS.values():
            environ |= {**dict.fromkeys(provider.key_variables, "unused"), provider.url_variable: ""}
    stopping, say = world.cancellation.stopping, world.progress.say
    with contextlib.ExitStack() as stack:
        try:
            session = stack.enter_context(
                open_session(
                    config, engines, judge, hidden=[root], environ=environ, stopping=stopping, say=say
                )
            )
        except CannotMeasure as error:
            yield _failed("sandbox", error)
            for check in ("version", "round trip"):
                yield Finding(check, "skipped", "It needs the sandbox.")
            return
        yield _sandbox(session)
        yield from (Finding("sandbox", "warning", note) for note in session.notes)
        yield from (_version(each, session) for each in by_backend.values())
        if not has_keys:
            yield Finding("round trip", "skipped", "It needs the key.", "Add --rehearse to try it without.")
        else:
            yield from (_round_trip(engine, session) for engine in engines)
    yield from (Finding("agent", "warning", caveat) for engine in engines for caveat in caveats(engine))


def _round_trip(engine: Engine, session: Session) -> Finding:
    """Runs the smallest attempt that uses every part: sandbox, key, skill, shell, assert and judge."""
    skills = (Skill(SELF_CHECK, SELF_CHECK, (File("SKILL.md", SKILL_TEXT.encode()),)),)
    task = Task(SELF_CHECK, "Check this machine.", CHECKS, names=SELF_CHECK)
    suite = Suite(SELF_CHECK, "caliper", (task,), (SELF_CHECK,))
    attempt, _ = run_attempt(session, Assignment(suite, task, Arm(HEAD, engine, skills), (), skills))
    if fault := attempt.fault:
        cause = f"It failed ({fault.kind}): {fault.detail.rstrip('.')}."
        fix = fault.fix or FIXES.get(fault.kind, "Try another --sandbox.")
    elif attempt.outcome is Outcome.TIMEOUT:
        cause, fix = attempt.reason, "Raise --timeout, or choose a quicker model."
    elif not attempt.loaded:
        cause = "The agent did not load the skill."
        fix = "Check the CLI's version, or a declared `skills_folder`."
    elif not attempt.passed:
        cause = f"The agent did not follow the skill, and said: {attempt.excerpt or 'nothing'}"
        fix = "Check that it may run shell commands, or choose a stronger model."
    else:
        return Finding("round trip", "ok", f"{engine} followed a skill, and {session.judge} graded it.")
    return Finding("round trip", "failed", f"{engine}: {cause}", fix)


def _failed(check: str, error: CannotMeasure) -> Finding:
    return Finding(check, "failed", error.problems[0].cause, error.problems[0].fix)


def _cli(engine: Engine, world: OutsideWorld) -> Finding:
    try:
        path = locate(agent_for(engine), world.environ, world.progress.say)
    except CannotMeasure as error:
        return _failed("cli", error)
    return Finding("cli", "ok", f"{engine.backend} is {path}.")


def _key(engine: Engine, config: Config, world: OutsideWorld) -> Finding:
    passed = passed_variables(config.pass_env, world.environ)
    service = service_of(engine, passed, world.environ)
    if (token := PLAN_TOKENS.get(engine.backend)) in passed and not isinstance(service, Cloud):
        return Finding("key", "warning", f"{engine.backend} uses {token}, which a change's code can read.")
    if service is None:
        detail = f"{engine.backend} cannot use the key proxy, so a change's code could read its key."
        return Finding("key", "warning", detail, "Name the key's variable in `pass_env`.")
    try:
        explain_a_missing_key(engine, config, world.environ)
        provider = upstream_for(service, (), world.environ).provider
    except CannotMeasure as error:
        return _failed("key", error)
    if isinstance(service, Cloud):
        return Finding("key", "ok", f"{engine.backend} uses credentials for {service.name}.")
    given = [name for name in (*provider.key_variables, provider.url_variable) if world.environ.get(name)]
    return Finding("key", "ok", f"{engine.backend} uses {' and '.join(given)}.")


def _sandbox(session: Session) -> Finding:
    if session.sandbox.isolation is Isolation.NONE:
        detail = "Attempts would run as you, and could read your files and keys."
        return Finding("sandbox", "warning", detail, "Install bubblewrap, or use `--sandbox docker`.")
    return Finding("sandbox", "ok", f"Attempts are isolated by {session.sandbox.isolation}.")


def _version(engine: Engine, session: Session) -> Finding:
    agent = agent_for(engine)
    version = session.version_of(agent)
    fix = ""
    if agent.PACKAGE:
        fix = f"Install {agent.PACKAGE}, or set {AGENTS_FOLDER_VARIABLE} to a folder for it."
    if version is None:
        return Finding("version", "warning", f"`{agent.EXECUTABLE} --version` gave none in the sandbox.", fix)
    if agent.PACKAGE and version != agent.PACKAGE.version:
        detail = f"{agent.NAME} is {version}, not the pinned {agent.PACKAGE.version}."
        return Finding("version", "warning", detail, fix)
    return Finding("version", "ok", f"{agent.NAME} is {version}.")
