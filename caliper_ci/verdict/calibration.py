"""The tasks and checks of a suite that tell little about its skill, for `lift --calibrate`."""

from collections.abc import Sequence

from caliper_ci.model import BASE, HEAD, NO_ANSWER
from caliper_ci.results.lift import Calibration
from caliper_ci.verdict.counts import check_passes, mean_of_known
from caliper_ci.verdict.lift_figures import SampledTask

Finding = tuple[SampledTask, str]
"""A task, and the words that follow its name in the list."""


def calibrate(sampled: Sequence[SampledTask], folder: str) -> Calibration:
    pass_without_skill: list[Finding] = []
    never_load: list[Finding] = []
    pass_on_empty_answer: list[Finding] = []
    never_pass: list[Finding] = []
    flaky: list[Finding] = []
    for entry in sampled:
        task, rounds = entry.task, entry.rounds
        if task.checks and entry.rate(BASE) == 1:
            pass_without_skill.append((entry, ""))
        should_load = task.trigger is None or folder in task.trigger.required
        if should_load and not any(folder in attempts[HEAD].loaded for attempts in rounds):
            never_load.append((entry, ""))
        empty_answers = [attempts[NO_ANSWER] for attempts in rounds if NO_ANSWER in attempts]
        for index, check in enumerate(task.checks):
            if 2 * check_passes(empty_answers, index) > len(rounds):
                pass_on_empty_answer.append((entry, f": “{check.name}”"))
            if check_passes(entry.attempts(BASE) + entry.attempts(HEAD), index) == 0:
                never_pass.append((entry, f": “{check.name}”"))
        passes = sum(attempts[HEAD].passed for attempts in rounds)
        if 0 < passes < len(rounds):
            flaky.append((entry, f" ({passes}/{len(rounds)})"))

    names_model = len({entry.model for entry in sampled}) > 1
    # A probe is cut short, so it is a guide to the price only if there is nothing else.
    priced = [entry for entry in sampled if entry.task.checks] or sampled
    heads = [attempts[HEAD] for entry in priced for attempts in entry.rounds]
    return Calibration(
        pass_without_skill=_listed(pass_without_skill, names_model=names_model),
        never_load=_listed(never_load, names_model=names_model),
        pass_on_empty_answer=_listed(pass_on_empty_answer, names_model=names_model),
        never_pass=_listed(never_pass, names_model=names_model),
        flaky=_listed(flaky, names_model=names_model),
        attempt_seconds=mean_of_known(attempt.seconds for attempt in heads),
        attempt_cost=mean_of_known(attempt.cost for attempt in heads),
    )


def _listed(findings: Sequence[Finding], *, names_model: bool) -> tuple[str, ...]:
    lines = []
    for entry, detail in findings:
        if not entry.held_out:
            model = f" on {entry.model}" if names_model else ""
            lines.append(f"{entry.task.name}{detail}{model}")
    if hidden := len(findings) - len(lines):
        lines.append(f"{hidden} among the held-out tasks")
    return tuple(lines)
