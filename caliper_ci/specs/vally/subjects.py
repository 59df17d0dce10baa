"""Finds the skills that a stimulus is about."""

import posixpath
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from caliper_ci.documents.document import as_list, as_mapping, as_text, first
from caliper_ci.repo.tree import is_under
from caliper_ci.specs.base import Context
from caliper_ci.specs.binding import bind, placed_with
from caliper_ci.specs.fields import Fields
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.vally.graders import SKILL_INVOCATION, grader_entries


class Subject(NamedTuple):
    """Stimuli that have the same one are a suite."""

    owner: str
    declared: tuple[str, ...]
    """The folders of the skills in its environment. With none, its graders say what to install."""

    @property
    def folders(self) -> list[str]:
        """The owner, and then the other declared skills."""
        return list(dict.fromkeys((self.owner, *self.declared)))


class Subjects:
    def __init__(self, path: str, top: Fields, context: Context) -> None:
        self._path, self._top, self._context, self._skills = path, top, context, context.skills
        self._found_at: dict[str, list[str]] = {}

    def of(self, stimulus: Fields, environment_skills: Sequence[str]) -> Subject | None:
        in_order = [folder for written in environment_skills for folder in self.at(written)]
        declared = sorted(set(in_order))
        if not declared:
            owner = first(self._likely_owners(stimulus, declared))
            return None if owner is None else Subject(owner, ())
        likely = (folder for folder in self._likely_owners(stimulus, declared) if folder in declared)
        return Subject(next(likely, in_order[0]), tuple(declared))

    def at(self, written: str) -> list[str]:
        """The skills that an entry of `skills` gives: the one in that folder, or else those below it."""
        if written not in self._found_at:
            self._found_at[written] = self._find_at(written.replace("\\", "/").removesuffix(SKILL_FILE))
        return self._found_at[written]

    def _find_at(self, written: str) -> list[str]:
        if self._context.is_external:  # the path leads into another repository
            named = self._skills.named(posixpath.basename(written.rstrip("/")), self._path)
            return [] if named is None else [named]
        folder = self._context.tree.resolve(posixpath.dirname(self._path), written)
        if folder is None or not is_under(folder, self._context.root):
            return []
        if (skill := self._skills.at(folder)) is not None:
            return [skill]
        return sorted(skill for skill in self._skills.folders if is_under(skill, folder))

    def called(self, name: str, installed: Sequence[str]) -> str | None:
        """The folder of the skill with this name. Of several copies, an installed one comes first."""
        name = name.rpartition(":")[2]
        for folder in installed:
            if name in (self._skills[folder].name, posixpath.basename(folder)):
                return folder
        found = self._skills.named(name, self._path) if name else None
        return None if found is None else self._context.edited_copies.get(found, found)

    def invoked(self, stimulus: Fields, role: str, installed: Sequence[str]) -> list[str]:
        """The skills that its graders have under `required` or under `disallowed`."""
        entries = (entry for entry in grader_entries(stimulus) if entry.peek("type") == SKILL_INVOCATION)
        names = (name for entry in entries for name in as_list(as_mapping(entry.peek("config")).get(role)))
        found = (self.called(as_text(name) or "", installed) for name in names)
        return [folder for folder in found if folder is not None]

    def _likely_owners(self, stimulus: Fields, declared: Sequence[str]) -> Iterator[str | None]:
        if self._is_placed:
            yield self._bound
        for holder in (stimulus, self._top):
            tagged = as_list(as_mapping(holder.peek("tags")).get("skill"))
            yield from (self.called(as_text(name) or "", declared) for name in tagged)
        yield from self.invoked(stimulus, "required", declared)
        yield self._bound
        yield from self.invoked(stimulus, "disallowed", declared)

    @cached_property
    def _is_placed(self) -> bool:
        return placed_with(self._path, self._context) is not None

    @cached_property
    def _bound(self) -> str | None:
        return bind(self._path, as_text(self._top.peek("name")), self._context)
