"""Says which tasks a change did not call for, and why. The sentences are stored in a plan's `notes`."""

from collections.abc import Iterable, Sequence

from caliper_ci.report.numbers import plural
from caliper_ci.text.shorten import listed

OPENING = "Left out of "
MAX_NAMES = 10


def tasks_left_out(path: str, count: int, total: int, *, skill_changed: bool) -> str:
    tasks = f"{OPENING}{path}: {count:,} of {plural(total, 'task')}"
    if skill_changed:
        return f"{tasks}, which only check what skill is chosen. No front matter changed."
    return f"{tasks}, which this change does not touch."


def tasks_removed(path: str, names: Sequence[str]) -> str:
    return f"This change removes {plural(len(names), 'task')} from {path}: {listed(names, MAX_NAMES)}."


def any_left_out(notes: Iterable[str]) -> bool:
    return any(note.startswith(OPENING) for note in notes)
