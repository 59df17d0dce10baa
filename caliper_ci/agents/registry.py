"""The table of agents: finds one by its `backend[:model][@effort]`, and checks that it can run a suite."""

import difflib
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from caliper_ci.agents import claude_code, cline, codex, copilot, grok, hermes, kimi, opencode, pi
from caliper_ci.agents.base import Agent, Feature
from caliper_ci.agents.declared import COMMAND, Declared, declared_agent
from caliper_ci.agents.presets import PRESETS
from caliper_ci.config import CONFIG_FILE, Config
from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.model import Declaration, Engine, Suite

TESTED: tuple[Agent, ...] = (claude_code, codex, copilot, opencode, pi, hermes, kimi, grok, cline)
AGENTS: dict[str, Agent] = {agent.NAME: agent for agent in (*TESTED, *PRESETS)}
BACKENDS = (*AGENTS, COMMAND)
ALIASES = {"claude": claude_code.NAME, "claude_code": claude_code.NAME, "agy": "antigravity"}
OWN_DEFAULT_MODEL = frozenset({claude_code.NAME, codex.NAME})

# Vertex dates its models as `name@20250101`, so an effort is letters only.
SPELLING = re.compile(r"(?P<rest>\w[\w./:@\[\]+-]*?)(?:@(?P<effort>[a-z]+))?")
# A model's name has a version in it, or is one of Claude Code's aliases.
LIKE_A_MODEL = re.compile(r"\d|sonnet|opus|haiku|fable|^(default|best)$", re.IGNORECASE)
MCP_VARIABLE = re.compile(r"\$\{(\w+)\}")
BOX_VARIABLES = ("HOME", "PATH")


def parse_engine(spelling: str) -> Engine:
    """Reads an engine's spelling. As in Caliper, a model with no backend is Claude Code's."""
    match = SPELLING.fullmatch(spelling.strip())
    if not match:
        raise BadInput(Problem(f"'{spelling}' does not name a model.", "Write backend[:model][@effort]."))
    backend, colon, model = match["rest"].partition(":")
    backend = ALIASES.get(backend, backend)
    if backend not in BACKENDS:
        if colon or difflib.get_close_matches(backend, BACKENDS, cutoff=0.85):
            fix = f"Use one of: {', '.join(BACKENDS)}."
            raise BadInput(Problem(f"There is no backend '{backend}'.", fix))
        if not LIKE_A_MODEL.search(backend):
            cause = f"There is no backend '{backend}', and it does not look like a model."
            fix = f"Use one of: {', '.join(BACKENDS)}. For a model, write {claude_code.NAME}:{backend}."
            raise BadInput(Problem(cause, fix))
        backend, model = claude_code.NAME, backend
    effort = match["effort"]
    if effort and backend != COMMAND and effort not in (efforts := AGENTS[backend].EFFORTS):
        fix = f"Use one of: {', '.join(efforts)}." if efforts else "Leave it out."
        raise BadInput(Problem(f"{backend} has no effort '{effort}'.", fix))
    return Engine(backend, model or None, effort)


def configured_engine(spelling: str, config: Config) -> Engine:
    """Parses an engine and, for the backend `command`, attaches the config's declaration."""
    engine = parse_engine(spelling)
    if engine.backend == COMMAND:
        if (agent := config.agent) is None:
            fix = "Add `agent`, with its `command` and `skills_folder`. Only the base's config may."
            raise BadInput(Problem("The backend 'command' needs an agent to be declared.", fix, CONFIG_FILE))
        command, env, files = tuple(agent.command), tuple(agent.env.items()), tuple(agent.files.items())
        declaration = Declaration(
            command, agent.skills_folder, agent.api, agent.output, env, files, agent.package
        )
        engine = replace(engine, declaration=declaration)
    if isinstance(declared := agent_for(engine), Declared):
        declared.check(engine)
    return engine


def configured_judge(engine: Engine, config: Config) -> Engine:
    """Returns the config's judge or else, as in Caliper, the agent's backend on its default model.

    Where the user's provider may not serve a CLI's default model, the agent's own model judges.
    """
    if config.judge_model:
        return configured_engine(config.judge_model, config)
    if engine.backend in OWN_DEFAULT_MODEL:
        return replace(engine, model=None, effort=None)
    return replace(engine, effort=None)


def configured_engines(config: Config) -> tuple[tuple[Engine, ...], Engine]:
    """Returns the config's engines without repeats, and their judge."""
    engines = tuple(dict.fromkeys(configured_engine(spelling, config) for spelling in config.model))
    return engines, configured_judge(engines[0], config)


def agent_for(engine: Engine) -> Agent:
    return declared_agent(engine.declaration) if engine.declaration else AGENTS[engine.backend]


def refuse_unsupported(engine: Engine, suite: Suite, variables: Collection[str]) -> None:
    """Raises if the suite needs a feature or a variable that attempts lack, or the skill would be blamed."""
    problems = list(missing_features(engine, suite))
    for server in suite.mcp_servers:
        named = MCP_VARIABLE.findall("\n".join([server.url, *dict(server.values).values()]))
        for name in sorted(set(named).difference(variables, BOX_VARIABLES)):
            cause = f"The MCP server '{server.name}' needs ${{{name}}}, which attempts do not get."
            problems.append(Problem(cause, "Set it, and name it in the base's `pass_env`.", suite.path))
    if problems:
        raise CannotMeasure(*problems)


def missing_features(engine: Engine, suite: Suite) -> Iterator[Problem]:
    needs = {f"{server.transport} MCP servers" for server in suite.mcp_servers}
    needs |= {Feature.HISTORY for task in suite.tasks if task.history}
    for feature in sorted(needs.difference(agent_for(engine).FEATURES)):
        able = ", ".join(name for name, agent in AGENTS.items() if feature in agent.FEATURES)
        cause = f"This spec uses {feature}, which caliper-ci cannot give {engine.backend}."
        yield Problem(cause, f"Run it on one of: {able}.", suite.path)
