"""Reads Bedrock's binary stream, whose frames wrap the events of the Messages API."""

import base64
from typing import Any

from botocore.eventstream import EventStreamBuffer, ParserError

from caliper_ci.proxy.replies import MAX_MESSAGE_CHARACTERS, Failure, ReplyWatcher, Trouble, json_object

STATUSES = {
    "validationException": 400,
    "modelTimeoutException": 408,
    "throttlingException": 429,
    "serviceUnavailableException": 503,
}
"""The HTTP status that each error would have had outside a stream. Any other error counts as 500."""


class EventStreamWatcher(ReplyWatcher):
    def __init__(self) -> None:
        super().__init__()
        self._frames = EventStreamBuffer()

    def feed(self, chunk: bytes) -> bool:
        if self.failure:
            return False
        self._frames.add_data(chunk)
        try:
            progress = [self._read_frame(frame.headers, frame.payload) for frame in self._frames]
        except (ParserError, ValueError, TypeError):
            self.failure = Failure(Trouble.BROKE_OFF, "The reply's stream is damaged.")
            return False
        return any(progress)

    def _read_frame(self, headers: dict[str, Any], payload: bytes) -> bool:
        content = json_object(payload)
        if headers.get(":message-type") not in ("exception", "error"):
            return self.read_event(json_object(base64.b64decode(content.get("bytes", ""))))
        name = str(headers.get(":exception-type") or headers.get(":error-code", ""))
        message = str(content.get("message") or headers.get(":error-message") or name)
        self.failure = Failure(Trouble.ERROR, message[:MAX_MESSAGE_CHARACTERS], STATUSES.get(name, 500), name)
        return False
