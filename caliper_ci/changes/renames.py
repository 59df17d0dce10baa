"""Follows a skill across a move or a rename."""

import difflib
import itertools
import posixpath
from collections import Counter
from collections.abc import Set

from caliper_ci.changes.catalog import Catalog

SIMILAR_ENOUGH = 0.6


def find_moves(base: Catalog, head: Catalog, gone: Set[str], added: Set[str]) -> dict[str, str]:
    """The base's folder for each added skill that is a gone one in a new place."""
    if not (gone and added):
        return {}
    # Comparing every pair is quadratic, and a repository may move all its skills at once.
    before, after = _by_unique_name(base, gone), _by_unique_name(head, added)
    moves = {after[name]: before[name] for name in sorted(before.keys() & after.keys())}
    pairs = itertools.product(added - moves.keys(), gone - set(moves.values()))
    candidates = sorted(((_likeness(base, old, head, new), new, old) for new, old in pairs), reverse=True)
    for likeness, new, old in candidates:
        if likeness >= SIMILAR_ENOUGH and new not in moves and old not in moves.values():
            moves[new] = old
    return moves


def _by_unique_name(catalog: Catalog, folders: Set[str]) -> dict[str, str]:
    names = {folder: catalog.skills[folder].name for folder in folders}
    counts = Counter(names.values())
    return {name: folder for folder, name in names.items() if counts[name] == 1}


def _likeness(base: Catalog, old: str, head: Catalog, new: str) -> float:
    """Text similarity from 0 to 1, plus 1 for the same name and a little for the same folder name."""
    before, after = base.skills[old], head.skills[new]
    words = [f"{skill.front_matter.get('description')} {skill.body}".split() for skill in (before, after)]
    same_name = before.name == after.name
    # The exact ratio is quadratic, so it is kept for the few pairs that the cheap bound lets through.
    matcher = difflib.SequenceMatcher(None, words[0][:2000], words[1][:2000], autojunk=False)
    text = matcher.quick_ratio()
    if not same_name and text >= SIMILAR_ENOUGH:
        text = matcher.ratio()
    return text + same_name + 0.1 * (posixpath.basename(old) == posixpath.basename(new))
