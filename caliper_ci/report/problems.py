"""The words for why a run could not measure, and how to fix it."""

from collections.abc import Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from caliper_ci.config import CONFIG_FILE
from caliper_ci.errors import Problem
from caliper_ci.faults import Fault, FaultKind
from caliper_ci.grading.judge import Trial
from caliper_ci.model import Engine
from caliper_ci.report.power import remedy_for
from caliper_ci.results.result import NeededBudget, ThresholdResult
from caliper_ci.text.shorten import listed

FIXES = {
    FaultKind.MODEL: "Check `model` and `judge-model`.",
    FaultKind.SPENDING_CAP: "Raise the cap with your provider, or use another key.",
    FaultKind.PLAN_LIMIT: "Run the check again once the limit resets, or use an API key.",
    FaultKind.ABORT: "Fix the skill's `!` command, or give the task what it needs with `setup` or `files`.",
    FaultKind.OVERFLOW: "Raise the server's context size or request limit, or choose a model with more room.",
    FaultKind.REFUSAL: "Reword the task, or choose another model.",
    FaultKind.HOOK: "Fix the task's `setup`, scaffold or MCP server.",
    FaultKind.BROKEN_ASSERT: "Fix the assert, or install what it needs with `sandbox_packages` or `setup`.",
    FaultKind.SLOW_ASSERT: "Make the assert finish sooner.",
    FaultKind.JUDGE: "Run the check again, or choose another `judge-model`.",
}
LASTING_CAUSES = {
    FaultKind.KEY: "The model provider rejected the key",
    FaultKind.MODEL: "The model provider does not know the model",
    FaultKind.SPENDING_CAP: "The account's spending cap was reached",
    FaultKind.PLAN_LIMIT: "The subscription's plan is used up",
    FaultKind.ADDRESS: "No model server answers at the base URL",
    FaultKind.REQUEST: "The model provider refuses the agent's calls",
}
HELD_OUT_TASK = "a held-out task"
PATHS_ADVICE = "Have each task read a file that the skill's `paths` matches, or set `load: explicit`."
ANOTHER_JUDGE = "Choose a stronger `judge-model`, or use checks that need no judge."
JUDGE_DOUBTS = {
    Trial.UNDECIDED: Problem(
        "On a trial question with two known answers, the judge did not grade both.", ANOTHER_JUDGE
    ),
    Trial.FAILED_A_PASS: Problem(
        "On a trial question, the judge failed an answer that is plainly right.", ANOTHER_JUDGE
    ),
}
JUDGE_UNREACHED = Problem("The judge could not be reached for its trial question.", "Run the check again.")
JUDGE_FAILS_EVERYTHING = Problem(
    "The judge passed no check, and it also failed a right answer on its trial question.", ANOTHER_JUDGE
)
NO_GRADED_TASK = Problem(
    "The tasks only check whether the skill loads, which cannot show that it helps.",
    "Add a task that checks the agent's work.",
)


class Unmeasured(Enum):
    """Why a task that met no outage still says nothing about the change."""

    RUN_STOPPED = "the run stopped before they had a result"
    TIMED_OUT = "every attempt timed out"
    NEVER_LOADED = "no attempt loaded a skill, so the change was not tested"


class TaskPlace(NamedTuple):
    """A task that a problem is about. A held-out task has no name and no line here."""

    spec: str
    name: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return HELD_OUT_TASK if self.name is None else f"'{self.name}'"

    def problem(self, cause: str, fix: str) -> Problem:
        return Problem(cause[0].upper() + cause[1:], fix, self.spec, self.line)


def described(fault: Fault) -> str:
    """As in "a provider failure (500: Internal error)"."""
    article = "an" if fault.kind[0] in "aeiou" else "a"
    return f"{article} {fault.kind} failure ({fault.detail.rstrip('.')})"


def run_stopped(fault: Fault, key_variables: Sequence[str]) -> Problem:
    if fault.kind is FaultKind.BUDGET:
        return nothing_afforded("max_cost")
    if not fault.kind.is_lasting:
        return Problem(f"The run stopped because attempts kept hitting {described(fault)}.", _fix_for(fault))
    cause = f"{LASTING_CAUSES[fault.kind]} ({fault.detail.rstrip('.')})."
    if fault.kind is FaultKind.KEY and not fault.fix:
        return Problem(cause, f"Set {' and '.join(key_variables) or 'it'} to a valid key.")
    return Problem(cause, _fix_for(fault))


def machine_failed(error: OSError) -> Problem:
    return Problem(f"This machine failed: {error}.", "Free some disk space or memory, and run again.")


def judge_passes_anything(judge: Engine) -> Problem:
    return Problem(
        f"On a trial question, the judge ({judge}) passed an answer that is plainly wrong.", ANOTHER_JUDGE
    )


def unknown_must_pass(name: str) -> Problem:
    cause = f"`must_pass` names '{name}', but no task that can run has that name."
    return Problem(
        cause,
        "Restore the task, or first merge a pull request that removes it from `must_pass`.",
        CONFIG_FILE,
    )


def outage(task: TaskPlace, fault: Fault) -> Problem:
    return task.problem(f"{task} could not be measured because of {described(fault)}.", _fix_for(fault))


def cleanup_failed(task: TaskPlace, fault: Fault) -> Problem:
    return task.problem(f"In {task}, {fault.detail.rstrip('.')}.", "Fix the task's `cleanup` script.")


def unsettled_suspect(task: TaskPlace, attempts_needed: int, limit_reached: str | None) -> Problem:
    if limit_reached:
        ended, remedy = "the budget ran out", f"raise `{limit_reached}`"
    else:
        ended, remedy = "an outage began", "run the check again"
    cause = f"{task} looks worse, but {ended} before that could be told from chance."
    return task.problem(cause, f"About {attempts_needed} more attempts would settle it: {remedy}.")


def nothing_afforded(limit_reached: str | None) -> Problem:
    return Problem("The budget ran out before any attempt was graded.", _raise(limit_reached))


def skills_left_out(names: Sequence[str], limit_reached: str | None) -> Problem:
    return Problem(f"The budget ran out before {listed(names)} got any attempt.", _raise(limit_reached))


def head_only_failed(spec: str, limit_reached: str) -> Problem:
    cause = "Every attempt on the head failed, but the budget ran out before that could be told from chance."
    return Problem(cause, _raise(limit_reached), spec)


def too_little_power(spec: str, threshold: ThresholdResult, needed: NeededBudget | None) -> Problem:
    figures = f"{threshold.measured:.0%}, and `min_power` is {threshold.bar:.0%}"
    cause = f"This run measured too little to tell: its chance of catching a broken task was {figures}."
    return Problem(cause, remedy_for([needed]), spec)


def _raise(limit_reached: str | None) -> str:
    return f"Raise `{limit_reached or 'max_attempts'}`."


def mostly_unmeasured(spec: str, reasons: Sequence[Unmeasured], tasks: int, *, needs_paths: bool) -> Problem:
    if reasons[0] is Unmeasured.TIMED_OUT:
        fix = "Raise `timeout`."
    elif needs_paths:
        fix = PATHS_ADVICE
    else:
        fix = "Reword the prompts so that they match the skill's description, or set `load: explicit`."
    return Problem(f"{len(reasons)} of {tasks} tasks could not be measured: {reasons[0].value}.", fix, spec)


def threshold_unmeasured(spec: str, threshold: ThresholdResult) -> Problem:
    cause = f"`{threshold.name}` could not be measured: {threshold.note}."
    return Problem(cause, "Raise the budget, or remove the threshold for this skill.", spec)


def unsettled_gain(spec: str) -> Problem:
    cause = "The skill looks better, but the run ended before that could be told from chance."
    return Problem(cause, "Raise the budget, or run it again.", spec)


def lift_cut_short(limit_reached: str | None) -> Problem:
    cause = "The budget ran out before the run could tell whether the skill helps."
    return Problem(cause, _raise(limit_reached))


def different_models(spec: str, models: Iterable[str]) -> Problem:
    cause = f"Different models answered, so the results cannot be compared: {', '.join(sorted(models))}."
    return Problem(
        cause, "Set `model` to a full model id, and remove any `model` from the skill's front matter.", spec
    )


def _fix_for(fault: Fault) -> str:
    return fault.fix or FIXES.get(fault.kind, "Run the check again later.")
