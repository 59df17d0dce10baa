"""What keeps a skill from being labelled `stable`."""

from collections.abc import Iterator, Sequence

from caliper_ci.model import BASE, CHECKLIST
from caliper_ci.results.lift import LiftGroup, LiftVerdict, Triggering
from caliper_ci.results.result import SuiteResult, ThresholdState

LEAST_TASKS = 5
LEAST_TRIGGERING = 0.9
ARM_NAMES = {BASE: "the baseline", CHECKLIST: "the checklist"}


def failed_gates(
    verdict: LiftVerdict,
    groups: Sequence[LiftGroup],
    loading: Sequence[Triggering],
    suites: Sequence[SuiteResult],
) -> Iterator[str]:
    """Each condition for the label that is not met, as a phrase. The first group holds every task."""
    if verdict is not LiftVerdict.PASS:
        yield "the verdict is not PASS"
    if not groups or groups[0].tasks < LEAST_TASKS:
        yield f"fewer than {LEAST_TASKS} graded tasks were measured"
    for figures in loading:
        yield from _weak_triggering(figures)
    if any(task.lost_checks for suite in suites for task in suite.tasks):
        yield "some checks could not be graded"
    must_pass = [bar for suite in suites for bar in suite.thresholds if bar.name == "must_pass"]
    if any(bar.state is not ThresholdState.MET for bar in must_pass):
        yield "a `must_pass` task did not pass"
    if groups:
        yield from _weak_lift(groups, list(dict.fromkeys(suite.model for suite in suites)))


def _weak_triggering(figures: Triggering) -> Iterator[str]:
    where = f"on {figures.model}, in {figures.language}" if figures.language else f"on {figures.model}"
    for name, value in (("precision", figures.precision), ("recall", figures.recall)):
        if value is None:
            yield f"trigger {name} was not measured {where}"
        elif value < LEAST_TRIGGERING:
            yield f"trigger {name} is {value:.3g} {where}, under {LEAST_TRIGGERING}"


def _weak_lift(groups: Sequence[LiftGroup], models: Sequence[str]) -> Iterator[str]:
    if CHECKLIST not in groups[0].over:
        yield "there is no checklist arm"
    by_model = {group.model: group for group in groups if not group.task_type}
    for model in models:
        if model not in by_model:
            yield f"no graded task was measured on {model}"
            continue
        for arm, estimate in by_model[model].over.items():
            if estimate.lift <= 0:
                yield f"lift over {ARM_NAMES[arm]} is not positive on {model}"
    low = groups[0].over[BASE].low
    if low is None or low <= 0:
        yield "the interval does not exclude zero"
