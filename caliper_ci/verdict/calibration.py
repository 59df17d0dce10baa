"""The tasks and checks of a suite that tell little about its skill."""

from collections.abc import Callable, Iterator, Sequence

from caliper_ci.model import BASE, HEAD, NO_ANSWER
from caliper_ci.results.lift import Calibration
from caliper_ci.verdict.lift_figures import Screened
from caliper_ci.verdict.task_result import check_passes, mean_of_known


def calibrate(screened: Sequence[Screened], folder: str) -> Calibration:
    several = len({entry.model for entry in screened}) > 1

    def listed(findings: Callable[[Screened], Iterator[str]]) -> tuple[str, ...]:
        found = [(entry, detail) for entry in screened for detail in findings(entry)]
        hidden = sum(entry.held_out for entry, _ in found)
        named = [
            f"{e.task.name}{detail}{f' on {e.model}' * several}" for e, detail in found if not e.held_out
        ]
        return (*named, *([f"{hidden} among the held-out tasks"] if hidden else []))

    def passes_without(entry: Screened) -> Iterator[str]:
        if entry.task.checks and entry.rate(BASE) == 1:
            yield ""

    def never_loads(entry: Screened) -> Iterator[str]:
        trigger = entry.task.trigger
        wanted = trigger is None or folder in trigger.required
        if wanted and not any(folder in attempts[HEAD].loaded for attempts in entry.rounds):
            yield ""

    def pass_on_nothing(entry: Screened) -> Iterator[str]:
        for index, check in enumerate(entry.task.checks):
            if 2 * check_passes(entry.rounds, NO_ANSWER, index) > len(entry.rounds):
                yield f": “{check.name}”"

    def never_pass(entry: Screened) -> Iterator[str]:
        for index, check in enumerate(entry.task.checks):
            if not check_passes(entry.rounds, BASE, index) + check_passes(entry.rounds, HEAD, index):
                yield f": “{check.name}”"

    def is_flaky(entry: Screened) -> Iterator[str]:
        if 0 < entry.rate(HEAD) < 1:
            yield f" ({sum(attempts[HEAD].passed for attempts in entry.rounds)}/{len(entry.rounds)})"

    # A probe is cut short, so it is a guide to the price only if there is nothing else.
    priced = [entry for entry in screened if entry.task.checks] or screened
    attempts = [attempts[HEAD] for entry in priced for attempts in entry.rounds]
    return Calibration(
        pass_without_skill=listed(passes_without),
        never_load=listed(never_loads),
        pass_on_empty_answer=listed(pass_on_nothing),
        never_pass=listed(never_pass),
        flaky=listed(is_flaky),
        attempt_seconds=mean_of_known(attempt.seconds for attempt in attempts),
        attempt_cost=mean_of_known(attempt.cost for attempt in attempts),
    )
