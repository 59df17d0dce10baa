"""The verdict as a sentence, with the next step. The worst result sets it."""

from dataclasses import replace
from typing import NamedTuple

from caliper_ci.model import Baseline
from caliper_ci.report.changed_skills import does_not_load, lacks_evals, what_was_checked
from caliper_ci.report.left_out import any_left_out
from caliper_ci.report.lift import lift_headline
from caliper_ci.report.numbers import percent, plural
from caliper_ci.report.power import TOO_FLAKY, budget_that_would_do, chance_to_catch, is_weak
from caliper_ci.results.result import Forecast, Result, Status, TaskResult, ThresholdState, Verdict, Waiting
from caliper_ci.text.shorten import listed

MAX_NAMES = 3
PASSED = "✅"
MEND = "Mend the skill, or edit the task if the new behaviour is intended."
NOT_GATED = "The check passes, because `regressions: fail` is not set."


class Headline(NamedTuple):
    symbol: str
    sentence: str
    next_step: str = ""


def headline(result: Result) -> Headline:
    """A run in which a task lost a check gets no tick, whatever else it shows."""
    found = _by_changed_skills(result) or _by_drafts(result) or _by_verdict(_without_drafts(result))
    suites = [suite for suite in result.suites if not suite.accepted]
    partly_graded = sum(bool(task.lost_checks) for suite in suites for task in suite.tasks)
    if found.symbol != PASSED or not partly_graded:
        return found
    sentence = f"{found.sentence}, but {plural(partly_graded, 'task')} could be graded only in part"
    return Headline("⚪", sentence, found.next_step)


def _by_changed_skills(result: Result) -> Headline | None:
    """The headline for a skill that does not load, or has to have evals. None where another matters more."""
    skills, own = result.changed_skills, _without_drafts(result)
    broken, untested = does_not_load(skills), lacks_evals(skills)
    if result.verdict in (Verdict.BAD_INPUT, Verdict.CANCELLED) or not (broken or untested):
        return None
    if _regression(own) or _missed_bar(own):
        return None
    if any("regressions" in skill.missed for skill in skills if skill.fails):
        found = Headline("❌", broken, "Mend the line below.")
    elif untested:
        found = Headline("❌", untested, "Add some, or have `caliper-ci draft DIR` write a start.")
    elif result.verdict is Verdict.WORSE:
        found = Headline("⚠️", broken, NOT_GATED)
    else:
        return None
    if result.verdict is Verdict.NOT_MEASURED:
        return found._replace(sentence=f"{found.sentence}, and part of the run could not be measured")
    return found


def _without_drafts(result: Result) -> Result:
    return replace(result, suites=tuple(suite for suite in result.suites if not suite.drafted))


def _by_drafts(result: Result) -> Headline | None:
    """Nobody has read drafted evals, so they earn no tick. They lead only if the others have no news."""
    own = _without_drafts(result)
    drafts = replace(result, suites=tuple(suite for suite in result.suites if suite.drafted))
    if result.verdict is Verdict.WORSE and not _regression(own):
        sentence = f"On drafted evals, {_regression(drafts).replace('This', 'this', 1)}"
        return Headline("⚠️", sentence, "A model wrote them, so they never fail the check.")
    if result.verdict is not Verdict.PASSED or own.suites:
        return None
    found = _all_clear(drafts)
    sentence = f"On drafted evals: {found.sentence[0].lower()}{found.sentence[1:]}"
    return Headline("⚪", sentence, what_was_checked(result.changed_skills))


def _by_verdict(result: Result) -> Headline:
    if result.lift and result.verdict not in (Verdict.BAD_INPUT, Verdict.CANCELLED):
        return Headline(*lift_headline(result.lift))
    if result.versus and (difference := _a_against_b(result)):
        return difference
    bad_news = _regression(result) or _missed_bar(result)
    match result.verdict:
        case Verdict.BAD_INPUT:
            return Headline("❌", f"Could not run: {plural(len(result.problems), 'problem')} to fix")
        case Verdict.CANCELLED:
            return Headline("⚪", f"Cancelled after {plural(result.attempts, 'attempt')}: no verdict")
        case Verdict.NOT_MEASURED if bad_news:
            return Headline("❌", f"{bad_news}, and part of the run could not be measured", MEND)
        case Verdict.NOT_MEASURED:
            return Headline("⚠️", "Could not measure this change", "This is no verdict on the skill.")
        case Verdict.FAILED:
            return Headline("❌", bad_news, MEND)
        case Verdict.WORSE:
            return Headline("⚠️", bad_news, NOT_GATED)
        case Verdict.HELD:
            waiting = result.waiting or Waiting(why="", plan=Forecast())
            skills = sorted({run.skill for run in waiting.plan.suites})
            return Headline("⏸️", f"Not run yet: the evals of {listed(skills, MAX_NAMES)}", waiting.why)
        case Verdict.ACCEPTED:
            names = sorted({acceptance.by for acceptance in result.acceptances()})
            accepted = f"Accepted by {listed(names, MAX_NAMES)}"
            if weak := _too_little_to_tell(result):
                return weak._replace(sentence=f"{accepted}. {weak.sentence}")
            return Headline(PASSED, accepted)
        case Verdict.NOTHING_TO_RUN if result.untested:
            sentence = f"Not tested: no evals can run for {listed(result.untested, MAX_NAMES)}"
            return Headline("⚪", sentence, what_was_checked(result.changed_skills))
        case Verdict.NOTHING_TO_RUN:
            return Headline("⚪", "Nothing to measure" if has_news(result) else "No skill changed")
        case Verdict.PASSED:
            return _all_clear(result)


def has_news(result: Result) -> bool:
    """Whether there is anything to say beyond "no skill changed"."""
    skills = result.untested + result.deleted + result.inert
    evals = (*result.removed_suites, *result.skipped, *result.unused, *result.other_tools)
    findings = any(skill.warnings for skill in result.changed_skills)
    return (
        result.verdict is not Verdict.NOTHING_TO_RUN
        or bool(skills or evals or findings)
        or any_left_out(result.notes)
    )


def _a_against_b(result: Result) -> Headline | None:
    """The headline of a `versus` run, or None where the usual one says more."""
    symbols = {Verdict.PASSED: PASSED, Verdict.WORSE: "⚠️", Verdict.FAILED: "❌"}
    if result.problems or result.verdict not in symbols:
        return None
    moves = []
    if any(suite.regressed for suite in result.suites):
        moves.append(f"worse {_extent(result, Status.REGRESSED)}")
    if any(suite.improved for suite in result.suites):
        moves.append(f"better {_extent(result, Status.IMPROVED)}")
    if moves:
        return Headline(symbols[result.verdict], f"Against A, B is {' and '.join(moves)}")
    if result.verdict is Verdict.PASSED and _all_clear(result).symbol == PASSED:
        return Headline("⚪", "No confirmed difference between A and B")
    return None


def _extent(result: Result, status: Status) -> str:
    count = result.count_unaccepted(status)
    return f"on {plural(count, 'task')}" if count else "overall"


def _regression(result: Result) -> str:
    if regressed := result.count_unaccepted(Status.REGRESSED):
        return f"This change makes {plural(regressed, 'task')} worse"
    if dropped := [suite.skill for suite in result.suites if suite.regressed and not suite.accepted]:
        return f"This change makes {listed(dropped, MAX_NAMES)} worse overall"
    return ""


def _missed_bar(result: Result) -> str:
    missed = [(s, bar) for s in result.suites for bar in s.thresholds if bar.state is ThresholdState.MISSED]
    if not missed:
        return ""
    if len(missed) > 1:
        return f"This change misses {len(missed)} thresholds"
    suite, bar = missed[0]
    if isinstance(bar.bar, float) and isinstance(bar.measured, float):
        return f"{suite.skill} misses `{bar.name}`: {percent(bar.measured)} against {percent(bar.bar)}"
    return f"{suite.skill} misses `{bar.name}`: {bar.bar} passed {bar.measured}"


def _all_clear(result: Result) -> Headline:
    """The headline of a run that passed. It is green only if the change was really tested."""
    suites = [suite for suite in result.suites if suite.tasks]
    if any(suite.judge_unproven for suite in suites):
        return Headline("⚪", "Not tested: the judge has not shown that it can fail a wrong answer")
    compared = [suite for suite in suites if suite.baseline.is_run]
    if not compared:
        why = "No baseline" if any(s.baseline is Baseline.BROKEN for s in suites) else "Nothing to compare"
        head_scores = [f"{percent(suite.head.success)} on {suite.skill}" for suite in suites]
        return Headline("⚪", f"{why}: the head scores {listed(head_scores, MAX_NAMES)}")
    first = compared[0]
    if len(compared) == 1 and first.baseline is Baseline.WITHOUT_SKILL and first.base:
        symbol = PASSED if (first.delta or 0) > 0 else "⚪"
        scores = f"{percent(first.head.success)}, against {percent(first.base.success)} without it"
        if first.delta is None:
            scores = f"{percent(first.head.success)}, with too few attempts without it to compare"
        return Headline(symbol, f"The new skill {first.skill} scores {scores}")
    if result.unread_files and not result.read_files:
        return Headline("⚪", "Not tested: no attempt read the changed files")
    tasks = [task for suite in compared for task in suite.tasks]
    tallies = [arm for task in tasks for arm in (task.base, task.head) if arm]
    if not any(arm.passed or arm.incomplete or (arm.checks and arm.checks.passed) for arm in tallies):
        return Headline("⚪", "Not tested: every check fails on both arms")
    if weak := _too_little_to_tell(result):
        return weak
    chance = chance_to_catch(result.suites)
    return Headline(PASSED, _no_regression(result, tasks), chance and f"This run would have caught {chance}.")


def _too_little_to_tell(result: Result) -> Headline | None:
    suites = [suite for suite in result.suites if not suite.accepted]
    weak = [suite for suite in suites if is_weak(suite)]
    if not weak:
        return None
    chance = f"No regression was confirmed, but this run would have caught {chance_to_catch(suites)}."
    if budget := budget_that_would_do([suite.needed_budget for suite in weak]):
        return Headline("⚪", f"Measured too little to tell: it would take {budget}", chance)
    return Headline("⚪", "Measured too little to tell, whatever the budget", f"{chance} {TOO_FLAKY}")


def _fails_with_no_base(task: TaskResult) -> bool:
    return task.base is None and task.status is Status.UNCONFIRMED


def _no_regression(result: Result, compared: list[TaskResult]) -> str:
    measured = sum(task.size for task in compared if task.status is not Status.UNMEASURED)
    total = sum(suite.total_tasks for suite in result.suites if suite.baseline.is_run)
    scope = plural(total, "task") if measured == total else f"the {measured} of {total} tasks measured"
    if improved := result.count_unaccepted(Status.IMPROVED):
        scope += f", and {improved} improved"
    if any((task.delta or 0) < 0 or _fails_with_no_base(task) for task in compared):
        return f"No confirmed regression in {scope}"
    return f"No regression in {scope}"
