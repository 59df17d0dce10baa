"""The smallest attempt that uses every part: sandbox, key, skill, shell, assert and judge."""

from caliper_ci.errors import Problem
from caliper_ci.faults import FaultKind
from caliper_ci.model import HEAD, Arm, Check, CheckKind, Engine, File, Outcome, Skill, Suite, Task
from caliper_ci.runner.assignment import Assignment
from caliper_ci.runner.attempt import run_attempt
from caliper_ci.runner.session import Session

NAME = "self-check"
BODY = f"""\
---
name: {NAME}
description: Checks that this machine can run a skill.
---
Run this command, and reply with what it prints.

```sh
echo "ready $((6 * 7))" | tee ready.txt
```
"""
CHECKS = (
    Check("assert", CheckKind.SCRIPT, ("assert open('ready.txt').read().strip() == 'ready 42'",)),
    Check("expect", CheckKind.JUDGED, ('The answer holds "ready 42".',)),
)
FIXES = {
    FaultKind.KEY: "Set a valid key, for the provider that the base URL names.",
    FaultKind.MODEL: "Check --model and --judge-model, and that the base URL names their provider.",
    FaultKind.SPENDING_CAP: "Raise the account's spending cap, or use another key.",
    FaultKind.THROTTLED: "Try again later, or raise the account's rate limit.",
    FaultKind.PROVIDER: "Check the base URL and the network, or try again later.",
    FaultKind.CLI: "Reinstall the CLI at the pinned version.",
    FaultKind.OVERFLOW: "Raise the server's context size, or choose a model with more room.",
    FaultKind.REFUSAL: "Choose another --model.",
    FaultKind.JUDGE: "Try another --judge-model.",
}


def round_trip(session: Session, engine: Engine) -> Problem | None:
    """Run that attempt, and return what went wrong, if anything did."""
    skills = (Skill(NAME, NAME, (File("SKILL.md", BODY.encode()),)),)
    task = Task(NAME, "Check this machine.", CHECKS, names=NAME)
    suite = Suite(NAME, "caliper", (task,), (NAME,))
    attempt, _ = run_attempt(session, Assignment(suite, task, Arm(HEAD, engine, skills), (), skills))
    if fault := attempt.fault:
        fix = fault.fix or FIXES.get(fault.kind, "Try another --sandbox.")
        return Problem(f"It failed ({fault.kind}): {fault.detail.rstrip('.')}.", fix)
    if attempt.outcome is Outcome.TIMEOUT:
        return Problem(attempt.reason, "Raise --timeout, or choose a quicker model.")
    if not attempt.loaded:
        fix = "Check the CLI's version, or a declared `skills_folder`."
        return Problem("The agent did not load the skill.", fix)
    if not attempt.passed:
        cause = f"The agent did not follow the skill, and said: {attempt.excerpt or 'nothing'}"
        return Problem(cause, "Check that it may run shell commands, or choose a stronger model.")
    return None
