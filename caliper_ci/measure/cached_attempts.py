"""The cache as the scheduler's memory: a journal that replays, and baselines that pick suspects."""

import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from caliper_ci.changes.fingerprint import digest, skills_key, task_key
from caliper_ci.changes.impact import PlannedSuite
from caliper_ci.gate.suite_gate import Pair, SuiteGate
from caliper_ci.measure.memory import Memory, Recalled
from caliper_ci.model import BASE, HEAD, Attempt, Outcome, Task
from caliper_ci.store.cache import Cache
from caliper_ci.store.entries import (
    BASELINE_ATTEMPTS_KEPT,
    BASELINES,
    JOURNAL,
    Baseline,
    Journal,
    JournalPair,
    Sample,
)


class _TaskMemory:
    def __init__(
        self,
        cache: Cache,
        key: str,
        arm_keys: Mapping[str, str],
        planned: int,
        now: float,
        fresh: bool,
        on_claude_code: bool,
    ) -> None:
        def was_real(attempt: Attempt) -> bool:
            return not (on_claude_code and _is_error_text(attempt))

        self.journal_key = digest(key, arm_keys)
        self.baseline_keys = {arm: digest(key, arm_key) for arm, arm_key in arm_keys.items()}
        self.journal = (None if fresh else cache.read(JOURNAL, self.journal_key, Journal)) or Journal()
        self.journal.pairs = [
            pair for pair in self.journal.pairs if all(map(was_real, pair.attempts.values()))
        ]
        self.screening = deque(pair for pair in self.journal.pairs if not pair.confirming)
        usable = BASE in arm_keys and not fresh and not self.screening
        baseline = cache.read(BASELINES, self.baseline_keys[BASE], Baseline) if usable else None
        samples = [sample for sample in baseline.fresh(now) if was_real(sample.attempt)] if baseline else []
        self.base = [sample.attempt for sample in samples[-planned:]] if len(samples) >= planned else []


class StoredMemory(Memory):
    def __init__(
        self,
        cache: Cache,
        suites: Sequence[PlannedSuite],
        gates: Sequence[SuiteGate],
        conditions: Sequence[str],
        *,
        on_claude_code: Sequence[bool],
        fresh: bool = False,
        uses_baselines: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`conditions` has, for each suite, a key for all that matters beside the skills and the task."""
        self._cache, self._clock = cache, clock
        self._tasks: dict[tuple[int, int], _TaskMemory] = {}
        self._confirming: list[deque[tuple[int, JournalPair]]] = []
        self._open: dict[tuple[int, int], JournalPair] = {}
        self._last_order = 0
        for index, (planned, gate) in enumerate(zip(suites, gates, strict=True)):
            arms = {HEAD: skills_key(planned.head)} | (
                {BASE: skills_key(planned.base)} if gate.compared else {}
            )
            arms |= {arm: skills_key(planned.skills_of(arm)) for arm in planned.controls}
            recorded = []
            twins: Counter[str] = Counter()
            for task, log in enumerate(gate.logs):
                content = task_key(planned, _nameless(log.task))
                twins[content] += 1
                if log.planned:
                    key = digest(conditions[index], content, twins[content])
                    memory = _TaskMemory(cache, key, arms, log.planned, clock(), fresh, on_claude_code[index])
                    memory.base = memory.base if uses_baselines else []
                    self._tasks[index, task] = memory
                    recorded += [(task, pair) for pair in memory.journal.pairs if pair.confirming]
            self._confirming.append(deque(sorted(recorded, key=lambda entry: entry[1].order)))

    def has_screening(self, gate: int, task: int) -> bool:
        return bool(self._tasks[gate, task].screening)

    def next_confirming(self, gate: int) -> int | None:
        return self._confirming[gate][0][0] if self._confirming[gate] else None

    def recall(self, gate: int, pair: Pair) -> Recalled | None:
        memory = self._tasks[gate, pair.task]
        if memory.screening if pair.slot else self._confirming[gate]:
            entry = memory.screening.popleft() if pair.slot else self._confirming[gate].popleft()[1]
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
        # A pair that met a fault gave no verdict, and gets another chance.
        sound = all(attempt.usable and not attempt.cleanup_fault for attempt in attempts.values())
        kept = dict(attempts) if sound else {}
        new = {
            arm: attempt for arm, attempt in kept.items() if arm not in entry.attempts and not attempt.cached
        }
        if any(attempt.fault and attempt.fault.kind.is_breakdown for attempt in attempts.values()):
            memory.base = []  # only a base that runs now can show whose failure that is
        if kept == entry.attempts:
            return
        entry.attempts = kept
        self._cache.write(
            JOURNAL, memory.journal_key, Journal([p for p in memory.journal.pairs if p.attempts])
        )
        # Confirming selects bad news, so it makes no baseline. The head's is the next change's base.
        for arm, attempt in new.items() if pair.slot else ():
            if attempt.breakdown:  # a failure only beside the other arm of this pair
                continue
            key, now = memory.baseline_keys[arm], self._clock()
            samples = (self._cache.read(BASELINES, key, Baseline) or Baseline()).fresh(now)
            self._cache.write(
                BASELINES, key, Baseline([*samples, Sample(now, attempt)][-BASELINE_ATTEMPTS_KEPT:])
            )


def _is_error_text(attempt: Attempt) -> bool:
    """Format 1 holds attempts in which no model answered, and Claude Code's error text was graded.

    They have no tokens, but do have a cost, which a probe that was ended early lacks.
    """
    is_graded = attempt.outcome is not Outcome.TIMEOUT and not attempt.breakdown
    return is_graded and attempt.usage is None and attempt.cost is not None


def _nameless(task: Task) -> Task:
    """Renaming a task must not buy it fresh attempts."""
    return replace(task, name="", checks=tuple(replace(check, name="") for check in task.checks))
