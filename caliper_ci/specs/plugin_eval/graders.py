"""Turns one grader of a case into a check."""

import posixpath
from collections.abc import Callable, Iterator

from caliper_ci.documents.document import Document, as_mapping
from caliper_ci.documents.schema import validated
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Check, CheckKind
from caliper_ci.plugin_types import (
    CallPattern,
    FileExistsGrader,
    Grader,
    JudgedGrader,
    RegexGrader,
    Source,
    Target,
    ToolOrderGrader,
    ToolUsedGrader,
)
from caliper_ci.specs.base import Unrunnable
from caliper_ci.specs.plugin_eval import schema
from caliper_ci.text.js_patterns import why_unusable

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
NAMED_SOURCES = [source.value for source in Source if source is not Source.FILE]

ReadFile = Callable[[Document, str, str], str]
"""Returns the text of the case's file that a document names under a key. Raises BadInput."""


def read_grader(document: Document, name: str, body: str, read_file: ReadFile) -> Check:
    """`name` and `body` are those of the grader's file, if it has one. Raises BadInput or Unrunnable."""
    spec_type = schema.GRADER_TYPES.get(str(as_mapping(document.data).get("type")))
    if spec_type is None:
        fix = f"Give it one of: {', '.join(schema.GRADER_TYPES)}."
        raise BadInput(document.problem(["type"], "The grader has no known `type`.", fix))
    spec = validated(spec_type, document)
    grader, operand = _grader_of(spec, document, body.strip(), read_file)
    kind = CheckKind.JUDGED if isinstance(grader, JudgedGrader) else CheckKind.GRADER
    needs_plugin = spec.arm == "with-only" or (spec.arm is None and _only_a_plugin_can_pass(grader))
    return Check(
        spec.name or name, kind, (operand,), weight=spec.weight, grader=grader, needs_plugin=needs_plugin
    )


def bare_rubric(name: str, text: str) -> Check:
    return Check(name, CheckKind.JUDGED, (text.strip(),), grader=JudgedGrader(Target()))


def _grader_of(spec: schema.GraderSpec, document: Document, body: str, read: ReadFile) -> tuple[Grader, str]:
    """Returns the grader, with a text that says what it looks for."""

    def given(key: str, value: str | None) -> str:
        if value is None and not body:
            raise BadInput(document.problem([], f"The grader has no `{key}`.", "Add it, or write a body."))
        return body if value is None else value

    match spec:
        case schema.RegexSpec():
            pattern, target = given("pattern", spec.pattern), _target(spec.target, document, "target")
            return RegexGrader(pattern, spec.flags, target, *_range_of(spec.match)), pattern
        case schema.ToolUsedSpec():
            call = CallPattern(spec.tool, spec.input_match)
            return ToolUsedGrader(call, spec.min, spec.max), f"{spec.tool} {spec.input_match}"
        case schema.ToolOrderSpec():
            before, after = (CallPattern(each.tool, each.input_match) for each in (spec.before, spec.after))
            return ToolOrderGrader(before, after), f"{before.tool} before {after.tool}"
        case schema.FileExistsSpec():
            return FileExistsGrader(spec.path, spec.exists), spec.path
        case schema.LlmSpec():
            target = _target(spec.focus, document, "focus")
            if target.path.lower().endswith(IMAGE_SUFFIXES):
                raise Unrunnable(f"the judge cannot be shown the image {target.path}", is_flaw=False)
            return JudgedGrader(target), given("criteria", spec.criteria)
        case schema.BaselineSpec():
            reference = read(document, "baseline_file", spec.baseline_file)
            return JudgedGrader(Target(Source.TRACE), reference), given("criteria", spec.criteria)
    raise ValueError(spec.type)


def _range_of(match: str) -> tuple[int, int | None]:
    if match == "contains":
        return 1, None
    count = 0 if match == "not_contains" else int(match.removeprefix("count:"))
    return count, count


def _target(value: object, document: Document, key: str) -> Target:
    if value in NAMED_SOURCES:
        return Target(Source(str(value)))
    path = as_mapping(value).get("path")
    if value == {"source": "file", "path": path} and isinstance(path, str) and "\0" not in path:
        return Target(Source.FILE, posixpath.normpath(path))
    fix = f"Write one of {', '.join(NAMED_SOURCES)}, or {{source: file, path: …}}."
    raise BadInput(document.problem([key], f"`{key}` names no text to grade.", fix))


def _only_a_plugin_can_pass(grader: Grader) -> bool:
    if isinstance(grader, RegexGrader | JudgedGrader):
        return grader.target.source is Source.MOCK_CALLS
    return isinstance(grader, ToolUsedGrader) and grader.call.tool == "Skill"


def why_it_never_passes(check: Check, document: Document) -> Iterator[Problem]:
    """Claude Code loads such a grader too, and fails it on every run."""
    grader = check.grader
    patterns = []
    if isinstance(grader, RegexGrader):
        patterns = [(grader.pattern, grader.flags)]
    elif isinstance(grader, ToolOrderGrader):
        patterns = [(grader.before.input_match, ""), (grader.after.input_match, "")]
    elif isinstance(grader, ToolUsedGrader):
        patterns = [(grader.call.input_match, "")]
        if grader.most is not None and grader.most < grader.least:
            cause = f"The grader '{check.name}' can never pass, since `max` is below `min`."
            yield document.problem(["max"], cause, "`min` is 1 unless it is given: write `min: 0`.")
    for pattern, flags in patterns:
        if flaw := why_unusable(pattern, flags):
            cause = f"The grader '{check.name}' can never pass, since its pattern {flaw}."
            fix = "In place of (?i), write `flags: i`." if "(?i)" in pattern else "Correct it."
            yield document.problem(["pattern"], cause, fix)
