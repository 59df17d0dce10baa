"""Where the scheduler's jobs run: on threads, or on a simulated clock."""

import contextlib
import heapq
import queue
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from caliper_ci.gate.draws import Draw
from caliper_ci.model import Attempt


class Job(NamedTuple):
    """One attempt to run: an arm of a draw."""

    draw: Draw
    arm: str


StepAside = Callable[[], None]
"""A job calls this once it no longer needs the model, so that the next can start while it is checked."""
News = tuple[Job, Attempt | Exception | None]
"""A job's outcome, or None when it has only stepped aside."""


class Pool(Protocol):
    def start(self, job: Job) -> None: ...

    def next_finished(self) -> News:
        """Waits until one of the started jobs has finished or stepped aside."""

    def now(self) -> float: ...

    def pause(self, seconds: float, stopping: threading.Event) -> None: ...


class VirtualPool:
    """Runs jobs with no threads, on a simulated clock. `run` returns an attempt and its duration."""

    def __init__(self, run: Callable[[Job], tuple[Attempt, float]]) -> None:
        self._run = run
        self._by_end: list[tuple[float, int, Job, Attempt]] = []
        self._started = 0
        self._now = 0.0

    def start(self, job: Job) -> None:
        attempt, seconds = self._run(job)
        self._started += 1
        heapq.heappush(self._by_end, (self._now + seconds, self._started, job, attempt))

    def next_finished(self) -> News:
        self._now, _, job, attempt = heapq.heappop(self._by_end)
        return job, attempt

    def now(self) -> float:
        return self._now

    def pause(self, seconds: float, stopping: threading.Event) -> None:
        self._now += seconds


class ThreadPool:
    def __init__(self, run: Callable[[Job, StepAside], Attempt]) -> None:
        self._run = run
        self._finished: queue.SimpleQueue[News] = queue.SimpleQueue()

    def start(self, job: Job) -> None:
        threading.Thread(target=self._work, args=(job,), daemon=True).start()

    def next_finished(self) -> News:
        while True:
            # Python handles a signal that reached another thread only when this one wakes.
            with contextlib.suppress(queue.Empty):
                return self._finished.get(timeout=0.2)

    def now(self) -> float:
        return time.monotonic()

    def pause(self, seconds: float, stopping: threading.Event) -> None:
        stopping.wait(seconds)

    def _work(self, job: Job) -> None:
        try:
            self._finished.put((job, self._run(job, lambda: self._finished.put((job, None)))))
        except Exception as error:
            self._finished.put((job, error))
