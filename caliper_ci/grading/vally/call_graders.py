"""Grades `tool-calls`."""

from collections.abc import Sequence

from caliper_ci.grading.graders import compact
from caliper_ci.grading.vally.calls import Call
from caliper_ci.grading.vally.needles import found_in
from caliper_ci.vally_types import CallGrader, CallMatch, Pattern


def flaw_in_calls(grader: CallGrader, calls: Sequence[Call]) -> str:
    for match in grader.required:
        places = _places_of(match, calls)
        if not places:
            return f"There was no call of {match}"
        if len(places) < match.least:
            return f"Calls of {match}: {len(places)}, where at least {match.least} should be."
        if match.is_final and places[-1] != len(calls) - 1:
            return f"The last call was not one of {match}"
    for match in grader.disallowed:
        by_name_alone = not (match.arguments or match.all_arguments)
        for call in (calls[place] for place in _places_of(match, calls)):
            if not (by_name_alone and call.stands_in):  # Copilot would have needed no shell for it
                return f"The agent called {call.own_name or call.tool}, and must not call {match}"
    reached = -1
    for match in grader.sequence:
        later = [place for place in _places_of(match, calls) if place > reached]
        if not later:
            return f"The sequence of calls breaks off at {match}"
        reached = later[0]
    return ""


def _places_of(match: CallMatch, calls: Sequence[Call]) -> list[int]:
    # An agent's own name for a tool has to match whole, or `view` would match `skill_view`.
    whole = Pattern(f"^(?:{match.name.source})$", match.name.flags)
    as_copilot = found_in(match.name, [call.tool for call in calls])
    as_its_own = found_in(whole, [call.own_name for call in calls])
    places = [
        place
        for place, call in enumerate(calls)
        if as_copilot[place] or (as_its_own[place] and not match.built_in and call.own_name)
    ]
    for key, pattern in match.arguments:
        places = [place for place in places if isinstance(calls[place].arguments.get(key), str)]
        places = _kept(places, pattern, [calls[place].arguments[key] for place in places])
    if match.all_arguments:
        places = _kept(places, match.all_arguments, [compact(calls[place].arguments) for place in places])
    return places


def _kept(places: Sequence[int], pattern: Pattern, texts: Sequence[str]) -> list[int]:
    return [place for place, found in zip(places, found_in(pattern, texts), strict=True) if found]
