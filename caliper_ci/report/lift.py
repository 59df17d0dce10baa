"""A lift run's headline, tables and remarks, as plain text that the comment and the terminal escape."""

from collections.abc import Iterator
from typing import NamedTuple

from caliper_ci.model import BASE, CHECKLIST, HEAD
from caliper_ci.report.numbers import MISSING, dollars, duration, percent, points, signed, tokens
from caliper_ci.results.lift import Estimate, Lift, LiftGroup, LiftVerdict
from caliper_ci.results.result import Result

SYMBOLS = {LiftVerdict.PASS: "✅", LiftVerdict.FAIL: "❌", LiftVerdict.NO_LIFT: "⚪"}
FINDINGS = {
    "pass_without_skill": "Task passes without the skill",
    "never_load": "Prompt never loads the skill",
    "pass_on_empty_answer": "Check passes on an empty answer",
    "never_pass": "Check never passes",
    "flaky": "Task is flaky",
}


class LiftTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def lift_headline(lift: Lift) -> tuple[str, str, str]:
    """The headline's symbol, sentence and next step."""
    skill = lift.subject.skill if lift.subject else "the skill"
    if lift.verdict is None:
        count = len(_findings(lift))
        return "⚪", f"Calibration of {skill}: {count or 'nothing'} to look at", "This is no verdict."
    reasons = ", and ".join(lift.reasons)
    sentence = {
        LiftVerdict.PASS: f"{skill} earns its context: {reasons}",
        LiftVerdict.FAIL: f"{skill} falls short: {reasons}",
        LiftVerdict.NO_LIFT: f"{skill} clears its floors, but is not shown to add anything",
        LiftVerdict.INCONCLUSIVE: f"the evidence on {skill} is missing or inconsistent",
    }[lift.verdict]
    label = f"Label: {lift.label}." if lift.label else ""
    return SYMBOLS.get(lift.verdict, "⚠️"), f"{lift.verdict}: {sentence}", label


def lift_tables(result: Result) -> list[LiftTable]:
    lift = result.lift
    if lift is None:
        return []
    arms = [row for group in lift.groups for row in _arm_rows(group, _baseline(result))]
    figures = ["Mean", "Median", "Variance", "Failures", "Tokens", "The skill's lift (95%)"]
    loading = [
        [entry.model, entry.language or "all", percent(entry.precision), percent(entry.recall)]
        for entry in lift.triggering
        if (entry.precision, entry.recall) != (None, None)
    ]
    tables = [
        LiftTable(["Agent", "Tasks", "Arm", *figures], arms),
        LiftTable(["Agent", "Language", "Trigger precision", "Recall"], loading),
        LiftTable(["Finding", "Where"], _findings(lift)),
    ]
    return [table for table in tables if table.rows]


def lift_remarks(result: Result) -> Iterator[str]:
    lift = result.lift
    if lift is None or lift.subject is None or not result.attempts:
        return
    if lift.failed_gates:
        yield f"Not stable, because {'; '.join(lift.failed_gates)}."
    if lift.calibration and lift.calibration.attempt_seconds is not None:
        cost = lift.calibration.attempt_cost
        money = "its cost is unavailable"
        if cost is not None and not result.setup.scripted:
            money = f"costs {dollars(cost)}"
        yield f"An attempt takes {duration(lift.calibration.attempt_seconds)}, and {money}."
    if not (lift.calibration or lift.subject.checklist):
        yield "The checklist arm is missing. Give `--checklist FILE`, or set `checklist`."
    yield f"The base is {_baseline(result)}; the head is the folder with hash `{lift.subject.hash}`."


def _baseline(result: Result) -> str:
    return f"version {result.setup.base[:7]}" if result.setup.base else "no skill"


def _arm_rows(group: LiftGroup, baseline: str) -> Iterator[list[str]]:
    names = {BASE: baseline, CHECKLIST: "checklist", HEAD: "skill"}
    scope = [group.model or "all", f"{group.task_type or 'all'} ({group.tasks})"]
    for arm, figures in group.arms.items():
        group_cells = scope if arm == BASE else ["", ""]
        yield [
            *group_cells,
            names[arm],
            percent(figures.mean),
            percent(figures.median),
            MISSING if figures.variance is None else f"{figures.variance:.3f}",
            percent(figures.failure_rate),
            tokens(figures.tokens),
            _estimate(group.over.get(arm)),
        ]


def _estimate(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    if estimate.low is None or estimate.high is None:
        return points(estimate.lift)
    return f"{points(estimate.lift)} ({signed(estimate.low)} to {signed(estimate.high)})"


def _findings(lift: Lift) -> list[list[str]]:
    if lift.calibration is None:
        return []
    return [[words, where] for key, words in FINDINGS.items() for where in getattr(lift.calibration, key)]
