"""The `/caliper` commands, as people type them."""

import re
from typing import NamedTuple

HELP = """\
People with write access can start a comment with:

| Command | What it does |
|---|---|
| `/caliper run SHA` | Evaluates exactly that commit, a fork's too. Read it first, and give the whole SHA. |
| `/caliper rerun [skill]` | Measures again with fresh attempts: everything, or one skill. |
| `/caliper lift [skill]` | Replies with how the skill does against having none. It gates nothing. |
| `/caliper accept REASON` | Stops the skills from gating, until one changes or a run finds it deleted. |
| `/caliper help` | Shows this. |
"""


class Command(NamedTuple):
    name: str
    argument: str


def parse_command(body: str) -> Command | None:
    """A command counts only at the very start of a comment, so that quoting one does not run it."""
    match = re.match(r"\s*/caliper(?:[ \t]+(\S+)|(?=\s|\Z))(.*)", body, re.DOTALL)
    if not match:
        return None
    name, rest = (match[1] or "help").lower(), match[2]
    if name == "accept":  # its reason may take several lines
        return Command(name, " ".join(rest.split())[:300])
    return Command(name, rest.partition("\n")[0].strip())
