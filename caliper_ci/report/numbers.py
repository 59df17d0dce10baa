"""Formats figures for reports, with a sign and a unit. A missing figure is never shown as 0."""

MISSING = "–"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(rate: float | None) -> str:
    return MISSING if rate is None else f"{rate:.0%}"


def points(delta: float | None) -> str:
    return MISSING if delta is None else f"{signed(delta)} points"


def relative(increase: float) -> str:
    return f"{signed(increase)}%"


def tokens(mean: float | None) -> str:
    return "unavailable" if mean is None else f"{mean:,.0f}"


def dollars(amount: float) -> str:
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"


def signed(fraction: float) -> str:
    """A fraction in hundredths, as in "+12" or "−3"."""
    whole = round(fraction * 100)
    return f"{whole:+,}".replace("-", "−") if whole else "0"
