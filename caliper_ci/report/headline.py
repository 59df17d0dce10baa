"""The verdict as a sentence, with the next step. The worst result sets it."""

from typing import NamedTuple

from caliper_ci.model import Baseline
from caliper_ci.report.lift import lift_headline
from caliper_ci.report.numbers import first_few, percent, plural
from caliper_ci.results.result import Result, Status, SuiteResult, ThresholdState, Verdict

MEND = "Mend the skill, or edit the task if the new behaviour is intended."


class Headline(NamedTuple):
    symbol: str
    sentence: str
    next_step: str = ""


def headline(result: Result) -> Headline:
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
            return Headline("⚠️", bad_news, "The check passes, because `regressions: fail` is not set.")
        case Verdict.HELD:
            skills = sorted({run.skill for run in result.waiting.plan.suites}) if result.waiting else []
            why = result.waiting.why if result.waiting else ""
            return Headline("⏸️", f"Not run yet: the evals of {_listed(skills)}", why)
        case Verdict.ACCEPTED:
            names = sorted({suite.accepted.by for suite in result.suites if suite.accepted})
            return Headline("✅", f"Accepted by {_listed(names)}")
        case Verdict.NOTHING_TO_RUN:
            return _nothing_ran(result)
        case Verdict.PASSED:
            return _all_clear(result)


def _a_against_b(result: Result) -> Headline | None:
    """None where the usual sentence says more."""
    if result.problems or result.verdict not in (Verdict.PASSED, Verdict.WORSE, Verdict.FAILED):
        return None
    moves = [
        f"{word} on {plural(count, 'task')}"
        if (count := result.count_unaccepted(status))
        else f"{word} overall"
        for word, status, flagged in (
            ("worse", Status.REGRESSED, any(suite.regressed for suite in result.suites)),
            ("better", Status.IMPROVED, any(suite.improved for suite in result.suites)),
        )
        if flagged
    ]
    if moves:
        symbol = "❌" if result.exit_code else "⚠️" if result.verdict is Verdict.WORSE else "✅"
        return Headline(symbol, f"Against A, B is {' and '.join(moves)}")
    is_clear = result.verdict is Verdict.PASSED and _all_clear(result).symbol == "✅"
    return Headline("⚪", "No confirmed difference between A and B") if is_clear else None


def _regression(result: Result) -> str:
    if regressed := result.count_unaccepted(Status.REGRESSED):
        return f"This change makes {plural(regressed, 'task')} worse"
    dropped = [suite.skill for suite in result.suites if suite.regressed and not suite.accepted]
    return f"This change makes {_listed(dropped)} worse overall" if dropped else ""


def _missed_bar(result: Result) -> str:
    missed = [(s, bar) for s in result.suites for bar in s.thresholds if bar.state is ThresholdState.MISSED]
    if len(missed) != 1:
        return f"This change misses {len(missed)} thresholds" if missed else ""
    suite, bar = missed[0]
    if isinstance(bar.bar, float) and isinstance(bar.measured, float):
        return f"{suite.skill} misses `{bar.name}`: {percent(bar.measured)} against {percent(bar.bar)}"
    return f"{suite.skill} misses `{bar.name}`: {bar.bar} passed {bar.measured}"


def _nothing_ran(result: Result) -> Headline:
    if result.untested:
        return Headline("⚪", f"Not tested: no evals can run for {_listed(list(result.untested))}")
    return Headline("⚪", "Nothing to measure" if has_news(result) else "No skill changed")


def _all_clear(result: Result) -> Headline:
    suites = [suite for suite in result.suites if suite.tasks]
    if any(suite.judge_unproven for suite in suites):
        return Headline("⚪", "Not tested: the judge has not shown that it can fail a wrong answer")
    compared = [suite for suite in suites if suite.baseline.is_run]
    if not compared:
        why = "No baseline" if any(s.baseline is Baseline.BROKEN for s in suites) else "Nothing to compare"
        return Headline("⚪", f"{why}: the head scores {_listed([_score(suite) for suite in suites])}")
    if len(compared) == 1 and (new := compared[0]).baseline is Baseline.WITHOUT_SKILL and new.base:
        scores = f"{percent(new.head.success)}, against {percent(new.base.success)} without it"
        return Headline("✅" if (new.delta or 0) > 0 else "⚪", f"The new skill {new.skill} scores {scores}")
    if result.unread_files and not result.read_files:
        return Headline("⚪", "Not tested: no attempt read the changed files")
    tallies = [arm for suite in compared for task in suite.tasks for arm in (task.base, task.head) if arm]
    if not any(arm.passed or (arm.checks and arm.checks.passed) for arm in tallies):
        return Headline("⚪", "Not tested: every check fails on both arms")
    measured = sum(t.size for suite in compared for t in suite.tasks if t.status is not Status.UNMEASURED)
    total = sum(suite.total_tasks for suite in result.suites if suite.baseline.is_run)
    scope = plural(total, "task") if measured == total else f"the {measured} of {total} tasks measured"
    dipped = any((task.delta or 0) < 0 for suite in compared for task in suite.tasks)
    improved = result.count_unaccepted(Status.IMPROVED)
    gain = f", and {improved} improved" if improved else ""
    return Headline("✅", f"No {'confirmed ' * dipped}regression in {scope}{gain}")


def has_news(result: Result) -> bool:
    """Whether there is anything to say beyond "no skill changed"."""
    listed = (
        result.untested,
        result.deleted,
        result.inert,
        result.removed_suites,
        result.skipped,
        result.other_tools,
    )
    return result.verdict is not Verdict.NOTHING_TO_RUN or any(listed)


def _score(suite: SuiteResult) -> str:
    return f"{percent(suite.head.success)} on {suite.skill}"


def _listed(names: list[str]) -> str:
    return first_few(names, 3)
