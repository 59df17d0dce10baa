"""Turns SIGINT, SIGTERM and SIGHUP into one request to cancel the run."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from caliper_ci.errors import Cancelled


class Cancellation:
    def __init__(self) -> None:
        self.requested = False
        self.stopping = threading.Event()
        """Attempts stop once this is set, by a signal or by a fault that ends the run."""
        self._deferred = False

    def listen(self) -> None:
        # As a container's first process, Python ignores SIGTERM unless it has a handler.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            under_nohup = number is signal.SIGHUP and signal.getsignal(number) is signal.SIG_IGN
            if not under_nohup:
                signal.signal(number, lambda *_: self.request())

    def request(self) -> None:
        if self.requested:
            return  # a second signal must not interrupt the saving that the first one started
        self.requested = True
        self.stopping.set()
        if not self._deferred:
            raise Cancelled

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Within this block a signal only sets `stopping`, so that the run can wind down in order."""
        self._deferred = True
        try:
            yield
        finally:
            self._deferred = False
