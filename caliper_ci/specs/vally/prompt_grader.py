"""Turns a `prompt` grader into judged checks. Vally's judge gives a score, and ours passes or fails."""

import math
from collections.abc import Sequence

from caliper_ci.model import Check, CheckKind
from caliper_ci.specs.cases import prompt_as_name
from caliper_ci.specs.fields import Fields
from caliper_ci.specs.vally import values
from caliper_ci.specs.vally.values import NotRun, bad_value
from caliper_ci.vally_types import RubricItem

TOP_SCORES = {"binary": 1, "scale_1_5": 5, "scale_1_10": 10}
USUAL_THRESHOLD = 0.5
WITHOUT_A_RUBRIC = ("The agent did what was asked, and did it correctly.", "Its answer is clear and orderly.")
CHOICE_OF_JUDGE = ("model", "reasoning_effort", "provider", "output_delivery")


def read_prompt_grader(
    config: Fields, name: str, rubric: Sequence[str], turn: int | None
) -> tuple[list[Check], str]:
    """Returns a check for each criterion, and the instructions that the judge gets as background."""
    config.used.update(CHOICE_OF_JUDGE)
    if "golden_patch" in values.texts(config, "evidence"):
        raise NotRun("with a `golden_patch` as evidence", "Say in the `rubric` what the patch shows.")
    instructions = config.text("prompt") or ""
    top = TOP_SCORES.get(config.text("scoring") or "scale_1_5")
    if top is None:
        raise bad_value(config, "scoring", "is no scale", f"Write one of: {', '.join(TOP_SCORES)}.")
    threshold = values.number(config, "threshold", most=1)
    share = USUAL_THRESHOLD if threshold is None else threshold
    scope = "" if turn is None else f"In the agent's reply to the user's message number {turn + 1}: "
    if instructions and not rubric:  # they are then all that the author asked for
        statement = scope + instructions
        if top > 1:
            least = math.ceil(round(1 + share * (top - 1), 6))
            statement += f" (This check passes if the run earns at least {least} on a scale of 1 to {top}.)"
        return [Check(name or prompt_as_name(instructions), CheckKind.JUDGED, (statement,))], ""
    item = RubricItem(share if top > 1 else 1)
    criteria = rubric or WITHOUT_A_RUBRIC
    return [Check(text, CheckKind.JUDGED, (scope + text,), grader=item) for text in criteria], instructions
