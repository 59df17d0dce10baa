"""Warns that a rehearsal, though its model is scripted, runs the skill's commands for real."""

from caliper_ci.sandbox.base import Isolation

REHEARSING = "CALIPER_CI_REHEARSING"
"""Among a job's variables, it marks that `--rehearse` has replaced the provider with the scripted model."""
PLACES = {
    Isolation.DOCKER: "in the sandbox (docker)",
    Isolation.BUBBLEWRAP: "in the sandbox (bubblewrap)",
    Isolation.ANOTHER_UID: "on this machine, as another user",
    Isolation.NONE: "on this machine, as you, with no isolation",
}


def rehearsal_notice(isolation: Isolation) -> str:
    return (
        "note: Rehearsing: the scripted model runs every `sh` code block of the skill that it loads, "
        f"install examples included, {PLACES[isolation]}."
    )
