"""A suite's rates in words. They come from fewer attempts than its tasks' rows count, and say so."""

from collections.abc import Iterator

from caliper_ci.report.numbers import percent, plural
from caliper_ci.report.rows import label
from caliper_ci.results.result import Result, SuiteResult


def base_to_head(suite: SuiteResult, rate: str) -> str:
    """As in "90% → 60%". The base is left out if it ran on other tasks, as the two would not compare."""
    head = getattr(suite.head, rate)
    if suite.base is None or not has_the_same_tasks(suite) or getattr(suite.base, rate) is None:
        return percent(head)
    return f"{percent(getattr(suite.base, rate))} → {percent(head)}"


def has_the_same_tasks(suite: SuiteResult) -> bool:
    return suite.base is not None and suite.base.tasks == suite.head.tasks


def scores(result: Result) -> Iterator[str]:
    """A line for each suite whose format has figures of its own, such as precision and recall."""
    for suite in result.suites:
        names = {}
        if suite.format == "trigger":
            names = {"precision": "precision", "recall": "recall"}
        elif suite.checks_first:
            names = {"checks": "checks passed"}
        arms = [arm for arm in (suite.base, suite.head) if arm]
        known = [rate for rate in names if any(getattr(arm, rate) is not None for arm in arms)]
        if known and not suite.removed:
            figures = [f"{names[rate]} {base_to_head(suite, rate)}" for rate in known]
            scope = f", in the {plural(suite.head.attempts, 'attempt')} planned in advance"
            yield f"{label(result, suite)}: {', '.join(figures)}{scope if _later_attempts(suite) else ''}"


def which_attempts(result: Result, headline: str) -> str:
    """What the rates in the headline and the thresholds are of, unless the tasks' rows add up to them."""
    is_about_all = result.lift is not None or "%" in headline
    suites = [suite for suite in result.suites if is_about_all or _has_a_rate_threshold(suite)]
    in_rates = sum(suite.head.attempts for suite in suites)
    later = sum(map(_later_attempts, suites))
    if not later:
        return ""
    return (
        f"Percentages are means over tasks, from the {plural(in_rates, 'attempt')} on this change that were "
        f"planned in advance. The counts of single tasks include {later:,} more, "
        "such as those that checked a failure."
    )


def _has_a_rate_threshold(suite: SuiteResult) -> bool:
    return any(bar.name == "must_pass" or isinstance(bar.measured, float) for bar in suite.thresholds)


def _later_attempts(suite: SuiteResult) -> int:
    """Results of earlier releases do not say how many attempts their rates are of."""
    return sum(task.head.usable for task in suite.tasks) - suite.head.attempts if suite.head.attempts else 0
