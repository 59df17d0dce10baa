"""What a repository's pull requests will cost, and the budget that its suites need."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from caliper_ci.config import Config
from caliper_ci.errors import BadInput, CannotMeasure
from caliper_ci.jobs.forecast import attempts_of, forecast, harmless_run
from caliper_ci.model import Baseline
from caliper_ci.prepare.planner import prepare
from caliper_ci.prepare.request import Request, TwoCommits
from caliper_ci.repo.git import Repo
from caliper_ci.results.result import NeededBudget
from caliper_ci.stages import Plan, PlannedSuite

DAY_SECONDS = 24 * 3600
MONTH_SECONDS = 30 * DAY_SECONDS
MAX_COMMITS = 300
MAX_SECONDS = 15


class FittingBudget(NamedTuple):
    """How the budget does on a change to the skill that has the most tasks."""

    skill: str
    power: float
    needed: NeededBudget | None

    @property
    def settings(self) -> dict[str, float]:
        return self.needed.settings if self.needed else {}


class LastMonth(NamedTuple):
    commits: int
    days: int
    """The time that those commits span. It is under a month if there were too many to plan."""
    runs: list[int]
    """The attempts of each one that would have run evals, had nothing looked worse."""


def fit_budget(everything: Plan) -> FittingBudget | None:
    """`everything` is the plan that runs every suite."""
    by_skill: dict[str, list[PlannedSuite]] = defaultdict(list)
    for planned in everything.suites:
        by_skill[planned.folder].append(replace(planned, baseline=Baseline.BASE))
    if not by_skill:
        return None
    largest = max(by_skill.values(), key=lambda suites: sum(len(each.suite.tasks) for each in suites))
    runs = forecast(replace(everything, suites=tuple(largest))).suites
    needs = [run.needed_budget for run in runs if run.needed_budget]
    needed = max(needs, key=lambda need: need.attempts, default=None)
    return FittingBudget(runs[0].skill, min(run.power or 0 for run in runs), needed)


def plan_last_month(repo: Repo, config: Config, clock: Callable[[], float] = time.monotonic) -> LastMonth:
    """Plans, as pull requests, the commits of the 30 days that end with the latest one."""
    flags, deadline = config.model_dump(exclude_unset=True), clock() + MAX_SECONDS
    head = repo.find_commit("HEAD")
    latest = repo.committed_at(head) if head else 0
    attempts, span = [], 0
    for _ in range(MAX_COMMITS):
        parents = repo.parents(head) if head else []
        # A shallow clone's last commit names a parent that is not there.
        if not (head and parents and repo.find_commit(parents[0])):
            break
        age = latest - repo.committed_at(head)
        span = min(max(span, age), MONTH_SECONDS)
        if age > MONTH_SECONDS:
            break
        # Against its first parent, a merge or a squash is a whole pull request.
        with contextlib.suppress(BadInput, CannotMeasure):
            plan = prepare(Request(TwoCommits(repo.root, parents[0], head), flags))
            attempts.append(sum(map(attempts_of, harmless_run(plan))))
        if clock() > deadline:
            break
        head = parents[0]
    days = max(math.ceil(span / DAY_SECONDS), 1)
    return LastMonth(len(attempts), days, [count for count in attempts if count])
