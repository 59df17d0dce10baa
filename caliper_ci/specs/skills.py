"""The skills of one tree. A SKILL.md is parsed only when it is asked for."""

import posixpath
import re
from dataclasses import replace
from functools import cached_property

from caliper_ci.documents.loose_json import json_object
from caliper_ci.repo.tree import Entry, Tree, is_under, parents, relative_to
from caliper_ci.results.report_names import MANIFEST_FILE, MANIFEST_KEYS, REPORTS
from caliper_ci.specs.plugins import Plugins, is_plugin
from caliper_ci.specs.skill_md import SKILL_FILE, SkillMd, read_skill_md

NEVER_SEARCHED = frozenset({"node_modules", ".venv", "__pycache__", ".caliper"})
EVALS_FOLDER = "evals"
CONTENT_FOLDERS = frozenset({"scripts", "references", "assets"})
FIXTURE_FOLDERS = frozenset({"fixtures", "files", "mocks"})
TEST_DATA = re.compile(
    r"(^|/)((evals?|tests?|__tests__)/(.*/)?(fixtures|files|mocks)|test[-_]?(data|fixtures)"
    r"|[_.]+(fixture|mock|sample|example|template|test)s?_*|(fixtures|mocks)(?=/.))/"
)
"""Folders of skills that are some test's input. A skill itself may be called `fixtures`."""
AMONG_TESTS = re.compile(r"(^|/)(?<!skills/)(tests?|spec)/.")
WORKSPACE = re.compile(r"(^|[/_.-])workspace$")
IN_A_WORKSPACE = re.compile(r"iteration[-_]?\d+|skill-snapshot")
SAMPLE_FOLDERS = frozenset({EVALS_FOLDER, "assets", "templates"})


def is_hidden(folder: str) -> bool:
    """Whether the path has a dot folder, such as `.claude/`, which holds installed copies and tooling."""
    return folder.startswith(".") or "/." in folder


class Skills:
    def __init__(self, tree: Tree, scope: str = "") -> None:
        """`scope` is the repository's root, for a tree that reaches further than that."""
        self.tree = tree
        self.scope = scope
        self._parsed: dict[str, SkillMd] = {}
        self._workspaces: dict[str, bool] = {}
        self.plugins = Plugins(tree, scope, self.at)

    def __getitem__(self, folder: str) -> SkillMd:
        if is_plugin(folder):  # it is named, and found broken, as a skill is
            plugin = self.plugins[folder]
            return SkillMd(folder, plugin.name, {}, "", plugin.errors)
        if folder not in self._parsed:
            skill = read_skill_md(self.tree, folder)
            # Some skills keep their reference pages under this name. One at the root encloses real skills.
            if skill.is_plain_page and self.enclosing(folder) not in (None, folder, self.scope):
                skill = replace(skill, errors=(), warnings=skill.errors)
            # In a plugin, Claude Code calls a skill by its folder, and so needs no `name`.
            is_nameless = skill.front_matter and "name" not in skill.front_matter
            if is_nameless and self.plugins.of_skill(folder):
                skill = replace(skill, errors=(), warnings=skill.errors)
            self._parsed[folder] = skill
        return self._parsed[folder]

    @cached_property
    def folders(self) -> frozenset[str]:
        """The folder of every skill, leaving out links to skills and mock skills."""
        paths = (path for path in self.tree.under(self.scope) if path.rpartition("/")[2] == SKILL_FILE)
        found = (posixpath.dirname(path) for path in paths if NEVER_SEARCHED.isdisjoint(path.split("/")))
        return frozenset(folder for folder in found if self._is_original(folder) and not self.is_mock(folder))

    @cached_property
    def by_folder_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for folder in sorted(self.folders):
            found.setdefault(posixpath.basename(folder).lower(), []).append(folder)
        return found

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for folder in sorted(self.folders):
            found.setdefault(self[folder].install_name.lower(), []).append(folder)
        return found

    @cached_property
    def first_by_name(self) -> dict[str, str]:
        return {name: folders[0] for name, folders in self.by_name.items()}

    def named(self, name: str, near: str) -> str | None:
        """The skill that has this folder name, or else this name in its front matter.

        Among namesakes, the path most like `near` wins, and then the source over an agent's copy of it.
        """
        key = "-".join(name.lower().split())
        found = self.by_folder_name.get(key) or self.by_name.get(key, [])
        words = set(near.split("/"))
        return max(found, key=lambda f: (len(words & set(f.split("/"))), not is_hidden(f)), default=None)

    def at(self, folder: str, path: str = SKILL_FILE) -> str | None:
        """The real folder of the SKILL.md at `path`, so that a linked skill is one skill."""
        real = self.tree.find_file(folder, path)
        if real is None:
            return None
        if posixpath.basename(real) == SKILL_FILE:
            return posixpath.dirname(real)
        return self.tree.resolve(folder, posixpath.dirname(path))

    def enclosing(self, path: str) -> str | None:
        """The real folder of the nearest skill around `path`."""
        for folder in parents(path):
            has_skill = self._skill_file(folder) and is_under(folder, self.scope)
            if has_skill and (real := self.at(folder)) is not None:
                return real
        return None

    def is_mock(self, folder: str) -> bool:
        """Whether a folder lies among a skill's evals, samples or past runs, or among any tests' fixtures."""
        if self.is_from_a_past_run(folder):
            return True
        within = relative_to(folder, self.scope)
        if is_under(folder, self.scope) and TEST_DATA.search(within + "/"):
            return True
        if AMONG_TESTS.search(within) and not self._has_evals(folder):
            return True
        if SAMPLE_FOLDERS.isdisjoint(within.split("/")):
            return False
        samples = (p for p in parents(folder) if posixpath.basename(p) in SAMPLE_FOLDERS)
        return any(is_under(p, self.scope) and self._skill_file(posixpath.dirname(p)) for p in samples)

    def _has_evals(self, folder: str) -> bool:
        return any("eval" in relative_to(path, folder) for path in self.tree.under(folder))

    def is_from_a_past_run(self, path: str) -> bool:
        """Whether a path is our output, or in a NAME-workspace, where skill-creator keeps its own."""
        if path in self.tree.in_out_folder or self._is_our_report(path):
            return True
        if "workspace/" not in path:
            return False
        return any(self._is_workspace(folder) for folder in parents(path) if WORKSPACE.search(folder))

    def _is_our_report(self, path: str) -> bool:
        """Git sees the reports in an output folder that holds other files too. They hold graded answers."""
        folder, name = posixpath.split(path)
        manifest = self.tree.find_file(folder, MANIFEST_FILE) if name in REPORTS else None
        return manifest is not None and json_object(self.tree.peek(manifest)).keys() >= MANIFEST_KEYS

    def _is_workspace(self, folder: str) -> bool:
        if folder not in self._workspaces:
            tops = {relative_to(path, folder).partition("/")[0] for path in self.tree.under(folder)}
            self._workspaces[folder] = SKILL_FILE not in tops and any(map(IN_A_WORKSPACE.fullmatch, tops))
        return self._workspaces[folder]

    def is_content(self, folder: str, path: str) -> bool:
        """Whether a file that evals use is also the skill's own, as far as its place and the body tell."""
        top, slash, _ = relative_to(path, folder).partition("/")
        if not is_under(path, folder) or top == EVALS_FOLDER:
            return False
        return top == SKILL_FILE or top in CONTENT_FOLDERS or top + slash in self[folder].body

    def _skill_file(self, folder: str) -> Entry | None:
        return self.tree.entry(posixpath.join(folder, SKILL_FILE))

    def _is_original(self, folder: str) -> bool:
        entry = self._skill_file(folder)
        return entry is not None and (not entry.is_link or self.at(folder) == folder)
