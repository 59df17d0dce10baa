"""Tells from git alone that a change is far from every skill.

Loading the config's and the eval files' schemas takes longer than all else that such a change needs, so
nothing here imports them. The rules are wider than the planner's: in any doubt, the planner decides.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Set

from caliper_ci.repo.git import GitTree
from caliper_ci.repo.tree import parents

DATA_SUFFIXES = (".json", ".yaml", ".yml")
HINT_OF_EVALS = re.compile(r"eval|trigger|test|cases|targets", re.IGNORECASE)
CONFIG_PREFIX = ".caliper-ci."
KEYS_THAT_NAME_PATHS = re.compile(rb"watch|evals|start_folder|comment_template")


def is_unrelated(base: GitTree, head: GitTree) -> bool:
    """True only if the plan would be empty, with nothing to remark on."""
    changed = head.changed_since(base)
    if base.submodules != head.submodules or any(path.startswith(CONFIG_PREFIX) for path in changed):
        return False
    around = {folder for path in changed for folder in parents(path)}
    skills = {posixpath.dirname(path) for tree in (base, head) for path in tree.entries if _is_skill(path)}
    evals = {path for tree in (base, head) for path in tree.entries if _may_be_evals(path, skills)}
    return not (
        skills & around
        or evals & changed
        or any(posixpath.dirname(path) in around for path in evals)
        or any(link in changed for tree in (base, head) for link in tree.links)
        or any((to := head.resolve(link)) in around or to in changed for link in head.links)
        or _config_names_paths(head)
        or _is_mentioned(head, changed, skills, evals)
    )


def ways_to_link(paths: Iterable[str]) -> set[str]:
    """A page that points to one of these files, or to a folder around it, holds one of these texts."""
    split = [path.split("/") for path in paths]
    return {f"/{parts[-1]}" for parts in split} | {f"../{name}" for parts in split for name in parts[:-1]}


def _is_skill(path: str) -> bool:
    return path.lower().endswith("skill.md")


def _may_be_evals(path: str, skills: Set[str]) -> bool:
    return path.endswith(DATA_SUFFIXES) and bool(HINT_OF_EVALS.search(path) or _is_in(path, skills))


def _is_in(path: str, folders: Set[str]) -> bool:
    return not folders.isdisjoint(parents(path))


def _config_names_paths(tree: GitTree) -> bool:
    configs = (tree.file(path, path) for path in tree.entries if path.startswith(CONFIG_PREFIX))
    return any(file and KEYS_THAT_NAME_PATHS.search(file.content.replace(b"\0", b"")) for file in configs)


def _is_mentioned(tree: GitTree, changed: Collection[str], skills: Set[str], evals: Set[str]) -> bool:
    """As a file that a skill links to, or as a fixture."""
    pages = tree.mentioning(ways_to_link(changed), ["*.md"])
    names = {name for path in changed for name in path.split("/")}
    return any(_is_in(page, skills) for page in pages) or not evals.isdisjoint(
        tree.mentioning(names, [f"*{suffix}" for suffix in DATA_SUFFIXES])
    )
