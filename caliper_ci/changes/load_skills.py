"""Loads the files of a suite's skills, and the fixtures that all its arms share."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.fingerprint import files_key, skill_key
from caliper_ci.changes.history import History
from caliper_ci.changes.impact import AffectedSuite
from caliper_ci.changes.installed import installed_files, is_shareable, too_large_files
from caliper_ci.changes.plugin_versions import load_plugin
from caliper_ci.model import MAX_FILE_MIB, Baseline, File, Skill, Suite
from caliper_ci.repo.tree import parents, relative_to
from caliper_ci.specs.base import PART_MARK
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.text.patterns import search
from caliper_ci.text.shorten import listed


class ArmLoader:
    """Loads each version of a skill once, since under `neighbours: all` every suite installs every skill."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._head_skill = cache(partial(load_skill, history.head))
        self._base_skill = cache(self._load_from_base)

    def with_arms(self, suite: Suite, why: str, baseline: Baseline, compared: Iterable[str]) -> AffectedSuite:
        """The base's arm has the skills in `compared` as the base has them, and the rest as the head has."""
        forbidden = suite.forbidden_patterns
        head = {folder: self._head_skill(folder, folder, forbidden) for folder in suite.installed}
        base: tuple[Skill, ...] = ()
        if baseline.is_run:
            older = {folder: self._base_skill(folder, forbidden) for folder in compared}
            base = tuple(filter(None, (head | older).values()))
        name = posixpath.basename(suite.path).partition(".")[0]
        moved_from = None
        if suite.skills:
            name = title_of(suite, self._history.head)
            moved_from = self._history.origins.get(suite.skills[0])
        return AffectedSuite(suite, name, why, baseline, base, tuple(head.values()), moved_from=moved_from)

    def _load_from_base(self, folder: str, forbidden: tuple[str, ...]) -> Skill | None:
        """Returns None for a new skill. A file whose change cannot matter is taken from the head."""
        change = self._history.change_of(folder)
        if change.before is None:
            return None
        if is_plugin(folder):
            kept = self._history.kept_members(folder)
            old = load_plugin(self._history.base, change.before.folder, folder, kept)
        else:
            old = load_skill(self._history.base, change.before.folder, folder, forbidden)
        new = self._head_skill(folder, folder, forbidden)
        files = [file for file in old.files if file.path in change.files]
        files += [file for file in new.files if file.path not in change.files]
        return replace(old, files=tuple(sorted(files, key=lambda file: file.path)))


def title_of(suite: Suite, catalog: Catalog) -> str:
    """What reports call a suite's subject. A plugin is marked as one if it has a skill of its own name."""
    name = catalog.skills[suite.skills[0]].name
    if not is_plugin(suite.skills[0]):
        return name
    if PART_MARK in suite.path:  # its cases name their plugins
        return "+".join(catalog.skills[folder].name for folder in suite.plugin_parts if is_plugin(folder))
    members = (catalog.skills[folder] for folder in suite.plugin_parts if not is_plugin(folder))
    return f"{name} (plugin)" if any(member.name == name for member in members) else name


def load_fixtures(source: Catalog, head: Catalog, suite: Suite) -> tuple[File, ...]:
    """The suite's fixtures from `source`, without its skills' files, of which each arm has its own."""
    installed = cache(partial(installed_files, head))
    files = []
    for path in sorted(suite.fixtures - suite.answer_key):
        skills = (folder for folder in parents(path) if folder in suite.skills)
        if source is head and any(relative_to(path, folder) in installed(folder) for folder in skills):
            continue
        if is_shareable(source, path) and (file := source.tree.file(path, path)):
            files.append(file)
    return tuple(files)


def size_notes(skills: Iterable[Skill]) -> Iterator[str]:
    for skill in skills:
        if skill.too_large:
            yield f"{skill.name} ran without its files over {MAX_FILE_MIB} MiB: {listed(skill.too_large)}."


def load_skill(catalog: Catalog, folder: str, known_as: str, forbidden: tuple[str, ...]) -> Skill:
    """The skill in `folder`, without a suite's `forbidden` files. `known_as` is its folder on every arm."""
    if is_plugin(folder):
        return load_plugin(catalog, folder, known_as)
    paths = installed_files(catalog, folder)
    header = catalog.skills[folder]
    files = [file for path, real in sorted(paths.items()) if (file := catalog.tree.file(real, path))]
    allowed = (f for f in files if not _is_forbidden(forbidden, f.path, relative_to(paths[f.path], folder)))
    return Skill(
        known_as,
        header.install_name,
        tuple(allowed),
        user_invocable=header.user_invocable,
        key=skill_key(header, files),
        description=header.offered_description,
        needs_paths=bool(header.front_matter.get("paths")),
        too_large=too_large_files(catalog, folder),
        watched=files_key(catalog.tree, catalog.watched_by(folder)),
    )


def _is_forbidden(patterns: Iterable[str], *paths: str) -> bool:
    spellings = {prefix + path for path in paths for prefix in ("", "./")}
    return any(search(pattern, text) for pattern in patterns for text in spellings)
