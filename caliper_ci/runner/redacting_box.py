"""Redacts what leaves a box before anyone shortens it, since half a secret would not be recognised."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from caliper_ci.model import File
from caliper_ci.process import Finished
from caliper_ci.redact import Redactor
from caliper_ci.sandbox.base import Box, Command


class RedactingBox(Box):
    def __init__(self, box: Box, redact: Redactor) -> None:
        self.root, self.search_path = box.root, box.search_path
        self._box: Box = box._box if isinstance(box, RedactingBox) else box
        self._redact = redact

    def run(self, command: Command) -> Finished:
        if on_line := command.on_line:
            command = replace(command, on_line=lambda line: on_line(self._redact(line)))
        finished, hide = self._box.run(command), self._redact.in_bytes
        return replace(finished, stdout=hide(finished.stdout), stderr=hide(finished.stderr))

    def tool(self, name: str) -> list[str]:
        return self._box.tool(name)

    def put(self, files: Iterable[File], *, despite_cancel: bool = False) -> None:
        self._box.put(files, despite_cancel=despite_cancel)

    def read(self, folder: str, names: Sequence[str] = (".",), skip: Sequence[str] = ()) -> list[File]:
        return [
            replace(file, path=self._redact(file.path), content=self._redact.in_bytes(file.content))
            for file in self._box.read(folder, names, skip)
        ]
