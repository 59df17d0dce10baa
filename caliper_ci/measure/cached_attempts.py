"""The cache as the scheduler's memory.

A journal replays the draws that this same comparison has already run. A baseline stands in for attempts on
the base, and can make a task suspect but never convict it.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from caliper_ci.agents import claude_code
from caliper_ci.changes.fingerprint import digest, skills_key, task_key
from caliper_ci.faults import FaultKind
from caliper_ci.gate.draws import Attempts, Draw
from caliper_ci.gate.gate import Gate
from caliper_ci.measure.scheduler import Memory
from caliper_ci.model import BASE, HEAD, Attempt, Engine, Outcome, Task
from caliper_ci.stages import PlannedSuite
from caliper_ci.store.cache import (
    BASELINE_ATTEMPTS_KEPT,
    BASELINES,
    JOURNAL,
    Baseline,
    Cache,
    Journal,
    JournalDraw,
    Sample,
)


@dataclass
class _TaskMemory:
    journal_key: str
    baseline_keys: dict[str, str]
    draws: list[JournalDraw] = field(default_factory=list)


class StoredMemory(Memory):
    def __init__(
        self,
        cache: Cache,
        suites: Sequence[PlannedSuite],
        conditions: Sequence[str],
        *,
        base_conditions: Sequence[str] = (),
        fresh: bool = False,
        uses_baselines: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`conditions` has, for each suite, a key for all that matters beside the skills and the task.

        `base_conditions` has the same for the base's arms, if some run on another model.
        """
        self._cache, self._suites, self._clock = cache, suites, clock
        self._fresh, self._uses_baselines = fresh, uses_baselines
        self._tasks: dict[tuple[int, int], _TaskMemory] = {}
        self._open: dict[Draw, JournalDraw] = {}
        self._last_order = 0
        for index, planned in enumerate(suites):
            arm_keys = {arm: skills_key(planned.skills_of(arm)) for arm in planned.arm_names}
            twins: Counter[str] = Counter()  # tasks that differ only in name must not share attempts
            for number, task in enumerate(planned.suite.tasks):
                content = task_key(planned, _nameless(task))
                twins[content] += 1
                key = digest(conditions[index], content, twins[content])
                baseline_keys = {arm: digest(key, arm_key) for arm, arm_key in arm_keys.items()}
                journal_key = digest(key, arm_keys)
                if planned.old_engine:
                    old_key = digest(base_conditions[index], content, twins[content])
                    baseline_keys[BASE] = digest(old_key, arm_keys[BASE])
                    journal_key = digest(journal_key, old_key)
                self._tasks[index, number] = _TaskMemory(journal_key, baseline_keys)

    def restore(self, gate: Gate) -> Iterator[tuple[Draw, Attempts]]:
        if self._fresh:
            return
        for (suite, task), memory in self._tasks.items():
            memory.draws = self._journal(memory, self._suites[suite].engine)
            rules = gate.suites[suite].rules
            # Costs are judged on fresh pairs, or a model that grew wordier would be blamed on the change.
            if self._uses_baselines and rules.compared and not rules.cost_limits and not memory.draws:
                gate.suites[suite].logs[task].stand_ins = self._baseline(memory, self._suites[suite].engine)

        # In the order of their launch, each bet falls as it did, so the verdict cannot be rolled again.
        entries = [(place, entry) for place, memory in self._tasks.items() for entry in memory.draws]
        for (suite, task), entry in sorted(entries, key=lambda placed: placed[1].order):
            is_fresh = not any(attempt.cached for attempt in entry.attempts.values())
            arms = self._arms_of(entry, suite, task)
            draw = gate.resume(suite, task, arms, planned=not entry.confirming, fresh=is_fresh)
            self._open[draw] = entry
            self._last_order = entry.order
            yield draw, entry.attempts

    def _journal(self, memory: _TaskMemory, engine: Engine) -> list[JournalDraw]:
        stored = self._cache.read(JOURNAL, memory.journal_key, Journal) or Journal()
        return [draw for draw in stored.pairs if all(_was_real(a, engine) for a in draw.attempts.values())]

    def _baseline(self, memory: _TaskMemory, engine: Engine) -> list[Attempt]:
        attempts = (sample.attempt for sample in self._recent_samples(memory.baseline_keys[BASE]))
        return [replace(attempt, cached=True) for attempt in attempts if _was_real(attempt, engine)]

    def _recent_samples(self, key: str) -> list[Sample]:
        return (self._cache.read(BASELINES, key, Baseline) or Baseline()).fresh(self._clock())

    def _arms_of(self, entry: JournalDraw, suite: int, task: int) -> tuple[str, ...]:
        planned = self._suites[suite]
        if entry.alone:
            return (entry.alone,)
        if entry.confirming or planned.suite.tasks[task].is_probe:
            return tuple(arm for arm in planned.arm_names if arm in (BASE, HEAD))
        return planned.arm_names

    def note_launch(self, draw: Draw) -> None:
        self._last_order = max(self._last_order + 1, int(self._clock() * 1e9))
        alone = draw.arms[0] if len(draw.arms) == 1 else ""
        self._open[draw] = JournalDraw(self._last_order, confirming=draw.slot is None, alone=alone)
        self._tasks[draw.suite, draw.task].draws.append(self._open[draw])

    def remember(self, draw: Draw, attempts: Attempts) -> None:
        memory, entry = self._tasks[draw.suite, draw.task], self._open[draw]
        # What the budget cut off has yet to run. A draw with any other fault gets another chance as a whole.
        ran = {arm: a for arm, a in attempts.items() if not (a.fault and a.fault.kind is FaultKind.BUDGET)}
        is_sound = all(attempt.usable and not attempt.cleanup_fault for attempt in ran.values())
        known, kept = entry.attempts, ran if is_sound else {}
        if kept == known:
            return
        entry.attempts = kept
        self._cache.write(
            JOURNAL, memory.journal_key, Journal([each for each in memory.draws if each.attempts])
        )
        self._extend_baselines(memory, entry, {arm: kept[arm] for arm in kept.keys() - known.keys()})

    def _extend_baselines(self, memory: _TaskMemory, entry: JournalDraw, new: Mapping[str, Attempt]) -> None:
        """After a merge, the head's attempts are the next pull request's baseline."""
        for arm, attempt in new.items():
            # Later draws follow bad news. A breakdown is a failure only beside its own pair's other arm.
            is_first = not any(arm in other.attempts for other in memory.draws if other is not entry)
            if (is_first or not entry.confirming) and not attempt.cached and not attempt.breakdown:
                key = memory.baseline_keys[arm]
                samples = [*self._recent_samples(key), Sample(self._clock(), attempt)]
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
