"""Held-out tasks count like any other, but nothing that a run writes says how any one of them went.

Whoever improves a skill from the reports then cannot fit it to them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from caliper_ci.changes.impact import PlannedSuite
from caliper_ci.changes.probes import PROBE_PREFIX
from caliper_ci.config import CONFIG_FILE
from caliper_ci.errors import Problem
from caliper_ci.model import Task
from caliper_ci.prepare.planner import Prepared
from caliper_ci.results.result import Result, Share, Status, SuiteResult, Tally, TaskResult, ThresholdState
from caliper_ci.specs.settings import is_listed
from caliper_ci.verdict.task_result import mean_of_known

UNNAMED = "a held-out task"


def is_held_out(prepared: Prepared, planned: PlannedSuite, task: Task) -> bool:
    return _is_among(task, planned, prepared.config.for_skill(planned.configured_as).held_out)


def _is_among(task: Task, planned: PlannedSuite, patterns: list[str] | None) -> bool:
    """A probe that we made from a task's prompt goes with that task."""
    if patterns and task.derived:
        name = task.name.removeprefix(PROBE_PREFIX)
        task = next((other for other in planned.suite.tasks if other.name == name), replace(task, name=name))
    return is_listed(task.name, task.id, patterns)


def with_totals_only(result: Result, prepared: Prepared) -> Result:
    suites, hidden = [], set()
    for planned, suite in zip(prepared.plan.suites, result.suites, strict=True):
        names = {task.name for task in planned.suite.tasks if is_held_out(prepared, planned, task)}
        hidden |= {(suite.spec, name) for name in names}
        removed = tuple(
            UNNAMED if is_held_out(prepared, planned, t) else t.name for t in planned.removed_tasks
        )
        suite = suite.model_copy(update={"removed_tasks": removed})
        suites.append(_suite(suite, names) if names else suite)

    def unnamed(problems: Iterable[Problem]) -> tuple[Problem, ...]:
        return tuple(_unnamed(problem, hidden) for problem in problems)

    return result.model_copy(
        update={
            "suites": tuple(suites),
            "problems": unnamed(result.problems),
            "unsettled": unnamed(result.unsettled),
            "warnings": (*result.warnings, *_unmatched(prepared)),
        }
    )


def _unnamed(problem: Problem, hidden: set[tuple[str, str]]) -> Problem:
    for path, name in hidden:
        if path == problem.path and f"'{name}'" in problem.cause:
            cause = problem.cause.replace(f"'{name}'", UNNAMED)
            return replace(problem, cause=cause[0].upper() + cause[1:], line=None)
    return problem


def _unmatched(prepared: Prepared) -> Iterator[Problem]:
    """A misspelt name would show its task in full. Only a lift run is sure to have all of a skill's tasks."""
    suites = prepared.plan.suites
    for pattern in prepared.config.for_skill(suites[0].folder).held_out or () if prepared.subject else ():
        if not any(_is_among(task, planned, [pattern]) for planned in suites for task in planned.suite.tasks):
            cause = f"`held_out` names '{pattern}', which is no task of this skill."
            yield Problem(cause, "Correct it, or move it under its skill in `skills`.", CONFIG_FILE)


def _suite(suite: SuiteResult, names: set[str]) -> SuiteResult:
    held = [task for task in suite.tasks if task.name in names]
    tasks = [task for task in suite.tasks if task.name not in names] + ([_totals(held)] if held else [])
    secret = [bar for bar in suite.thresholds if bar.name == "must_pass" and bar.bar in names]
    bars = [bar for bar in suite.thresholds if bar not in secret]
    if secret:
        order = [ThresholdState.MISSED, ThresholdState.UNMEASURED, ThresholdState.MET]
        worst = min(secret, key=lambda bar: order.index(bar.state))
        met = f"{sum(bar.state is ThresholdState.MET for bar in secret)}/{len(secret)}"
        bars.append(worst.model_copy(update={"bar": "held-out tasks", "measured": met}))
    return suite.model_copy(update={"tasks": tuple(tasks), "thresholds": tuple(bars)})


def _totals(tasks: Sequence[TaskResult]) -> TaskResult:
    def mean(figure: Callable[[TaskResult], float | None]) -> float | None:
        return mean_of_known(map(figure, tasks))

    measured = [task for task in tasks if task.status is not Status.UNMEASURED]
    worst = min(measured or tasks, key=lambda task: list(Status).index(task.status))
    unmeasured = len(tasks) - len(measured)
    return TaskResult(
        name=f"Held out: {len(tasks)} task{'s' * (len(tasks) > 1)}",
        held_out=len(tasks),
        status=worst.status,
        edit="edited" if any(task.edit == "edited" for task in tasks) else None,
        metric=worst.metric,
        note=f"{unmeasured} unmeasured" if unmeasured else "",
        base=_tally([task.base for task in tasks if task.base]) if tasks[0].base else None,
        head=_tally([task.head for task in tasks]),
        delta=mean(lambda task: task.delta),
        activation_delta=mean(lambda task: task.activation_delta),
        checks_delta=mean(lambda task: task.checks_delta),
        token_increase=mean(lambda task: task.token_increase),
        wall_increase=mean(lambda task: task.wall_increase),
    )


def _tally(tallies: Sequence[Tally]) -> Tally:
    counts = ("passed", "usable", "unusable", "timeouts", "cached")
    return Tally(
        **{count: sum(getattr(tally, count) for tally in tallies) for count in counts},
        checks=_share([tally.checks for tally in tallies if tally.checks]),
        activation=_share([tally.activation for tally in tallies if tally.activation]),
        tokens=mean_of_known(tally.tokens for tally in tallies),
        seconds=mean_of_known(tally.seconds for tally in tallies),
    )


def _share(shares: Sequence[Share]) -> Share | None:
    passed, total = sum(share.passed for share in shares), sum(share.total for share in shares)
    return Share(passed=passed, total=total) if shares else None
