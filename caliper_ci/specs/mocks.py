"""Reads a folder of MCP mocks, in which `SERVER/TOOL.md` holds a tool's fixed answer."""

import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import Field

from caliper_ci.documents.document import DATA_SUFFIXES, as_list, as_mapping, decode
from caliper_ci.documents.json_file import load_settings
from caliper_ci.documents.schema import Strict, validated
from caliper_ci.errors import BadInput, Problem
from caliper_ci.plugin_types import Mock
from caliper_ci.repo.tree import Tree
from caliper_ci.specs.base import Unrunnable
from caliper_ci.specs.front_matter import read_page
from caliper_ci.specs.plugin_manifest import Plugin

MOCKS_FOLDER = "mocks"
TOOL_LIST = "_tools.json"
ANSWERED_BY_A_MODEL = "_server.md"
NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")
INSERTED_FILE = re.compile(r"\{\{\s*file:\s*([^{}\s]*)(\{)?")


class _Header(Strict):
    type: Literal["fixed", "agent"] = "fixed"
    expect: dict[str, Any] = Field(default_factory=dict)
    error: bool = False
    tools: Any = None
    abort_when: Any = None


@dataclass
class MockFolder:
    """Both tables are by the tool's full name, so that a case's mock can replace its suite's."""

    mocks: dict[str, Mock] = field(default_factory=dict)
    unusable: dict[str, Unrunnable] = field(default_factory=dict)
    listings: dict[str, str] = field(default_factory=dict)
    unused: list[Problem] = field(default_factory=list)

    def over(self, other: "MockFolder") -> "MockFolder":
        unusable = {name: why for name, why in other.unusable.items() if name not in self.mocks}
        return MockFolder(other.mocks | self.mocks, unusable | self.unusable, other.listings | self.listings)

    def usable(self) -> tuple[Mock, ...]:
        """Raises Unrunnable if any mock cannot be served: a task would then fail for lack of its tool."""
        if self.unusable:
            raise next(iter(self.unusable.values()))
        return tuple(
            replace(mock, listing=self.listings.get(name, mock.listing))
            for name, mock in sorted(self.mocks.items())
        )


def read_mocks(tree: Tree, folder: str, plugins: Sequence[Plugin]) -> MockFolder:
    """A server that one of the `plugins` declares is replaced. Any other is served under its own name."""
    found = MockFolder()
    real_folder = tree.resolve(folder)
    files = {path: real for path, real in tree.walk(real_folder) if real} if real_folder else {}
    declared = {name: plugin.tool_prefix(name) for plugin in plugins for name in plugin.servers}
    for path, real in sorted(files.items()):
        written_server, _, name = path.partition("/")
        server = declared.get(written_server, written_server)
        if "/" in name or not (name.endswith(".md") or name == TOOL_LIST) or name == "README.md":
            continue
        tool = name.removesuffix(".md")
        try:
            if name == TOOL_LIST:
                found.listings |= _listings(tree, real, server)
                continue
            beside = {p.partition("/")[2]: r for p, r in files.items() if p.startswith(f"{written_server}/")}
            mock = _read_mock(tree, real, server, tool, beside)
            found.mocks[mock.full_name] = mock
        except BadInput as error:
            found.unusable[f"mcp__{server}__{tool}"] = Unrunnable.because_of(error.problems[0])
        except Unrunnable as error:
            found.unusable[f"mcp__{server}__{tool}"] = error
    inserted = {name for mock in found.mocks.values() for name, _ in mock.files}
    for path, real in sorted(files.items()):
        name = path.partition("/")[2]
        is_beside_the_tools = "/" not in name and name not in (TOOL_LIST, *inserted)
        if is_beside_the_tools and path.endswith(DATA_SUFFIXES) and not found.unusable:
            found.unused.append(
                Problem("This is not read as a mock.", "Write it as SERVER/TOOL.md.", real, 1)
            )
    return found


def _read_mock(tree: Tree, path: str, server: str, tool: str, beside: dict[str, str]) -> Mock:
    document, body = read_page(tree, path)
    header = validated(_Header, document) if document else _Header()
    if header.type == "agent" or posixpath.basename(path) == ANSWERED_BY_A_MODEL:
        cause = f"a model answers its mock {path}, and only fixed answers are supported"
        raise Unrunnable(cause, "Give the case a mock with a fixed answer.", is_flaw=False)
    if not (NAME.fullmatch(server) and NAME.fullmatch(tool)):
        fix = "Use letters, digits, - and _ in the names of its folder and file."
        raise BadInput(Problem(f"'{server}/{tool}' cannot name an MCP tool.", fix, path))
    files: dict[str, str] = {}
    for written, has_placeholder in INSERTED_FILE.findall(body):
        start = written.removeprefix("./")
        named = [name for name in beside if name == start or (has_placeholder and name.startswith(start))]
        if not named:
            fix = "Correct the path, which is relative to the mock's folder."
            raise BadInput(Problem(f"There is no file '{written}' to insert.", fix, path))
        files |= {name: decode(beside[name], tree.peek(beside[name])) for name in named}
    # A literal keeps its text, as an operand does.
    expected = json.dumps(document.as_written().data.get("expect", {}) if document else {}, default=str)
    return Mock(server, tool, body.strip(), header.error, expected, files=tuple(sorted(files.items())))


def _listings(tree: Tree, path: str, server: str) -> dict[str, str]:
    """Reads a saved reply to `tools/list`: the whole reply, its result, or the bare list."""
    data = load_settings(path, tree.peek(path)).data
    if isinstance(data, dict):
        data = as_mapping(data.get("result", data)).get("tools")
    return {f"mcp__{server}__{tool.get('name')}": json.dumps(tool) for tool in map(as_mapping, as_list(data))}
