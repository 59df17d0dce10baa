"""What a report says beside its tasks: alerts, which stay in sight, background, and a plan's price."""

import shlex
from collections.abc import Iterator, Sequence

from caliper_ci.errors import ExitCode
from caliper_ci.gate.budget import USUAL_DOLLARS_AN_ATTEMPT
from caliper_ci.model import Baseline, TaskEdit
from caliper_ci.report import config_changes
from caliper_ci.report.changed_skills import load_remarks
from caliper_ci.report.explanation import quoted
from caliper_ci.report.lift import lift_remarks
from caliper_ci.report.numbers import dollars, duration, plural
from caliper_ci.report.power import chance_to_catch, is_weak, remedy_for
from caliper_ci.report.rates import base_to_head
from caliper_ci.report.removed_tasks import removals
from caliper_ci.report.rows import label
from caliper_ci.report.task_names import shown_name
from caliper_ci.results.result import EarlierVerdict, Forecast, Result, Status, SuiteResult, TaskResult
from caliper_ci.text.shorten import listed

MAX_NAMES = 10
NO_EVALS = "Not tested: no evals can run for "


def remarks(result: Result, said: str = "") -> Iterator[str]:
    """All of them, for a report that folds nothing."""
    yield from alerts(result, said=said)
    yield from background(result)


def alerts(result: Result, earlier: Sequence[EarlierVerdict] = (), said: str = "") -> Iterator[str]:
    """What a reviewer should know whatever the verdict. `said` is the headline, which is not repeated."""
    yield from config_changes.loosening(result.config_changes)
    yield from lift_remarks(result)
    if result.versus:
        yield f"The base is A ({result.versus.a}), and the head is B ({result.versus.b})."
    yield from _acceptances(result)
    if said != NO_EVALS + ", ".join(result.untested):
        yield from _untested(result)
    yield from _not_run(result)
    yield from removals(result)
    yield from load_remarks(result.changed_skills)
    if result.unread_files:
        yield f"Changed, but read by no attempt, so not tested: {_names(result.unread_files)}."
    for suite in result.suites:
        yield from (f"{label(result, suite)}: {remark}" for remark in _suite_alerts(suite))
    yield from result.cautions
    if earlier:
        newest_first = [_earlier(verdict) for verdict in reversed(earlier)]
        yield f"Earlier red verdicts on this pull request: {_names(newest_first)}."


def background(result: Result) -> Iterator[str]:
    """How the run went, for a reader who wants more than the verdict."""
    yield from _inert(result)
    yield from _sampling(result)
    for suite in result.suites:
        yield from (f"{label(result, suite)}: {remark}" for remark in _suite_background(result, suite))
    if result.faults and any(task.head.usable for suite in result.suites for task in suite.tasks):
        causes = ", ".join(f"{count} {kind}" for kind, count in result.faults.items())
        yield f"Failures outside the agent voided some attempts ({causes}). They were not scored."
    yield from (note for note in result.notes if note not in result.cautions)
    yield from config_changes.other_edits(result.config_changes)


def skills_not_run(forecast: Forecast) -> Iterator[str]:
    yield from _untested(forecast)
    yield from _not_run(forecast)
    if forecast.removed_suites:
        yield f"Eval files removed: {_names(forecast.removed_suites)}."
    yield from _inert(forecast)


def how_to_start(result: Result | Forecast, untested: Sequence[str]) -> str:
    if all(name.endswith(" (plugin)") for name in untested):
        return ""
    changed = result.changed_skills if isinstance(result, Result) else ()
    folder = next((skill.folder or "." for skill in changed if skill.name in untested), "SKILL_DIR")
    return f"To have a model write some evals, run `caliper-ci draft {shlex.quote(folder)}`."


def _names(names: Sequence[str]) -> str:
    return listed(names, MAX_NAMES)


def _name_of(task: TaskResult) -> str:
    """For the middle of a sentence."""
    return shown_name(task.name, task.prompt).rstrip(".?!")


def _untested(result: Result | Forecast) -> Iterator[str]:
    drafted = {suite.skill for suite in result.suites if isinstance(suite, SuiteResult) and suite.drafted}
    if untested := [name for name in result.untested if name not in drafted]:
        sentence = f"Untested, for lack of evals that can run: {_names(untested)}."
        yield f"{sentence} {how_to_start(result, untested)}".rstrip()


def _not_run(result: Result | Forecast) -> Iterator[str]:
    if result.other_tools:
        files = [f"{path} ({tool})" for path, tool in result.other_tools.items()]
        yield f"Not run, being written for another tool: {listed(files, 3)}."
    if result.deleted:
        yield f"Deleted: {_names(result.deleted)}."


def _inert(result: Result | Forecast) -> Iterator[str]:
    if result.inert:
        yield f"Not run, as only metadata, license or trailing white space changed: {_names(result.inert)}."


def _acceptances(result: Result) -> Iterator[str]:
    for acceptance, skills in result.acceptances().items():
        yield f"{acceptance.by} accepted {_names(skills)}, until it changes: “{acceptance.reason}”"


def _earlier(verdict: EarlierVerdict) -> str:
    if verdict.regressed:
        return f"{verdict.head[:7]} ({verdict.regressed} regressed)"
    words = {ExitCode.BAD_INPUT: "bad input", ExitCode.NOT_MEASURED: "could not measure"}
    return f"{verdict.head[:7]} ({words.get(verdict.exit_code, 'missed a threshold')})"


def _sampling(result: Result) -> Iterator[str]:
    suites = [suite for suite in result.suites if not suite.removed]
    measured = sum(task.size for suite in suites for task in suite.tasks)
    total = sum(suite.total_tasks for suite in suites)
    if 0 < measured < total:
        sentence = f"To fit the budget, this run measured {measured} of {total} tasks."
        wanted = {suite.skill for suite in suites if not suite.accepted}
        if left_out := wanted - {suite.skill for suite in suites if suite.tasks}:
            sentence += f" Left out: {listed(sorted(left_out), 200)}."
        yield sentence


def _suite_alerts(suite: SuiteResult) -> Iterator[str]:
    if suite.regressed and suite.base and all(task.status is not Status.REGRESSED for task in suite.tasks):
        which = "the removed tasks" if suite.removed else "the suite"
        yield f"{which} got worse (success {base_to_head(suite, 'success')}), with no single task to blame."
    if suite.baseline is Baseline.BROKEN:
        yield "no baseline, because the base's SKILL.md is broken. The head ran alone."
    if edited := [_name_of(task) for task in suite.tasks if task.edit is TaskEdit.EDITED]:
        yield f"this change edits {_names(edited)}. Every attempt ran the edited version."
    if partly_graded := [f"{_name_of(t)} ({listed(t.lost_checks, 3)})" for t in suite.tasks if t.lost_checks]:
        yield f"not counted as passed, since some checks could not be graded: {listed(partly_graded, 3)}."


def _suite_background(result: Result, suite: SuiteResult) -> Iterator[str]:
    if suite.baseline is Baseline.WITHOUT_SKILL and not result.lift:
        yield "a new skill. The base ran without it, so the change shown is its lift."
    if always_failing := list(_fail_on_both_arms(suite)):
        yield f"these fail on both arms, so they cannot show a regression: {listed(always_failing, 3)}."
    if blind := suite.blind:
        counts = {
            "for the head": blind.head,
            "for the base": blind.base,
            "tied": blind.tie,
            "changed with the order": blind.split,
            "decided by checks": blind.by_checks,
            "not judged": blind.unjudged,
        }
        pairs = ", ".join(f"{count} {words}" for words, count in counts.items() if count)
        yield f"pairs in the blind comparison, by rubric {blind.rubric}: {pairs}."
    yield from suite.notes


def _fail_on_both_arms(suite: SuiteResult) -> Iterator[str]:
    for task in suite.tasks:
        if task.base is None or task.status is Status.UNMEASURED:
            continue
        if not (task.checks or task.lost_checks) and task.base.passed == task.head.passed == 0:
            yield _name_of(task)
        for check in task.checks:
            if check.base and check.base.passed == check.head.passed == 0:
                yield f"{quoted(check)} in task {_name_of(task)}"


def price_of(forecast: Forecast) -> str:
    if forecast.minutes is None:
        guess = USUAL_DOLLARS_AN_ATTEMPT
        price = f"{dollars(forecast.attempts * guess)} at a guessed {dollars(guess)} each"
    elif forecast.cost is None:
        price = f"about {duration(forecast.minutes * 60)}, going by earlier runs"
    else:
        price = f"about {dollars(forecast.cost)} and {duration(forecast.minutes * 60)}, going by earlier runs"
    most = f"{plural(forecast.max_attempts, 'attempt')} or {dollars(forecast.max_cost)}"
    sentences = [
        f"{plural(forecast.attempts, 'attempt')} if nothing looks worse: {price}.",
        f"The run stops at {most}.",
    ]
    if weak := [run for run in forecast.suites if is_weak(run)]:
        sentences.append(f"That is too little to tell: it would catch {chance_to_catch(forecast.suites)}.")
        sentences.append(remedy_for([run.needed_budget for run in weak]))
    elif chance := chance_to_catch(forecast.suites):
        sentences.append(f"It would catch {chance}.")
    return " ".join(sentences)
