"""A saved attempt, for a person to read."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

from caliper_ci.report.escape import one_line, printable

Saved = Mapping[str, Any]
"""The JSON that the output folder holds for one attempt."""


class Step(NamedTuple):
    label: str
    text: str


def outcome(saved: Saved) -> str:
    if saved["fault"]:
        return f"void ({saved['fault']['kind']} failure)"
    graded = {"pass": "passed", "task_fail": "failed", "not_checked": ""}.get(
        saved["outcome"], saved["outcome"]
    )
    loading = {True: "right skills", False: "wrong skills", None: ""}[saved["activation_passed"]]
    return ", ".join(filter(None, [graded, loading])) or "not checked"


def went_well(saved: Saved) -> bool:
    return saved["outcome"] in ("pass", "not_checked") and saved["activation_passed"] is not False


def grading(saved: Saved) -> list[Step]:
    steps = [
        Step(f"{'Passed' if check['passed'] else 'Failed'}: {check['name']}", check["evidence"])
        for check in saved["checks"]
    ]
    reason = saved["fault"]["detail"] if saved["fault"] else saved["reason"]
    if reason and all(reason not in step.text for step in steps):
        steps.append(Step("Reason", reason))
    return [*steps, Step("Skills loaded", ", ".join(saved["loaded"]) or "none")]


def conversation(saved: Saved) -> list[Step]:
    """The turns before the answer."""
    steps = list(map(_step, saved["turns"]))
    return steps[:-1] if steps[-1:] == [Step("Agent", saved["answer"])] else steps


def _step(turn: Saved) -> Step:
    if turn["role"] != "tool_use":
        return Step("Agent" if turn["role"] == "assistant" else "Tool result", turn.get("content", ""))
    arguments = (
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in turn.get("tool_input", {}).items()
    )
    return Step(f"Tool call: {turn.get('tool_name', '')}", "\n".join(arguments))


def render_transcript(saved: Saved) -> str:
    """Only our labels start at the margin, so an agent's text cannot pass for one."""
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
