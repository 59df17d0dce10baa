"""All that shapes a task's attempts, which is everything but its checks. A regrade needs it unchanged."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

from caliper_ci.caliper_runs.spec import Spec
from caliper_ci.changes.fingerprint import digest
from caliper_ci.model import Task
from caliper_ci.runner.assignment import SUPPORT, Assignment
from caliper_ci.runner.installation import PLUGINS
from caliper_ci.sandbox.base import HOME, WORK
from caliper_ci.text.shorten import listed

FILES_NAMED = 3
PROMPT_FIELDS = ("prompt", "names", "history", "follow_ups")
GRADING_FIELDS = ("checks", "trigger", "reference", "pass_score")
ACCOUNTED_FOR = {*PROMPT_FIELDS, *GRADING_FIELDS, "name", "setup", "cleanup", "mocks", "inputs"}
"""The fields of a task that only grade it, or whose change is named more closely."""


@dataclass(frozen=True)
class Conditions:
    """Each is keyed by what a user would call it."""

    settings: Mapping[str, str]
    """Values that may be shown."""
    parts: Mapping[str, str]
    files: Mapping[str, str]
    """Like `parts`, hashes."""

    def changes_since(self, earlier: "Conditions") -> list[str]:
        changes = [
            f"{name} (was {earlier.settings.get(name)}, is {self.settings.get(name)})"
            for name in _differing(earlier.settings, self.settings)
        ]
        changes += _differing(earlier.parts, self.parts)
        if files := list(_differing(earlier.files, self.files)):
            changes.append(listed(files, FILES_NAMED))
        return changes


def conditions_of(spec: Spec, task: Task) -> Conditions:
    config, suite, engine = spec.plan.config, spec.planned.suite, spec.planned.engine
    assignment = spec.assignment(task)
    settings = {
        "the model": str(engine),
        "--rehearse": "on" if spec.plan.rehearse else "off",
        "--ablate": ", ".join(spec.ablated) or "off",
        "--user-customizations": "off" if spec.customizations is None else "on",
        "the timeout": f"{min(config.timeout, task.time_limit or config.timeout):g} s",
        "the network": config.network,
    }
    # Any other field counts, so that one which a task gains later cannot be missed.
    others = [field.name for field in fields(task) if field.compare and field.name not in ACCOUNTED_FOR]
    parts = {
        "the prompt": digest([getattr(task, name) for name in PROMPT_FIELDS]),
        "`setup`": digest(task.setup),
        "`cleanup`": digest(task.cleanup),
        "the mocks": digest(task.mocks),
        "the task's settings": digest([getattr(task, name) for name in others]),
        "the MCP servers": digest(suite.mcp_servers),
        "the sandbox's settings": digest(
            [suite.extra_path, suite.forbidden_patterns],
            [config.sandbox_image, config.sandbox_packages, config.network_allow, config.pass_env],
        ),
        "the config's `agent`": digest(engine.declaration),
        "the files that a skill watches": digest(
            [skill.watched for skill in spec.installed if skill.watched]
        ),
    }
    files = {_described(file.path, assignment): digest(file) for file in assignment.starting_files()}
    return Conditions(settings, parts, files)


def checks_key(task: Task) -> str:
    """A hash of the parts of a task that are no condition, since they only grade its attempts."""
    return digest([getattr(task, name) for name in GRADING_FIELDS], task.lost_checks)


def _differing(one: Mapping[str, str], other: Mapping[str, str]) -> Iterator[str]:
    return (name for name in {**one, **other} if one.get(name) != other.get(name))


def _described(path: str, assignment: Assignment) -> str:
    """A file of the box, by what it is to the user."""
    for folder, kind in (
        (assignment.skills_folder, "the skill's file "),
        (PLUGINS, "the plugin's file "),
        (WORK, "the input file "),
        (SUPPORT, "the fixture "),
        (HOME, "~/"),
    ):
        if path.startswith(f"{folder}/"):
            return kind + posixpath.relpath(path, folder)
    return path
