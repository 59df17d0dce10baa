"""How the text files of a suite's skills differ between its arms."""

import difflib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from caliper_ci.changes.impact import AffectedSuite
from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.model import Skill
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.text.decoding import to_text

MAX_FILE_LINES = 5000


class ChangedText(NamedTuple):
    name: str
    """The skill's name, and then the file's path in it."""
    old: list[str]
    new: list[str]


def changed_texts(affected: AffectedSuite, change: SkillChange) -> Iterator[ChangedText]:
    """One skill's changed text files, each with its first lines as the two arms have them."""
    if not affected.baseline.is_run:
        return
    arms = [_files_of(skills, change.folder) for skills in (affected.base, affected.head)]
    for path in change.files:
        texts = [to_text(files.get(path, b"")) for files in arms]
        if any("\0" in text for text in texts):  # a binary file
            continue
        shown = path.removeprefix("../") if is_plugin(change.folder) else path
        old, new = (text.splitlines()[:MAX_FILE_LINES] for text in texts)
        yield ChangedText(f"{change.after.name}/{shown}", old, new)


def diffs_by_spec(suites: Iterable[AffectedSuite]) -> dict[str, tuple[str, ...]]:
    """For each eval file, a unified diff of every changed skill that it installs."""
    by_skill: dict[str, str] = {}  # many suites can install the same neighbour
    found = {}
    for affected in (each for each in suites if each.baseline.is_run):
        for change in affected.changes:
            if change.folder not in by_skill:
                by_skill[change.folder] = _unified_diff(changed_texts(affected, change))
        found[affected.suite.path] = tuple(filter(None, (by_skill[each.folder] for each in affected.changes)))
    return found


def _files_of(skills: Iterable[Skill], folder: str) -> dict[str, bytes]:
    return {file.path: file.content for skill in skills if skill.folder == folder for file in skill.files}


def _unified_diff(texts: Iterable[ChangedText]) -> str:
    diffs = (difflib.unified_diff(old, new, name, name, lineterm="") for name, old, new in texts)
    return "\n".join(line for diff in diffs for line in diff)
