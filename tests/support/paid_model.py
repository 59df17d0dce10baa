"""The scripted model under a real model's name, stating the usage that a test chooses."""

import json
import re

from caliper_ci.model import Usage
from caliper_ci.rehearsal.dialects import understand
from caliper_ci.rehearsal.wire import FORMATS
from tests.support.gateway import Gateway

MODEL = "claude-opus-4-6"
DOLLARS_PER_OUTPUT_TOKEN = 25 / 1_000_000
NEXT_TO_NOTHING = Usage(0, 0, cache_read=1)
"""A run with no tokens at all would be one in which no model answered."""
STATED_USAGE = re.compile(rb'"usage": \{(?:[^{}]|\{[^{}]*\})*\}')


class PaidModel(Gateway):
    """`usage_of` is given each request as an `Exchange`, and returns the `Usage` that its reply states."""

    model = MODEL

    def __init__(self, usage_of):
        super().__init__()
        self.usage_of = usage_of

    def reply_to(self, path, request):
        content_type, body = super().reply_to(path, request)
        read_request, _ = FORMATS[path]
        stated = json.dumps(_on_the_wire(self.usage_of(read_request(request)), path))
        return content_type, STATED_USAGE.sub(f'"usage": {stated}'.encode(), body)


def each_call_costs(dollars):
    return lambda exchange: Usage(0, round(dollars / DOLLARS_PER_OUTPUT_TOKEN))


def each_attempt_costs(dollars):
    """The agent's first call costs that. Its later calls, and the judge's, cost $0.0000005 each."""

    def usage_of(exchange):
        is_first = understand(exchange).has_tools and not exchange.calls
        return each_call_costs(dollars)(exchange) if is_first else NEXT_TO_NOTHING

    return usage_of


def _on_the_wire(usage, path):
    if path == "/v1/messages":
        cache = {"cache_read_input_tokens": usage.cache_read}
        cache["cache_creation_input_tokens"] = usage.cache_creation
        return {"input_tokens": usage.input, "output_tokens": usage.output, **cache}
    sent, written = ("input", "output") if path == "/v1/responses" else ("prompt", "completion")
    cache = {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_creation}
    return {
        f"{sent}_tokens": usage.total - usage.output,
        f"{sent}_tokens_details": cache,
        f"{written}_tokens": usage.output,
        f"{written}_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.total,
    }
