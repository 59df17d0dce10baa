"""What a repository's recent commits would have cost, had each been a pull request."""

import time
from collections.abc import Callable, Iterator

from caliper_ci.config import Config
from caliper_ci.errors import BadInput, CannotMeasure
from caliper_ci.jobs.forecast import forecast
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.repo.git import Repo
from caliper_ci.results.result import Forecast

MAX_COMMITS = 100
MAX_SECONDS = 15


def plan_past_commits(
    repo: Repo, config: Config, clock: Callable[[], float] = time.monotonic
) -> tuple[int, list[Forecast]]:
    """How many commits were planned, and the forecast of each that today's config would have run."""
    flags, deadline = config.model_dump(exclude_unset=True), clock() + MAX_SECONDS
    planned, runs = 0, []
    for base, head in _first_parents(repo):
        try:
            expected = forecast(prepare(Request(TwoCommits(repo.root, base, head), flags)))
        except (BadInput, CannotMeasure):
            pass
        else:
            planned += 1
            if expected.attempts:
                runs.append(expected)
        if clock() > deadline:
            break
    return planned, runs


def _first_parents(repo: Repo) -> Iterator[tuple[str, str]]:
    """Against its first parent, a merge or a squash is a whole pull request."""
    head = repo.find_commit("HEAD")
    for _ in range(MAX_COMMITS):
        parents = repo.parents(head) if head else []
        # A shallow clone's last commit names a parent that is not there.
        if not (head and parents and repo.find_commit(parents[0])):
            return
        yield parents[0], head
        head = parents[0]
