"""Splits a file whose cases each name their own skill into a suite for each skill."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from caliper_ci.documents.document import Document, as_list, as_text
from caliper_ci.model import Skip, Suite
from caliper_ci.specs.base import PART_MARK, Context, Reading, Unrunnable, too_many_tasks
from caliper_ci.specs.binding import placed_with
from caliper_ci.specs.cases import unique
from caliper_ci.specs.fields import Case, Fields, Unused, is_nothing
from caliper_ci.specs.spellings import NAME_KEYS, SKILL_KEYS
from caliper_ci.specs.stated_triggers import skill_called
from caliper_ci.specs.unused_parts import quoted

ReadCases = Callable[[str | None, list[Case]], Reading]
NOT_ITS_SKILL = "The case runs with the file's skill. Correct the name, move the case, or set `neighbours`."


def read_by_skill(
    document: Document, context: Context, usual: str | None, cases: list[Case], read_cases: ReadCases
) -> Reading:
    """`usual` is the file's own skill. A file that lies with one skill has no cases for others."""
    may_differ = placed_with(document.path, context) is None
    by_owner: dict[str | None, list[Case]] = {}
    for case in cases:
        by_owner.setdefault(_owner(case, usual, document.path, context, may_differ=may_differ), []).append(
            case
        )
    owners = [owner for owner in by_owner if owner is not None]
    if not owners:
        return read_cases(usual, cases)
    parts = [read_cases(owner, by_owner[owner]) for owner in owners]
    if refusal := too_many_tasks(document, parts[0].format, len(cases)):
        return refusal
    names = [context.skills[owner].install_name for owner in owners]
    return in_parts(document, list(zip(names, parts, strict=True)), by_owner.get(None, []))


def in_parts(document: Document, named: Sequence[tuple[str, Reading]], ownerless: Sequence[Case]) -> Reading:
    """The reading of a file, from those of its parts. The first part lists the cases that have no skill."""
    parts = [part for _, part in named]
    if parts[0].suite and ownerless:
        skipped = (*parts[0].suite.skipped, *(_without_a_skill(case, document) for case in ownerless))
        count = parts[0].tasks + len(ownerless)
        parts[0] = replace(parts[0], tasks=count, suite=replace(parts[0].suite, skipped=skipped))
    if len(parts) == 1:
        return parts[0]
    names = unique(name for name, _ in named)
    parts = [part.at(f"{document.path}{PART_MARK}{name}") for name, part in zip(names, parts, strict=True)]
    ignored = sorted({key for part in parts for key in part.ignored_keys})
    count = sum(part.tasks for part in parts)
    return Reading(document.path, parts[0].format, count, ignored_keys=tuple(ignored), parts=tuple(parts))


def _owner(case: Case, usual: str | None, path: str, context: Context, *, may_differ: bool) -> str | None:
    def find(name: str) -> str | None:
        if usual is None:
            return context.skills.named(name.rpartition(":")[2], path)
        found = skill_called(name, usual, context)
        return found if may_differ or found == usual else None

    fields: Fields
    for fields in (case, *reversed(case.groups[1:])):
        for key in SKILL_KEYS:
            if is_nothing(fields.peek(key)):
                continue
            found = [find(as_text(name) or "") for name in as_list(fields.peek(key))]
            owner = usual if usual in found else found[0]
            if set(found) - {owner} or owner is None:
                fields.unused.append(Unused(fields.place_of(key), quoted(key), NOT_ITS_SKILL))
            fields.used.add(key)
            return usual if owner is None else owner
    # As in {"tidy-csv": [cases], "plot-csv": [cases]}.
    lists = (key for key in reversed(case.place) if isinstance(key, str))
    named = (
        find(key) for key in lists if key.lower() in context.skills.by_folder_name and not case.is_listed
    )
    return next((folder for folder in named if folder is not None), usual)


def _without_a_skill(case: Case, document: Document) -> Skip:
    error = Unrunnable(
        "it names no skill of this repository",
        "Give it a `skill`, which Vally has under `tags`.",
        is_flaw=False,
    )
    return error.as_skip(case.text(*NAME_KEYS) or "unnamed", document.path, document.line_of(case.place))


def joined(path: str, suites: Sequence[Suite]) -> Suite:
    """The parts of a file as one suite, for whatever asks about the file as a whole."""
    tasks = [task for suite in suites for task in suite.tasks]
    names = unique(task.name for task in tasks)
    return replace(
        suites[0],
        path=path,
        tasks=tuple(replace(task, name=name) for task, name in zip(tasks, names, strict=True)),
        skills=tuple(dict.fromkeys(folder for suite in suites for folder in suite.skills)),
        fixtures=frozenset().union(*(suite.fixtures for suite in suites)),
        answer_key=frozenset().union(*(suite.answer_key for suite in suites)),
        notes=tuple(dict.fromkeys(note for suite in suites for note in suite.notes)),
        skipped=tuple(skip for suite in suites for skip in suite.skipped),
        unused=tuple(dict.fromkeys(problem for suite in suites for problem in suite.unused)),
    )
