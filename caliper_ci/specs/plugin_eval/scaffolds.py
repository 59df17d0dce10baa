"""Works out which files a case's scaffold and `add_dirs` reach. A scaffold finds them from its own path."""

import posixpath
import re
from collections.abc import Iterator

from caliper_ci.repo.tree import Tree, is_under, parents
from caliper_ci.specs.caliper_fixtures import SCRIPT_SUFFIXES, files_at
from caliper_ci.text.decoding import to_text

AFTER_A_VARIABLE = re.compile(r"""(?:\$\w+|[})])["']?/([\w.@+-][\w./@+-]{0,255})""")
QUOTED_NAME = re.compile(r"""["']([\w.@+-][\w./@+-]{0,255})["']""")
CHANGES_FOLDER = re.compile(r"\b(cd|pushd) [^\n]{0,200}\$")
RELATIVE_PATH = re.compile(r"(?<![\w./@+$-])([\w.@+-]{1,255}/[\w./@+-]{0,255})")
MOST_SCRIPTS = 50


def reached_by(script: str, tree: Tree, root: str) -> set[str]:
    """The script, all that it names, and all that the scripts which it names do.

    Which folder a variable holds is not worked out, so a path is tried from each one around the script.
    """
    found = {script}
    scripts = [script]
    for current in scripts:  # which grows
        for place in _places_named(current, tree, root):
            if is_under(script, place) and place != script:  # a way up, and no fixture
                continue
            found.update(files_at(tree, place))
            if place.endswith(SCRIPT_SUFFIXES) and place not in scripts and len(scripts) < MOST_SCRIPTS:
                scripts.append(place)
    return found


def _places_named(script: str, tree: Tree, root: str) -> Iterator[str]:
    real = tree.find_file(script)
    text = to_text(tree.peek(real)) if real else ""
    paths = set(AFTER_A_VARIABLE.findall(text))
    if not script.endswith((".sh", ".bash")):
        paths.update(QUOTED_NAME.findall(text))
    if CHANGES_FOLDER.search(text):
        paths.update(RELATIVE_PATH.findall(text))
    for path in sorted(paths):
        for folder in parents(script):
            place = posixpath.normpath(posixpath.join(folder, path))
            target = tree.resolve(place)
            if target and is_under(target, root) and tree.exists(target):
                yield place
                break
