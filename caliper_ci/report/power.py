"""The words for what a run could have caught, or a plan could catch."""

import math
from collections.abc import Sequence

from caliper_ci.gate.power import WEAK
from caliper_ci.report.numbers import plural
from caliper_ci.results.result import NeededBudget, PlannedRun, SuiteResult
from caliper_ci.text.shorten import listed

MAX_NAMES = 3
TOO_FLAKY = "Fix or remove the checks that fail on both arms, or by chance."

Suites = Sequence[SuiteResult] | Sequence[PlannedRun]


def is_weak(suite: SuiteResult | PlannedRun) -> bool:
    return suite.power is not None and suite.power < WEAK


def in_ten(power: float) -> str:
    """It rounds down, and never promises certainty."""
    tenths = min(math.floor(power * 10 + 1e-9), 9)
    return f"about {plural(tenths, 'time')} in 10" if tenths else "less than 1 time in 10"


def chance_to_catch(suites: Suites) -> str:
    """As in "a broken task about 9 times in 10", for the weakest suite. Empty if none has a power."""
    powers = [suite.power for suite in suites if suite.power is not None]
    if not powers:
        return ""
    weak = list(dict.fromkeys(suite.skill for suite in suites if is_weak(suite)))
    if weak and len({suite.skill for suite in suites}) > 1:
        how_often = in_ten(min(powers)).replace("about", "as seldom as")
        return f"a broken task of {listed(weak, MAX_NAMES)} {how_often}"
    return f"a broken task {in_ten(min(powers))}"


def budget_that_would_do(needs: Sequence[NeededBudget | None]) -> str:
    """As in "`max_cost: 15` (about 60 attempts)", for the neediest suite. Empty if no budget would do."""
    known = [need for need in needs if need]
    if not known:
        return ""
    most = max(known, key=lambda need: need.attempts)
    attempts = f"about {plural(most.attempts, 'attempt')}"
    settings = " and ".join(f"`{key}: {value:.10g}`" for key, value in most.settings.items())
    if "max_attempts" in most.settings:
        return settings
    return f"{settings} ({attempts})" if settings else attempts


def remedy_for(needs: Sequence[NeededBudget | None]) -> str:
    budget = budget_that_would_do(needs)
    return f"It would take {budget}." if budget else f"No budget would do. {TOO_FLAKY}"
