"""Finds where two commits' histories part. In a shallow clone, git's own answer can be none, or too old."""

from caliper_ci.errors import CannotMeasure, Problem
from caliper_ci.repo.objects import Objects
from caliper_ci.repo.origin import FetchFailed

WHOLE_HISTORY = 2**31 - 1
DEPTHS = (100, 2000, WHOLE_HISTORY)


def find_fork_point(objects: Objects, base: str, head: str) -> str | None:
    """Fetches as much history as it takes to be sure. None means that the two share no history."""
    found, doubts = _from_what_is_here(objects, base, head)
    why = "origin's history is shallow too"
    for depth in DEPTHS:
        if not doubts:
            break
        try:
            objects.deepen(doubts, depth)
        except FetchFailed as failure:
            why = str(failure)
            break
        found, doubts = _from_what_is_here(objects, base, head)
    if doubts:
        cause = f"The clone is too shallow to tell where {head[:7]} left {base[:7]}"
        fix = "Run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
        raise CannotMeasure(Problem(f"{cause}, and more history could not be fetched: {why}.", fix))
    return found


def known_fork_point(objects: Objects, base: str, head: str) -> str | None:
    """The fork point, if the history that is here settles it."""
    found, doubts = _from_what_is_here(objects, base, head)
    return None if doubts else found


def _from_what_is_here(objects: Objects, base: str, head: str) -> tuple[str | None, set[str]]:
    """The newest shared commit in sight, and the cut-offs behind which there may be a newer one."""
    if base == head or base in objects.header(head, "parent"):
        return base, set()
    finished = objects.git.attempt("merge-base", "--all", base, head)
    if finished.exit_code not in (0, 1):
        raise CannotMeasure(Problem(f"`git merge-base` failed: {finished.message}", "Run `git fsck`."))
    shared = finished.stdout.decode().split()
    found = next(iter(shared), None)
    if not objects.cut_offs or found in (base, head):
        return found, set()
    # What lies behind a shared commit is older than it, so only the other cut-offs can hide a newer one.
    unshared = objects.git.run("rev-list", base, head, "--not", *shared, "--").decode().split()
    return found, objects.cut_offs.intersection(unshared)
