"""The difference between two arms' pass rates, with its interval."""

import math

from caliper_ci.report.page.content import Interval, Score

Z_95 = 1.959964


def difference(before: Score | None, after: Score) -> Interval | None:
    """Newcombe's hybrid score interval (1998, method 10), which keeps a width at 0/3 and at 3/3."""
    if not before or not before.attempts or not after.attempts:
        return None
    (old, old_low, old_high), (new, new_low, new_high) = _wilson(before), _wilson(after)
    delta = new - old
    below, above = math.hypot(new - new_low, old_high - old), math.hypot(new_high - new, old - old_low)
    return Interval(delta, delta - below, delta + above)


def _wilson(score: Score) -> tuple[float, float, float]:
    rate, pull = score.passed / score.attempts, Z_95**2 / score.attempts
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return rate, centre - reach, centre + reach
