"""Where one skill is read from: a working tree, a plain folder or a pull request."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from caliper_ci.agents.registry import parse_engine
from caliper_ci.changes.catalog import Catalog
from caliper_ci.config import CONFIG_FILES, Config, config_of
from caliper_ci.errors import BadInput, Problem
from caliper_ci.prepare.request import Request
from caliper_ci.prepare.settings import read_settings
from caliper_ci.repo.folders import ListedFolder
from caliper_ci.repo.git import Repo, find_root, open_repo
from caliper_ci.repo.tree import Entry, FolderTree, ListedTree, Tree
from caliper_ci.report.withheld import withheld_in, withheld_notes
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import Skills

LEVELS_SEARCHED_FOR_A_CONFIG = 3


@dataclass(frozen=True)
class Source:
    skills: Skills
    tree: ListedTree
    folder: str
    config: Config
    config_tree: Tree
    """Holds the config, and the files that it names."""
    checkout: Path
    """What no attempt should see."""
    repo: Repo | None = None
    notes: tuple[str, ...] = ()
    base: ListedTree | None = None
    """In a pull request, the files that the change did not write."""

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.tree, self.config, self.skills)

    def withheld_notes(self) -> list[str]:
        """Call it once the skill's evals have been read, since they may ask for files outside its folder."""
        if isinstance(self.tree, ListedFolder):
            return withheld_notes(withheld_in(self.tree, [self.folder, *self.tree.missed]))
        return withheld_notes(self.tree.withheld)

    def is_at(self, path: str, place: Path) -> bool:
        """Whether one of its files is this one on disk."""
        if isinstance(self.tree, ListedFolder):
            return self.tree.root / path == place
        return self.repo is not None and self.repo.root / path == place


@contextlib.contextmanager
def open_source(request: Request, skill: Path | str | None) -> Iterator[Source]:
    if isinstance(skill, Path):
        skill = (skill.parent if skill.name == SKILL_FILE else skill).absolute()
        if not (skill / SKILL_FILE).is_file():
            raise BadInput(Problem(f"{skill} has no {SKILL_FILE}.", "Name the skill's own folder."))
        skill = skill.resolve()
        with open_repo(skill) if find_root(skill) else contextlib.nullcontext() as repo:
            yield (repo and _in_working_tree(repo, skill)) or _on_disk(skill)
    else:
        with open_repo(request.repo) as repo:
            yield _in_pull_request(repo, request, skill)


def _in_working_tree(repo: Repo, place: Path) -> Source | None:
    """None for a skill that git ignores."""
    tree = repo.working_tree()
    skills = Skills(tree)
    folder = skills.at("/".join(place.relative_to(repo.root).parts))
    return (
        None
        if folder is None
        else Source(skills, tree, folder, config_of(tree, parse_engine), tree, repo.root, repo)
    )


def _on_disk(place: Path) -> Source:
    around = [place, *place.parents][: LEVELS_SEARCHED_FOR_A_CONFIG + 1]
    project = next((f for f in around if any((f / name).is_file() for name in CONFIG_FILES)), None)
    # With no project, the folder around the skill may be a whole home, and is not searched.
    root, scope = (project, "") if project else (place.parent, place.name)
    tree, settings = _PlainFolder(root, scope, place / SKILL_FILE), FolderTree(root)
    folder = "/".join(place.relative_to(root).parts)
    return Source(
        Skills(tree, scope), tree, folder, config_of(settings, parse_engine), settings, project or place
    )


class _PlainFolder(ListedFolder):
    def __init__(self, root: Path, scope: str, named: Path) -> None:
        super().__init__(root, scope, named)
        self.entries = _Entries(self)


class _Entries(dict[str, Entry]):
    """Also finds a file outside the listing, such as a neighbour's, that a spec names."""

    def __init__(self, tree: ListedFolder) -> None:
        super().__init__(tree.entries)
        self._tree = tree

    def __missing__(self, path: str) -> Entry:
        if entry := self._tree.entry(path):
            return entry
        raise KeyError(path)


def _in_pull_request(repo: Repo, request: Request, name: str | None) -> Source:
    assert request.base is not None
    assert request.head is not None
    tip, head = repo.tree(request.base), repo.tree(request.head)
    base = repo.tree(request.fork_point) if request.fork_point else tip
    settings, skills = read_settings(tip, base, head, trusted=False), Skills(head)
    if settings.errors:
        raise BadInput(*settings.errors)
    if name:
        folder = name.strip("/") if name.strip("/") in skills.folders else skills.named(name, "")
        if folder is None:
            raise BadInput(Problem(f"There is no skill called '{name}'.", "Give its name or its folder."))
    else:
        changed = {skills.enclosing(path) for path in head.changed_since(base)}
        folders = sorted(skills.folders & changed)
        if len(folders) != 1:
            example = skills[folders[0]].name if folders else "NAME"
            cause = f"This pull request changes {len(folders) or 'no'} skills."
            raise BadInput(Problem(cause, f"Name one, as in `/caliper lift {example}`."))
        [folder] = folders
    config, notes = settings.config, settings.notes
    return Source(skills, head, folder, config, settings.source, repo.root, repo, notes, base=tip)
