"""What the Actions runner gives a step: its inputs, its files and a checkout of the repository."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from caliper_ci.errors import BadInput, CannotMeasure, Problem
from caliper_ci.github.client import Api, GitHubError
from caliper_ci.github.pulls import PullRequest, may_write, merge_base
from caliper_ci.jobs.job import Job, Sharding
from caliper_ci.prepare.request import OneSkill, Request, TwoCommits
from caliper_ci.repo.fork_point import known_fork_point
from caliper_ci.repo.git import Repo
from caliper_ci.repo.origin import Remote
from caliper_ci.results.result import Links

_RUN = ("model", "judge-model", "k", "workers", "timeout", "fail-fast", "confirm-gains", "blind")
_SANDBOX = ("sandbox", "network", "allow-unisolated")
_BUDGET = ("max-attempts", "max-cost", "max-minutes")
_FLOORS = ("min-success", "min-checks", "min-activation", "min-lift", "min-power", "must-pass")
_AGAINST_THE_BASE = ("regressions", "max-drop", "max-token-increase", "max-wall-increase", "protect-tasks")
SETTING_INPUTS = (*_RUN, *_SANDBOX, *_BUDGET, *_FLOORS, *_AGAINST_THE_BASE, "untested")
LIST_INPUTS = frozenset({"model", "must-pass"})
DEFAULT_OUT = "caliper-ci-out"


class Step:
    """One step of a workflow, as its environment variables describe it."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = environ
        self.workspace = self.file("GITHUB_WORKSPACE") or Path.cwd()
        self.out = self.input("out") or DEFAULT_OUT
        self.sets_status = self.input("status").lower() == "true"
        self.is_partial = bool(self.input("shards") or self.input("shard"))
        """Whether this is the plan or a shard of a larger run."""
        suffix = re.sub(r"[^\w.]+", "-", self.input("comment-id")).strip("-")[:64]
        self.name = f"caliper-ci/{suffix}" if suffix else "caliper-ci"
        """The name of the commit status, which is also in the comment's marker."""

        token, repository = self.input("github-token"), environ.get("GITHUB_REPOSITORY", "")
        self.api = Api(environ.get("GITHUB_API_URL") or "https://api.github.com", token, repository)
        self.remote = Remote((environ.get("GITHUB_SERVER_URL") or Remote.server).rstrip("/"), token)
        run_id = environ.get("GITHUB_RUN_ID", "")
        self.run_id = int(run_id) if run_id.isdecimal() else 0
        self.run_url = f"{self.remote.server}/{repository}/actions/runs/{self.run_id}" if self.run_id else ""

    @property
    def links(self) -> Links:
        """The runner names the action's repository, unless the workflow uses a folder or an image."""
        repository, ref = (self.environ.get(f"GITHUB_ACTION_{part}", "") for part in ("REPOSITORY", "REF"))
        manual = f"{self.remote.server}/{repository}/blob/{quote(ref)}/docs" if repository and ref else ""
        return Links(run=self.run_url, manual=manual)

    def job_for_pull(self, pull: PullRequest, commits: TwoCommits, *, from_a_stranger: bool) -> Job:
        job = self.job(commits, from_a_stranger=from_a_stranger)
        request = replace(job.request, author_may_write=partial(self._author_may_write, pull))
        return replace(job, request=request)

    def _author_may_write(self, pull: PullRequest) -> bool:
        try:
            return may_write(self.api, pull.author)
        except GitHubError:  # a branch of the repository itself was at least pushed by someone who may
            return not pull.from_outside

    def input(self, name: str) -> str:
        # The runner keeps hyphens. A shell in between drops such names, so underscores work too.
        variable = f"INPUT_{name.upper()}"
        return (self.environ.get(variable) or self.environ.get(variable.replace("-", "_"), "")).strip()

    def switch(self, name: str) -> bool:
        value = self.input(name).lower()
        if value not in ("", "true", "false"):
            raise BadInput(Problem(f"The input '{name}' cannot be '{value}'.", "Write true or false."))
        return value == "true"

    def count(self, name: str) -> int | None:
        value = self.input(name)
        if value and not (value.isdecimal() and int(value) > 0):
            raise BadInput(Problem(f"The input '{name}' cannot be '{value}'.", "Write a whole number."))
        return int(value) if value else None

    def path(self, name: str) -> Path | None:
        return self.workspace / self.input(name) if self.input(name) else None

    def job(self, source: TwoCommits | OneSkill, *, from_a_stranger: bool = False) -> Job:
        """The job that the step's inputs ask for."""
        given: dict[str, Any] = {name: value for name in SETTING_INPUTS if (value := self.input(name))}
        for name in given.keys() & LIST_INPUTS:
            given[name] = [line.strip() for line in given[name].splitlines() if line.strip()]
        flags = {name.replace("-", "_"): value for name, value in given.items()}
        rehearse, cache_folder = self.switch("rehearse"), self.path("cache")
        request = Request(
            source,
            flags,
            rehearse=rehearse,
            cache=cache_folder,
            remote=self.remote,
            from_a_stranger=from_a_stranger,
        )
        sharding = Sharding(self.count("shards"), self.input("shard") or None, self.path("merge"))
        return Job(request, sharding=sharding)

    def file(self, variable: str) -> Path | None:
        return Path(self.environ[variable]) if self.environ.get(variable) else None


@dataclass(frozen=True)
class Checkout:
    """The step's repository. It fetches the commits to compare if it is too shallow to have them."""

    repo: Repo
    step: Step

    def fetched(self, commit: str) -> str:
        if self.repo.find_commit(commit) is None and self.repo.fetch(commit) is None:
            fix = "Give the job `contents: read`, or check out with `fetch-depth: 0`."
            cause = f"Commit {commit[:7]} could not be fetched from origin: {self.repo.fetch_failure}."
            raise CannotMeasure(Problem(cause, fix))
        return commit

    def between(self, base: str | None, head: str) -> TwoCommits:
        """The head against exactly this base, as the event names them. That takes no history."""
        base = self.fetched(base) if base else None
        return TwoCommits(self.step.workspace, base, self.fetched(head), fork_point=base)

    def of_pull(self, pull: PullRequest, head: str) -> TwoCommits:
        """GitHub's test merge of `head` and its first parent, which can be newer than the event's base."""
        merge = self.repo.find_commit("HEAD")
        if not self._is_test_merge(merge, head):  # some other ref is checked out
            merge = self.repo.fetch(f"refs/pull/{pull.number}/merge")
        tip_of_base = cache(lambda: self.repo.fetch(f"refs/heads/{pull.base_branch}") or pull.base)
        if merge and self._is_test_merge(merge, head):
            merged_into = self.repo.parents(merge)[0]
            if merged_into == pull.base or self._is_newer_base(merged_into, pull.base, tip_of_base()):
                return replace(self.between(merged_into, merge), reported_head=head)
        # There is a conflict, this is not the newest commit, or the base is new.
        # The config is still the base's newest.
        tip = tip_of_base()
        commits = self.between(tip, head)
        fork_point = self._fork_point(tip, head)  # without one, the planner fetches the history
        return replace(commits, fork_point=self.fetched(fork_point) if fork_point else None)

    def _is_test_merge(self, commit: str | None, head: str) -> bool:
        return commit is not None and self.repo.parents(commit)[1:] == [head]

    def _is_newer_base(self, commit: str, base: str, tip: str) -> bool:
        """Whether the base's branch gained a commit on its way from `base` to `tip`.

        After a change of base, GitHub can keep the test merge on the old one until the next push.
        """
        if commit == tip:
            return True
        return self._fork_point(commit, tip) == commit and self._fork_point(base, commit) == base

    def _fork_point(self, one: str, other: str) -> str | None:
        are_here = not self.repo.objects.missing([one, other])
        if are_here and (known := known_fork_point(self.repo.objects, one, other)):
            return known
        try:
            return merge_base(self.step.api, one, other)
        except GitHubError:
            return None
