"""What to tell a user about a fault: what happened, and what mends it."""

from collections.abc import Sequence

from caliper_ci.errors import Problem
from caliper_ci.faults import Fault, FaultKind

RUN_AGAIN = "Run the check again later."
FIXES = {
    FaultKind.MODEL: "Check `model` and `judge-model`.",
    FaultKind.SPENDING_CAP: "Raise it, or use another key.",
    FaultKind.ABORT: "Mend the skill's `!` command, or give the task what it needs with `setup` or `files`.",
    FaultKind.OVERFLOW: "Raise the server's context size or request limit, or choose a model with more room.",
    FaultKind.REFUSAL: "Reword the task, or choose another model.",
    FaultKind.HOOK: "Mend the task's code.",
    FaultKind.BROKEN_ASSERT: "Mend the assert, or add what it needs to `sandbox_packages` or `setup`.",
    FaultKind.SLOW_ASSERT: "Make the assert quicker.",
    FaultKind.JUDGE: "Run the check again, or choose another `judge-model`.",
}
LASTING_CAUSES = {
    FaultKind.KEY: "The model provider rejected the key",
    FaultKind.MODEL: "The model provider does not know the model",
    FaultKind.SPENDING_CAP: "The account's spending cap was reached",
    FaultKind.ADDRESS: "No model server answers at the base URL",
    FaultKind.REQUEST: "The model provider refuses the agent's calls",
}


def fix_for(fault: Fault) -> str:
    return fault.fix or FIXES.get(fault.kind, RUN_AGAIN)


def described(fault: Fault) -> str:
    """As in "a provider failure (500: Internal error)"."""
    article = "an" if fault.kind.startswith(tuple("aeiou")) else "a"
    return f"{article} {fault.kind} failure ({fault.detail.rstrip('.')})"


def stop_problem(fault: Fault, key_variables: Sequence[str]) -> Problem:
    """For a fault that ended the whole run."""
    if not fault.kind.is_lasting:
        return Problem(f"Attempt after attempt met {described(fault)}.", fix_for(fault))
    cause = f"{LASTING_CAUSES[fault.kind]} ({fault.detail.rstrip('.')})."
    if fault.kind is FaultKind.KEY and not fault.fix:
        return Problem(cause, f"Set {' and '.join(key_variables) or 'it'} to a valid key.")
    return Problem(cause, fix_for(fault))
