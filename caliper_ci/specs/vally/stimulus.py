"""Turns one stimulus into a task."""

import posixpath
from collections.abc import Mapping, Sequence

from caliper_ci.config import CONFIG_FILE
from caliper_ci.model import Check, Task, Trigger
from caliper_ci.specs.base import Unrunnable
from caliper_ci.specs.fields import Case
from caliper_ci.specs.inputs import InputFinder
from caliper_ci.specs.vally import environment as environments
from caliper_ci.specs.vally import values
from caliper_ci.specs.vally.environment import Environment
from caliper_ci.specs.vally.eval_file import EvalFile
from caliper_ci.specs.vally.graders import CANNOT_LOAD, OLD_CONSTRAINTS, GraderReader
from caliper_ci.specs.vally.leftovers import account_for
from caliper_ci.specs.vally.subjects import Subjects
from caliper_ci.specs.vally.values import BadValue
from caliper_ci.text.shorten import listed
from caliper_ci.vally_types import SkillGrader

CANNOT_BE_GIVEN = {
    "simulation": f"For MCP tools, use `mocks` in {CONFIG_FILE}.",
    "attachments": "List them under the environment's `files`.",
}
PARAMETER_FIX = "Give it one under `params`, or write ${NAME=default}. A literal ${ is written $${."


class StimulusReader:
    """Reads the stimuli that run with the same skills, of which the first is their owner."""

    def __init__(self, file: EvalFile, subjects: Subjects, skills: Sequence[str]) -> None:
        self.file, self.subjects, self.skills, self.context = file, subjects, skills, file.context
        self.folders = {self.context.skills[folder].install_name: folder for folder in skills}
        self.settings = self.context.config.for_skill(skills[0])

    def task(self, stimulus: Case, environment: Environment) -> Task:
        """Raises Unrunnable."""
        try:
            self._refuse_what_cannot_run(stimulus, environment)
            return self._task(stimulus, environment)
        except BadValue as error:
            line = self.file.document.line_of(error.place)
            # The line is in the fix, since a cause that moved would count as a new flaw.
            raise Unrunnable(error.cause, f"See line {line}. {error.fix}") from None

    def _refuse_what_cannot_run(self, stimulus: Case, environment: Environment) -> None:
        for place in (stimulus.place, *(self.file.top.place_of(key) for key in environments.KEYS)):
            if name := self.file.parameters.unfilled.get(tuple(place)):
                raise Unrunnable(f"its parameter `{name}` has no single value", PARAMETER_FIX, is_flaw=False)
        if environment.obstacle:
            raise environment.obstacle.with_traceback(None)
        for key, fix in CANNOT_BE_GIVEN.items():
            if stimulus.get(key):
                raise Unrunnable(f"it has `{key}`, which is not supported", fix, is_flaw=False)
        for written in environment.skills:
            if not self.subjects.at(written):
                fix = "Correct the path, which is relative to this file."
                raise Unrunnable(f"its skill '{written}' is not in the repository", fix)

    def _task(self, stimulus: Case, environment: Environment) -> Task:
        file, prompt = self.file, stimulus.text("prompt") or ""
        prompt, *follow_ups = [turn.strip() for turn in values.texts(stimulus, "turns")] or [prompt]
        if not prompt:
            raise Unrunnable("it has no prompt", "Give it `prompt` or `turns`.")
        graders = GraderReader(
            stimulus,
            turns=1 + len(follow_ups),
            owner=self.context.skills[self.skills[0]].install_name,
            installed_name=self._installed_name,
            has_servers=bool(self.settings.mcp or self.settings.mocks),
            has_hidden_files=bool(stimulus.get("grading_environment")) or file.has_hidden_files,
        )
        checks = graders.checks(file.weights)
        constraints = values.mapping(stimulus, "constraints")
        constraints.used.update(OLD_CONSTRAINTS)
        seconds = values.seconds(constraints, "max_duration") or file.seconds
        inputs = InputFinder(file.document.path, self.skills[0], self.context).at_places(
            stimulus, environment.files
        )
        file.note_tags(stimulus)
        account_for(constraints, stimulus, file.ignored, may_grade=True)
        account_for(values.mapping(stimulus, "config"), stimulus, file.ignored, may_grade=True)
        account_for(stimulus, stimulus, file.ignored, may_grade=True)
        if not checks:
            raise _nothing_to_grade(stimulus)
        trigger = _trigger_of(checks, self.folders)
        if all(isinstance(check.grader, SkillGrader) and check.grader.turn is None for check in checks):
            if trigger is None:
                raise Unrunnable(
                    "it only disallows skills that are not installed", CANNOT_LOAD, is_flaw=False
                )
            checks = []  # so it is a probe, which ends as soon as its outcome is certain
        elif lacking := [name for name in environment.servers if not self._is_served(name)]:
            fix = f"Declare it under `mcp` or `mocks` in {CONFIG_FILE}. `mcpServers` are not started."
            raise Unrunnable(f"it needs the MCP server {listed(lacking)}", fix, is_flaw=False)
        return Task(
            "",
            prompt,
            tuple(checks),
            trigger,
            setup=environment.setup,
            inputs=inputs,
            reference="\n\n".join(filter(None, graders.instructions)),
            follow_ups=tuple(follow_ups),
            timeout=seconds,
            env=tuple(environment.variables.items()),
            pass_score=file.threshold,
        )

    def _installed_name(self, written: str) -> str | None:
        folder = self.subjects.called(written, self.skills)
        if folder is None or folder not in self.skills:
            return None
        return self.context.skills[folder].install_name

    def _is_served(self, server: str) -> bool:
        if server in (self.settings.mcp or {}):
            return True
        tree, mocks = self.context.tree, self.settings.mocks
        folder = tree.resolve(self.context.root, posixpath.join(mocks, server)) if mocks else None
        return folder is not None and tree.is_folder(folder)


def _nothing_to_grade(stimulus: Case) -> Unrunnable:
    if lost := [part for part in stimulus.unused if part.is_check]:
        what = listed(list(dict.fromkeys(part.what for part in lost)))
        return Unrunnable(f"nothing is left to grade without {what}", lost[0].fix, is_flaw=False)
    return Unrunnable("it has nothing to grade", "Give it `graders`.")


def _trigger_of(checks: Sequence[Check], folders: Mapping[str, str]) -> Trigger | None:
    """What the graders ask of the whole run. A skill that one turn must leave alone may load in another."""
    graders = [check.grader for check in checks if isinstance(check.grader, SkillGrader)]
    required = {name for grader in graders for name in grader.required}
    forbidden = {name for grader in graders if grader.turn is None for name in grader.disallowed}
    if both := sorted(required & forbidden):
        raise Unrunnable(f"it both requires and disallows {listed(both)}", "Keep one of them.")
    if not (required or forbidden):
        return None
    return Trigger(
        frozenset(folders[name] for name in required),
        frozenset(folders[name] for name in forbidden),
    )
