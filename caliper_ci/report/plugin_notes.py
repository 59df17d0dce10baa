"""The words for what went wrong with a plugin that did load."""

from collections.abc import Iterable

from caliper_ci.model import Attempt

MOST_NAMED = 5


def parts_not_loaded(attempts: Iterable[Attempt]) -> list[str]:
    errors = dict.fromkeys(error for attempt in attempts if attempt.usable for error in attempt.plugin_errors)
    return [f"Some attempts ran without a part of their plugin. {error}" for error in errors][:MOST_NAMED]
