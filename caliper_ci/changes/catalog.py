"""The eval files of one commit. They are parsed only when they may matter."""

import posixpath
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from caliper_ci.config import Config, matches
from caliper_ci.model import Suite
from caliper_ci.repo.tree import ListedTree, is_under, parents
from caliper_ci.specs import caliper
from caliper_ci.specs.base import Context, Reading
from caliper_ci.specs.binding import names_in
from caliper_ci.specs.formats import SUFFIXES, may_be_eval_file, read_eval_file
from caliper_ci.specs.inputs import start_folder_globs
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import Skills


class Catalog:
    def __init__(
        self, tree: ListedTree, config: Config, skills: Skills | None = None, answer_key: Collection[str] = ()
    ) -> None:
        """`skills` is another tree's, if this one holds only evals.

        `answer_key` lists the files of evals that the user named, and that a search may not find.
        """
        self.tree, self.config, self.answer_key = tree, config, answer_key
        self.skills = skills or Skills(tree)
        self.context = Context(tree, self.skills, config)
        self._readings: dict[str, Reading | None] = {}
        self._about: dict[str, list[Reading]] = {}

    @cached_property
    def skill_folders(self) -> frozenset[str]:
        folders = self.skills.folders
        return frozenset(f for f in folders if not self.config.ignores(f)) if self.config.ignore else folders

    def reading(self, path: str) -> Reading | None:
        if path not in self._readings:
            entry = self.tree.entry(path)
            known = entry and not entry.is_link and not self.config.ignores(path)
            readable = known and may_be_eval_file(path, self.context)
            self._readings[path] = read_eval_file(path, self.context) if readable else None
        return self._readings[path]

    def suite(self, path: str) -> Suite | None:
        reading = self.reading(path)
        return reading.suite if reading else None

    def all_readings(self) -> list[Reading]:
        return self._read(self._data_files)

    def readings_about(self, folder: str) -> list[Reading]:
        """Every eval file that could be this skill's, or could name it."""
        if folder not in self._about:
            aliases = [folder, *self._links_to.get(folder, [])]
            names = {posixpath.basename(alias) for alias in aliases}
            paths = {path for alias in aliases for path in self.tree.under(alias) if path.endswith(SUFFIXES)}
            paths.update(path for path, text in self._specs.items() if any(name in text for name in names))
            paths.update(self._loose[""], *(self._loose.get(name.lower(), ()) for name in names))
            self._about[folder] = self._read(sorted(paths))
        return self._about[folder]

    def readings_near(self, changed: Collection[str]) -> list[Reading]:
        """Every eval file that is one of these files, or could use one."""
        others = [path for path in changed if posixpath.basename(path) != SKILL_FILE]
        # In JSON a fixture is a whole string, which ends in the name of the file or of a folder around it.
        parts = {part for path in others for part in path.split("/")}
        ends = {f'{start}{part}{end}"' for part in parts for start in '"/\\' for end in ("", "/")}
        paths = set(self._mentioning(ends, [".json"]))
        # A hook names a fixture outside any skill's folder anywhere in its text.
        outside = [path for path in others if self.skills.enclosing(path) in (None, "")]
        names = {name for path in outside for name in path.split("/")[-2:] if not name.startswith(".")}
        naming = self._mentioning(names, [".yaml", ".yml"])
        # Above a changed file, or above one that names it, as an agentic-evals target is above its suites.
        above = {folder for path in (*others, *naming) for folder in parents(path)}
        paths.update(naming, (path for path in self._data_files if posixpath.dirname(path) in above))
        if any(matches(pattern, path) for pattern in start_folder_globs(self.config) for path in changed):
            paths.update(self._data_files)
        return self._read(sorted(paths))

    def readings_naming(self, names: Collection[str]) -> list[Reading]:
        """Every eval file whose cases could expect one of these skills to load."""
        return self._read(self._mentioning(names, SUFFIXES))

    def _mentioning(self, texts: Collection[str], suffixes: Sequence[str]) -> list[str]:
        """Starts git only if there is something to search."""
        files = (path for path in self._data_files if path.endswith(tuple(suffixes)))
        if not texts or not any(may_be_eval_file(path, self.context) for path in files):
            return []
        return self.tree.mentioning(texts, [f"*{suffix}" for suffix in suffixes])

    def watchers(self, changed: Collection[str]) -> set[str]:
        """Skills whose `watch` setting covers a changed path."""
        return {
            folder
            for pattern, settings in self.config.skills.items()
            if any(matches(watched, path) for watched in settings.watch for path in changed)
            for folder in self.skill_folders
            if matches(pattern, folder)
        }

    def watched_by(self, folder: str) -> list[str]:
        """The files that a skill's `watch` setting covers."""
        scopes = (settings for pattern, settings in self.config.skills.items() if matches(pattern, folder))
        globs = [glob for settings in scopes for glob in settings.watch]
        paths = (*self.tree.entries, *self.tree.submodules) if globs else ()
        return sorted(path for path in paths if any(matches(glob, path) for glob in globs))

    def _read(self, paths: Collection[str]) -> list[Reading]:
        self.tree.preload(p for p in paths if p not in self._readings and may_be_eval_file(p, self.context))
        return [reading for reading in map(self.reading, paths) if reading]

    @cached_property
    def _data_files(self) -> list[str]:
        return [path for path in self.tree.entries if path.endswith(SUFFIXES)]

    @cached_property
    def _specs(self) -> dict[str, str]:
        """The text of each Caliper spec, any of which may name a skill as its neighbour."""
        paths = [path for path in self._data_files if path.endswith(caliper.SUFFIXES)]
        self.tree.preload(paths)
        return {path: self.tree.read(path).replace(b"\0", b"").decode(errors="replace") for path in paths}

    @cached_property
    def _loose(self) -> dict[str, list[str]]:
        """Files outside every skill's folder, by the skill that their path names; under "" if none."""
        found: dict[str, list[str]] = {"": []}
        for path in self._data_files:
            if self.config.binds(path):
                found[""].append(path)
            elif path not in self._specs and not any(p and p in self.skills.folders for p in parents(path)):
                name = next((name for name in names_in(path) if name in self.skills.by_folder_name), "")
                found.setdefault(name, []).append(path)
        return found

    @cached_property
    def _links_to(self) -> dict[str, list[str]]:
        """Other folders by which a skill can be named."""
        found: dict[str, list[str]] = {}
        for link in self.tree.links:
            alias = link.removesuffix(SKILL_FILE).rstrip("/")
            real = self.skills.at(alias)
            if real is not None:
                found.setdefault(real, []).append(alias)
        return found


def by_path(readings: Iterable[Reading]) -> list[Reading]:
    return [reading for _, reading in sorted({reading.path: reading for reading in readings}.items())]


def concerns(reading: Reading, folder: str) -> bool:
    """For a file that names no skill that we could read: whether its place points to this one."""
    return is_under(reading.path, folder) or posixpath.basename(folder).lower() in names_in(reading.path)
