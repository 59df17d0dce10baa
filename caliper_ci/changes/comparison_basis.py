"""Why a suite runs, and what its head is compared with."""

from collections.abc import Sequence

from caliper_ci.changes.history import History
from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.model import Baseline, Suite
from caliper_ci.specs.plugins import is_plugin


def reason_and_baseline(
    suite: Suite, changes: Sequence[SkillChange], history: History, *, watched: bool
) -> tuple[str, Baseline]:
    if not changes:
        return "watched path changed" if watched else "evals changed", Baseline.SAME_SKILLS
    owner = suite.skills[0]
    own = next((change for change in changes if change.folder == owner), None)
    kind = "plugin" if is_plugin(owner) else "skill"
    if own and own.before is None and not _had_its_skills(suite, history):
        return f"{kind} added", Baseline.WITHOUT_SKILL
    in_plugin = [change for change in changes if change.folder in suite.plugin_parts]
    if own or (in_plugin and kind == "plugin"):
        reason = f"{kind} changed"
    elif in_plugin:
        reason = f"its plugin changed: {_names(in_plugin)}"
    else:
        reason = f"neighbour changed: {_names(changes)}"
    only_mends = all(change.mends_skill_md for change in changes)
    if only_mends and any(is_taken_from_the_head(change, suite) for change in changes):
        return reason, Baseline.BROKEN
    return reason, Baseline.BASE


def is_taken_from_the_head(change: SkillChange, suite: Suite) -> bool:
    """Whether the base's version is broken in a way that could fail every task there, and so hide harm.

    A mended neighbour stays broken on the base's arm, since the mending may be what takes a prompt away.
    """
    return change.mends_skill_md and (change.folder == suite.skills[0] or is_plugin(change.folder))


def _had_its_skills(suite: Suite, history: History) -> bool:
    """Whether the suite's own plugin is new only as a wrapping for skills that the base has."""
    members = (folder for folder in suite.plugin_parts if not is_plugin(folder))
    return is_plugin(suite.skills[0]) and any(history.change_of(folder).before for folder in members)


def _names(changes: Sequence[SkillChange]) -> str:
    names = (f"{c.after.name}'s own files" if is_plugin(c.folder) else c.after.name for c in changes)
    return ", ".join(names)
