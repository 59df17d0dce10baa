"""What the planner is asked for. The commands differ only in `source`: where the arms' files come from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from caliper_ci.errors import BadInput, Problem
from caliper_ci.repo.fork_point import find_fork_point
from caliper_ci.repo.git import Repo
from caliper_ci.repo.origin import Remote
from caliper_ci.specs.drafts import Draft


@dataclass(frozen=True)
class TwoCommits:
    """For `diff`: the skills that differ between a base and a head."""

    repo: Path
    base: str | None
    """None runs every suite of the head, alone."""
    head: str | None = None
    """None stands for the working tree."""
    specs: tuple[str, ...] = ()
    """If any are given, only these eval files run."""
    reported_head: str | None = None
    """The commit that a reader knows, when `head` is GitHub's test merge of it."""
    fork_point: str | None = None
    """Where the head left the base, if the event or GitHub has told us."""
    head_only: bool = False
    """Run the changed skills with no base, to fill the cache."""
    drafts: Mapping[str, str] = field(default_factory=dict)
    """The texts of eval files that neither side has, by path. If any are given, only they run."""

    def resolved(self, repo: Repo) -> tuple[str | None, str | None, str | None]:
        """The commits of the base's tip, of the base to compare with, and of the head."""
        head = repo.commit(self.head) if self.head else None
        if self.base is None:
            return None, None, head
        tip = repo.commit(self.base)
        if self.fork_point:
            return tip, self.fork_point, head
        # Against the tip, a branch would be blamed for other people's changes.
        latest = head or repo.find_commit("HEAD")
        shared = find_fork_point(repo.objects, tip, latest) if latest else tip
        if shared is None:
            cause = (
                f"'{self.base}' and '{self.head or 'HEAD'}' share no history, so there is no change to test."
            )
            fix = "Name the branch that this one left. `caliper-ci versus` compares any two skills."
            raise BadInput(Problem(cause, fix))
        if shared == head:
            return tip, tip, head
        return tip, shared, head


@dataclass(frozen=True)
class SkillInPullRequest:
    commits: TwoCommits
    name: str | None
    """A name or a folder. None stands for the one skill that the pull request changes."""


@dataclass(frozen=True)
class OneSkill:
    """For `lift`: a skill against having none."""

    skill: Path | SkillInPullRequest
    checklist: Path | None = None
    baseline: str | None = None
    """The commit whose version of the skill stands in for having none."""
    calibrate: bool = False
    draft: Draft | None = None
    """If given, it runs in place of the skill's evals."""


@dataclass(frozen=True)
class TwoSkills:
    """For `versus`: two skills, each a folder or a URL."""

    a: str
    b: str
    spec: str | None = None
    """An eval file on disk, or the end of the path of one that either skill has."""


@dataclass(frozen=True)
class EvalFile:
    """For `run`: the skills that one eval file names. It need not be in a git repository."""

    path: Path


@dataclass(frozen=True)
class Request:
    source: TwoCommits | OneSkill | TwoSkills | EvalFile
    flags: Mapping[str, Any] = field(default_factory=dict)
    """Settings by config key. They beat the config file."""
    tasks: tuple[str, ...] = ()
    """If any are given, only the tasks with these names or ids run."""
    rehearse: bool = False
    cache: Path | None = None
    out: Path | None = None
    """Where the run writes its output, which is no part of any skill."""
    remote: Remote = field(default_factory=Remote)
    from_a_stranger: bool = False
    """The head's author has no write access, so its code gets the strictest sandbox and no secret."""
    author_may_write: Callable[[], bool] = lambda: True
    """Asked only if the change names another model, since it may take a call to GitHub."""

    @property
    def asks_for_every_suite(self) -> bool:
        """Whether suites run whole on one commit, with no change to test, as on a schedule."""
        return isinstance(self.source, TwoCommits) and self.source.base is None and not self.tasks

    @property
    def names_an_engine(self) -> bool:
        return "model" in self.flags or "judge_model" in self.flags

    @property
    def keeps_a_stranger_offline(self) -> bool:
        """The base's `network` was chosen for the team's own code. Only the workflow can widen a fork's."""
        return self.from_a_stranger and self.flags.get("network", "none") == "none"
