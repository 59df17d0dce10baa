"""The words for what a change does to the config."""

from collections.abc import Iterator, Sequence

from caliper_ci.results.config_change import ConfigChange
from caliper_ci.text.shorten import listed

MAX_CHANGES = 12


def loosening(changes: Sequence[ConfigChange]) -> Iterator[str]:
    if loosened := [_described(change) for change in changes if change.loosens]:
        yield f"Looser once this is merged: {listed(loosened, MAX_CHANGES)}."


def other_edits(changes: Sequence[ConfigChange]) -> Iterator[str]:
    if others := [_described(change) for change in changes if not change.loosens]:
        yield f"Changed once this is merged: {listed(others, MAX_CHANGES)}."


def config_remarks(changes: Sequence[ConfigChange]) -> list[str]:
    return [*loosening(changes), *other_edits(changes)]


def _described(change: ConfigChange) -> str:
    scope = f" for {change.skills}" if change.skills else ""
    return f"`{change.key}`{scope} ({change.how})"
