"""Each arm's figures, and the skill's lift over the others. They come from planned draws alone."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median, quantiles, variance

from caliper_ci.gate.draws import Attempts
from caliper_ci.gate.trends import tokens
from caliper_ci.model import BASE, CHECKLIST, HEAD, Attempt, Task
from caliper_ci.results.lift import ArmFigures, Estimate, LiftGroup, Triggering
from caliper_ci.stages import MeasuredSuite
from caliper_ci.verdict.counts import mean_of_known, precision_and_recall

RESAMPLES = 4000
SEED = 0
TYPE_TAG = re.compile(r"\[type:\s*([^\]]+)\]")
LANGUAGE_TAG = re.compile(r"\[lang:\s*([^\]]+)\]")


@dataclass(frozen=True)
class SampledTask:
    """One task on one agent."""

    model: str
    spec: str
    task: Task
    rounds: Sequence[Attempts]
    held_out: bool

    @property
    def task_type(self) -> str:
        if self.held_out:
            return "held out"
        return _tag(TYPE_TAG, self.task) or self.task.kind or "untagged"

    @property
    def language(self) -> str:
        return _tag(LANGUAGE_TAG, self.task) or self.task.language

    def attempts(self, arm: str) -> list[Attempt]:
        return [attempts[arm] for attempts in self.rounds]

    def rate(self, arm: str) -> float:
        return fmean(attempts[arm].passed for attempts in self.rounds)


def sampled_tasks(suites: Sequence[MeasuredSuite]) -> list[SampledTask]:
    sampled = []
    for planned, gate in suites:
        model, spec = str(planned.engine), planned.suite.path
        for log in gate.logs:
            if log.planned:
                held_out = log.task.name in planned.held_out
                sampled.append(SampledTask(model, spec, log.task, log.planned, held_out))
    return sampled


def _tag(pattern: re.Pattern[str], task: Task) -> str:
    found = pattern.search(task.name)
    return found[1].strip() if found else ""


def lift_groups(sampled: Sequence[SampledTask]) -> Iterator[LiftGroup]:
    """The first group holds all graded tasks. Then come each agent's, and each type's on each agent."""
    graded = [entry for entry in sampled if entry.task.checks]
    models = list(dict.fromkeys(entry.model for entry in graded))
    has_types = len({entry.task_type for entry in graded}) > 1
    if len(models) > 1:
        yield _group(graded, None, None)
    for model in models:
        own = [entry for entry in graded if entry.model == model]
        yield _group(own, model, None)
        if has_types:
            for task_type in sorted({entry.task_type for entry in own}):
                yield _group([entry for entry in own if entry.task_type == task_type], model, task_type)


def _group(entries: Sequence[SampledTask], model: str | None, task_type: str | None) -> LiftGroup:
    # A task that ran on several agents is still one task, or the interval would be too narrow.
    by_task = defaultdict(list)
    for entry in entries:
        by_task[entry.spec, entry.task.name].append(entry)
    arms = [arm for arm in (BASE, CHECKLIST, HEAD) if arm in entries[0].rounds[0]]
    rates = {arm: [fmean(entry.rate(arm) for entry in same) for same in by_task.values()] for arm in arms}
    return LiftGroup(
        model=model,
        task_type=task_type,
        tasks=len(by_task),
        arms={arm: _figures(rates[arm], entries, arm) for arm in arms},
        over={
            arm: estimate([own - other for own, other in zip(rates[HEAD], rates[arm], strict=True)])
            for arm in arms
            if arm != HEAD
        },
    )


def _figures(rates: Sequence[float], entries: Sequence[SampledTask], arm: str) -> ArmFigures:
    attempts = [attempts[arm] for entry in entries for attempts in entry.rounds]
    return ArmFigures(
        mean=_rounded(fmean(rates)),
        median=_rounded(median(rates)),
        variance=_rounded(variance(rates)) if len(rates) > 1 else None,
        failure_rate=_rounded(fmean(not attempt.passed for attempt in attempts)),
        tokens=mean_of_known(map(tokens, attempts)),
        attempts=len(attempts),
    )


def estimate(differences: Sequence[float]) -> Estimate:
    """The mean over tasks, with a percentile bootstrap that resamples them."""
    lift, count = _rounded(fmean(differences)), len(differences)
    if count < 2:
        return Estimate(lift=lift)
    rng, ordered = random.Random(SEED), sorted(differences)
    means = [sum(rng.choices(ordered, k=count)) / count for _ in range(RESAMPLES)]
    low, *_, high = quantiles(means, n=40, method="inclusive")
    return Estimate(lift=lift, low=_rounded(low), high=_rounded(high))


def triggering(sampled: Sequence[SampledTask], folder: str) -> Iterator[Triggering]:
    """Precision and recall of loading on each agent: over all tasks, and in each tagged language."""
    groups: dict[tuple[str, str | None], list[tuple[Task, Sequence[Attempt]]]] = defaultdict(list)
    for entry in sampled:
        groups[entry.model, None].append((entry.task, entry.attempts(HEAD)))
        trigger = entry.task.trigger
        if entry.language and trigger and folder in trigger.required | trigger.forbidden:
            groups[entry.model, entry.language].append((entry.task, entry.attempts(HEAD)))
    for (model, language), tasks in groups.items():
        precision, recall = precision_and_recall(folder, tasks)
        yield Triggering(model=model, language=language, precision=precision, recall=recall)


def _rounded(value: float) -> float:
    return round(value, 6) + 0.0  # never -0.0
