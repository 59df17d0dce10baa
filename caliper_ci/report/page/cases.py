"""Saved attempts for a person to read: one as a transcript, or a task's side by side on the page."""

import json
import posixpath
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from caliper_ci.model import BASE, HEAD, NO_ANSWER, Outcome, Role
from caliper_ci.report.escape import one_line, printable
from caliper_ci.report.page.chart import charted_suites
from caliper_ci.results.result import Result
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.store.out_folder import SavedAttempt, SuiteRun

Saved = Mapping[str, Any]
"""The JSON that the output folder holds for one attempt."""

OUTCOMES = {Outcome.PASS: "passed", Outcome.TASK_FAIL: "failed", Outcome.NOT_CHECKED: ""}
ACTIVATIONS = {True: "right skills", False: "wrong skills", None: ""}
ROUNDS_SHOWN = 3
MASK = "[skill]"


class Step(NamedTuple):
    label: str
    text: str


class Case(NamedTuple):
    """One task on one engine."""

    run: SuiteRun
    task: str
    folder: str
    rounds: Mapping[int, Mapping[str, Saved]]
    """Attempts by pair number, then by arm."""


class BlindPair(NamedTuple):
    number: int
    prompt: str
    answers: Mapping[str, str]


def outcome(saved: Saved) -> str:
    if saved["fault"]:
        return f"void ({saved['fault']['kind']} failure)"
    words = [OUTCOMES.get(saved["outcome"], saved["outcome"]), ACTIVATIONS[saved["activation_passed"]]]
    if saved["outcome"] == Outcome.PASS and saved.get("lost_checks"):
        words[0] = "incomplete"
    return ", ".join(filter(None, words)) or "not checked"


def went_well(saved: Saved) -> bool:
    return saved["outcome"] in (Outcome.PASS, Outcome.NOT_CHECKED) and saved["activation_passed"] is not False


def grading(saved: Saved) -> list[Step]:
    steps = []
    for check in saved["checks"]:
        verdict = "Passed" if check["passed"] else "Failed"
        steps.append(Step(f"{verdict}: {check['name']}", check["evidence"]))
    reason = saved["fault"]["detail"] if saved["fault"] else saved["reason"]
    if reason and all(reason not in step.text for step in steps):
        steps.append(Step("Reason", reason))
    skills = (folder for folder in saved["loaded"] if not is_plugin(folder))
    return [*steps, Step("Skills loaded", ", ".join(skills) or "none")]


def conversation(saved: Saved) -> list[Step]:
    """The turns before the answer."""
    steps = list(map(_step, saved["turns"]))
    if steps and steps[-1] == Step("Agent", saved["answer"]):
        steps.pop()
    return steps


def _step(turn: Saved) -> Step:
    if turn["role"] == Role.ASSISTANT:
        return Step("Agent", turn.get("content", ""))
    if turn["role"] == Role.USER:
        return Step("User", turn.get("content", ""))
    if turn["role"] == Role.TOOL_RESULT:
        return Step("Tool result", turn.get("content", ""))
    arguments = []
    for name, value in turn.get("tool_input", {}).items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        arguments.append(f"{name}: {text}")
    return Step(f"Tool call: {turn.get('tool_name', '')}", "\n".join(arguments))


def render_transcript(saved: Saved) -> str:
    """The attempt as text. Only our labels start at the margin, so an agent's text cannot pass for one."""
    steps = [
        Step(f"{saved['task']} ({saved['arm']}): {outcome(saved)}", saved["spec"]),
        Step("Prompt", saved["prompt"]),
        *conversation(saved),
        Step("Answer", saved["answer"]),
        *grading(saved),
    ]
    return "\n".join(
        f"{one_line(label)}\n{textwrap.indent(printable(text).rstrip(), '    ')}\n" for label, text in steps
    )


def shown_attempts(result: Result, attempts: Sequence[SavedAttempt]) -> list[SavedAttempt]:
    """The attempts at the tasks that the result names, in the chart's order."""
    places: dict[tuple[str, str, str], int] = {}
    for suite, rows in charted_suites(result):
        for row in rows:
            places.setdefault((suite.key, suite.model, row.task.name), len(places))
    shown = [saved for saved in attempts if (saved.run.key, saved.run.model, saved.task) in places]
    return sorted(shown, key=lambda saved: (places[saved.run.key, saved.run.model, saved.task], saved.path))


def cases_of(attempts: Sequence[SavedAttempt], read: Callable[[SavedAttempt], Saved]) -> Iterator[Case]:
    """Group sorted attempts into cases. A case's transcripts are read only when it is asked for."""
    for folder, own in groupby(attempts, key=lambda saved: posixpath.dirname(saved.path)):
        rounds: dict[int, dict[str, Saved]] = {}
        for saved in own:
            rounds.setdefault(saved.pair, {})[saved.arm] = read(saved)
        yield Case(saved.run, saved.task, folder, _paired_up(rounds))


def _paired_up(rounds: Mapping[int, Mapping[str, Saved]]) -> dict[int, dict[str, Saved]]:
    """Puts each base that ran alone beside a head that did, so that the two can be compared."""
    paired = {number: dict(rounds[number]) for number in sorted(rounds)}
    lone_heads, lone_bases = ([n for n in paired if paired[n].keys() == {arm}] for arm in (HEAD, BASE))
    for head, base in zip(lone_heads, lone_bases, strict=False):
        paired[head] |= paired.pop(base)
    return paired


def arms_of(case: Case, result: Result) -> list[str]:
    """The arms to show for a case: the base if its suite has one, then any controls, then the head."""
    controls = sorted({arm for attempts in case.rounds.values() for arm in attempts} - {BASE, HEAD})
    if any(task.base for suite in result.suites if suite.key == case.run.key for task in suite.tasks):
        return [BASE, *controls, HEAD]
    return [*controls, HEAD]


def rounds_to_show(case: Case) -> list[int]:
    """Rounds where the arms disagree come first, then those with a failure."""

    def rank(number: int) -> tuple[bool, bool, int]:
        results = set(map(went_well, case.rounds[number].values()))
        return len(results) < 2, all(results), number

    return sorted(case.rounds, key=rank)[:ROUNDS_SHOWN]


def blind_pairs(case: Case, arms: Sequence[str], skill_names: Sequence[str]) -> Iterator[BlindPair]:
    """The head's answer beside each other arm's. It takes the first rounds, to favour no outcome."""
    rivals = [arm for arm in arms if arm not in (HEAD, NO_ANSWER)]
    for number in sorted(case.rounds)[:ROUNDS_SHOWN]:
        answered = {arm: saved for arm, saved in case.rounds[number].items() if _has_an_answer(saved)}
        for rival in rivals:
            if rival in answered and HEAD in answered:
                answers = {arm: _masked(answered[arm]["answer"], skill_names) for arm in (rival, HEAD)}
                yield BlindPair(number, answered[HEAD]["prompt"], answers)


def _has_an_answer(saved: Saved) -> bool:
    # A task with no checks is stopped once a skill loads, before it answers.
    return not saved["fault"] and saved["outcome"] != Outcome.NOT_CHECKED


def _masked(text: str, names: Sequence[str]) -> str:
    choices = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True)))
    if not choices:
        return text
    return re.sub(rf"(?<![\w-])(?:{choices})(?![\w-])", MASK, text, flags=re.IGNORECASE)
