"""Finds the commits to compare, and tells from git alone whether the change is far from every skill.

Most pull requests are. Reading the config and the eval files would take longer than all the rest of such a
run, so nothing here imports their schemas.
"""

from typing import NamedTuple

from caliper_ci.changes.unrelated import is_unrelated
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.repo.git import Repo, open_repo


class Commits(NamedTuple):
    base_tip: str
    base: str
    """Where the head left the base. Against the tip, a branch would be blamed for other people's changes."""
    head: str | None


def resolve_commits(repo: Repo, source: TwoCommits, base_ref: str) -> Commits:
    head = repo.commit(source.head) if source.head else None
    tip = repo.commit(base_ref)
    if source.fork_point:
        return Commits(tip, source.fork_point, head)
    shared = repo.merge_base(tip, head or "HEAD")
    if shared is None or shared == head:
        return Commits(tip, tip, head)
    return Commits(tip, shared, head)


def unrelated_commits(request: Request) -> Commits | None:
    """The commits of a change whose plan would be empty, with nothing to remark on. None in any doubt."""
    source = request.source
    if not isinstance(source, TwoCommits) or source.base is None:
        return None
    if request.flags or request.tasks or source.specs:  # the planner has to check these
        return None
    with open_repo(source.repo) as repo:
        commits = resolve_commits(repo, source, source.base)
        if commits.base != commits.base_tip:
            return None
        head = repo.tree(commits.head) if commits.head else repo.working_tree()
        if head.withheld or not is_unrelated(repo.tree(commits.base), head):
            return None
    return commits._replace(head=source.reported_head or commits.head)
