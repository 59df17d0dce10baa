"""What a reader of a report should know about the agent that it was made with."""

from collections.abc import Collection, Sequence

from caliper_ci.agents import claude_code, cline, codex, hermes
from caliper_ci.agents.declared import Declared
from caliper_ci.agents.presets import PRESETS
from caliper_ci.agents.registry import agent_for
from caliper_ci.model import Engine

SHOW_NO_DESCRIPTIONS = (codex.NAME, cline.NAME)
HERMES_DESCRIPTION_LIMIT = 60
CLAUDE_CODE_LISTING_ROOM = 1_700
"""Characters of descriptions that fit beside its own skills', with a context of 200,000 tokens."""


def caveats(
    engine: Engine, old_description: str | None = None, new_description: str | None = None
) -> list[str]:
    """Returns notes, which never quote a description. One is None on a side that lacks the skill."""
    agent, notes = agent_for(engine), untried([engine.backend])
    if isinstance(agent, Declared) and not agent.shows_tool_calls:
        notes.append(
            f"`{agent.EXECUTABLE}` shows no tool calls, so only a skill that a task names counts as loaded."
        )
    if old_description is None or new_description is None or old_description == new_description:
        return notes
    notes += hidden_descriptions(engine)
    if agent is hermes and max(len(old_description), len(new_description)) > HERMES_DESCRIPTION_LIMIT:
        seen = "may not have seen all"
        if as_hermes_shows(old_description) == as_hermes_shows(new_description):
            seen = "saw none"
        notes.append(
            f"hermes cuts a description to {HERMES_DESCRIPTION_LIMIT} characters, "
            f"so the model {seen} of the change to one."
        )
    return notes


def untried(backends: Collection[str | None]) -> list[str]:
    note = "The {} preset is written from its docs, and has not been run by our tests."
    return [note.format(preset.NAME) for preset in PRESETS if preset.NAME in backends]


def hidden_descriptions(engine: Engine) -> list[str]:
    note = f"{engine.backend} shows the model no descriptions, so editing one cannot change what it loads."
    return [note] if engine.backend in SHOW_NO_DESCRIPTIONS else []


def crowded_listing(engine: Engine, descriptions: Sequence[str]) -> list[str]:
    offered = [description for description in descriptions if description]
    size = sum(map(len, offered))
    if engine.backend != claude_code.NAME or len(offered) < 2 or size <= CLAUDE_CODE_LISTING_ROOM:
        return []
    return [
        f"{len(offered)} skills were installed together, with {size:,} characters of descriptions. "
        "Claude Code drops descriptions that do not fit in its listing, so a skill may have been offered "
        "by its name alone."
    ]


def as_hermes_shows(description: str) -> str:
    if len(description) <= HERMES_DESCRIPTION_LIMIT:
        return description
    return f"{description[: HERMES_DESCRIPTION_LIMIT - 3]}..."
