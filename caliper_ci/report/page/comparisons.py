"""A task's attempts two by two, cut into the steps before, at and after the place where they part."""

from collections.abc import Sequence
from typing import NamedTuple

from caliper_ci.model import BASE, HEAD
from caliper_ci.report.page.changed_words import Marked, mark_changes
from caliper_ci.report.page.entries import Entry, Read
from caliper_ci.report.page.noise import call_without_noise, output_without_noise
from caliper_ci.report.page.parting import Parting, find_parting
from caliper_ci.report.page.transcript import (
    TOOL_RESULT,
    Saved,
    Step,
    conversation,
    grading,
    outcome,
    went_well,
)
from caliper_ci.store.out_folder import SavedAttempt

PAIRS_SHOWN = 3

Pair = tuple[SavedAttempt, ...]
"""Another arm's attempt and then the head's, or one attempt that has no partner."""


class Side(NamedTuple):
    arm: str
    file: str
    outcome: str
    tone: str
    grading: Sequence[Step]
    answer: str
    before: Sequence[Step]
    """All its steps, if the attempts do not part."""
    parting: tuple[str, Marked] | None = None
    """That step's label and text."""
    after: Sequence[Step] = ()


class Comparison(NamedTuple):
    prompt: str
    sides: Sequence[Side]
    took_the_same_steps: bool = False
    parts_at_the_answer: bool = False


def pairs_to_show(entry: Entry, read: Read) -> list[Pair]:
    """The most telling come first: some against the base, and then one against each control arm."""
    by_rival: dict[str, list[Pair]] = {BASE: []}
    for arms in entry.rounds():
        head = (arms[HEAD],) if HEAD in arms else ()
        for rival in arms.keys() - {HEAD}:
            by_rival.setdefault(rival, []).append((arms[rival], *head))
        if arms.keys() == {HEAD}:
            by_rival[BASE].append(head)
    has_risen = (entry.row.delta or 0) > 0 and not entry.is_bad_news
    shown = []
    for rival in sorted(by_rival):
        ranked = sorted(by_rival[rival], key=lambda pair: _rank(list(map(read, pair)), has_risen=has_risen))
        shown += ranked[: PAIRS_SHOWN if rival == BASE else 1]
    return shown


def _rank(attempts: Sequence[Saved], *, has_risen: bool) -> tuple[bool, ...]:
    """Lowest for a whole pair that moved as its task did. Next come other moves, and then failures."""
    grades = [(went_well(saved), sum(check["passed"] for check in saved["checks"])) for saved in attempts]
    is_void = any(saved["fault"] for saved in attempts)
    moved_with_task = grades[0] < grades[-1] if has_risen else grades[0] > grades[-1]
    all_went_well = all(map(went_well, attempts))
    return is_void, not moved_with_task, grades[0] == grades[-1], all_went_well, len(attempts) == 1


def compare(pair: Pair, read: Read) -> Comparison:
    attempts = list(map(read, pair))
    prompt = attempts[0]["prompt"]
    sides = [_side(saved.path, attempt) for saved, attempt in zip(pair, attempts, strict=True)]
    # An outage ends an attempt at a step that says nothing about the skill.
    if len(attempts) == 1 or any(saved["fault"] or not saved["agent_ran"] for saved in attempts):
        return Comparison(prompt, sides)
    left, right = sides
    parting = find_parting(attempts[0]["turns"], attempts[1]["turns"])
    if parting is None:
        answers_differ = output_without_noise(left.answer) != output_without_noise(right.answer)
        return Comparison(prompt, sides, took_the_same_steps=True, parts_at_the_answer=answers_differ)
    return Comparison(prompt, _parted(left, right, parting))


def _side(path: str, saved: Saved) -> Side:
    tone = "good" if went_well(saved) else "bad"
    if saved["fault"] or (went_well(saved) and saved["lost_checks"]):
        tone = "unsure"
    return Side(
        arm=saved["arm"],
        file=path.rpartition("/")[2].removesuffix(".json") + ".txt",
        outcome=outcome(saved),
        tone=tone,
        grading=sorted(grading(saved), key=lambda step: not step.has_failed),
        answer=saved["answer"],
        before=conversation(saved),
    )


def _parted(left: Side, right: Side, parting: Parting) -> list[Side]:
    sides = left, right
    one, other = (_step_at(side, place) for side, place in zip(sides, parting, strict=True))
    texts = Marked(one.text), Marked(other.text)
    if one.label == other.label:
        gist = output_without_noise if one.label == TOOL_RESULT else call_without_noise
        texts = mark_changes(one.text, other.text, gist)
    return [
        side._replace(before=side.before[:place], parting=(step.label, text), after=side.before[place + 1 :])
        for side, place, step, text in zip(sides, parting, (one, other), texts, strict=True)
    ]


def _step_at(side: Side, place: int) -> Step:
    return side.before[place] if place < len(side.before) else Step("No more tool calls", "")
