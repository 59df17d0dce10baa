"""The words about drafting evals, and about suites that were drafted."""

from collections.abc import Iterable, Sequence

from caliper_ci.errors import Problem
from caliper_ci.model import Usage
from caliper_ci.report.escape import one_line
from caliper_ci.report.numbers import dollars
from caliper_ci.text.shorten import listed

MAX_NAMES = 10
REPLY_CHARACTERS = 200
GUESSED_DOLLARS_IN, GUESSED_DOLLARS_OUT = 5, 25
"""For a million tokens of a model with no known price."""

NO_ORIGINAL = "Drafts are made from the base's skill, and the base has no working one."
NOT_IN_SHARDS = "A sharded run drafts none."
NO_BUDGET = "Too little of the budget was left."
AFTER_A_FAILURE = "The run had failed before."


def cost(name: str, model: str, usage: Usage, price: float | None, *, rehearse: bool) -> str:
    size = f"about {round(usage.input, -2):,} tokens in and {usage.output:,} out"
    if rehearse:
        return f"Drafting evals for {name}: one call of {size}. It costs nothing, as the model is scripted."
    start = f"Drafting evals for {name}: one call to {model}, of {size}."
    if price is not None:
        return f"{start} It will cost about {dollars(max(price, 0.01))}."
    guess = (usage.input * GUESSED_DOLLARS_IN + usage.output * GUESSED_DOLLARS_OUT) / 1e6
    rates = f"${GUESSED_DOLLARS_IN} and ${GUESSED_DOLLARS_OUT} a million"
    return f"{start} Its price is not known: at {rates}, it would cost {dollars(guess)}."


def too_dear(name: str, price: float) -> Problem:
    cause = f"Drafting evals for {name} would cost about {dollars(price)}, which is more than the budget has."
    return Problem(cause, "Raise `max_cost`.")


def no_reply(name: str, detail: str) -> Problem:
    cause = f"The judge's model did not answer when asked to draft evals for {name}: {detail}"
    return Problem(cause, "`caliper-ci doctor` checks the key and the model.")


def unusable(name: str, why: str, reply: str) -> Problem:
    said = one_line(reply, REPLY_CHARACTERS)
    cause = f"The model's draft for {name} cannot be used, as {why}. It replied: “{said}”"
    return Problem(cause, "Try again, or name a stronger model as the judge.")


def not_drafted(names: Sequence[str], why: str) -> str:
    return f"No evals were drafted for {listed(names, MAX_NAMES)}. {why}"


def waiting(why: str, command: str) -> str:
    return f"{why} To have them drafted and run, comment `{command}`." if command else why


def will_draft(names: Sequence[str]) -> str:
    return f"Evals will be drafted for {listed(names, MAX_NAMES)}, and run on what is left of the budget."


def will_fail(names: Sequence[str]) -> str:
    return f"With `untested: fail`, the check will fail for {listed(names, MAX_NAMES)}."


def not_measured(problem: Problem) -> str:
    return f"On drafted evals, which fails nothing: {problem}"


def how_to_keep(places: Iterable[tuple[str, str]]) -> str:
    """Each place is a draft's folder in the output, and its skill's folder."""
    moves = listed([f"{drafted} to {folder or 'the root'}" for drafted, folder in places], MAX_NAMES)
    return (
        "A model wrote the drafted evals from the base's version, and nobody has read them. "
        f"To keep them, read them and copy from the output folder: {moves}."
    )


def in_the_way(path: str) -> str:
    return f"A draft was not saved, since the output folder already has a {path} that no run wrote."
