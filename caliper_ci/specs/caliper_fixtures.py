"""Which files a Caliper spec's hooks and asserts use. The spec does not declare them."""

import posixpath
import re

from caliper_ci.tree import Tree

SPEC_DIR = "CALIPER_SPEC_DIR"
REFERENCE = re.compile(SPEC_DIR + r"""\}?["']?(?:/([\w./@+-]*)([^\s"';|&<>)]?))?""")
SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".ts", ".rb")


def files_at(tree: Tree, path: str) -> list[str]:
    return [path] if tree.entry(path) else tree.under(path)


def find_fixtures(tree: Tree, spec_folder: str, code: str) -> set[str]:
    """The paths that `code` spells out under $CALIPER_SPEC_DIR, or the whole folder when in doubt."""
    found: set[str] = set()
    for relative, more in REFERENCE.findall(code):
        # `more` is the start of a glob or a variable, so the last name is incomplete.
        real = tree.resolve(spec_folder, posixpath.dirname(relative) if more else relative)
        if real is None:
            continue
        named = files_at(tree, real)
        entry = tree.entry(real)
        may_use_others = entry is not None and (entry.executable or real.endswith(SCRIPT_SUFFIXES))
        found.update(named, tree.under(spec_folder) if may_use_others or not named else ())
    return found
