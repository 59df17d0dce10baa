"""A diff's result as evidence."""

from collections.abc import Iterator
from typing import Any

from caliper_ci.model import BASE, HEAD
from caliper_ci.report.headline import headline
from caliper_ci.report.page.content import Comparison, Evidence, Interval, Score, TaskScores
from caliper_ci.report.remarks import footer, remarks
from caliper_ci.report.rows import TaskRow, label
from caliper_ci.results.result import Provenance, Result, Status, SuiteResult, Tally


def diff_evidence(result: Result) -> Evidence:
    suites = sorted(result.suites, key=lambda suite: not suite.regressed)
    origin = result.provenance or Provenance({}, {}, {})
    folders = {folder for hashes in origin.skills.values() for folder in hashes}
    return Evidence(
        headline=headline(result).sentence,
        footer=footer(result),
        scripted=result.setup.scripted,
        comparisons=[_comparison(result, suite) for suite in suites if suite.tasks],
        overall=dict(_lifts(result)),
        notes=[*map(str, result.problems), *remarks(result)],
        skill_names=sorted({s.skill for s in suites} | {folder.rpartition("/")[2] for folder in folders}),
        provenance=origin,
        versions={"caliper_ci": result.version, **result.setup.model_dump(), **_subject(result)},
        exclusions=_exclusions(result),
    )


def _lifts(result: Result) -> Iterator[tuple[str, Interval]]:
    for group in result.lift.groups if result.lift else ():
        for arm, over in group.over.items():
            if group.task_type is None and over.low is not None and over.high is not None:
                agent = f", on {group.model}" if group.model else ""
                yield f"{HEAD} against {arm}{agent}", Interval(over.lift, over.low, over.high)


def _subject(result: Result) -> dict[str, Any]:
    return {"subject": result.lift.subject.model_dump()} if result.lift and result.lift.subject else {}


def _comparison(result: Result, suite: SuiteResult) -> Comparison:
    tasks = [
        TaskScores(
            task.name,
            _score(task.base, task.metric) if task.base else None,
            _score(task.head, task.metric),
            TaskRow(suite, task).status,
            task.metric,
        )
        for task in sorted(suite.tasks, key=lambda task: list(Status).index(task.status))
    ]
    return Comparison(label(result, suite), suite.spec, BASE, HEAD, tasks)


def _score(tally: Tally, metric: str) -> Score:
    share = {"checks": tally.checks, "activation": tally.activation}.get(metric)
    # One attempt's checks rise and fall together, so they count as one observation.
    passed = tally.usable * share.passed / share.total if share and share.total else tally.passed
    return Score(passed, tally.usable)


def _exclusions(result: Result) -> dict[str, Any]:
    found = {
        "void_attempts": result.faults,
        "unmeasured_tasks": sum(t.status is Status.UNMEASURED for s in result.suites for t in s.tasks),
        "tasks_not_sampled": sum(s.total_tasks - sum(t.size for t in s.tasks) for s in result.suites),
        "held_out_tasks": sum(task.held_out for suite in result.suites for task in suite.tasks),
        "attempts_from_cache": result.saved_attempts,
        "skipped_cases": list(map(str, result.skipped)),
        "untested_skills": result.untested,
        "inert_skills": result.inert,
        "other_tools": result.other_tools,
    }
    return {kind: value for kind, value in found.items() if value}
