"""The words for what a change to `model` did not measure."""

from collections.abc import Sequence

from caliper_ci.model import Engine
from caliper_ci.text.shorten import listed

MAX_NAMES = 5
NEEDS_WRITE_ACCESS = (
    "The new model was not run, because this pull request's author has no write access. "
    "To compare the two, have someone who does open the same change."
)


def replaces_nothing(engine: Engine) -> str:
    return (
        f"{engine} was not run, because it replaces no model of the same agent. "
        f"To see how it does, run `caliper-ci diff --all --model {engine}`."
    )


def without_evals(names: Sequence[str]) -> str:
    return f"Not tried on the new model, for lack of evals: {listed(names, MAX_NAMES)}."
