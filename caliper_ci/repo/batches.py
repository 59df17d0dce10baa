"""Which files to fetch along with one that a partial clone lacks, going by their paths alone.

A request takes far longer than a small file does, but the rest of a repository may be huge.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Set

from caliper_ci.documents.document import DATA_SUFFIXES
from caliper_ci.repo.tree import ListedTree, parents

HINT_OF_EVALS = re.compile(r"eval|trigger|test|cases|targets", re.IGNORECASE)
SETTINGS_OR_CASE = re.compile(r"^\.caliper-ci\.|(^|/)\.claude-plugin/[^/]*\.json$|eval.*\.md$")
MISSES_BEFORE_WIDENING = 3


def possible_skills(paths: Iterable[str]) -> set[str]:
    return {posixpath.dirname(path) for path in paths if path.lower().endswith("skill.md")}


def may_hold_evals(path: str, skills: Set[str]) -> bool:
    """Whether a data file lies where evals may be, without the config's saying so."""
    return bool(HINT_OF_EVALS.search(path)) or not skills.isdisjoint(parents(path))


class Batches:
    def __init__(self, tree: ListedTree) -> None:
        self._tree = tree
        self._skills = possible_skills(tree.entries)
        self._searched = {*tree.links, *filter(self._is_searched, tree.entries)}
        """The texts that any plan looks through, to tell which skills a change concerns."""
        self._missed_skills = 0
        self._misses: Counter[str] = Counter()

    def around(self, path: str) -> Iterable[str]:
        if path in self._searched:
            return self._searched
        skill = next((folder for folder in parents(path) if folder and folder in self._skills), None)
        if skill is None:
            return self._outside_skills(path)
        self._missed_skills += 1
        if self._missed_skills < MISSES_BEFORE_WIDENING:
            return self._tree.under(skill)
        return [file for folder in self._skills if folder for file in self._tree.under(folder)]

    def _is_searched(self, path: str) -> bool:
        if SETTINGS_OR_CASE.search(path):
            return True
        if path.endswith(DATA_SUFFIXES):
            return may_hold_evals(path, self._skills)
        return path.endswith(".md") and not self._skills.isdisjoint(parents(path))

    def _outside_skills(self, path: str) -> list[str]:
        """A shared file or a fixture comes alone, until a folder has been asked for several."""
        for folder in parents(path):
            self._misses[folder] += 1
        busy = next((f for f in parents(path) if self._misses[f] >= MISSES_BEFORE_WIDENING), None)
        if busy:
            return self._tree.under(busy)
        if busy is None:
            return [path]
        # The root is never fetched whole, so only the file's own folder is.
        folder = posixpath.dirname(path)
        return [file for file in self._tree.under(folder) if posixpath.dirname(file) == folder]
