"""The part of a change that most likely explains a failing check."""

import difflib
import re
from collections.abc import Iterator

from caliper_ci.changes.impact import PlannedSuite

MAX_FILE_LINES = 5000
SHOWN_LINES = 12
SHOWN_CHARACTERS = 200


def related_change(planned: PlannedSuite, subject: str) -> str:
    """The hunk that shares the most words with `subject`, as a diff; empty if the arms do not differ."""
    words = _words(subject)

    def overlap(line: str) -> int:
        return len(words & _words(line))

    path, lines = max(_hunks(planned), key=lambda hunk: overlap(" ".join(hunk[1])), default=("", []))
    kept = sorted(sorted(range(len(lines)), key=lambda index: -overlap(lines[index]))[:SHOWN_LINES])
    shown = [lines[index][:SHOWN_CHARACTERS] for index in kept]
    return "\n".join([f"@@ {path}", *shown]) if shown else ""


def _hunks(planned: PlannedSuite) -> Iterator[tuple[str, list[str]]]:
    base = {(skill.folder, file.path): file.content for skill in planned.base for file in skill.files}
    head = {(skill.folder, file.path): file.content for skill in planned.head for file in skill.files}
    for change in planned.changes:
        for path in change.files if change.before and planned.baseline.is_run else ():
            contents = [side.get((change.folder, path), b"") for side in (base, head)]
            if any(b"\0" in content for content in contents):
                continue
            old, new = (c.decode(errors="replace").splitlines()[:MAX_FILE_LINES] for c in contents)
            for kind, old_start, old_end, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
                removed = [f"-{line}" for line in old[old_start:old_end] if line.strip()]
                added = [f"+{line}" for line in new[start:end] if line.strip()]
                if kind != "equal" and removed + added:
                    yield f"{change.after.name}/{path}:{start + 1}", removed + added


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))
