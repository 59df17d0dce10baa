"""Parallel workers and uneven durations with no threads, so that seeded runs repeat exactly."""

import heapq
import itertools
import random

from caliper_ci.gate.budget import UNLIMITED, Demand, plan_screening
from caliper_ci.gate.suite_gate import SuiteGate
from caliper_ci.measure.scheduler import Scheduler


class VirtualPool:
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
    k=3,
    workers=4,
    checking=0,
    gate_type=SuiteGate,
    budget=None,
    memory=None,
    **options,
):
    """`flip` makes an attempt from a task's index and an arm."""
    rng = random.Random(seed)
    [slots] = plan_screening([Demand(len(tasks))], k, budget.attempts if budget else UNLIMITED, rng).slots
    gate = gate_type(tasks, slots, rng, **options)
    gate.pool = VirtualPool(lambda job: flip(job.pair.task, job.arm), checking)
    gate.spend = Scheduler([gate], gate.pool, workers=workers, budget=budget, memory=memory).run()
    return gate
