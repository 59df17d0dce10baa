"""What the faults in a pair of attempts mean, now that both arms are known."""

from collections.abc import Mapping
from dataclasses import replace

from caliper_ci.faults import FaultKind
from caliper_ci.model import BASE, HEAD, Attempt, Outcome

NOT_THE_AGENTS_RUN = (FaultKind.JUDGE, FaultKind.BROKEN_ASSERT)
SAME_NEXT_TIME = (FaultKind.ABORT, FaultKind.OVERFLOW)


def blamed_on_one_arm(attempts: Mapping[str, Attempt]) -> dict[str, Attempt]:
    """The attempts, by arm, whose breakdown counts as a failure because the other arm finished.

    The rule is the same for base and head, so breakdowns that come by chance favour neither.
    """
    blamed = {}
    for arm, other_arm in ((BASE, HEAD), (HEAD, BASE)):
        attempt, other = attempts.get(arm), attempts.get(other_arm)
        if not (attempt and attempt.fault and attempt.fault.kind.is_breakdown):
            continue
        # A cached attempt shows how things were on another day.
        if other and other.usable and other.agent_ran and not other.cached:
            blamed[arm] = replace(
                attempt,
                outcome=Outcome.TASK_FAIL,
                fault=None,
                breakdown=attempt.fault.kind,
                activation_passed=None if attempt.activation_passed is None else False,
            )
    return blamed


def is_worth_repeating(attempts: Mapping[str, Attempt]) -> bool:
    """Whether running the agents of a void pair again could give it a verdict."""
    kinds = [attempt.fault.kind for attempt in attempts.values() if attempt.fault]
    if any(kind in NOT_THE_AGENTS_RUN for kind in kinds):
        return False
    return len(kinds) < len(attempts) or not all(kind in SAME_NEXT_TIME for kind in kinds)
