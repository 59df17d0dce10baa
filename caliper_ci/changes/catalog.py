"""Finds the eval files of one tree, and parses only those that may matter."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from caliper_ci.config import Config, matches
from caliper_ci.documents.document import DATA_SUFFIXES, JSON_LINES_SUFFIXES, MAX_BYTES, TABLE_SUFFIXES
from caliper_ci.model import Suite
from caliper_ci.repo.batches import may_hold_evals, possible_skills
from caliper_ci.repo.git_tree import GitTree
from caliper_ci.repo.tree import ListedTree, is_under, parents
from caliper_ci.specs import caliper
from caliper_ci.specs.base import PART_MARK, Context, Reading
from caliper_ci.specs.binding import names_in
from caliper_ci.specs.formats import read_eval_file, read_pages, read_plugin_cases, read_scenarios
from caliper_ci.specs.inputs import start_folder_globs
from caliper_ci.specs.places import may_be_eval_file
from caliper_ci.specs.plugin_manifest import Plugin
from caliper_ci.specs.plugin_references import is_needed_by_skill
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import Skills
from caliper_ci.specs.vally import suites as vally
from caliper_ci.specs.vally.project import SUFFIXES, is_named_by_project
from caliper_ci.text.decoding import to_text

WORD = re.compile(r"[\w-]+")
MAX_SEARCHED_TEXTS = 1000
"""Git searches a file once for each text. With more texts than this, parsing the file is quicker."""


class Catalog:
    def __init__(
        self,
        tree: ListedTree,
        config: Config,
        skills: Skills | None = None,
        answer_key: Collection[str] = (),
        edited_copies: Mapping[str, str] | None = None,
    ) -> None:
        """Pass another tree's `skills` if this tree holds only evals.

        `answer_key` lists the files of evals that the user named, and that a search may not find.
        """
        self.tree = tree
        self.config = config
        self.answer_key = answer_key
        self.skills = skills or Skills(tree)
        self.context = Context(tree, self.skills, config, edited_copies or {})
        self._data_files = [path for path in tree.entries if path.endswith(DATA_SUFFIXES)]
        self._specs = {path for path in self._data_files if path.endswith(caliper.SUFFIXES)}
        self._readings: dict[str, Reading | None] = {}
        self._about: dict[str, list[Reading]] = {}
        self._watched: dict[tuple[str, ...], list[str]] = {}

    @cached_property
    def skill_folders(self) -> frozenset[str]:
        return frozenset(folder for folder in self.skills.folders if not self.config.ignores(folder))

    def reading(self, path: str) -> Reading | None:
        """What the eval file at `path` holds, or None if there is no eval file."""
        if self.tree.entry(path) is None:
            parts = self.parts_of(path.rpartition(PART_MARK)[0])
            return next((part for part in parts if part.path == path), self._folder_readings.get(path))
        if path not in self._readings:
            self._readings[path] = read_eval_file(path, self.context) if self._is_candidate(path) else None
        return self._readings[path]

    def parts_of(self, path: str) -> tuple[Reading, ...]:
        """The suites of a file whose cases name several skills."""
        reading = self.reading(path) if self.tree.entry(path) else None
        return reading.parts if reading else ()

    def suite(self, path: str) -> Suite | None:
        reading = self.reading(path)
        return reading.suite if reading else None

    def all_readings(self) -> list[Reading]:
        return [*self._read(self._data_files), *self._folder_readings.values()]

    @cached_property
    def _folder_readings(self) -> dict[str, Reading]:
        """The suites whose cases are folders, by path. A case may load any plugin, so all are read."""
        by_path = {reading.path: reading for reading in read_plugin_cases(self.tree.entries, self.context)}
        for reading in read_scenarios(self._data_files, self.context):
            if reading.path in by_path:  # the folder has cases of both kinds
                path = f"{reading.path}{PART_MARK}{reading.format}"
                reading = reading.at(path)
            by_path[reading.path] = reading
        pages = read_pages(self.tree.entries, self.context, beside=by_path.values())
        return by_path | {reading.path: reading for reading in pages}

    def folder_readings(self) -> list[Reading]:
        return list(self._folder_readings.values())

    def readings_about(self, folder: str) -> list[Reading]:
        """Every eval file that could be this skill's, or could name it. A plugin has those of its skills."""
        if folder not in self._about and is_plugin(folder):
            plugin = self.skills.plugins[folder]
            found = self._read(path for path in self.tree.under(plugin.root) if path.endswith(DATA_SUFFIXES))
            found += [each for member in plugin.members for each in self.readings_about(member.folder)]
            self._about[folder] = list(
                {each.path: each for each in (*found, *self.folder_readings())}.values()
            )
        elif folder not in self._about:
            aliases = [folder, *self._links_to.get(folder, [])]
            names = {posixpath.basename(alias) for alias in aliases}
            paths = {p for alias in aliases for p in self.tree.under(alias) if p.endswith(DATA_SUFFIXES)}
            paths.update(self._outside_skills[""])
            for name in names:
                paths.update(self._specs_naming(name), self._outside_skills.get(name.lower(), ()))
            found = [*self._read(sorted(paths)), *self._folder_readings_about(folder)]
            installing = (each for each in self._vally_readings if each.suite and folder in each.suite.skills)
            self._about[folder] = list({each.path: each for each in (*found, *installing)}.values())
        return self._about[folder]

    @cached_property
    def _vally_readings(self) -> list[Reading]:
        """Wherever such a file lies, it may use any skill or file, by a path that `.vally.yaml` may hold."""
        readings = self._read(self._mentioning([vally.STIMULI], SUFFIXES))
        return [reading for reading in readings if reading.format == vally.NAME]

    def _folder_readings_about(self, folder: str) -> list[Reading]:
        return [*self._folder_readings_by_owner[folder], *self._folder_readings_by_owner[None]]

    @cached_property
    def _folder_readings_by_owner(self) -> defaultdict[str | None, list[Reading]]:
        """Those that are a plugin's, or nobody's, may concern any skill, and are under None."""
        found = defaultdict(list)
        for reading in self.folder_readings():
            owner = reading.suite.skills[0] if reading.suite else self.skills.enclosing(reading.path)
            found[None if owner is None or is_plugin(owner) else owner].append(reading)
        return found

    def readings_that_may_load(self, plugin: Plugin) -> list[Reading]:
        """The eval files of the plugin's skills that refer to it, and those whose prompts may."""
        needy = (
            folder for folder in plugin.member_folders if is_needed_by_skill(self.skills, plugin, folder)
        )
        readings = [reading for folder in needy for reading in self.readings_about(folder)]
        return readings + self.readings_naming(
            {f"{plugin.name}:", *plugin.commands, *plugin.agents, *plugin.servers}
        )

    def readings_near(self, changed: Collection[str]) -> list[Reading]:
        """Every eval file that is one of these files, or could use one."""
        others = [path for path in changed if posixpath.basename(path) != SKILL_FILE]
        # In JSON a fixture is a whole string, which ends in the name of the file or of a folder around it.
        parts = {part for path in others for part in path.split("/")}
        ends = {f'{start}{part}{end}"' for part in parts for start in '"/\\' for end in ("", "/")}
        paths = set(self._mentioning(ends, (".json", *JSON_LINES_SUFFIXES)))
        # A hook names a fixture outside any skill's folder anywhere in its text.
        outside = [path for path in others if self.skills.enclosing(path) in (None, "")]
        names = {name for path in outside for name in path.split("/")[-2:] if not name.startswith(".")}
        naming = self._mentioning(names, (".yaml", ".yml", *TABLE_SUFFIXES))
        # An eval file may use what lies below it, as an agentic-evals target does its suites.
        above = {folder for path in (*others, *naming) for folder in parents(path)}
        paths.update(naming, (path for path in self._data_files if posixpath.dirname(path) in above))
        is_a_start = (
            matches(pattern, path) for pattern in start_folder_globs(self.config) for path in changed
        )
        if any(is_a_start) or (others and self.config.has_mcp()):
            paths.update(self._data_files)
        return [*self._read(sorted(paths)), *self.folder_readings(), *self._vally_readings]

    def readings_naming(self, names: Collection[str]) -> list[Reading]:
        """Every eval file whose cases could expect one of these skills to load."""
        return self._read(self._mentioning(names, DATA_SUFFIXES))

    def watchers(self, changed: Collection[str]) -> set[str]:
        """The skills whose `watch` setting covers a changed path."""
        return {
            folder
            for pattern, settings in self.config.skills.items()
            if any(matches(watched, path) for watched in settings.watch for path in changed)
            for folder in self.skill_folders | self.plugins_with_cases
            if matches(pattern, folder)
        }

    @cached_property
    def plugins_with_cases(self) -> frozenset[str]:
        suites = (reading.suite for reading in self.folder_readings() if reading.suite)
        return frozenset(folder for suite in suites for folder in suite.plugin_parts if is_plugin(folder))

    def watched_by(self, folder: str) -> list[str]:
        """The files that a skill's `watch` setting covers."""
        globs = tuple(glob for settings in self.config.entries_for(folder) for glob in settings.watch)
        if globs and globs not in self._watched:
            paths = sorted((*self.tree.entries, *self.tree.submodules))
            self._watched[globs] = [path for path in paths if any(matches(glob, path) for glob in globs)]
        return self._watched.get(globs, [])

    def _is_candidate(self, path: str) -> bool:
        entry = self.tree.entry(path)
        if entry is None or entry.is_link or self.config.ignores(path):
            return False
        return may_be_eval_file(path, self.context)

    def _read(self, paths: Iterable[str]) -> list[Reading]:
        readings = filter(None, map(self.reading, paths))
        return [part for reading in readings for part in reading.parts or [reading]]

    def _mentioning(self, texts: Collection[str], suffixes: tuple[str, ...]) -> list[str]:
        """The data files that contain any of the texts, or every eval file if a search would save nothing."""
        if not texts:
            return []
        paths = [path for path in self._near_evals if path.endswith(suffixes) and self._fits(path)]
        has_unread = any(path not in self._readings and self._is_candidate(path) for path in paths)
        if has_unread and len(texts) <= MAX_SEARCHED_TEXTS and isinstance(self.tree, GitTree):
            return self.tree.mentioning(texts, paths)
        return [path for path in paths if self.reading(path)]

    @cached_property
    def _near_evals(self) -> list[str]:
        """The data files that may be evals, or their parts. A partial clone need not fetch the others."""
        skills = possible_skills(self.tree.entries)
        bound = set(filter(self.config.binds, self._data_files))
        self.tree.will_read(bound)
        places = skills | self.skills.folders | {posixpath.dirname(path) for path in bound}
        return [
            path
            for path in self._data_files
            if may_hold_evals(path, places) or is_named_by_project(path, self.context)
        ]

    def _fits(self, path: str) -> bool:
        return self.tree.size(path) <= MAX_BYTES

    def _specs_naming(self, name: str) -> set[str]:
        """The Caliper specs that contain every word of a name. Any spec may install any skill."""
        holders = [self._specs_by_word.get(word, set()) for word in WORD.findall(name)]
        return set.intersection(*holders) if holders else self._specs

    @cached_property
    def _specs_by_word(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path in self._specs:
            for word in set(WORD.findall(to_text(self.tree.peek(path)))):
                found[word].add(path)
        return found

    @cached_property
    def _outside_skills(self) -> dict[str, list[str]]:
        """The files outside every skill's folder, by the skill that their path names, or else under ""."""
        found = defaultdict(list)
        for path in self._near_evals:
            if self.config.binds(path):
                found[""].append(path)
            elif path not in self._specs and not any(p and p in self.skills.folders for p in parents(path)):
                names = [name for name in names_in(path) if name in self.skills.by_folder_name]
                if names:
                    found[names[0]].append(path)
                elif self._fits(path):  # a larger one cannot run, and concerns no skill
                    found[""].append(path)
        return found

    @cached_property
    def _links_to(self) -> dict[str, list[str]]:
        """The symlinked folders by which each skill can also be named."""
        found = defaultdict(list)
        for link in self.tree.links:
            alias = link.removesuffix(SKILL_FILE).rstrip("/")
            real = self.skills.at(alias)
            if real is not None:
                found[real].append(alias)
        return found


def concerns(reading: Reading, folder: str) -> bool:
    """Whether an eval file's path points to this skill. It is for files whose content names no skill."""
    return is_under(reading.path, folder) or posixpath.basename(folder).lower() in names_in(reading.path)
