"""Reads a Caliper spec's `mcp` servers and its tasks' `history` files."""

import posixpath
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, RootModel, model_validator

from caliper_ci.documents.document import Document
from caliper_ci.documents.schema import Strict, validated
from caliper_ci.documents.yaml_file import load_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import IN_REPOSITORY, McpServer, PastTurn
from caliper_ci.repo.tree import Tree, is_under
from caliper_ci.specs.caliper_fixtures import files_at

ServerName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]


class ServerSpec(Strict):
    type: Literal["stdio", "http", "sse"] = "stdio"
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.type == "stdio" and (not self.command or self.url or self.headers):
            raise ValueError("Give a stdio server `command`, and no `url` or `headers`")
        if self.type != "stdio" and (not self.url or self.command or self.args or self.env):
            raise ValueError("Give a remote server `url`, and no `command`, `args` or `env`")
        return self


class ShellSpec(Strict):
    run: str
    output: str = ""


class TurnSpec(Strict):
    user: str | None = None
    assistant: str | None = None
    shell: list[ShellSpec] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_one_speaker(self) -> Self:
        by_user = self.user and self.assistant is None and not self.shell
        by_assistant = self.user is None and (self.assistant or self.shell)
        if not (by_user or by_assistant):
            raise ValueError("Give a turn either `user`, or `assistant` text or `shell`")
        return self


class HistorySpec(RootModel[list[TurnSpec]]):
    model_config = ConfigDict(defer_build=True)


def read_history(tree: Tree, path: str) -> tuple[PastTurn, ...]:
    document = load_yaml(path, tree.read(path))
    if not isinstance(document.data, list) or not document.data:
        raise BadInput(Problem("A history is a list of turns.", "Start it with `- user: …`.", path))
    turns = validated(HistorySpec, document).root
    if turns[0].user is None:
        cause = "The history starts with the assistant."
        raise BadInput(document.problem([0], cause, "Put a `user` turn first."))
    return tuple(map(_past_turn, turns))


def _past_turn(turn: TurnSpec) -> PastTurn:
    shell = tuple((step.run, step.output) for step in turn.shell)
    return PastTurn(by_user=turn.user is not None, text=turn.user or turn.assistant or "", shell=shell)


def as_background(history: tuple[PastTurn, ...]) -> str:
    """Returns a history as text for the judge, which would otherwise not know what the prompt refers to."""
    lines = []
    for turn in history:
        lines += [f"[earlier command] {command}\n{output}" for command, output in turn.shell]
        if turn.text:
            speaker = "user" if turn.by_user else "agent"
            lines.append(f"[earlier, {speaker}] {turn.text}")
    return "\n".join(lines)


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
