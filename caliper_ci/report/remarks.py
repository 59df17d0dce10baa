"""The sentences under the table, and the small line that says what was compared."""

from collections.abc import Iterator

from caliper_ci.errors import ExitCode
from caliper_ci.model import Baseline
from caliper_ci.report import numbers
from caliper_ci.report.escape import one_line
from caliper_ci.report.lift import lift_remarks
from caliper_ci.report.numbers import percent, plural
from caliper_ci.report.rows import label
from caliper_ci.results.lift import LIFT_REASON
from caliper_ci.results.result import Acceptance, EarlierVerdict, Forecast, Result, Status, SuiteResult

MAX_NAMES = 10


def skills_not_run(result: Result | Forecast) -> Iterator[str]:
    if result.untested:
        how = "To start some, run `caliper-ci init --skill DIR` on the skill's folder."
        yield f"Untested, for lack of evals that can run: {_names(result.untested)}. {how}"
    if result.other_tools:
        files = tuple(f"{path} ({tool})" for path, tool in result.other_tools.items())
        yield f"Not run, being written for another tool: {_names(files, 3)}."
    if result.deleted:
        yield f"Deleted: {_names(result.deleted)}."
    if result.removed_suites:
        yield f"Eval files removed: {_names(result.removed_suites)}."
    if result.inert:
        yield f"Not run, as only metadata, license or trailing white space changed: {_names(result.inert)}."


def remarks(result: Result) -> Iterator[str]:
    """What a reviewer should know that no task's row says."""
    yield from lift_remarks(result)
    if result.versus:
        yield f"The base is A ({result.versus.a}), and the head is B ({result.versus.b})."
    accepted: dict[Acceptance, dict[str, None]] = {}
    for suite in result.suites:
        if suite.accepted:
            accepted.setdefault(suite.accepted, {})[suite.skill] = None
    for acceptance, skills in accepted.items():
        yield f"{acceptance.by} accepted {_names(tuple(skills))}, until it changes: “{acceptance.reason}”"
    yield from skills_not_run(result)
    yield from _sampling(result)
    if result.unread_files:
        yield f"Changed, but read by no attempt, so not tested: {_names(result.unread_files)}."
    for suite in result.suites:
        yield from (f"{label(result, suite)}: {remark}" for remark in _suite_remarks(suite))
    if result.faults and any(task.head.usable for suite in result.suites for task in suite.tasks):
        causes = ", ".join(f"{count} {kind}" for kind, count in result.faults.items())
        yield f"Failures outside the agent voided some attempts ({causes}). They were not scored."
    yield from result.notes
    if result.earlier:
        newest_first = tuple(map(_earlier, reversed(result.earlier)))
        yield f"Earlier red verdicts on this pull request: {_names(newest_first)}."


def _earlier(verdict: EarlierVerdict) -> str:
    words = {ExitCode.BAD_INPUT: "bad input", ExitCode.NOT_MEASURED: "could not measure"}
    what = (
        f"{verdict.regressed} regressed"
        if verdict.regressed
        else words.get(verdict.exit_code, "missed a threshold")
    )
    return f"{verdict.head[:7]} ({what})"


def _sampling(result: Result) -> Iterator[str]:
    measured = sum(task.size for suite in result.suites for task in suite.tasks)
    total = sum(suite.total_tasks for suite in result.suites)
    if 0 < measured < total:
        left_out = sorted(
            {s.skill for s in result.suites if not s.accepted} - {s.skill for s in result.suites if s.tasks}
        )
        names = f" Left out: {_names(tuple(left_out), 200)}." if left_out else ""
        yield f"To fit the budget, this run measured {measured} of {total} tasks.{names}"


def _suite_remarks(suite: SuiteResult) -> Iterator[str]:
    if suite.regressed and suite.base and all(task.status is not Status.REGRESSED for task in suite.tasks):
        rates = f"success {percent(suite.base.success)} → {percent(suite.head.success)}"
        yield f"the suite got worse ({rates}), with no single task to blame."
    if suite.baseline is Baseline.BROKEN:
        yield "no baseline, because the base's SKILL.md is broken. The head ran alone."
    if suite.baseline is Baseline.WITHOUT_SKILL and suite.reason != LIFT_REASON:
        yield "a new skill. The base ran without it, so the change shown is its lift."
    if suite.removed_tasks:
        count = plural(len(suite.removed_tasks), "task")
        yield f"this change removes {count}: {_names(suite.removed_tasks)}."
    if edited := tuple(task.name for task in suite.tasks if task.edit == "edited"):
        yield f"this change edits {_names(edited)}. Every attempt ran the edited version."
    if hopeless := tuple(_fail_on_both_arms(suite)):
        yield f"failing on both arms, so unable to show a regression: {_names(hopeless, 3)}."
    if blind := suite.blind:
        counts = {
            "for the head": blind.head,
            "for the base": blind.base,
            "tied": blind.tie,
            "changed with the order": blind.split,
            "decided by checks": blind.by_checks,
            "not judged": blind.unjudged,
        }
        listed = ", ".join(f"{count} {words}" for words, count in counts.items() if count)
        yield f"pairs in the blind comparison, by rubric {blind.rubric}: {listed}."
    yield from suite.notes


def _fail_on_both_arms(suite: SuiteResult) -> Iterator[str]:
    for task in suite.tasks:
        if task.base is None or task.status is Status.UNMEASURED:
            continue
        if not task.checks and not task.base.passed + task.head.passed:
            yield task.name
        for check in task.checks:
            if check.base and not check.base.passed + check.head.passed:
                yield f"{task.name}: “{one_line(check.name, 60)}”"


def scores(result: Result) -> Iterator[str]:
    """The figures that a suite's authors publish, for suites that have such."""
    for suite in result.suites:
        keys = (
            ("precision", "recall")
            if suite.format == "trigger"
            else ("checks",)
            if suite.checks_first
            else ()
        )
        figures = [
            f"{'checks passed' if key == 'checks' else key} "
            + " → ".join(percent(getattr(arm, key)) for arm in (suite.base, suite.head) if arm)
            for key in keys
            if any(arm and getattr(arm, key) is not None for arm in (suite.base, suite.head))
        ]
        if figures:
            yield f"{label(result, suite)}: {', '.join(figures)}"


def _names(names: tuple[str, ...], limit: int = MAX_NAMES) -> str:
    return numbers.first_few(names, limit)


def footer(result: Result) -> str:
    setup = result.setup
    parts = (
        [f"{setup.base[:7]} → {setup.head[:7] if setup.head else 'working tree'}"]
        if setup.base
        else [setup.head[:7]]
        if setup.head
        else []
    )
    if any(suite.tasks for suite in result.suites):
        served = f" ({', '.join(setup.served_models)})" if setup.served_models and not setup.scripted else ""
        parts += [
            f"agent {setup.model}{served}" + (f", CLI {setup.cli_version}" if setup.cli_version else "")
        ]
        parts += [
            f"judge {setup.judge_model}",
            f"isolation: {setup.isolation}",
            plural(result.attempts, "attempt"),
        ]
        parts += [numbers.dollars(result.cost)] if result.cost and not setup.scripted else []
        parts += [numbers.duration(result.seconds)]
    if result.saved_attempts:
        money = f" ({numbers.dollars(result.saved_cost)})" if result.saved_cost and not setup.scripted else ""
        parts.append(f"the cache saved {plural(result.saved_attempts, 'attempt')}{money}")
    return " · ".join([*parts, f"caliper-ci {result.version}"])
