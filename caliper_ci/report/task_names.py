"""A task's name for a reader. An id such as 3 or E01 tells nothing, so the start of the prompt follows it."""

import re

from caliper_ci.report.escape import one_line

ONLY_AN_ID = re.compile(r"(^|: )((eval|case|test|task|query)[-_ #]*|\D{0,5})\d+( \(\d+\))?$", re.IGNORECASE)
PROMPT_CHARACTERS = 60


def is_only_an_id(name: str) -> bool:
    return bool(ONLY_AN_ID.search(name))


def start_of(prompt: str) -> str:
    return one_line(prompt, PROMPT_CHARACTERS)


def shown_name(name: str, prompt: str) -> str:
    return f"{name}: {start_of(prompt)}" if prompt and is_only_an_id(name) else name
