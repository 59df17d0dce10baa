"""Tells from git alone that a change is far from every skill.

It imports no schema, to be quick. Its rules are wider than the planner's: in any doubt, the planner decides.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Set

from caliper_ci.documents.document import DATA_SUFFIXES, MAX_BYTES
from caliper_ci.repo.batches import may_hold_evals, possible_skills
from caliper_ci.repo.git_tree import GitTree
from caliper_ci.repo.tree import ListedTree, parents
from caliper_ci.text.decoding import to_text

PLUGIN_FILE = re.compile(r"(^|/)\.claude-plugin/(plugin|marketplace)\.json$")
CASE_FILE = re.compile(r"eval.*/(prompt\.md|case\.yaml)$")
SKILL_PLUGIN_OR_EVAL = re.compile(r"skill\.md$|\.claude-plugin/|eval", re.IGNORECASE)
CONFIG_PREFIX = ".caliper-ci."
VALLY_PROJECT_FILE = ".vally.yaml"
KEYS_THAT_NAME_PATHS = re.compile(r"watch|evals|start_folder|comment_template|mcp|mocks")


def is_unrelated(base: GitTree, head: GitTree) -> bool:
    """Returns True only if the plan would be empty, with nothing to remark on."""
    changed = head.changed_since(base)
    if base.submodules != head.submodules or any(path.startswith(CONFIG_PREFIX) for path in changed):
        return False
    around = {folder for path in changed for folder in parents(path)}
    paths = base.entries.keys() | head.entries.keys()
    if any(posixpath.basename(path) == VALLY_PROJECT_FILE for path in paths):  # it may name any file
        return False
    skills = possible_skills(paths)
    data = [path for path in paths if path.endswith(DATA_SUFFIXES)]
    evals = {path for path in data if may_hold_evals(path, skills)}
    return not (
        skills & around
        or _plugin_roots(paths) & around
        or evals & changed
        or any(posixpath.dirname(path) in around for path in evals)
        or not changed.isdisjoint(base.links + head.links)
        or not (around | changed).isdisjoint(map(head.resolve, links_near_skills(head)))
        or _config_names_paths(head)
        or _is_mentioned(head, changed, skills, evals)
    )


def _plugin_roots(paths: Iterable[str]) -> set[str]:
    """The folders with a plugin's or a marketplace's manifest, and those around a case, of any plugin."""
    roots = {posixpath.dirname(posixpath.dirname(path)) for path in paths if PLUGIN_FILE.search(path)}
    cases = (path for path in paths if CASE_FILE.search(path))
    return roots.union(folder for path in cases for folder in parents(path))


def ways_to_link(paths: Iterable[str]) -> set[str]:
    """The texts of which a page must contain one to point to these files, or to a folder around them."""
    split = [path.split("/") for path in paths]
    return {f"/{parts[-1]}" for parts in split} | {f"../{name}" for parts in split for name in parts[:-1]}


def links_near_skills(tree: ListedTree) -> list[str]:
    """The symlinks that a skill, a plugin or a case may hold. A partial clone need not fetch the others."""
    if not tree.links or tree.is_folder(".claude-plugin"):  # a marketplace can make any folder a plugin
        return tree.links
    tops = {path.partition("/")[0] for path in tree.entries if SKILL_PLUGIN_OR_EVAL.search(path)}
    return [link for link in tree.links if link.partition("/")[0] in tops]


def pages_in(tree: ListedTree, folders: Set[str]) -> list[str]:
    return [path for path in tree.entries if path.endswith(".md") and not folders.isdisjoint(parents(path))]


def _config_names_paths(tree: GitTree) -> bool:
    configs = (tree.find_file(path) for path in tree.entries if path.startswith(CONFIG_PREFIX))
    return any(KEYS_THAT_NAME_PATHS.search(to_text(tree.peek(path))) for path in configs if path)


def _is_mentioned(tree: GitTree, changed: Collection[str], skills: Set[str], evals: Set[str]) -> bool:
    """Whether a skill's page may link to a changed file, or an eval file may use one as a fixture."""
    if tree.mentioning({*ways_to_link(changed), "CLAUDE_PLUGIN_ROOT"}, pages_in(tree, skills)):
        return True
    names = {name for path in changed for name in path.split("/")}
    return bool(tree.mentioning(names, [path for path in evals if tree.size(path) <= MAX_BYTES]))
