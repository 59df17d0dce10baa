"""Where the scheduler's jobs run: on threads, or one at a time with none."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

from caliper_ci.gate.suite_gate import Pair
from caliper_ci.model import Attempt


class Job(NamedTuple):
    gate: int
    pair: Pair
    arm: str


RunJob = Callable[[Job], Attempt]
StepAside = Callable[[], None]
"""Says that a job needs the model no more, so that the next can start while it is being checked."""
News = tuple[Job, Attempt | Exception | None]
"""A job's outcome, or None when it has only stepped aside."""


class Pool(Protocol):
    def start(self, job: Job) -> None: ...

    def next_finished(self) -> News:
        """Waits for a started job."""

    def now(self) -> float: ...

    def pause(self, seconds: float, stopping: threading.Event) -> None: ...


class InlinePool:
    """Runs each job when its outcome is asked for. Only a pause takes time."""

    def __init__(self, run: RunJob) -> None:
        self._run = run
        self._started: deque[Job] = deque()
        self._now = 0.0

    def start(self, job: Job) -> None:
        self._started.append(job)

    def next_finished(self) -> News:
        job = self._started.popleft()
        return job, self._run(job)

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
            try:
                # Python handles a signal that reached another thread only when this one wakes.
                return self._finished.get(timeout=0.2)
            except queue.Empty:
                continue

    def now(self) -> float:
        return time.monotonic()

    def pause(self, seconds: float, stopping: threading.Event) -> None:
        stopping.wait(seconds)

    def _work(self, job: Job) -> None:
        try:
            self._finished.put((job, self._run(job, lambda: self._finished.put((job, None)))))
        except Exception as error:
            self._finished.put((job, error))
