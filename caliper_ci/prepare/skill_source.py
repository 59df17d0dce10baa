"""Where one skill is read from: a working tree, a plain folder or a pull request."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from caliper_ci.agents.registry import parse_engine
from caliper_ci.changes.catalog import Catalog, concerns
from caliper_ci.config import CONFIG_FILES, Config, config_of
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Suite
from caliper_ci.prepare.choose_config import read_settings
from caliper_ci.prepare.request import SkillInPullRequest
from caliper_ci.repo.folders import ListedFolder
from caliper_ci.repo.git import Repo, find_root, open_repo
from caliper_ci.repo.origin import Remote
from caliper_ci.repo.tree import FolderTree, ListedTree, Tree
from caliper_ci.report.withheld import withheld_in, withheld_notes
from caliper_ci.specs.plugin_eval.subjects import as_a_skills_own
from caliper_ci.specs.plugins import is_plugin
from caliper_ci.specs.skill_md import SKILL_FILE, SkillMd
from caliper_ci.specs.skills import Skills

LEVELS_SEARCHED_FOR_A_CONFIG = 3


@dataclass(frozen=True)
class Source:
    """One skill, and the files around it."""

    skills: Skills
    tree: ListedTree
    folder: str
    config: Config
    config_tree: Tree
    """Holds the config, and the files that it names."""
    checkout: Path
    """The folder that no attempt may see."""
    disk_root: Path | None = None
    """Where `tree` starts, if its files are on disk."""
    repo: Repo | None = None
    notes: tuple[str, ...] = ()
    base: ListedTree | None = None
    """In a pull request, the files that the change did not write."""

    @property
    def header(self) -> SkillMd:
        return self.skills[self.folder]

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.tree, self.config, self.skills)

    def withheld_notes(self) -> list[str]:
        """Call it once the skill's evals have been read, since they may ask for files outside its folder."""
        if isinstance(self.tree, ListedFolder):
            return withheld_notes(withheld_in(self.tree, [self.folder, *self.tree.missed]))
        return withheld_notes(self.tree.withheld)


@contextlib.contextmanager
def open_source(
    skill: Path | SkillInPullRequest, remote: Remote, out: Path | None = None
) -> Iterator[Source]:
    if isinstance(skill, SkillInPullRequest):
        with open_repo(skill.commits.repo, remote) as repo:
            yield _in_pull_request(repo, skill)
        return
    place = (skill.parent if skill.name == SKILL_FILE else skill).absolute()
    if not (place / SKILL_FILE).is_file():
        raise BadInput(Problem(f"{place} has no {SKILL_FILE}.", "Name the skill's own folder."))
    place = place.resolve()
    if find_root(place) is None:
        yield _on_disk(place)
        return
    with open_repo(place, remote) as repo:
        yield _in_working_tree(repo, place, out) or _on_disk(place)


def suites_of(evals: Catalog, home: Catalog, folder: str) -> Iterator[Suite]:
    """The suites in `evals` of the skill that `home` has in `folder`. Raises BadInput for a broken one."""
    if errors := home.skills[folder].errors:
        raise BadInput(*errors)
    readings = home.readings_about(folder) if evals is home else evals.all_readings()
    for reading in readings:
        suite = reading.suite
        if suite and any(map(is_plugin, suite.skills[:1])):
            suite = as_a_skills_own(suite, folder, home.skills)
        if suite and suite.skills[:1] == (folder,):
            if errors := tuple(flaw for own in suite.skills for flaw in home.skills[own].errors):
                raise BadInput(*errors)
            yield suite
        elif reading.errors and not reading.unbound and concerns(reading, folder):
            raise BadInput(*reading.errors)


def _in_working_tree(repo: Repo, place: Path, out: Path | None) -> Source | None:
    """Returns None for a skill that git ignores."""
    tree = repo.working_tree(out)
    skills = Skills(tree)
    folder = skills.at("/".join(place.relative_to(repo.root).parts))
    if folder is None:
        return None
    return Source(skills, tree, folder, config_of(tree, parse_engine), tree, repo.root, repo.root, repo)


def _on_disk(place: Path) -> Source:
    around = [place, *place.parents][: LEVELS_SEARCHED_FOR_A_CONFIG + 1]
    project = next((f for f in around if any((f / name).is_file() for name in CONFIG_FILES)), None)
    # With no project, the folder around the skill may be a whole home, and is not searched.
    root, scope = (project, "") if project else (place.parent, place.name)
    tree, settings = ListedFolder(root, scope, place / SKILL_FILE), FolderTree(root)
    folder = "/".join(place.relative_to(root).parts)
    config = config_of(settings, parse_engine)
    return Source(Skills(tree, scope), tree, folder, config, settings, project or place, disk_root=root)


def _in_pull_request(repo: Repo, asked: SkillInPullRequest) -> Source:
    tip, base, head = (repo.tree(commit) for commit in asked.commits.resolved(repo) if commit)
    settings = read_settings(tip, base, head, trusted=False)
    if settings.errors:
        raise BadInput(*settings.errors)
    skills = Skills(head)
    folder = _named(skills, asked.name) if asked.name else _only_changed(skills, head.changed_since(base))
    return Source(
        skills,
        head,
        folder,
        settings.config,
        settings.source,
        repo.root,
        repo=repo,
        notes=settings.notes,
        base=tip,
    )


def _named(skills: Skills, name: str) -> str:
    folder = name.strip("/") if name.strip("/") in skills.folders else skills.named(name, "")
    if folder is None:
        raise BadInput(Problem(f"There is no skill called '{name}'.", "Give its name or its folder."))
    return folder


def _only_changed(skills: Skills, paths: set[str]) -> str:
    folders = sorted(skills.folders & {skills.enclosing(path) for path in paths})
    if len(folders) != 1:
        example = skills[folders[0]].name if folders else "NAME"
        cause = f"This pull request changes {len(folders) or 'no'} skills."
        raise BadInput(Problem(cause, f"Name one, as in `/caliper lift {example}`."))
    return folders[0]
