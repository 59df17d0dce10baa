"""Refuses a suite that asks for more than the agent has, since the skill would get the blame."""

import re
from collections.abc import Collection, Iterator

from caliper_ci.agents.base import Feature
from caliper_ci.agents.registry import AGENTS, agent_for
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.model import Engine, Suite

VARIABLE = re.compile(r"\$\{(\w+)\}")
BOX_VARIABLES = ("HOME", "PATH")


def refuse_lacking(engine: Engine, suite: Suite, variables: Collection[str]) -> None:
    """Raises if the suite needs a feature that the agent lacks, or a variable that is not in `variables`."""
    if problems := [*lacking(engine, suite), *_unset_variables(suite, variables)]:
        raise CannotMeasure(*problems)


def lacking(engine: Engine, suite: Suite) -> Iterator[Problem]:
    needs = {f"{server.transport} MCP servers" for server in suite.mcp_servers}
    needs |= {Feature.HISTORY for task in suite.tasks if task.history}
    for feature in sorted(needs.difference(agent_for(engine).FEATURES)):
        able = ", ".join(name for name, agent in AGENTS.items() if feature in agent.FEATURES)
        cause = f"This spec uses {feature}, which caliper-ci cannot give {engine.backend}."
        yield Problem(cause, f"Run it on one of: {able}.", suite.path)


def _unset_variables(suite: Suite, variables: Collection[str]) -> Iterator[Problem]:
    for server in suite.mcp_servers:
        named = VARIABLE.findall("\n".join([server.url, *dict(server.values).values()]))
        for name in sorted(set(named).difference(variables, BOX_VARIABLES)):
            cause = f"The MCP server '{server.name}' needs ${{{name}}}, which attempts do not get."
            yield Problem(cause, "Set it, and name it in the base's `pass_env`.", suite.path)
