"""Gathers what is said of a changed skill whether or not it has evals."""

import posixpath
from itertools import chain

from caliper_ci.changes.change_set import ChangeSet
from caliper_ci.changes.impact import ReviewedSkill
from caliper_ci.changes.load_skills import ArmLoader, load_skill
from caliper_ci.changes.review.checks import findings_by_check
from caliper_ci.changes.skill_change import SkillChange
from caliper_ci.documents.document import as_list
from caliper_ci.documents.loose_json import json_object, mapping
from caliper_ci.model import Baseline, Suite
from caliper_ci.repo.tree import Tree
from caliper_ci.specs.plugin_references import with_plugin
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.text.decoding import to_text


def review_skills(changes: ChangeSet, loader: ArmLoader) -> tuple[ReviewedSkill, ...]:
    skills = (change for folder, change in changes.changes.items() if not is_plugin(folder))
    return tuple(_reviewed(change, changes, loader) for change in skills)


def _reviewed(change: SkillChange, changes: ChangeSet, loader: ArmLoader) -> ReviewedSkill:
    base, head, before = changes.base, changes.head, change.before
    # A suite with no tasks installs the skill as its evals would, in its plugin if it needs that.
    suite = with_plugin(Suite(change.after.path, "", (), (change.folder,)), head.context)
    baseline = Baseline.BASE if before else Baseline.SAME_SKILLS
    compared = [each.folder for each in changes.affecting(suite)]
    return ReviewedSkill(
        change=change,
        findings=tuple(chain.from_iterable(findings_by_check(change, base, head).values())),
        arms=loader.with_arms(suite, "", baseline, compared),
        original=load_skill(base, before.folder, change.folder, ()) if before and not before.errors else None,
        project_grants=_project_grants(head.tree, change.folder),
    )


def _project_grants(tree: Tree, folder: str) -> tuple[str, ...]:
    """A skill in a project's `.claude/skills` is always used with that project's permissions."""
    project, found, _ = f"/{folder}".rpartition("/.claude/skills/")
    settings = tree.find_file(posixpath.join(project.lstrip("/"), ".claude/settings.json")) if found else None
    if settings is None:
        return ()
    permissions = mapping(json_object(to_text(tree.peek(settings))).get("permissions"))
    return tuple(rule for rule in as_list(permissions.get("allow")) if isinstance(rule, str))
