"""Parallel workers and uneven durations with no threads, so that seeded runs repeat exactly."""

import heapq
import itertools
import random
from dataclasses import replace

from caliper_ci.gate.budget import Budget
from caliper_ci.gate.draws import plan_slots
from caliper_ci.gate.evidence import Pot
from caliper_ci.gate.gate import Gate
from caliper_ci.gate.suite_gate import Rules, SuiteGate
from caliper_ci.measure.scheduler import Scheduler
from caliper_ci.measure.spend import Spend


class WatchedPool:
    """Each job takes as long as its attempt's `seconds`, and then stays aside for `checking` more."""

    def __init__(self, run, checking=0):
        self._run, self._now, self._running, self._tie = run, 0.0, [], itertools.count()
        self._checking, self.starts = checking, []

    def start(self, job):
        attempt = self._run(job)
        done = self._now + attempt.seconds
        if self._checking:
            heapq.heappush(self._running, (done, next(self._tie), job, None))
        heapq.heappush(self._running, (done + self._checking, next(self._tie), job, attempt))
        self.starts.append((self._now, len({job for _, _, job, _ in self._running}), job))

    def next_finished(self):
        self._now, _, job, attempt = heapq.heappop(self._running)
        return job, attempt

    def now(self):
        return self._now

    def pause(self, seconds, stopping):
        self._now += seconds


def run_gate(
    tasks,
    flip,
    *,
    seed=0,
    k=None,
    workers=4,
    checking=0,
    gate_type=Gate,
    budget=None,
    cached=(),
    share=1,
    **rules,
):
    """`flip` makes an attempt from a task's index and an arm. Each task has the `cached` bases."""
    rng = random.Random(seed)
    slots = plan_slots([k or 1] * len(tasks), rng)
    suite = SuiteGate(tasks, slots, Rules(in_pairs=k is not None, **rules), Pot(share))
    for log in suite.logs:
        log.stand_ins = [replace(attempt, cached=True) for attempt in cached]
    suite.pool = WatchedPool(lambda job: flip(job.draw.task, job.arm), checking)
    spend = Spend(budget=budget or Budget())
    suite.spend = Scheduler(gate_type([suite], rng), suite.pool, workers=workers, spend=spend).run()
    return suite
