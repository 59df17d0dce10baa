"""What keeps a skill from being labelled `stable`."""

from collections.abc import Iterator, Sequence

from caliper_ci.model import BASE, CHECKLIST
from caliper_ci.results.lift import Lift, LiftVerdict
from caliper_ci.results.result import SuiteResult, ThresholdState

LEAST_TASKS = 5
LEAST_TRIGGERING = 0.9
BASELINES = {BASE: "the baseline", CHECKLIST: "the checklist"}


def failed_gates(lift: Lift, suites: Sequence[SuiteResult]) -> Iterator[str]:
    if lift.verdict is not LiftVerdict.PASS:
        yield "the verdict is not PASS"
    whole = lift.groups[0] if lift.groups else None
    if whole is None or whole.tasks < LEAST_TASKS:
        yield f"fewer than {LEAST_TASKS} graded tasks were measured"
    for figures in lift.triggering:
        where = f" on {figures.model}" + (f", in {figures.language}" if figures.language else "")
        for name, value in (("precision", figures.precision), ("recall", figures.recall)):
            if value is None:
                yield f"trigger {name} was not measured{where}"
            elif value < LEAST_TRIGGERING:
                yield f"trigger {name} is {value:.3g}{where}, under {LEAST_TRIGGERING}"
    bars = (bar for suite in suites for bar in suite.thresholds if bar.name == "must_pass")
    if any(bar.state is not ThresholdState.MET for bar in bars):
        yield "a `must_pass` task did not pass"
    if whole and CHECKLIST not in whole.over:
        yield "there is no checklist arm"
    by_agent = {group.model: group for group in lift.groups if group.model and not group.task_type}
    for model in dict.fromkeys(suite.model for suite in suites) if whole else ():
        if model not in by_agent:
            yield f"no graded task was measured on {model}"
        for arm, over in by_agent[model].over.items() if model in by_agent else ():
            if over.lift <= 0:
                yield f"lift over {BASELINES[arm]} is not positive on {model}"
    if whole and (whole.over[BASE].low or 0) <= 0:
        yield "the interval does not exclude zero"
