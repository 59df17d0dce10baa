"""Prices tokens from the table that comes with genai-prices. Nothing is fetched.

Given a name alone, that library would bill a local `gpt-oss-20b` or `deepseek-r1` at some host's price.
So we choose the price list: the host's if it is a known one, and otherwise the maker's, for closed models.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from caliper_ci.model import SCRIPTED_MODEL
from caliper_ci.proxy.token_counts import Item
from caliper_ci.proxy.upstream import Upstream

# How the names of models that nobody can run at home begin, by the library's id for their price list.
CLOSED_MODELS = {
    "anthropic": re.compile(r"claude-"),
    "aws": re.compile(r"([a-z-]+\.)?anthropic\.claude-"),
    "openai": re.compile(r"(chat)?gpt-|codex-|o\d"),
    "google": re.compile(r"gemini-"),
    "x-ai": re.compile(r"grok-"),
}
OPEN_WEIGHTS = re.compile(r"\b(oss|gguf|distill\w*|\d+b)\b|:latest$")
"""Marks a model that only borrows such a name."""
LONGEST_NAME = 300


def price_of(item: Item, model: str, tier: Mapping[str, str], upstream: Upstream) -> float | None:
    """Returns dollars, or None if the model has no known price there."""
    if model == SCRIPTED_MODEL or len(model) > LONGEST_NAME:
        return None
    for name, price_list in _places_to_look(model.lower(), upstream):
        import genai_prices  # it takes over half a second

        usage = genai_prices.Usage(
            input_tokens=item.usage.total - item.usage.output,
            cache_read_tokens=item.usage.cache_read,
            cache_write_tokens=item.usage.cache_creation,
            cache_write_5m_tokens=item.usage.cache_creation - item.hour_long_writes,
            cache_write_1h_tokens=item.hour_long_writes,
            output_tokens=item.usage.output,
            web_searches=item.web_searches,
        )
        try:
            return float(genai_prices.calc_price(usage, name, price_context=tier, **price_list).total_price)
        except (LookupError, ValueError):
            continue
    return None


def _places_to_look(model: str, upstream: Upstream) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields a name to look up, and the library's argument that chooses a price list."""
    if upstream.provider.price_list:
        yield model, {"provider_id": upstream.provider.price_list}
    elif upstream.address.startswith("https://"):
        yield model, {"provider_api_url": upstream.address}
    name = model.rpartition("/")[2]  # gateways put the maker or the route first
    for maker, closed in CLOSED_MODELS.items():
        if closed.match(name) and not OPEN_WEIGHTS.search(name):
            yield name, {"provider_id": maker}
