"""Reads a `tool-calls` grader."""

from functools import lru_cache

from caliper_ci.documents.document import Keys
from caliper_ci.errors import BadInput
from caliper_ci.specs.fields import Fields
from caliper_ci.specs.vally import values
from caliper_ci.specs.vally.values import BadValue, NotRun
from caliper_ci.text.js_patterns import Search, count_matches
from caliper_ci.vally_types import COPILOT_TOOLS, CallGrader, CallMatch, Pattern

LISTS = ("required", "disallowed", "sequence")
NO_SERVER = "Correct the name, or declare its server under `mcp` or `mocks` in .caliper-ci.yml."


def read_tool_calls(config: Fields, turn: int | None, *, has_servers: bool) -> CallGrader:
    required, disallowed, sequence = (
        tuple(_match_of(place, entry, may_count=key == "required") for place, entry in config.items(key))
        for key in LISTS
    )
    values.refuse_other_keys(config)
    if not (required or disallowed or sequence):
        raise BadValue(config.place, "the grader names no tool", "Give it `required` or `disallowed`.")
    if not has_servers and not all(match.built_in for match in (*required, *sequence)):
        raise NotRun("that requires a tool from outside Copilot CLI", NO_SERVER)
    return CallGrader(required, disallowed, sequence, turn)


def _match_of(place: Keys, entry: object, *, may_count: bool) -> CallMatch:
    fields = Fields(place, entry if isinstance(entry, dict) else {"name": entry})
    name = values.pattern(fields, "name")
    arguments: list[tuple[str, Pattern]]
    arguments = [(key, values.pattern(fields, key)) for key in ("command", "path") if key in fields.written]
    named = values.mapping(fields, "args")
    for key, written in named.data.items():
        arguments.append((str(key), values.as_pattern(written, [*named.place, str(key)])))
    all_arguments = values.pattern(fields, "pattern") if "pattern" in fields.written else None
    least, is_final = 1, False
    if may_count:
        least = int(values.number(fields, "min_count") or 1)
        is_final = values.flag(fields, "final", default=False)
    values.refuse_other_keys(fields)
    try:
        built_in = _built_in_tools(name)
    except BadInput as error:
        raise BadValue(place, "the pattern is too slow", error.problems[0].fix) from None
    return CallMatch(name, built_in, tuple(arguments), all_arguments, least, is_final)


@lru_cache(maxsize=1024)
def _built_in_tools(name: Pattern) -> frozenset[str]:
    counts = count_matches([Search(name.source, name.flags, tool) for tool in COPILOT_TOOLS])
    return frozenset(tool for tool, count in zip(COPILOT_TOOLS, counts, strict=True) if count)
