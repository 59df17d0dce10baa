"""Finds the shell commands that Claude Code runs as it loads a skill, before any model reads it."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from caliper_ci.documents.markdown import code_block_lines

INLINE_COMMAND = re.compile(r"(?<!\S)!`([^`]+)`|```!\s([^`]*(?:`{1,2}[^`]+)*)```")
"""The CLI scans the page as plain text, so an example in a code block or a code span runs too."""
CODE_SPAN = re.compile(r"(?<!`)(`{1,8})(?!`).*?(?<!`)\1(?!`)")
LONGEST_LINE = 5000


class InlineCommand(NamedTuple):
    command: str
    line: int
    is_in_a_span: bool
    """Whether its `!` stands inside a code span, where it can only have been meant as text."""
    is_in_a_block: bool


def inline_commands(page: str) -> Iterator[InlineCommand]:
    matches = list(INLINE_COMMAND.finditer(page))
    if not matches:
        return
    line_ends = [end.start() for end in re.finditer("\n", page + "\n")]
    blocks = code_block_lines(page)
    for match in matches:
        index = bisect_left(line_ends, match.start())
        line_start = line_ends[index - 1] + 1 if index else 0
        spans = CODE_SPAN.finditer(page, line_start, min(line_ends[index], line_start + LONGEST_LINE))
        is_in_a_span = any(span.start() < match.start() < span.end() for span in spans)
        is_in_a_block = match[1] is not None and index + 1 in blocks
        if command := (match[1] or match[2]).strip():
            yield InlineCommand(command, index + 1, is_in_a_span, is_in_a_block)
