"""Keeps the workers busy with the pairs that the gates ask for, within the budget."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from caliper_ci.errors import Cancelled
from caliper_ci.faults import Fault, FaultKind
from caliper_ci.gate.budget import SCREENING_SHARE, Budget
from caliper_ci.gate.pair_outcomes import blamed_on_one_arm
from caliper_ci.gate.suite_gate import Pair, SuiteGate
from caliper_ci.measure.spend import Spend
from caliper_ci.measure.throttle import Throttle
from caliper_ci.model import NO_ANSWER, Attempt
from caliper_ci.runner.pools import Job, Pool

FAULTS_IN_A_ROW_TO_STOP = 10
JUDGE_FAULTS_IN_A_ROW_TO_STOP = 4
"""Fewer than for other faults, since each has wasted a whole run of the agent."""
RETRIES_WHEN_THROTTLED = 3


class Recalled(NamedTuple):
    """The part of a pair that need not be run."""

    attempts: Mapping[str, Attempt]
    from_journal: bool = False
    """Whether an earlier run of this same comparison paid for it, so that it comes out of the budget."""


class Memory:
    """The scheduler's view of earlier runs. This base class remembers nothing. `gate` is an index."""

    def has_screening(self, gate: int, task: int) -> bool:
        """Whether the journal holds this task's next screening pair."""
        return False

    def next_confirming(self, gate: int) -> int | None:
        """The task of the journal's next confirming pair."""
        return None

    def recall(self, gate: int, pair: Pair) -> Recalled | None:
        """Called once as each pair is launched."""
        return None

    def remember(self, gate: int, pair: Pair, attempts: Mapping[str, Attempt]) -> None:
        """Called with a pair's attempts so far, each time that one finishes."""


class Scheduler:
    def __init__(
        self,
        gates: Sequence[SuiteGate],
        pool: Pool,
        *,
        workers: int = 1,
        budget: Budget | None = None,
        memory: Memory | None = None,
        stopping: threading.Event | None = None,
        on_attempt: Callable[[Job, Attempt], None] | None = None,
        on_blamed: Callable[[Job, Attempt], None] | None = None,
    ) -> None:
        """`on_blamed` is given an attempt again when its pair shows that its fault is its arm's failure."""
        self._gates, self._pool, self._on_attempt, self._on_blamed = gates, pool, on_attempt, on_blamed
        self._budget, self._memory = budget or Budget(), memory or Memory()
        self._stopping = stopping or threading.Event()
        self._throttle = Throttle(workers)
        will_confirm = any(gate.compared and gate.confirms for gate in gates)
        self._screening_share = SCREENING_SHARE if will_confirm else 1.0
        self._waiting: deque[Job] = deque()
        self._running: dict[Job, float] = {}
        self._aside: set[Job] = set()
        """Running jobs that need the model no more, and are only being checked."""
        self._halves: dict[tuple[int, int], dict[str, Attempt]] = {}
        """By gate and pair, the attempts of the arms that have finished."""
        self._retries: Counter[Job] = Counter()
        self._faults_in_a_row: Counter[FaultKind] = Counter()
        self._spend = Spend()

    def run(self) -> Spend:
        """Returns once nothing is running, whatever stopped the run."""
        started_at = self._pool.now()
        while True:
            now = self._pool.now()
            self._spend.seconds = now - started_at
            if now >= self._throttle.resume_at:
                self._fill_workers(now)
            if self._running:
                self._take(*self._pool.next_finished())
            elif now < self._throttle.resume_at and not self._stopping.is_set():
                self._pool.pause(self._throttle.resume_at - now, self._stopping)
            else:
                return self._spend

    def _fill_workers(self, now: float) -> None:
        # A job that stepped aside frees its worker. The cap bounds memory, and keeps a lone worker alone.
        spare = min(len(self._aside), self._throttle.workers // 2)
        while len(self._running) < self._throttle.workers + spare and not self._stopping.is_set():
            if self._waiting:
                job = self._waiting.popleft()
                self._running[job] = now
                self._pool.start(job)
            elif chosen := self._next_screening() or self._next_confirming():
                self._launch(*chosen)
            else:
                return

    def _next_screening(self) -> tuple[int, Pair] | None:
        slots = [(slot, index) for index, gate in enumerate(self._gates) if (slot := gate.next_slot())]
        if not slots:
            return None
        slot, index = min(slots)
        gate = self._gates[index]
        attempts = 1 + gate.compared + sum(control != NO_ANSWER for control in gate.controls)
        if self._memory.has_screening(index, slot.task) or self._affords(attempts, self._screening_share):
            return index, gate.start_screening()
        for gate in self._gates:
            gate.end_screening()
        return None

    def _next_confirming(self) -> tuple[int, Pair] | None:
        if len(self._running) >= self._throttle.workers:
            return None  # an outcome that is about to come may make the pair needless
        wishes = []
        for index, gate in enumerate(self._gates):
            if gate.screened and (task := self._memory.next_confirming(index)) is not None:
                return index, gate.start_confirming(task)
            if wish := gate.most_urgent():
                wishes.append((*wish, index))
        if not wishes or not self._affords(2, 1.0):
            return None
        _, task, index = max(wishes, key=lambda wish: wish[0])
        return index, self._gates[index].start_confirming(task)

    def _affords(self, attempts: int, share: float) -> bool:
        return self._spend.affords(self._budget, len(self._running) + attempts, share)

    def _launch(self, index: int, pair: Pair) -> None:
        halves = self._halves[index, pair.number] = {}
        if recalled := self._memory.recall(index, pair):
            halves.update(recalled.attempts)
            self._spend.saved.add(halves.values())
            if recalled.from_journal:
                self._spend.replayed.add(attempt for attempt in halves.values() if not attempt.cached)
            self._record_if_whole(index, pair)
        self._waiting.extend([Job(index, pair, arm) for arm in pair.arms if arm not in halves])

    def _take(self, job: Job, outcome: Attempt | Exception | None) -> None:
        if outcome is None:
            self._aside.add(job)
            return
        self._aside.discard(job)
        started_at = self._running.pop(job)
        if isinstance(outcome, Exception):
            if not isinstance(outcome, Cancelled):
                self._stop(outcome)
            return
        throttled = outcome.fault is not None and outcome.fault.kind is FaultKind.THROTTLED
        if outcome.usage or not throttled:  # a refused request costs nothing
            self._spend.add([outcome])
        if not (outcome.fault and outcome.fault.kind.is_breakdown):  # whose that is, the other arm will show
            self._watch_for_outage(outcome.fault)
        if self._on_attempt:
            self._on_attempt(job, outcome)
        if throttled or outcome.judge_throttled:
            retry_after = outcome.fault.retry_after if outcome.fault else None
            self._throttle.hit(started_at, self._pool.now(), retry_after)
        if throttled:
            self._retries[job] += 1
            if self._retries[job] <= RETRIES_WHEN_THROTTLED and self._affords(len(self._waiting) + 1, 1.0):
                self._waiting.appendleft(job)
                return
        halves = self._halves[job.gate, job.pair.number]
        halves[job.arm] = outcome
        if len(halves) == len(job.pair.arms):
            self._settle_breakdowns(job, halves)
        self._memory.remember(job.gate, job.pair, halves)
        self._record_if_whole(job.gate, job.pair)

    def _settle_breakdowns(self, job: Job, halves: dict[str, Attempt]) -> None:
        for arm, attempt in blamed_on_one_arm(halves).items():
            halves[arm] = attempt
            if self._on_blamed:
                self._on_blamed(job._replace(arm=arm), attempt)
        for attempt in halves.values():
            if attempt.fault and attempt.fault.kind.is_breakdown:
                self._watch_for_outage(attempt.fault)

    def _record_if_whole(self, index: int, pair: Pair) -> None:
        if len(self._halves[index, pair.number]) == len(pair.arms):
            self._gates[index].record(pair, self._halves.pop((index, pair.number)))

    def _watch_for_outage(self, fault: Fault | None) -> None:
        if fault is None:
            self._faults_in_a_row.clear()
            self._throttle.passed()
            return
        self._spend.faults[fault.kind] += 1
        if not fault.kind.concerns_one_task:
            self._faults_in_a_row[fault.kind] += 1
        if (
            fault.kind.is_lasting
            or self._faults_in_a_row.total() >= FAULTS_IN_A_ROW_TO_STOP
            or self._faults_in_a_row[FaultKind.JUDGE] >= JUDGE_FAULTS_IN_A_ROW_TO_STOP
        ):
            self._stop(fault)

    def _stop(self, cause: Fault | Exception) -> None:
        self._spend.stopped_by = self._spend.stopped_by or cause
        self._stopping.set()
