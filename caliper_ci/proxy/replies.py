"""Reads a provider's reply as it passes, to learn whether the model call succeeded.

A status of 200 does not tell: a stream can carry an error, break off, or hold nothing but pings.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Any

import urllib3

from caliper_ci.documents.loose_json import json_object, mapping
from caliper_ci.proxy.token_counts import TokenCounter

MAX_EVENT_BYTES = 8 * 1024 * 1024
MAX_MESSAGE_CHARACTERS = 4000
KEEP_ALIVE_EVENTS = ("ping", "keepalive", "keep_alive", "heartbeat", "response.in_progress")
FINAL_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.done")
TOKEN_COUNTS = ("input_tokens", "output_tokens", "prompt_tokens", "completion_tokens")
STATED_WAIT = re.compile(r"(?:try again in|retry after) (\d+(?:\.\d+)?) ?s", re.I)
LONGEST_WAIT_SECONDS = 300
PLAN_HEADER = "anthropic-ratelimit-unified"


class Trouble(Enum):
    ERROR = auto()
    """The server said what is wrong, in JSON."""
    NO_API = auto()
    """The server sent a web page, a redirect or plain text."""
    UNREACHABLE = auto()
    TLS = auto()
    BROKE_OFF = auto()
    PLAN_USED_UP = auto()


@dataclass(frozen=True)
class Failure:
    trouble: Trouble
    message: str
    status: int | None = None
    code: str = ""
    """The provider's own name for the error, such as `rate_limit_exceeded`."""
    retry_after: float | None = None

    @property
    def is_retried(self) -> bool:
        """Whether a CLI would make the call again."""
        return self.status is None or self.status in (408, 429) or self.status >= 500

    @property
    def seconds_to_wait(self) -> float | None:
        """The wait that the headers ask for, or else the message: an error in a stream has no headers."""
        if self.retry_after:
            return self.retry_after
        stated = STATED_WAIT.search(self.message)
        return float(stated[1]) if stated else None

    @property
    def is_too_long_a_wait(self) -> bool:
        return (self.seconds_to_wait or 0) > LONGEST_WAIT_SECONDS


def refusal(status: int, headers: Mapping[str, str], body: bytes) -> Failure:
    """Returns the failure that a reply with an error status reports."""
    wait = _retry_after(headers)
    if status == 429 and (limit := _used_up_limit(headers)):
        return Failure(Trouble.PLAN_USED_UP, limit, status, retry_after=wait)
    # Google wraps the error of a streaming call in a list.
    if data := json_object(body.strip().removeprefix(b"[").removesuffix(b"]")):
        error = _error_in(data)
        return Failure(Trouble.ERROR, error.message, status, error.code, wait)
    message = body.decode(errors="replace")[:MAX_MESSAGE_CHARACTERS]
    return Failure(Trouble.NO_API, message, status, retry_after=wait)


class ReplyWatcher:
    """Follows a reply with a status of 200, streamed or whole, in any of the three wire formats."""

    def __init__(self) -> None:
        self.failure: Failure | None = None
        self.is_complete = False
        self.saw_last_event = False
        """Counts can still follow a complete answer, but not this."""
        self.counter = TokenCounter()
        self.tokens: int | None = None
        """The highest count that the reply stated, if it stated any."""
        self._unread = bytearray()
        self._is_stream: bool | None = None

    @property
    def is_a_refusal(self) -> bool:
        """Whether an error came in place of any work, so that there is nothing to pay."""
        if self.failure is None or self.failure.trouble is Trouble.BROKE_OFF:
            return False
        return not self.counter.shows_work

    def feed(self, chunk: bytes) -> bool:
        """Returns whether the chunk shows that the model is at work, which a ping does not."""
        if len(self._unread) > MAX_EVENT_BYTES and (b"\n" not in chunk or not self._is_stream):
            return True
        self._unread += chunk
        if self._is_stream is None and (start := self._unread.lstrip(b"\xef\xbb\xbf \t\r\n")[:1]):
            self._is_stream = start not in b"{<"
        if not self._is_stream:
            return bool(chunk.strip())
        if b"\n" not in chunk:
            return False
        *lines, self._unread = self._unread.split(b"\n")
        progress = [self._read_line(bytes(line)) for line in lines]
        return any(progress)

    def end(self) -> None:
        """Settles `failure` and `is_complete`, once the provider has sent all that it will."""
        if self._is_stream:
            self._read_line(bytes(self._unread))
        elif len(self._unread) > MAX_EVENT_BYTES:
            self.counter.read_fragment(bytes(self._unread))
            self.is_complete = True
        elif data := json_object(bytes(self._unread)):
            self.read_event(data)
            self.is_complete = True
        elif self._unread.lstrip().startswith(b"<"):
            self.failure = Failure(Trouble.NO_API, "The reply is a web page.")
        else:
            self.counter.read_fragment(bytes(self._unread))
        if not (self.is_complete or self.failure):
            self.failure = Failure(Trouble.BROKE_OFF, "The reply broke off before its end.")

    def _read_line(self, line: bytes) -> bool:
        field, _, value = line.partition(b":")
        if field != b"data":
            return False
        if value.strip() == b"[DONE]":
            self.is_complete = self.saw_last_event = True
            return True
        return self.read_event(json_object(value))

    def read_event(self, event: dict[str, Any]) -> bool:
        """Takes note of tokens, an error or the end. Returns whether the event shows the model at work."""
        kind = event.get("type")
        self.counter.read(event)
        self.saw_last_event |= kind in FINAL_EVENTS
        inner = mapping(event.get("response")) or mapping(event.get("message"))
        self._count_tokens(mapping(event.get("usage")) or mapping(inner.get("usage")))
        if kind in ("error", "response.failed") or event.get("error"):
            self.failure = _error_in(inner if inner.get("error") else event)
            return False
        if isinstance(choices := event.get("choices"), list):
            return self._read_choices([mapping(choice) for choice in choices])
        if kind in FINAL_EVENTS or mapping(event.get("delta")).get("stop_reason"):
            self.is_complete = True
        return bool(event) and kind not in KEEP_ALIVE_EVENTS

    def _read_choices(self, choices: list[dict[str, Any]]) -> bool:
        for choice in choices:
            if choice.get("finish_reason") == "error":
                self.failure = _error_in(choice)
            elif choice.get("finish_reason"):
                self.is_complete = True
        deltas = [mapping(choice.get("delta")) for choice in choices]
        has_content = any(value for delta in deltas for key, value in delta.items() if key != "role")
        return self.is_complete or has_content

    def _count_tokens(self, usage: dict[str, Any]) -> None:
        for name in TOKEN_COUNTS:
            if isinstance(count := usage.get(name), int):
                self.tokens = max(self.tokens or 0, count)


def _error_in(data: dict[str, Any]) -> Failure:
    error = mapping(data.get("error")) or data
    stated = error.get("message") or error.get("Message") or data.get("error") or data.get("detail")
    message = stated or json.dumps(data)
    code = error.get("code")
    status = int(str(code)) if re.fullmatch(r"\d{3}", str(code)) else None
    names = [name for name in (error.get("type"), code) if isinstance(name, str)]
    return Failure(Trouble.ERROR, str(message)[:MAX_MESSAGE_CHARACTERS], status, " ".join(names))


def _used_up_limit(headers: Mapping[str, str]) -> str:
    """Describes the limit that a Claude subscription has reached. The body tells only of a rate limit."""
    limit = headers.get(f"{PLAN_HEADER}-representative-claim", "")
    if not limit or headers.get(f"{PLAN_HEADER}-status") != "rejected":
        return ""
    said = f"the {limit.replace('_', ' ')[:100]} limit was reached"
    if re.fullmatch(r"[0-9]{1,10}", reset := headers.get(f"{PLAN_HEADER}-reset", "")):
        said += f", and resets at {datetime.fromtimestamp(int(reset), UTC):%Y-%m-%d %H:%M} UTC"
    return said


def _retry_after(headers: Mapping[str, str]) -> float | None:
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return float(milliseconds) / 1000
        stated = headers.get("retry-after", "")
        return float(stated) if "." in stated else urllib3.Retry().parse_retry_after(stated)
    except (ValueError, urllib3.exceptions.InvalidHeader):
        return None
