"""Works out which files a Caliper spec's hooks, asserts and MCP servers use. It does not declare them."""

import posixpath
import re
from collections.abc import Collection, Iterator

from caliper_ci.documents.document import Document
from caliper_ci.documents.mcp_schema import ServerSpec
from caliper_ci.errors import BadInput
from caliper_ci.model import IN_REPOSITORY, CheckKind, McpServer, Suite
from caliper_ci.repo.tree import Tree, is_under

SPEC_DIR = "CALIPER_SPEC_DIR"
REFERENCE = re.compile(SPEC_DIR + r"""\}?["']?(?:/([\w./@+-]*)([^\s"';|&<>)]?))?""")
SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".ts", ".rb")
NAME_IN_A_STRING = re.compile(r"""(?<=["'/])[^"'/\n]{1,255}(?=["'/])""")


def files_at(tree: Tree, path: str) -> list[str]:
    """Returns the file at a path, or those in the folder there. Links are followed, and keep their paths."""
    real = tree.resolve(path)
    if real is None or tree.entry(real):
        return [path]
    return [posixpath.join(path, relative) for relative, _ in tree.walk(real)]


def find_fixtures(tree: Tree, spec_folder: str, code: str) -> set[str]:
    """Returns the paths that `code` spells out under $CALIPER_SPEC_DIR, or the whole folder when in doubt."""
    found: set[str] = set()
    in_doubt = False
    for path in _paths_named_in(spec_folder, code):
        real = tree.resolve(path)
        if real is None:
            continue
        named = files_at(tree, path)
        entry = tree.entry(real)
        may_use_others = entry is not None and (entry.executable or real.endswith(SCRIPT_SUFFIXES))
        in_doubt |= may_use_others or not named
        found.update(named)
    if in_doubt:
        found.update(files_at(tree, spec_folder))
    return found


def names_in_asserts(suite: Suite) -> set[str]:
    """Returns the strings that may name a file or folder, from the asserts that use the spec's folder."""
    checks = (check for task in suite.tasks for check in task.checks)
    scripts = (check.operands[0] for check in checks if check.kind is CheckKind.SCRIPT)
    return {name for script in scripts if SPEC_DIR in script for name in NAME_IN_A_STRING.findall(script)}


def lasting_fixtures(suite: Suite, setup: str, paths: Collection[str]) -> set[str]:
    """Returns those of `paths` that a task may need after `setup`, through a link or a running server."""
    spec_folder = posixpath.dirname(suite.path)
    places = set(_paths_named_in(spec_folder, setup))
    lasting = {path for path in paths if any(is_under(path, place) for place in places - {spec_folder})}
    if spec_folder in places or any(place.endswith(SCRIPT_SUFFIXES) for place in places):
        answers = names_in_asserts(suite)
        for path in paths:
            if answers.isdisjoint(posixpath.relpath(path, spec_folder or ".").split("/")):
                lasting.add(path)
    return lasting


def _paths_named_in(spec_folder: str, code: str) -> Iterator[str]:
    for relative, more in REFERENCE.findall(code):
        # `more` is the start of a glob or a variable, so the last name is incomplete.
        complete = posixpath.dirname(relative) if more else relative
        path = posixpath.normpath(posixpath.join(spec_folder, complete))
        yield "" if path == "." else path


def read_server(name: str, spec: ServerSpec, document: Document, tree: Tree) -> McpServer:
    values = tuple((spec.env or spec.headers).items())
    if not spec.command:
        return McpServer(name, spec.type, url=spec.url or "", values=values)
    command = []
    files: set[str] = set()
    for word in (spec.command, *spec.args):
        if word.startswith(("./", "../")):
            real = tree.resolve(posixpath.dirname(document.path), word)
            if real is None or not (named := files_at(tree, real)):
                fix = "Correct the path, which is relative to this file."
                raise BadInput(document.problem(["mcp", name], f"'{word}' is not in the repository.", fix))
            # A server may load its neighbours, but a folder that holds the spec holds the answers too.
            own_folder = posixpath.dirname(real) if tree.entry(real) else real
            files.update(named if is_under(document.path, own_folder) else tree.under(own_folder))
            word = IN_REPOSITORY + real
        command.append(word)
    return McpServer(name, spec.type, tuple(command), values=values, files=frozenset(files))
