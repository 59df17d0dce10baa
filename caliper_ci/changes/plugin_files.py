"""Decides which of a plugin's files, beside its skills, an agent gets, and which of them can move a task."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from caliper_ci.changes.catalog import Catalog
from caliper_ci.changes.installed import REPOSITORY_FILES, installed_files, is_shareable
from caliper_ci.model import MAX_FILE_BYTES
from caliper_ci.plugin_types import Starter
from caliper_ci.repo.tree import is_under, parents, relative_to
from caliper_ci.specs.base import PART_MARK
from caliper_ci.specs.caliper_fixtures import SCRIPT_SUFFIXES
from caliper_ci.specs.plugin_eval.discovery import NAMED_FOR_EVALS
from caliper_ci.specs.plugin_manifest import PLUGIN_FOLDER, Plugin
from caliper_ci.specs.plugin_references import FROM_PLUGIN_ROOT, OUT_OF_A_FOLDER
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import EVALS_FOLDER
from caliper_ci.text.decoding import to_text

MAX_UNREACHED_BYTES = 10 * 1024 * 1024
"""Files that no part refers to are left out beyond this: a plugin's root may be a whole project."""
CODE_SUFFIXES = (*SCRIPT_SUFFIXES, ".cjs", ".mts", ".zsh", ".ps1")
PAPERWORK = re.compile(
    r"\..*|docs?|tests?|__tests__|examples?|(README|CHANGELOG|CONTRIBUTING|LICEN[CS]E|SECURITY|CLAUDE|AGENTS)\b.*"
)
NAME_IN_CODE = re.compile(r"""(?:(?<=["'/])|(?<=\bimport )|(?<=\bfrom ))[\w@+-][\w.@+-]{0,127}""")


@dataclass(frozen=True)
class PluginFiles:
    """Paths are from the plugin's root."""

    installed: Mapping[str, str]
    """Each file's real path."""
    live: frozenset[str]
    """The plugin's parts, and all that they or its skills refer to."""
    starters: tuple[Starter, ...]
    too_large: tuple[str, ...]


@lru_cache(maxsize=256)
def plugin_files(catalog: Catalog, plugin: Plugin) -> PluginFiles:
    tree = catalog.tree
    allowed = dict(_allowed(catalog, plugin))
    tree.will_read(allowed.values())
    files = {path: real for path, real in allowed.items() if tree.size(real) <= MAX_FILE_BYTES}
    parts = {path for path in files if any(is_under(path, place) for place in plugin.places)}
    reach = _Reach(catalog, files)
    starters = [
        replace(each, files=frozenset(reach.starting_at({}, [each.settings]))) for each in plugin.starters
    ]
    in_skills = {
        posixpath.normpath(posixpath.join(member.path, path)): real
        for member in plugin.members
        for path, real in installed_files(catalog, member.folder).items()
    }
    start = in_skills | {path: files[path] for path in parts}
    live = reach.starting_at(start, [str(plugin.manifest)]) & files.keys()
    # What evals use is kept from the agent, unless the plugin uses it too.
    suites = [reading.suite for reading in catalog.readings_about(plugin.folder) if reading.suite]
    answers = {path for suite in suites for path in suite.answer_key}.union(catalog.answer_key)
    fixtures = {path for suite in suites for path in suite.fixtures}
    live = {path for path in live if files[path] not in answers}
    rest = {path for path, real in files.items() if real not in answers and real not in fixtures} - live
    # What lies beside evals may be their expected output, or the report of a run.
    beside = {posixpath.dirname(suite.path) for suite in suites if tree.entry(suite.path)}
    beside -= {plugin.root, *parents(plugin.root)}
    rest = {
        path for path in rest if beside.isdisjoint(parents(files[path])) and not _is_named_for_evals(path)
    }
    if sum(tree.size(files[path]) for path in rest) > MAX_UNREACHED_BYTES:
        rest = {
            path for path in rest if "/" not in path and tree.size(files[path]) < MAX_UNREACHED_BYTES / 10
        }
    return PluginFiles(
        installed={path: files[path] for path in sorted(live | rest)},
        live=frozenset(live),
        starters=tuple(starters),
        too_large=tuple(sorted(allowed.keys() - files.keys())),
    )


def _allowed(catalog: Catalog, plugin: Plugin) -> Iterator[tuple[str, str]]:
    """Yields every file outside the plugin's skills, except evals, secrets and the repository's own."""
    members = {member.path for member in plugin.members}
    eval_folders = {
        reading.path.partition(PART_MARK)[0] for reading in catalog.folder_readings() if reading.suite
    }
    for relative, real in catalog.tree.walk(plugin.root):
        path, top = posixpath.join(plugin.root, relative), relative.partition("/")[0]
        if (
            real is None
            or top in (PLUGIN_FOLDER, *REPOSITORY_FILES)
            or not members.isdisjoint(parents(relative))
        ):
            continue
        if EVALS_FOLDER in (*relative.split("/")[:-1], *relative_to(real, plugin.root).split("/")[:-1]):
            continue
        # Claude Code would offer it, though it belongs to another of the root's plugins.
        is_anothers_skill = top == "skills" and relative.count("/") == 2 and relative.endswith(SKILL_FILE)
        if (
            is_anothers_skill
            or not eval_folders.isdisjoint(parents(real))
            or catalog.skills.is_from_a_past_run(real)
        ):
            continue
        if not catalog.config.ignores(path) and is_shareable(catalog, path):
            yield relative, real


class _Reach:
    """Follows references from file to file. Code can build any path, so it reaches whole top folders."""

    def __init__(self, catalog: Catalog, files: Mapping[str, str]) -> None:
        self._tree = catalog.tree
        self._files = files
        self._under: dict[str, list[str]] = {}
        for path in files:
            for place in (path, *parents(path)):
                self._under.setdefault(place, []).append(path)
        tops = {path.partition("/")[0] for path in files}
        self._tops = {top for top in tops if not PAPERWORK.fullmatch(top)}
        self._tops_by_stem = {posixpath.splitext(top)[0]: top for top in sorted(self._tops)}

    def starting_at(self, start: Mapping[str, str], settings: list[str] | None = None) -> set[str]:
        """`start` has real paths by path. `settings` are texts that count as JSON files at the root."""
        found = set(start)
        pending = [(path, self._text_of(real)) for path, real in start.items() if _can_refer(path)]
        pending += [(".json", text) for text in settings or ()]
        seen_places: set[str] = set()
        while pending:
            for place in set(self._places_in(*pending.pop())) - seen_places:
                seen_places.add(place)
                new = [path for path in self._under.get(place, ()) if path not in found]
                found.update(new)
                pending += [(path, self._text_of(self._files[path])) for path in new if _can_refer(path)]
        return found

    def _text_of(self, real: str) -> str:
        return to_text(self._tree.peek(real))

    def _places_in(self, path: str, text: str) -> Iterator[str]:
        from_root = FROM_PLUGIN_ROOT.findall(text)
        folder = posixpath.dirname(path)
        starts = {folder, "/".join(path.split("/")[:2])}  # a skill's pages also count from its own folder
        relative = (posixpath.join(start, link) for link in OUT_OF_A_FOLDER.findall(text) for start in starts)
        for written in (*filter(None, from_root), *relative):
            place = posixpath.normpath(written.rstrip("."))
            is_whole_name = "." in posixpath.basename(place)
            if place not in self._under and not is_whole_name:  # a variable or a glob may have cut it off
                place = posixpath.dirname(place)
            if place.endswith(CODE_SUFFIXES):
                place = place.partition("/")[0]
            if place:
                yield place
        if path.endswith(".json") and "" in from_root:  # a hook or a server is started on the root itself
            yield from self._tops
        if not path.endswith((".md", ".json")):
            for name in set(NAME_IN_CODE.findall(text)):
                if name in self._tops:
                    yield name
                elif top := self._tops_by_stem.get(name.partition(".")[0]):
                    yield top


def _is_named_for_evals(path: str) -> bool:
    return NAMED_FOR_EVALS.search(posixpath.dirname(path)) is not None


def _can_refer(path: str) -> bool:
    if path.endswith(".md") and PAPERWORK.fullmatch(path.partition("/")[0]):  # its links are for people
        return False
    return path.endswith((".md", ".json", *CODE_SUFFIXES)) or "." not in posixpath.basename(path)
