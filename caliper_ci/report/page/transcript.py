"""One saved attempt as steps for a person to read, on the page or in a text file."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

from caliper_ci.model import Outcome, Role
from caliper_ci.report.escape import one_line, printable
from caliper_ci.specs.plugins import is_plugin

Saved = Mapping[str, Any]
"""The JSON that the output folder holds for one attempt."""

OUTCOMES = {Outcome.PASS: "passed", Outcome.TASK_FAIL: "failed", Outcome.NOT_CHECKED: ""}
ACTIVATIONS = {True: "right skills", False: "wrong skills", None: ""}
TOOL_RESULT = "Tool result"


class Step(NamedTuple):
    label: str
    text: str
    has_failed: bool = False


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
        steps.append(Step(f"{verdict}: {check['name']}", check["evidence"], not check["passed"]))
    reason = saved["fault"]["detail"] if saved["fault"] else saved["reason"]
    if reason and all(reason not in step.text for step in steps):
        steps.append(Step("Reason", reason))
    skills = (folder for folder in saved["loaded"] if not is_plugin(folder))
    return [*steps, Step("Skills loaded", ", ".join(skills) or "none")]


def conversation(saved: Saved) -> list[Step]:
    """A step for each turn before the answer."""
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
        return Step(TOOL_RESULT, turn.get("content", ""))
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
        f"{one_line(step.label)}\n{textwrap.indent(printable(step.text).rstrip(), '    ')}\n"
        for step in steps
    )
