"""Which of a change's files the attempts read. Green must mean that the change was tested."""

import posixpath
from collections.abc import Iterator, Sequence

from caliper_ci.agents.caveats import SHOW_NO_DESCRIPTIONS
from caliper_ci.changes.impact import PlannedSuite
from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.model import BASE, HEAD
from caliper_ci.specs.skill_md import SKILL_FILE


def changed_files_read(suites: Sequence[PlannedSuite], gates: Sequence[SuiteGate]) -> dict[str, bool]:
    """Whether each changed file of a measured skill was read: on the base, if the change deletes it."""
    read: dict[str, bool] = {}
    for planned, gate in zip(suites, gates, strict=True):
        pairs = [pair for log in gate.logs for pair in log.pairs]
        on_head = {(skill.folder, file.path) for skill in planned.head for file in skill.files}
        for change in planned.changes if pairs else ():
            for path in change.files:
                arm = HEAD if (change.folder, path) in on_head else BASE
                full = posixpath.join(change.folder, path)
                if path == SKILL_FILE:
                    seen = _front_matter_tested(change, planned, gate) or _body_tested(change, gate)
                else:
                    seen = any(full in pair[arm].files_read for pair in pairs if arm in pair)
                full = posixpath.normpath(full)
                read[full] = seen or read.get(full, False)
    return read


def half_tested(suites: Sequence[PlannedSuite], gates: Sequence[SuiteGate]) -> Iterator[str]:
    """A note for each SKILL.md that counts as read for its front matter alone."""
    changes = [(change, p, gate) for p, gate in zip(suites, gates, strict=True) for change in p.changes]
    followed = {change.folder for change, _, gate in changes if _body_tested(change, gate)}
    for change, planned, gate in changes:
        if (
            change.body_changed
            and change.folder not in followed
            and _front_matter_tested(change, planned, gate)
        ):
            yield f"No graded attempt loaded {change.after.name}, so the change to its body was not tested."


def _front_matter_tested(change: SkillChange, planned: PlannedSuite, gate: SuiteGate) -> bool:
    """A description is read whether or not its skill loads."""
    is_hidden = planned.engine is not None and planned.engine.backend in SHOW_NO_DESCRIPTIONS
    if (is_hidden and change.description_changed) or (
        change.body_changed and not change.front_matter_changed
    ):
        return False
    lets_agent_choose = any(log.screening and log.task.names is None for log in gate.logs)
    return lets_agent_choose or _was_followed(change, gate)


def _body_tested(change: SkillChange, gate: SuiteGate) -> bool:
    return change.body_changed and _was_followed(change, gate)


def _was_followed(change: SkillChange, gate: SuiteGate) -> bool:
    """A probe ends as the skill loads, and nothing that the body says is graded."""
    graded = (log for log in gate.logs if not log.task.is_probe)
    return any(change.folder in pair[HEAD].loaded for log in graded for pair in log.pairs)
