"""The words for what went wrong with a plugin that did load."""

from collections.abc import Sequence

MOST_NAMED = 5


def failed_parts(on_base: Sequence[str], on_head: Sequence[str]) -> list[str]:
    """Takes the errors of each arm's attempts. What only the base has, the change has mended."""
    new = [f"On the head, a part of the plugin failed. {each}" for each in on_head if each not in on_base]
    old = [f"On both arms, a part of the plugin failed. {each}" for each in on_head if each in on_base]
    return [*new, *old][:MOST_NAMED]
