"""One suite's gate: a state machine that asks for pairs of attempts and takes their outcomes."""

import random
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from caliper_ci.faults import Fault
from caliper_ci.gate.e_values import CONVINCING, FADED, STRONG, Evidence
from caliper_ci.gate.pair_outcomes import Metric, Moves, compare, is_worth_repeating, metrics_of
from caliper_ci.gate.trends import Measure, Trend
from caliper_ci.model import BASE, HEAD, Attempt, Outcome, Task

MAX_CONFIRMING_PAIRS = 24
TRIES_PER_PAIR = 3
LEAST_URGENT = 1e-30

Attempts = Mapping[str, Attempt]
"""The attempts of one pair, by arm."""


class Slot(NamedTuple):
    """A screening pair to run. Across suites, the lowest rank goes first."""

    rank: int
    task: int
    tries: int = 0


class Pair(NamedTuple):
    number: int
    """The pair's place in the suite's launch order."""
    task: int
    arms: tuple[str, ...]
    """The arms, in the order in which to start them."""
    slot: Slot | None
    """The screening slot that the pair fills, or None for a confirming pair."""


@dataclass
class TaskLog:
    """Every pair that one task has run."""

    task: Task
    metrics: tuple[Metric, ...]
    planned: int = 0
    screening: list[Attempts] = field(default_factory=list)
    confirming: list[Attempts] = field(default_factory=list)
    void: list[Attempts] = field(default_factory=list)
    lost: int = 0
    """Screening pairs that stayed void."""
    running: int = 0
    void_in_a_row: int = 0
    fruitless_in_a_row: int = 0
    """Pairs that were void, or timed out on every arm."""

    @property
    def pairs(self) -> list[Attempts]:
        """The pairs that were not void."""
        return self.screening + self.confirming

    @property
    def cached(self) -> int:
        return sum([attempt.cached for pair in self.screening for attempt in pair.values()])

    @property
    def outage(self) -> Fault | None:
        """The latest fault, if half or more of its screening pairs stayed void."""
        if not self.void or self.lost < len(self.screening):
            return None
        return next(attempt.fault for attempt in self.void[-1].values() if attempt.fault)


class SuiteGate:
    def __init__(
        self,
        tasks: Sequence[Task],
        slots: Iterable[Slot],
        rng: random.Random,
        *,
        compared: bool = True,
        suites: int = 1,
        confirm_gains: bool = False,
        fail_fast: int = 0,
        cost_limits: Mapping[Measure, float] | None = None,
        controls: Sequence[str] = (),
        proves_lift: bool = False,
        confirms: bool = True,
    ) -> None:
        """`suites` is how many are gated for this commit; they share the chance of a false alarm.

        `controls` are further arms for the screening of graded tasks. With `proves_lift`, activation is no
        gain, since an arm without the skill cannot load it, and one proven gain is enough.
        """
        self.controls, self.proves_lift, self.confirms = tuple(controls), proves_lift, confirms
        self.logs = [TaskLog(task, metrics_of(task)) for task in tasks]
        self.compared = compared
        self._slots = deque(slots)
        for slot in self._slots:
            self.logs[slot.task].planned += 1
        metrics = list(dict.fromkeys(metric for log in self.logs if log.planned for metric in log.metrics))
        self.losses = Evidence(metrics, CONVINCING * suites)
        gainful = [metric for metric in metrics if not (proves_lift and metric is Metric.ACTIVATION)]
        self.gains = Evidence(gainful, CONVINCING * suites) if confirm_gains or proves_lift else None
        limits = (cost_limits or {}).items()
        self.trends = {measure: Trend(measure, limit, CONVINCING * suites) for measure, limit in limits}
        self._rng, self._fail_fast = rng, fail_fast
        self._launched = self._counted = 0
        self._finished: dict[int, tuple[Pair, Attempts]] = {}
        self.screened = False

    def next_slot(self) -> Slot | None:
        return self._slots[0] if self._slots else None

    def start_screening(self) -> Pair:
        slot = self._slots.popleft()
        return self._launch(slot.task, slot)

    def end_screening(self) -> None:
        """Give up the pairs not yet started, for lack of budget."""
        self._drop_slots(lambda slot: True)
        self._pick_suspects_when_screened()

    def most_urgent(self) -> tuple[float, int] | None:
        """The urgency and index of the task that should get the next confirming pair."""
        if not self.confirms:
            return None
        running = self._launched - self._counted
        wishes = [
            (self.losses.urgency(task, self.logs[task].running, running), task)
            for task in self.losses.suspects
        ]
        # Whatever budget there is goes to regressions first, then to costs, and last to gains.
        for trend in self.trends.values():
            if trend.is_open and trend.suspect is not None and not self.logs[trend.suspect].running:
                wishes.append((FADED / 2, trend.suspect))
        if self.gains and not (self.proves_lift and self.gains.flagged):
            for task in self.gains.suspects:
                if self.gains.urgency(task, self.logs[task].running, running):
                    wishes.append((LEAST_URGENT, task))
        possible = [(urgency, task) for urgency, task in wishes if urgency and self._may_confirm(task)]
        return max(possible, default=None)

    def start_confirming(self, task: int) -> Pair:
        return self._launch(task, None)

    def record(self, pair: Pair, attempts: Attempts) -> None:
        """Count pairs in launch order. Failures often finish first, so finishing order is biased."""
        self._finished[pair.number] = pair, attempts
        while self._counted in self._finished:
            self._count(*self._finished.pop(self._counted))
            self._counted += 1
        self._pick_suspects_when_screened()

    def open_suspects(self, evidence: Evidence | None = None) -> list[int]:
        """Strong suspects, of a loss by default, that the run ended on before they were settled."""
        evidence = evidence or self.losses
        return [
            task
            for task in evidence.suspects
            if evidence.suspicion(task) >= STRONG
            and not evidence.flagged
            and len(self.logs[task].confirming) < MAX_CONFIRMING_PAIRS
        ]

    def _launch(self, task: int, slot: Slot | None) -> Pair:
        order = [HEAD]
        if self.compared:
            order = [BASE, HEAD] if self._rng.random() < 0.5 else [HEAD, BASE]
        if slot and self.logs[task].task.checks:
            for control in self.controls:
                order.insert(self._rng.randint(0, len(order)), control)
        self.logs[task].running += 1
        self._launched += 1
        return Pair(self._launched - 1, task, tuple(order), slot)

    def _count(self, pair: Pair, attempts: Attempts) -> None:
        log = self.logs[pair.task]
        log.running -= 1
        void = not all(attempt.usable for attempt in attempts.values())
        fruitless = void or all(attempt.outcome is Outcome.TIMEOUT for attempt in attempts.values())
        log.void_in_a_row = log.void_in_a_row + 1 if void else 0
        log.fruitless_in_a_row = log.fruitless_in_a_row + 1 if fruitless else 0
        if void:
            self._count_void(pair, attempts)
        else:
            (log.screening if pair.slot else log.confirming).append(attempts)
            if self.compared and not attempts[BASE].cached:
                self._weigh(pair, attempts, log)
        if self._failed_fast(log):
            self._drop_slots(lambda slot: slot.task == pair.task)

    def _count_void(self, pair: Pair, attempts: Attempts) -> None:
        log = self.logs[pair.task]
        log.void.append(attempts)
        if pair.slot and pair.slot.tries + 1 < TRIES_PER_PAIR and is_worth_repeating(attempts):
            self._slots.appendleft(pair.slot._replace(tries=pair.slot.tries + 1))
        elif pair.slot:
            log.lost += 1

    def _weigh(self, pair: Pair, attempts: Attempts, log: TaskLog) -> None:
        if log.task.checks:
            for trend in self.trends.values():
                trend.count(pair.task, attempts, confirming=pair.slot is None)
        for evidence, first, second in self._directions():
            moves = compare(attempts[first], attempts[second], _shared(log, evidence))
            if pair.slot:
                evidence.count_screening(moves)
            else:
                evidence.count_confirming(pair.task, moves)

    def _directions(self) -> list[tuple[Evidence, str, str]]:
        directions = [(self.losses, BASE, HEAD)]
        if self.gains:
            directions.append((self.gains, HEAD, BASE))
        return directions

    def _pick_suspects_when_screened(self) -> None:
        if self.screened or self._slots or self._counted < self._launched:
            return
        self.screened = True
        if not self.compared:
            return
        for index, log in enumerate(self.logs):
            if log.screening and not log.outage:
                for evidence, first, second in self._directions():
                    metrics = _shared(log, evidence)
                    moves: list[Moves] = [compare(p[first], p[second], metrics) for p in log.screening]
                    evidence.consider(index, moves, base_was_cached=first == BASE and log.cached > 0)
        for trend in self.trends.values():
            trend.consider({i: log.screening for i, log in enumerate(self.logs) if log.task.checks})

    def _may_confirm(self, task: int) -> bool:
        log = self.logs[task]
        in_an_outage = log.void_in_a_row >= 2 * TRIES_PER_PAIR or self._failed_fast(log)
        return len(log.confirming) + log.running < MAX_CONFIRMING_PAIRS and not in_an_outage

    def _failed_fast(self, log: TaskLog) -> bool:
        return 0 < self._fail_fast <= log.fruitless_in_a_row

    def _drop_slots(self, dropped: Callable[[Slot], bool]) -> None:
        for slot in filter(dropped, self._slots):
            self.logs[slot.task].lost += slot.tries > 0
        self._slots = deque(slot for slot in self._slots if not dropped(slot))


def _shared(log: TaskLog, evidence: Evidence) -> tuple[Metric, ...]:
    return tuple(metric for metric in log.metrics if metric in evidence.metrics)
