"""Where the scheduler's jobs run: on threads, or one at a time with none."""

import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

from caliper_ci.gate.suite_gate import Pair
from caliper_ci.model import Attempt


class Job(NamedTuple):
    """One attempt to run: an arm of a pair, which the gate with this index asked for."""

    gate: int
    pair: Pair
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


class InlinePool:
    """Runs each job when its outcome is asked for, on a simulated clock that only a pause moves."""

    def __init__(self, run: Callable[[Job], Attempt]) -> None:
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
