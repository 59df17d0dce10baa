"""Which of a change's files the attempts read. Green must mean that the change was tested."""

import posixpath
from collections.abc import Sequence

from caliper_ci.agents.caveats import SHOW_NO_DESCRIPTIONS
from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.model import BASE, HEAD
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.stages import MeasuredSuite
from caliper_ci.verdict.plugin_coverage import files_in_force


def changed_files_read(suites: Sequence[MeasuredSuite]) -> dict[str, bool]:
    """Whether each changed file of a measured skill was read: on the base, if the change deletes it."""
    read: dict[str, bool] = {}
    for measured in suites:
        planned, gate = measured
        draws = [draw for log in gate.logs for draw in log.draws]
        if not draws:
            continue
        on_head = {(skill.folder, file.path) for skill in planned.head for file in skill.files}
        in_force = files_in_force(measured)
        for change in planned.changes:
            for path in change.files:
                full_path = posixpath.join(change.folder, path)
                if path == SKILL_FILE:
                    seen = _front_matter_tested(change, measured) or _body_tested(change, gate)
                else:
                    arm = HEAD if (change.folder, path) in on_head else BASE
                    seen = any(full_path in draw[arm].files_read for draw in draws if arm in draw)
                full_path = posixpath.normpath(full_path)
                read[full_path] = seen or (change.folder, path) in in_force or read.get(full_path, False)
    return read


def bodies_not_tested(suites: Sequence[MeasuredSuite]) -> list[str]:
    """The skills whose SKILL.md counts as read for its front matter alone, though its body changed too."""
    changes = [(change, measured) for measured in suites for change in measured.planned.changes]
    tested = {change.folder for change, measured in changes if _body_tested(change, measured.gate)}
    names = [
        change.after.name
        for change, measured in changes
        if change.body_changed and change.folder not in tested and _front_matter_tested(change, measured)
    ]
    return list(dict.fromkeys(names))


def own_skill_loaded(measured: MeasuredSuite) -> bool | None:
    """Without it, tasks that ask for silence still pass, and the others may fail on both arms alike."""
    planned, gate = measured
    tried = [log for log in gate.logs if log.attempts(HEAD)]
    if any(planned.folder in attempt.loaded for log in tried for attempt in log.attempts(HEAD)):
        return True
    # A plugin can act through its hooks alone, and a conversation can start with a skill loaded.
    needs_no_load = planned.is_for_a_plugin or any(log.task.starts_with_a_skill for log in tried)
    if needs_no_load or not (tried and planned.head and planned.baseline.is_run) or planned.has_removed_tasks:
        return None
    is_wanted = any(log.task.trigger and planned.folder in log.task.trigger.required for log in tried)
    return False if planned.has_to_run or is_wanted else None


def _front_matter_tested(change: SkillChange, measured: MeasuredSuite) -> bool:
    """An agent reads a description whether or not it loads the skill."""
    if change.body_changed and not change.front_matter_changed:
        return False
    if change.description_changed and measured.planned.engine.backend in SHOW_NO_DESCRIPTIONS:
        return False
    lets_agent_choose = any(log.draws and log.task.names is None for log in measured.gate.logs)
    return lets_agent_choose or _loaded_in_a_graded_task(change, measured.gate)


def _body_tested(change: SkillChange, gate: SuiteGate) -> bool:
    return change.body_changed and _loaded_in_a_graded_task(change, gate)


def _loaded_in_a_graded_task(change: SkillChange, gate: SuiteGate) -> bool:
    """A probe does not count: it ends as the skill loads, and nothing that the body says is graded."""
    graded = [log for log in gate.logs if not log.task.is_probe]
    return any(change.folder in attempt.loaded for log in graded for attempt in log.attempts(HEAD))
