"""One suite's part of the gate: its slots, its attempts, and the evidence that they add up to."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from caliper_ci.faults import FaultKind
from caliper_ci.gate.draws import Attempts, Draw, Slot
from caliper_ci.gate.evidence import CONVINCING, Evidence, Pot
from caliper_ci.gate.pair_outcomes import count_of_marks, is_worth_repeating, marks
from caliper_ci.gate.task_log import TaskLog, is_fresh_pair
from caliper_ci.gate.trends import Measure, Trend
from caliper_ci.model import BASE, HEAD, Outcome, Task

TRIES_PER_SLOT = 3
TRIES_PER_TASK = 2 * TRIES_PER_SLOT
"""Void draws in a row after which a task gets no more. A slot that is its task's only one gets as many."""


@dataclass(frozen=True)
class Rules:
    """How one suite is measured."""

    compared: bool = True
    """Whether there is a base to compare with."""
    in_pairs: bool = False
    """Whether every slot is a pair, and only a task that has lost gets more. If not, the head goes first."""
    has_floor: bool = False
    """Whether a bar is judged on its slots. Then they give way only to a task that has failed twice."""
    only_slots: bool = False
    comes_first: bool = True
    """Whether it gets an attempt before any suite gets a second."""
    confirm_gains: bool = False
    proves_lift: bool = False
    """An arm without the skill cannot load it, so activation is no gain; and one proven gain is enough."""
    fail_fast: int = 0
    controls: tuple[str, ...] = ()
    """Further arms for the slots of graded tasks."""
    cost_limits: Mapping[Measure, float] = field(default_factory=dict)
    """The growth in each measure to confirm, if there is that much."""
    suites: int = 1
    """How many suites the commit compares. They share the chance of a false alarm about costs."""

    @property
    def follows_outcomes(self) -> bool:
        """Whether outcomes can call for draws beyond the slots."""
        return self.compared and not self.only_slots


class SuiteGate:
    def __init__(
        self,
        tasks: Sequence[Task],
        slots: Iterable[Slot],
        rules: Rules,
        losses: Pot | None = None,
        gains: Pot | None = None,
    ) -> None:
        self.rules = rules
        self.logs = [TaskLog(task) for task in tasks]
        self.slots = deque(slots)
        for slot in self.slots:
            log = self.logs[slot.task]
            log.slots += 1
            log.is_required, log.is_edited = slot.is_required, slot.is_edited
        self.launched = 0
        self.started: dict[int, TaskLog] = {}
        """The tasks that have had a draw, by index."""
        self.losses = Evidence([count_of_marks(task) for task in tasks], losses or Pot())
        self.gains = None
        if rules.confirm_gains or rules.proves_lift:
            gainful = [len(task.checks) if rules.proves_lift else count_of_marks(task) for task in tasks]
            self.gains = Evidence(gainful, gains or Pot())
        graded = sum(not task.is_probe for task in tasks) if rules.cost_limits else 0
        self.trends = {
            measure: Trend(measure, limit, CONVINCING * rules.suites, graded)
            for measure, limit in rules.cost_limits.items()
        }

    def start(self, draw: Draw) -> None:
        log = self.started[draw.task] = self.logs[draw.task]
        if draw.slot and draw.slot in self.slots:
            self.slots.remove(draw.slot)
        if draw.cached_base:
            log.stand_ins.pop()
        log.heads += HEAD in draw.arms
        log.bases += BASE in draw.arms
        log.running += 1
        draw.number_in_suite = self.launched
        self.launched += 1

    def count(self, draw: Draw, attempts: Attempts) -> None:
        log = self.logs[draw.task]
        log.running -= 1
        if any(attempt.fault for attempt in attempts.values()):
            self._count_void(draw, attempts)
        else:
            timed_out = all(attempt.outcome is Outcome.TIMEOUT for attempt in attempts.values())
            log.fruitless_in_a_row = log.fruitless_in_a_row + 1 if timed_out else 0
            log.tries_in_vain, log.given_up = 0, False
            (log.planned if draw.slot else log.chosen).append(attempts)
            if self.rules.compared:
                self._weigh(draw, attempts)
        if 0 < self.rules.fail_fast <= log.fruitless_in_a_row:
            log.given_up = True
            log.lost += sum(slot.task == draw.task and slot.tries > 0 for slot in self.slots)
            self.slots = deque(slot for slot in self.slots if slot.task != draw.task)

    def _weigh(self, draw: Draw, attempts: Attempts) -> None:
        index, log = draw.task, self.logs[draw.task]
        base = marks(log.task, attempts[BASE]) if BASE in attempts else None
        head = marks(log.task, attempts[HEAD]) if HEAD in attempts else None
        is_fresh = is_fresh_pair(attempts)
        if is_fresh and base and head:
            self.losses.bet(index, base, head)
        if base and attempts[BASE].cached:
            self.losses.learn(index, None, head, cached=base)
        else:
            self.losses.learn(index, base, head)

        if self.gains and base and head:
            gainful = len(self.gains.tasks[index].records)
            if is_fresh:
                self.gains.bet(index, head[:gainful], base[:gainful])
            self.gains.learn(index, head[:gainful], base[:gainful])
        if is_fresh and log.task.checks:
            for trend in self.trends.values():
                trend.count(index, attempts, log.fresh_pairs, chosen=draw.slot is None)

    def _count_void(self, draw: Draw, attempts: Attempts) -> None:
        log = self.logs[draw.task]
        log.void.append(attempts)
        log.heads -= HEAD in draw.arms
        log.bases -= BASE in draw.arms
        kinds = [attempt.fault.kind for attempt in attempts.values() if attempt.fault]
        if all(kind is FaultKind.BUDGET for kind in kinds):  # which says nothing about the task
            if draw.slot:
                self.slots.appendleft(draw.slot)
            self._keep_what_was_paid_for(draw, attempts)
            return

        lacked_a_base = self.rules.compared and not is_fresh_pair(attempts)
        base_may_tell = lacked_a_base and any(kind.is_breakdown for kind in kinds)
        log.needs_fresh_base |= base_may_tell
        tries = 1 if base_may_tell or is_worth_repeating(attempts) else TRIES_PER_SLOT
        log.fruitless_in_a_row += 1
        log.tries_in_vain += tries
        log.given_up = log.tries_in_vain >= TRIES_PER_TASK
        if draw.slot:
            is_only_look = self.rules.compared and not self.rules.in_pairs and log.slots == 1
            if draw.slot.tries + tries < (TRIES_PER_TASK if is_only_look else TRIES_PER_SLOT):
                self.slots.appendleft(draw.slot._replace(tries=draw.slot.tries + tries))
            else:
                log.lost += 1

    def _keep_what_was_paid_for(self, draw: Draw, attempts: Attempts) -> None:
        """The arm that finished before the money ran out counts as a lone attempt, which is not bet on."""
        for arm in (BASE, HEAD):
            if arm in attempts and attempts[arm].usable:
                log = self.logs[draw.task]
                log.heads += arm == HEAD
                log.bases += arm == BASE
                log.chosen.append({arm: attempts[arm]})
                if self.rules.compared:
                    self._weigh(draw, {arm: attempts[arm]})

    def close(self) -> None:
        """Ends the run. A slot that was waiting for another try is lost."""
        for slot in self.slots:
            self.logs[slot.task].lost += slot.tries > 0
