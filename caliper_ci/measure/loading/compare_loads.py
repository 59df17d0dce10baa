"""Loads a skill's head and, if that fails, its base, to tell whether the change is to blame."""

from caliper_ci.changes.impact import ReviewedSkill
from caliper_ci.errors import Problem
from caliper_ci.measure.loading.failed_commands import FailedCommand, Why, explain
from caliper_ci.measure.loading.one_load import Ending, Loading, Version, load_once
from caliper_ci.model import Engine
from caliper_ci.report import load_messages as messages
from caliper_ci.results.changed_skills import Load, LoadState
from caliper_ci.runner.session import Session
from caliper_ci.specs.inline_commands import inline_commands
from caliper_ci.text.shorten import clip

ERROR_CHARACTERS = 600
FIXES = {
    Why.QUOTED: messages.STOP_QUOTING,
    Why.REFUSED: messages.GRANT_IT,
    Why.FLAWED: messages.MEND_IT,
    Why.LACKING: messages.MAY_BE_THE_BOX,
}


class LoadComparison:
    def __init__(self, session: Session, engine: Engine, skill: ReviewedSkill) -> None:
        self.session, self.engine, self.skill = session, engine, skill
        self.before, self.after = skill.change.before, skill.change.after
        self.head = Version(skill.arms.suite, self.after, skill.arms.head)

    def result(self) -> Load:
        before, after, agent = self.before, self.after, self.engine.backend
        if after.loads_only_when_named and not after.user_invocable:
            return self.hidden() or self.load(LoadState.UNCHECKED, "Its front matter lets nobody load it.")
        head = self.run(self.head)
        if head.ending is Ending.NO_DESCRIPTION and not (after.offered_description or before):
            return self.load(LoadState.LOADS)  # the lack of a description has a warning of its own
        if head.ending is Ending.LOADED:
            return self.hidden() or self.load(LoadState.LOADS)
        if head.ending is Ending.UNKNOWN:
            return self.load(LoadState.UNCHECKED, head.said)

        base = self.run(Version(self.head.suite, before, self.skill.arms.base)) if before else None
        if base and base.ending is Ending.UNKNOWN:
            return self.load(LoadState.UNCHECKED, f"On the base: {base.said}")
        if head.ending is Ending.FAILED:
            return self.failure(head, base)
        if base and base.ending is not Ending.LOADED:
            is_as_before = base.ending is head.ending is Ending.NO_DESCRIPTION
            return self.load(LoadState.LOADS if is_as_before else LoadState.AS_ON_THE_BASE, head.said)
        if head.ending is Ending.NO_PLUGIN:
            if base is None:  # the plugin may have been broken already
                return self.load(LoadState.UNCHECKED, f"Its plugin did not load. {head.said}")
            return self.load(LoadState.BROKEN, head.said, messages.no_plugin(after, agent))
        problem = messages.not_listed(after, agent, has_its_name=head.ending is Ending.NO_DESCRIPTION)
        return self.load(LoadState.BROKEN, head.said, problem)

    def failure(self, head: Loading, base: Loading | None) -> Load:
        failed = explain(head.said, self.after)
        if failed.why is Why.REFUSED and self.fails_anyway():
            failed = failed._replace(why=Why.LACKING)
            fix = f"{messages.GRANT_IT} {messages.FAILS_ANYWAY}"
        else:
            fix = FIXES[failed.why]
        if base and base.ending is Ending.FAILED and not self.is_worse_than(base, failed):
            return self.load(LoadState.AS_ON_THE_BASE, head.said)
        is_sure = failed.why is not Why.LACKING
        line = failed.source.line if failed.source else 1
        problem = messages.fails_to_load(self.after, self.engine.backend, line, fix, is_sure=is_sure)
        return self.load(LoadState.BROKEN if is_sure else LoadState.NOT_IN_THE_BOX, head.said, problem)

    def fails_anyway(self) -> bool:
        """Whether, once allowed, the command needs what the box lacks.

        It is then written for a particular set-up, whose settings may well allow it.
        """
        allowed = self.run(self.head, "Bash")
        return allowed.ending is Ending.FAILED and explain(allowed.said, self.after).why is Why.LACKING

    def is_worse_than(self, base: Loading, head: FailedCommand) -> bool:
        """Whether the base only lacks something here, while a new command of the head fails everywhere."""
        assert self.before
        if head.why is Why.LACKING or explain(base.said, self.before).why is not Why.LACKING:
            return False
        known = {each.command for each in inline_commands(self.before.page)}
        return head.source is not None and head.source.command not in known

    def hidden(self) -> Load | None:
        """The author has asked for this, so it is only news."""
        if self.before and self.after.loads_only_when_named and not self.before.loads_only_when_named:
            return self.load(LoadState.HIDDEN, problem=messages.hidden(self.after))
        return None

    def run(self, version: Version, *granted: str) -> Loading:
        return load_once(self.session, self.engine, version, (*self.skill.project_grants, *granted))

    def load(self, state: LoadState, said: str = "", problem: Problem | None = None) -> Load:
        error = "" if state is LoadState.LOADS else clip(said.strip(), ERROR_CHARACTERS)
        return Load(agent=self.engine.backend, state=state, problem=problem, error=error)
