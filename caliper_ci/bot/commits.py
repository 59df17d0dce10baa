"""The commits to compare, fetched if the checkout is too shallow to have them."""

from dataclasses import dataclass, replace

from caliper_ci.bot.step import Step
from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.github.client import GitHubError
from caliper_ci.github.pulls import PullRequest, merge_base
from caliper_ci.prepare.request import TwoCommits
from caliper_ci.repo.git import Repo


@dataclass(frozen=True)
class Commits:
    repo: Repo
    step: Step

    def have(self, commit: str) -> str:
        """Fetches a commit if the checkout lacks it, and returns it."""
        if self.repo.find_commit(commit) is None and self.repo.fetch(commit, self.step.remote) is None:
            fix = "Give the job `contents: read`, or check out with `fetch-depth: 0`."
            raise CannotMeasure(Problem(f"Commit {commit[:7]} could not be fetched from origin.", fix))
        return commit

    def between(self, base: str | None, head: str) -> TwoCommits:
        return TwoCommits(self.step.workspace, self.have(base) if base else None, self.have(head))

    def of_pull(self, pull: PullRequest, head: str) -> TwoCommits:
        """GitHub's test merge and its first parent. The event's `base.sha` can be older than that parent."""
        merge = self.repo.find_commit("HEAD")
        if not self._is_test_merge(merge, head):  # some other ref is checked out
            merge = self.repo.fetch(f"refs/pull/{pull.number}/merge", self.step.remote)
        if merge and self._is_test_merge(merge, head):
            return replace(self.between(self.repo.parents(merge)[0], merge), reported_head=head)
        # There is a conflict, or this is not the newest commit. The config is still the base's newest.
        tip = self.repo.fetch(f"refs/heads/{pull.base_branch}", self.step.remote) or pull.base
        commits = self.between(tip, head)
        try:
            fork_point = self.repo.merge_base(tip, head) or merge_base(self.step.api, tip, head)
        except GitHubError:
            fork_point = pull.base
        return replace(commits, fork_point=self.have(fork_point))

    def _is_test_merge(self, commit: str | None, head: str) -> bool:
        return commit is not None and self.repo.parents(commit)[1:] == [head]
