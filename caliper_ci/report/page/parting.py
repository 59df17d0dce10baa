"""Finds the first step at which two attempts really differ: a tool call, or what a tool gave back.

The agent's prose between calls is never compared, since no two attempts word it alike.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from caliper_ci.model import Role
from caliper_ci.report.page.noise import call_without_noise, output_without_noise

Turn = Mapping[str, Any]

NOTE_TAKING_TOOLS = {"todowrite", "todo_list", "update_plan", "update_todo", "report_intent"}
INCIDENTAL_ARGUMENTS = {
    "command": {"description", "justification", "timeout", "timeout_ms"},
    "cmd": {"justification", "yield_time_ms", "max_output_tokens"},
    "skill": {"args"},
    "subagent_type": {"description", "prompt"},
}
"""By an argument that says what a call does, those beside it that are only prose or a limit."""


class Parting(NamedTuple):
    """The place in each attempt's turns. One past the last stands for the answer."""

    left: int
    right: int


class Event(NamedTuple):
    """A call or an output."""

    place: int
    gist: str
    batch: frozenset[str]
    """The gists of all that were sent at once with it. Their order means nothing."""


def find_parting(left: Sequence[Turn], right: Sequence[Turn]) -> Parting | None:
    """None if both made the same calls and got the same back."""
    (left_calls, left_outputs), (right_calls, right_outputs) = _events(left), _events(right)
    # An attempt that answers while the other goes on parts from it there.
    left_calls.append(Event(len(left), "", frozenset({""})))
    right_calls.append(Event(len(right), "", frozenset({""})))
    at_call = _first_difference(left_calls, right_calls)
    at_output = _first_difference(left_outputs, right_outputs)
    if at_call and at_output and at_output.left < at_call.left and at_output.right < at_call.right:
        return at_output
    return at_call or at_output


def _first_difference(left: Sequence[Event], right: Sequence[Event]) -> Parting | None:
    for one, other in zip(left, right, strict=False):
        if one.gist not in other.batch or other.gist not in one.batch:
            return Parting(one.place, other.place)
    return None


def _events(turns: Sequence[Turn]) -> tuple[list[Event], list[Event]]:
    """An attempt's calls, and its outputs."""
    calls: list[Event] = []
    outputs: list[Event] = []
    unanswered: list[Turn] = []
    for role, group in groupby(enumerate(turns), key=lambda placed: placed[1]["role"]):
        batch = dict(group)
        if role == Role.TOOL_USE:
            unanswered = list(batch.values())
            calls += _as_events({place: _gist(call) for place, call in batch.items() if not _is_note(call)})
        elif role == Role.TOOL_RESULT:
            gists = {}
            for place, output in batch.items():
                if not (unanswered and _output_always_differs(unanswered.pop(0))):
                    gists[place] = output_without_noise(output.get("content", ""))
            outputs += _as_events(gists)
    return calls, outputs


def _as_events(gists: Mapping[int, str]) -> list[Event]:
    batch = frozenset(gists.values())
    return [Event(place, gist, batch) for place, gist in gists.items()]


def _gist(call: Turn) -> str:
    arguments = call.get("tool_input", {})
    incidental = {name for key in arguments for name in INCIDENTAL_ARGUMENTS.get(key, ())}
    words = [call.get("tool_name", "")]
    for name in sorted(arguments.keys() - incidental):
        value = arguments[name]
        words += [name, value if isinstance(value, str) else json.dumps(value, sort_keys=True)]
    return call_without_noise(" ".join(words))


def _is_note(call: Turn) -> bool:
    return call.get("tool_name", "").lower() in NOTE_TAKING_TOOLS


def _output_always_differs(call: Turn) -> bool:
    """A note and a subagent's report are prose. A skill's own text is the change, not what it led to."""
    arguments = call.get("tool_input", {})
    loads_a_skill = call.get("tool_name", "").lower() == "skill" or "SKILL.md" in json.dumps(arguments)
    return _is_note(call) or "subagent_type" in arguments or loads_a_skill
