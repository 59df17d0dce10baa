"""Follows a skill across a move or a rename.

A repository may rename all its skills at once, and comparing every pair would be quadratic. So each added
skill is compared only with the few removed ones that share its rarest traits.
"""

import difflib
import posixpath
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Set
from itertools import islice

from caliper_ci.changes.catalog import Catalog

SIMILAR_ENOUGH = 0.6
SAME_FOLDER_NAME_BONUS = 0.1
MAX_WORDS = 2000
FEW = 5


def find_moves(base: Catalog, head: Catalog, gone: Set[str], added: Set[str]) -> dict[str, str]:
    """The base's folder of each added skill that is a removed one in a new place."""
    if not (gone and added):
        return {}
    before = _by_unique_name(base, gone)
    after = _by_unique_name(head, added)
    moves = {after[name]: before[name] for name in sorted(before.keys() & after.keys())}
    pool = _Pool(_Profile(base, folder) for folder in sorted(gone - set(moves.values()), reverse=True))
    profiles = [_Profile(head, folder) for folder in sorted(added - moves.keys(), reverse=True)]
    moves |= pool.take_best(profiles)
    # Skills with the same text all get the same few candidates, so those that are left choose in turn.
    for profile in profiles:
        if profile.folder not in moves:
            moves |= pool.take_best([profile])
    return moves


def _by_unique_name(catalog: Catalog, folders: Set[str]) -> dict[str, str]:
    names = {folder: catalog.skills[folder].name for folder in folders}
    counts = Counter(names.values())
    return {name: folder for folder, name in names.items() if counts[name] == 1}


class _Profile:
    """What a skill is recognised by. Its traits are its words, its runs of three words, and its files."""

    def __init__(self, catalog: Catalog, folder: str) -> None:
        skill = catalog.skills[folder]
        self.folder = folder
        self.name = skill.name
        self.folder_name = posixpath.basename(folder)
        self.words = words = f"{skill.front_matter.get('description')} {skill.body}".split()[:MAX_WORDS]
        self.counts = Counter(words)
        self.names = [("name", self.name), ("folder", self.folder_name)]
        files = [catalog.tree.entries[path] for path in catalog.tree.under(folder)]
        self.traits = dict.fromkeys([*zip(words, words[1:], words[2:], strict=False), *words, *files])

    def likeness(self, other: "_Profile", *, in_order: bool) -> float:
        """Text similarity from 0 to 1, plus 1 for the same name and a little for the same folder name.

        It takes quadratic time to respect the order of words, and that can only lower the result.
        """
        same_name = self.name == other.name
        text = 2 * (self.counts & other.counts).total() / max(1, len(self.words) + len(other.words))
        if in_order and not same_name and text >= SIMILAR_ENOUGH and self.words != other.words:
            text = difflib.SequenceMatcher(None, self.words, other.words, autojunk=False).ratio()
        return text + same_name + SAME_FOLDER_NAME_BONUS * (self.folder_name == other.folder_name)


class _Pool:
    """The removed skills that no added skill has been matched with yet."""

    def __init__(self, profiles: Iterable[_Profile]) -> None:
        self._holders: dict[Hashable, dict[str, _Profile]] = defaultdict(dict)
        for old in profiles:
            for trait in (*old.names, *old.traits):
                self._holders[trait][old.folder] = old

    def take_best(self, added: Iterable[_Profile]) -> dict[str, str]:
        """Matches the most alike pairs first, and returns the old folder by the new."""
        pairs = []
        for new in added:
            for old, rare_traits in self._candidates(new).items():
                rank = old.likeness(new, in_order=False), rare_traits, new.folder, old.folder
                pairs.append((rank, new, old))
        moves: dict[str, str] = {}
        for _, new, old in sorted(pairs, key=lambda pair: pair[0], reverse=True):
            is_free = new.folder not in moves and old.folder in self._holders[old.names[0]]
            if is_free and old.likeness(new, in_order=True) >= SIMILAR_ENOUGH:
                moves[new.folder] = old.folder
                for trait in (*old.names, *old.traits):
                    del self._holders[trait][old.folder]
        return moves

    def _candidates(self, new: _Profile) -> dict[_Profile, int]:
        """The few skills that `new` is most likely to be, each with the number of rare traits they share."""
        groups = [self._holders.get(trait, {}) for trait in new.traits]
        votes = Counter(old for group in groups if len(group) <= FEW for old in group.values())
        candidates = [old for old, _ in votes.most_common(FEW)]
        smallest_large_group = min((group for group in groups if len(group) > FEW), key=len, default={})
        for group in (smallest_large_group, *(self._holders[name] for name in new.names)):
            candidates += islice(group.values(), FEW)
        return {old: votes[old] for old in candidates}
