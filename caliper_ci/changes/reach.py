"""Whether an edit to a skill can move a task. An agent sees only the front matter until the skill loads."""

import posixpath

from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.model import Suite, Task
from caliper_ci.specs.skill_md import SKILL_FILE

CODEX_SETTINGS = "agents/openai.yaml"
"""In a skill's folder. It can keep Codex from choosing the skill."""


def can_move_every_task(change: SkillChange) -> bool:
    """Whether the change may alter what an agent knows of the skill before it loads it."""
    if change.front_matter_changed or change.mends_skill_md:
        return True
    # An agent may offer the start of the body in place of a missing description.
    if not change.after.offered_description and not change.after.loads_only_when_named:
        return True
    others = set(change.files) - {SKILL_FILE}
    # Some agents offer a SKILL.md that lies inside another skill.
    return CODEX_SETTINGS in others or any(posixpath.basename(path) == SKILL_FILE for path in others)


def body_can_move(folder: str, task: Task, suite: Suite) -> bool:
    """Whether the task's outcome is still open when the agent reads the body or the files of this skill."""
    trigger = task.trigger
    is_handed_a_skill = task.prompt.startswith("/") or task.starts_with_a_skill
    if not task.is_probe or trigger is None or is_handed_a_skill:
        return True
    if suite.git_skills:  # its triggers are complete only once those are fetched
        return True
    if folder in trigger.forbidden:  # the task has failed by then
        return False
    # The body may hand over to a skill that is wanted too, or to one that is not.
    return bool(trigger.forbidden) or trigger.required != {folder}
