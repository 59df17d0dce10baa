"""Finds the part of a change that most likely explains a failing check."""

import difflib
import re
from collections.abc import Iterator

from caliper_ci.changes.impact import AffectedSuite
from caliper_ci.changes.skill_diff import changed_texts

SHOWN_LINES = 12
SHOWN_CHARACTERS = 200


def related_change(affected: AffectedSuite, subject: str) -> str:
    """The hunk that shares the most words with `subject`, as a diff. It is empty if the arms are alike."""
    words = _words(subject)

    def overlap(line: str) -> int:
        return len(words & _words(line))

    hunks = list(_hunks(affected))
    if not hunks:
        return ""
    place, lines = max(hunks, key=lambda hunk: overlap(" ".join(hunk[1])))
    best_first = sorted(range(len(lines)), key=lambda index: -overlap(lines[index]))
    shown = [lines[index][:SHOWN_CHARACTERS] for index in sorted(best_first[:SHOWN_LINES])]
    return "\n".join([f"@@ {place}", *shown])


def _hunks(affected: AffectedSuite) -> Iterator[tuple[str, list[str]]]:
    """Yields the place and the lines of each difference between the arms' text files."""
    for change in (each for each in affected.changes if each.before):
        for name, old, new in changed_texts(affected, change):
            for kind, old_start, old_end, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
                lines = [f"-{line}" for line in old[old_start:old_end] if line.strip()]
                lines += [f"+{line}" for line in new[start:end] if line.strip()]
                if kind != "equal" and lines:
                    yield f"{name}:{start + 1}", lines


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))
