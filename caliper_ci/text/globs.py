"""Globs as JavaScript tools read them: from the top folder, with braces, `(a|b)` and a leading `!`."""

import re
from collections.abc import Iterable

from wcmatch import glob
from wcmatch._wcparse import PatternLimitException

from caliper_ci.text.patterns import MAX_LENGTH, search

FLAGS = (
    glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.EXTGLOB | glob.NEGATE | glob.NEGATEALL | glob.FORCEUNIX
)
MAX_ALTERNATIVES = 100
BARE_GROUP = re.compile(r"(?<![\\?*+@!])\(")
AT_ANY_DEPTH = re.compile(r"^\*\*(?=\.\w+$)")


def is_usable(pattern: str) -> bool:
    if len(pattern) > MAX_LENGTH:
        return False
    try:
        glob.compile(_for_wcmatch(pattern), flags=FLAGS, limit=MAX_ALTERNATIVES)
    except (PatternLimitException, RecursionError):
        return False
    return True


def globbed(pattern: str, paths: Iterable[str]) -> list[str]:
    """The paths that a usable glob matches. Raises BadInput if it is too slow."""
    pattern = pattern.removeprefix("./")
    included, excluded = glob.translate(_for_wcmatch(pattern), flags=FLAGS)

    def matches(path: str) -> bool:
        is_included = any(search(each, path) for each in included)
        return is_included and not any(search(each, path) for each in excluded)

    return [path for path in paths if path == pattern or matches(path)]


def _for_wcmatch(pattern: str) -> str:
    """Those tools also take `(a|b)` for a choice, and `**.md` for `**/*.md`."""
    return BARE_GROUP.sub("@(", AT_ANY_DEPTH.sub("**/*", pattern))
