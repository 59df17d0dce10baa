"""The cache as the scheduler's memory.

A journal replays the pairs that this same comparison has already run. A baseline stands in for the base's
screening attempts, which may pick suspects but never convict.
"""

import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from caliper_ci.agents import claude_code
from caliper_ci.changes.fingerprint import digest, skills_key, task_key
from caliper_ci.gate.suite_gate import Pair
from caliper_ci.measure.scheduler import Memory, Recalled
from caliper_ci.model import BASE, Attempt, Engine, Outcome, Task
from caliper_ci.stages import MeasuredSuite
from caliper_ci.store.cache import (
    BASELINE_ATTEMPTS_KEPT,
    BASELINES,
    JOURNAL,
    Baseline,
    Cache,
    Journal,
    JournalPair,
    Sample,
)


@dataclass
class _TaskMemory:
    journal_key: str
    journal: Journal
    screening: deque[JournalPair]
    """The journal's screening pairs that have not been replayed yet."""
    baseline_keys: dict[str, str]
    base: list[Attempt]
    """Cached attempts that can still stand in for the base's."""


class StoredMemory(Memory):
    def __init__(
        self,
        cache: Cache,
        suites: Sequence[MeasuredSuite],
        conditions: Sequence[str],
        *,
        fresh: bool = False,
        uses_baselines: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`conditions` has, for each suite, a key for all that matters beside the skills and the task."""
        self._cache, self._clock = cache, clock
        self._fresh, self._uses_baselines = fresh, uses_baselines
        self._tasks: dict[tuple[int, int], _TaskMemory] = {}
        self._confirming: list[deque[tuple[int, JournalPair]]] = []
        """For each suite, the journal's confirming pairs with their tasks, in the order of their launch."""
        self._open: dict[tuple[int, int], JournalPair] = {}
        self._last_order = 0
        for index, (planned, gate) in enumerate(suites):
            arm_keys = {arm: skills_key(planned.skills_of(arm)) for arm in planned.arm_names}
            confirming = []
            twins: Counter[str] = Counter()  # tasks that differ only in name must not share attempts
            for task, log in enumerate(gate.logs):
                content = task_key(planned, _nameless(log.task))
                twins[content] += 1
                if log.planned:
                    key = digest(conditions[index], content, twins[content])
                    memory = self._tasks[index, task] = self._load(key, arm_keys, log.planned, planned.engine)
                    confirming += [(task, pair) for pair in memory.journal.pairs if pair.confirming]
            self._confirming.append(deque(sorted(confirming, key=lambda entry: entry[1].order)))

    def _load(self, key: str, arm_keys: Mapping[str, str], rounds: int, engine: Engine) -> _TaskMemory:
        journal_key = digest(key, arm_keys)
        baseline_keys = {arm: digest(key, arm_key) for arm, arm_key in arm_keys.items()}
        if self._fresh:
            return _TaskMemory(journal_key, Journal(), deque(), baseline_keys, [])
        stored = self._cache.read(JOURNAL, journal_key, Journal) or Journal()
        pairs = [pair for pair in stored.pairs if all(_was_real(a, engine) for a in pair.attempts.values())]
        screening = deque(pair for pair in pairs if not pair.confirming)
        base: list[Attempt] = []
        if self._uses_baselines and BASE in arm_keys and not screening:
            samples = self._fresh_samples(baseline_keys[BASE])
            attempts = [sample.attempt for sample in samples if _was_real(sample.attempt, engine)]
            if len(attempts) >= rounds:
                base = attempts[-rounds:]
        return _TaskMemory(journal_key, Journal(pairs), screening, baseline_keys, base)

    def _fresh_samples(self, key: str) -> list[Sample]:
        return (self._cache.read(BASELINES, key, Baseline) or Baseline()).fresh(self._clock())

    def has_screening(self, gate: int, task: int) -> bool:
        return bool(self._tasks[gate, task].screening)

    def next_confirming(self, gate: int) -> int | None:
        return self._confirming[gate][0][0] if self._confirming[gate] else None

    def recall(self, gate: int, pair: Pair) -> Recalled | None:
        memory = self._tasks[gate, pair.task]
        entry = None
        if pair.slot and memory.screening:
            entry = memory.screening.popleft()
        elif not pair.slot and self._confirming[gate]:
            _, entry = self._confirming[gate].popleft()
        if entry:
            self._open[gate, pair.number] = entry
            return Recalled(entry.attempts, from_journal=True)
        self._last_order = max(self._last_order + 1, int(self._clock() * 1e9))
        self._open[gate, pair.number] = entry = JournalPair(self._last_order, confirming=pair.slot is None)
        memory.journal.pairs.append(entry)
        if pair.slot and memory.base:
            return Recalled({BASE: replace(memory.base.pop(), cached=True)})
        return None

    def remember(self, gate: int, pair: Pair, attempts: Mapping[str, Attempt]) -> None:
        memory, entry = self._tasks[gate, pair.task], self._open[gate, pair.number]
        if any(attempt.fault and attempt.fault.kind.is_breakdown for attempt in attempts.values()):
            memory.base = []  # only a base that runs now can show whose failure that is
        # A pair that met a fault gave no verdict, and gets another chance.
        is_sound = all(attempt.usable and not attempt.cleanup_fault for attempt in attempts.values())
        known, kept = entry.attempts, dict(attempts) if is_sound else {}
        if kept == known:
            return
        entry.attempts = kept
        journal = Journal([stored for stored in memory.journal.pairs if stored.attempts])
        self._cache.write(JOURNAL, memory.journal_key, journal)
        if pair.slot is None:
            return  # confirming selects bad news, so it makes no baseline
        # After a merge, the head's attempts are the next pull request's baseline.
        for arm, attempt in kept.items():
            # A breakdown is a failure only beside the other arm of this pair.
            if arm not in known and not attempt.cached and not attempt.breakdown:
                key = memory.baseline_keys[arm]
                samples = [*self._fresh_samples(key), Sample(self._clock(), attempt)]
                self._cache.write(BASELINES, key, Baseline(samples[-BASELINE_ATTEMPTS_KEPT:]))


def _was_real(attempt: Attempt, engine: Engine) -> bool:
    """Format 1 holds attempts in which no model answered, and Claude Code's error text was graded.

    They have no tokens, but do have a cost, which a probe that was ended early lacks.
    """
    if engine.backend != claude_code.NAME or attempt.outcome is Outcome.TIMEOUT or attempt.breakdown:
        return True
    return attempt.usage is not None or attempt.cost is None


def _nameless(task: Task) -> Task:
    """Renaming a task must not buy it fresh attempts."""
    return replace(task, name="", checks=tuple(replace(check, name="") for check in task.checks))
