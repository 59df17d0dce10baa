"""Figures as reports show them: with a sign and a unit, and "unavailable" never as 0."""

from collections.abc import Sequence

MISSING = "–"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Sequence[str], limit: int) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def percent(rate: float | None) -> str:
    return MISSING if rate is None else f"{rate:.0%}"


def points(delta: float | None) -> str:
    return MISSING if delta is None else f"{_signed(delta)} points"


def relative(increase: float) -> str:
    return f"{_signed(increase)}%"


def dollars(amount: float) -> str:
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"


def _signed(fraction: float) -> str:
    whole = round(fraction * 100)
    return f"{whole:+,}".replace("-", "−") if whole else "0"
