"""What the key proxy saw of one agent run's model calls."""

import threading
import time
from collections import Counter
from dataclasses import dataclass, replace

from caliper_ci.proxy.replies import Failure

FAILURES_TO_GIVE_UP = 3
SECONDS_TO_GIVE_UP = 10
"""Failures must also last this long, so that calls which fail side by side each get their retry."""
TRIES_OF_ONE_CALL = 4


@dataclass
class Calls:
    answered: int = 0
    answered_without_tokens: int = 0
    """How many of the answers the provider itself counted as no tokens."""
    latest_failure: Failure | None = None
    ended_in_failure: bool = False
    """Whether no call has succeeded since that failure."""
    waited: float = 0.0
    """Seconds spent on calls that failed, and on the pauses before they were made again."""
    silence: float = 0.0
    """The most seconds that a call which is still open has had nothing from the model."""
    server_has_answered: bool = False
    """Whether any call of the whole run has succeeded, so that the address is known to be right."""
    over_budget: bool = False
    """Whether the proxy refused a call because the whole run is well past its budget."""


@dataclass(eq=False)
class OpenCall:
    started: float
    last_progress: float
    request: int
    """A hash of its body, which a retry shares."""


class CallLog:
    """Counts calls as they end. Only the first `succeed`, `fail` or `close` of a call has any effect."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = Calls()
        self._open: set[OpenCall] = set()
        self._failing_since: float | None = None
        self._recent_failures: Counter[int] = Counter()
        """How often each request has failed in the present row of failures."""

    def start(self, body: bytes) -> OpenCall:
        call = OpenCall(time.monotonic(), time.monotonic(), hash(body))
        with self._lock:
            self._open.add(call)
        return call

    def succeed(self, call: OpenCall, tokens: int | None) -> None:
        with self._lock:
            if call not in self._open:
                return
            self._open.remove(call)
            if self._failing_since is not None:
                self._calls.waited += max(0.0, call.started - self._failing_since)
            self._failing_since = None
            self._recent_failures.clear()
            self._calls.answered += 1
            self._calls.answered_without_tokens += tokens == 0
            self._calls.ended_in_failure = False

    def fail(self, call: OpenCall, failure: Failure) -> None:
        with self._lock:
            if call not in self._open:
                return
            self._open.remove(call)
            self._calls.latest_failure, self._calls.ended_in_failure = failure, True
            if failure.is_retried:
                self._failing_since = self._failing_since or call.started
                self._recent_failures[call.request] += 1
            else:
                self._recent_failures.clear()

    def close(self, call: OpenCall) -> None:
        """Ends a call that neither succeeded nor failed: the agent hung up, perhaps tired of waiting."""
        with self._lock:
            if call in self._open:
                self._open.remove(call)
                self._calls.waited += time.monotonic() - call.last_progress

    def note_over_budget(self) -> None:
        with self._lock:
            self._calls.over_budget = True

    def lasting_failure(self, body: bytes) -> Failure | None:
        """Returns a failure that was retried too long or too often, or that asks for too long a wait."""
        with self._lock:
            failure = self._calls.latest_failure
            if failure and self._calls.ended_in_failure and failure.is_too_long_a_wait:
                return failure
            if self._recent_failures[hash(body)] >= TRIES_OF_ONE_CALL:
                return failure
            if self._failing_since is None or self._recent_failures.total() < FAILURES_TO_GIVE_UP:
                return None
            return failure if time.monotonic() - self._failing_since >= SECONDS_TO_GIVE_UP else None

    def so_far(self) -> Calls:
        with self._lock:
            now = time.monotonic()
            silence = now - min((call.last_progress for call in self._open), default=now)
            return replace(self._calls, silence=silence)
