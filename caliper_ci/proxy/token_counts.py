"""Reads what a call used from the events of its reply, in any of the three wire formats."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from caliper_ci.documents.loose_json import mapping, mappings, text
from caliper_ci.model import Usage
from caliper_ci.proxy.estimates import tokens_in_json, tokens_in_text

MOST_TOKENS = 100_000_000
MOST_WEB_SEARCHES = 1000
# Where a `usage` object holds each count. The first place that has more than 0 is taken.
PLACES = {
    "input": ("input_tokens", "prompt_tokens"),
    "output": ("output_tokens", "completion_tokens"),
    "reasoning": ("completion_tokens_details.reasoning_tokens",),
    "total": ("total_tokens",),
    "cache_read": (
        "cache_read_input_tokens",
        "input_tokens_details.cached_tokens",
        "prompt_tokens_details.cached_tokens",
        "cached_tokens",
    ),
    "cache_write": (
        "cache_creation_input_tokens",
        "input_tokens_details.cache_write_tokens",
        "prompt_tokens_details.cache_write_tokens",
    ),
    "5m_write": ("cache_creation.ephemeral_5m_input_tokens",),
    "1h_write": ("cache_creation.ephemeral_1h_input_tokens",),
    "web_searches": ("server_tool_use.web_search_requests",),
}
OPENING_EVENTS = ("message_start", "response.created", "response.in_progress")
"""Their count of the output is only its beginning."""
TIER_KEYS = ("service_tier", "speed")
TEXT_KEYS = ("text", "thinking", "partial_json", "content", "reasoning", "reasoning_content", "arguments")


@dataclass(frozen=True)
class Item:
    """What one model used for a call. A call has several if the provider compacted it or asked an advisor."""

    usage: Usage
    hour_long_writes: int = 0
    """The part of `usage.cache_creation` that is kept for an hour, at a higher price."""
    web_searches: int = 0
    model: str = ""
    """Empty for the model that answered the call."""


class TokenCounter:
    """Another thread may read it at any time, so its mappings and lists are replaced and never changed."""

    def __init__(self) -> None:
        self.model = ""
        self.tier: Mapping[str, str] = {}
        self._counts: Mapping[str, int] = {}
        self._iterations: list[dict[str, Any]] = []
        self._output_is_stated = False
        self._streamed_characters = 0
        self._whole_output_tokens = 0
        self._searches_seen = 0

    @property
    def states_a_count(self) -> bool:
        return "input" in self._counts or "output" in self._counts

    @property
    def is_exact(self) -> bool:
        return bool(self._iterations) or ("input" in self._counts and self._output_is_stated)

    @property
    def shows_work(self) -> bool:
        return bool(self._streamed_characters or any(self._counts.values()))

    def read(self, event: dict[str, Any]) -> None:
        """Takes an event of a stream, or a whole reply."""
        reply = mapping(event.get("response")) or mapping(event.get("message")) or event
        usage = mapping(event.get("usage")) or mapping(reply.get("usage"))
        for choice in mappings(event.get("choices")):
            usage = usage or mapping(choice.get("usage"))
            self._streamed_characters += _characters(choice.get("delta") or choice.get("message"))
        self._streamed_characters += _characters(event.get("delta"))
        self.model = text(reply.get("model")) or self.model
        tier = {key: name for key in TIER_KEYS if (name := text(usage.get(key) or reply.get(key)))}
        self.tier = {**self.tier, **tier}
        counts = _counts_in(usage)
        self._counts = {**self._counts, **counts}  # they are running totals
        if "output" in counts and event.get("type") not in OPENING_EVENTS:
            self._output_is_stated = True
            self._iterations = [each for each in mappings(usage.get("iterations")) if _counts_in(each)]
        if output := mappings(reply.get("output") or reply.get("content")):
            self._whole_output_tokens = tokens_in_json(json.dumps(output).encode())
            self._searches_seen = max(self._searches_seen, sum(map(_is_a_search, output)))
        if event.get("type") == "response.output_item.done":
            self._searches_seen += _is_a_search(mapping(event.get("item")))

    def read_fragment(self, body: bytes) -> None:
        """Takes what came of a reply that is no stream, and cannot be parsed."""
        self._whole_output_tokens = tokens_in_json(body)

    def items(self, estimated_input: int, *, input_includes_cache: bool) -> list[Item]:
        """Returns what the call has used so far, with an estimate for each count that is lacking."""
        counts = {"input": estimated_input, **self._counts}
        if not self._output_is_stated:
            relayed = tokens_in_text(self._streamed_characters) or self._whole_output_tokens
            counts["output"] = max(counts.get("output", 0), relayed)
        # The totals beside `iterations` leave out what a compaction or an advisor used.
        first, *others = [
            _item(_counts_in(each), text(each.get("model")), includes_cache=input_includes_cache)
            for each in self._iterations
        ] or [_item(counts, "", includes_cache=input_includes_cache or "input" not in self._counts)]
        return [replace(first, web_searches=counts.get("web_searches", self._searches_seen)), *others]


def _item(counts: Mapping[str, int], model: str, *, includes_cache: bool) -> Item:
    fresh, output = counts.get("input", 0), counts.get("output", 0)
    if fresh + output + counts.get("reasoning", 0) == counts.get("total"):
        output += counts.get("reasoning", 0)  # this server counts it beside the output, not in it
    read, hour_long = counts.get("cache_read", 0), counts.get("1h_write", 0)
    written = max(counts.get("cache_write", 0), counts.get("5m_write", 0) + hour_long)
    if includes_cache:
        fresh = max(0, fresh - read - written)
    return Item(Usage(fresh, output, read, written), hour_long, model=model)


def _counts_in(usage: dict[str, Any]) -> dict[str, int]:
    """Returns the counts that can be believed. Any other is as good as not stated."""
    counts: dict[str, int] = {}
    for name, places in PLACES.items():
        most = MOST_WEB_SEARCHES if name == "web_searches" else MOST_TOKENS
        for place in places:
            outer, _, inner = place.partition(".")
            value: Any = mapping(usage.get(outer)).get(inner) if inner else usage.get(outer)
            if type(value) in (int, float) and 0 <= value <= most:
                counts[name] = counts.get(name) or int(value)
    return counts


def _characters(delta: object) -> int:
    """Returns how much text the model wrote in a piece of its reply."""
    if isinstance(delta, str):
        return len(delta)
    calls = mappings(mapping(delta).get("tool_calls"))
    parts = [mapping(delta), *(mapping(call.get("function")) for call in calls)]
    return sum(len(value) for part in parts for key in TEXT_KEYS if isinstance(value := part.get(key), str))


def _is_a_search(output_item: dict[str, Any]) -> bool:
    """Responses lists its searches, where Messages counts them. Opening a page is no search."""
    action = mapping(output_item.get("action")).get("type", "search")
    return output_item.get("type") == "web_search_call" and action == "search"
