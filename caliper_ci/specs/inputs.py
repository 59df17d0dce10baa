"""The files that a case starts with: finding them, and where they go in the working folder."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from caliper_ci.config import Config
from caliper_ci.documents.document import LFS_POINTER
from caliper_ci.model import Input
from caliper_ci.repo.tree import is_secret, is_under, parents, relative_to
from caliper_ci.specs.base import Context
from caliper_ci.specs.cases import Case, Unrunnable, as_list, as_text

MAX_INPUT_BYTES = 50 * 1024 * 1024
LFS_POINTER_BYTES = 200
PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Inputs:
    def __init__(self, eval_file: str, skill: str, context: Context) -> None:
        self._context, self._tree, self._skill = context, context.tree, skill
        self._eval_file = eval_file
        beside = posixpath.dirname(eval_file)
        bases = [beside, context.root, posixpath.dirname(beside)]
        bases += [posixpath.join(beside, name) for name in ("files", "fixtures")]
        self._bases = bases if context.is_external else [skill, *bases]

    def for_case(self, case: Case, prompt: str) -> tuple[tuple[Input, ...], str]:
        """With the prompt, which is told of any file that it does not name."""
        entries = dict(self._entries(case))
        places = _places(list(entries), prompt)
        inputs = list(self._start_folder(case))
        for written, source in entries.items():
            place = places[written]
            inputs += (
                [Input(place, content=source)] if isinstance(source, bytes) else self._expand(source, place)
            )
        kept = {item.path: item for item in inputs}
        if clash := next((path for path in kept if not kept.keys().isdisjoint(parents(path))), None):
            raise Unrunnable(f"'{clash}' would lie inside another of its files", "Rename one of them.")
        if sum(self._size(item) for item in kept.values()) > MAX_INPUT_BYTES:
            raise Unrunnable(f"its files take over {MAX_INPUT_BYTES // 2**20} MiB", "Use smaller ones.")
        unnamed = [place for place in places.values() if place not in prompt]
        listing = f"\n\nInput files, in the working folder: {', '.join(unnamed)}" if unnamed else ""
        return tuple(kept.values()), prompt + listing

    def _entries(self, case: Case) -> Iterator[tuple[str, str | bytes]]:
        """Each path as written, with its real path or its inline content."""
        files = case.get("files") or case.get("input_files") or None
        if isinstance(files, dict) and "path" not in files:
            files = [{"path": path, "content": content} for path, content in files.items()]
        for entry in as_list(files):
            details = entry if isinstance(entry, dict) else {"path": entry}
            written = (as_text(details.get("path")) or "").replace("\\", "/").removeprefix("./").rstrip("/")
            if "\0" in written or posixpath.basename(written) in ("", ".", ".."):
                raise Unrunnable("an entry of 'files' names no file", "Give each entry a path.")
            content = details.get("content")
            source = as_text(details.get("source")) or written
            yield written, content.encode() if isinstance(content, str) else self._find(source)

    def _find(self, written: str) -> str:
        for base in self._bases:
            real = self._tree.resolve(base, written)
            if real and is_under(real, self._context.root):
                if self._tree.entry(real) or self._tree.is_folder(real):
                    return real
                if any(is_under(real, submodule) for submodule in self._tree.submodules):
                    raise Unrunnable(f"'{written}' is in a submodule", "Commit a copy.", is_flaw=False)
        fix = "Add the file, or correct the path: it is relative to the skill, this file or the repository."
        raise Unrunnable(f"its file '{written}' is not in the repository", fix)

    def _start_folder(self, case: Case) -> Iterator[Input]:
        pattern = self._context.config.for_skill(self._skill).start_folder
        if isinstance(pattern, dict):
            chosen = (by_value.get(case.text(key) or "") for key, by_value in pattern.items())
            pattern = next(filter(None, chosen), None)
        values = {key: case.text(key) for key in PLACEHOLDER.findall(pattern or "")}
        if not pattern or None in values.values():
            return
        pattern = PLACEHOLDER.sub(lambda match: values[match[1]] or "", pattern).strip("/").removeprefix("./")
        if not self._tree.is_folder(folder := self._tree.resolve(self._context.root, pattern) or "\0"):
            folders = {parent for path in self._tree.under(self._context.root) for parent in parents(path)}
            found = [f for f in sorted(folders) if fnmatchcase(relative_to(f, self._context.root), pattern)]
            if not found:
                raise Unrunnable(f"its start folder '{pattern}' does not exist", "Correct `start_folder`.")
            folder = min(found, key=lambda candidate: not is_under(candidate, self._skill))
        yield from self._expand(folder, "")

    def _expand(self, source: str, place: str) -> list[Input]:
        tree = self._tree
        found = [("", source)] if tree.entry(source) else tree.walk(source)
        inputs = []
        for relative, real in found:
            destination = posixpath.join(place, relative) if relative else place
            if real is None:  # it stays among the fixtures, so that the report can name it
                inputs.append(Input(destination, source=posixpath.join(source, relative)))
                continue
            if real == self._eval_file or is_secret(real) or not is_under(real, self._context.root):
                continue
            item = Input(destination, source=real)
            if self._size(item) < LFS_POINTER_BYTES and tree.read(real).startswith(LFS_POINTER):
                raise Unrunnable(f"'{real}' is stored in Git LFS", "Commit a small copy.", is_flaw=False)
            inputs.append(item)
        return inputs

    def _size(self, item: Input) -> int:
        entry = self._tree.entry(item.source) if item.source else None
        return entry.size if entry else len(item.content)


def start_folder_globs(config: Config) -> Iterator[str]:
    """Between them, they cover every folder that some case may start in."""
    for scope in (config, *config.skills.values()):
        setting = scope.start_folder or {}
        places = (
            [setting] if isinstance(setting, str) else [p for by in setting.values() for p in by.values()]
        )
        yield from (PLACEHOLDER.sub("*", place).strip("/") for place in places)


def _places(written: list[str], prompt: str) -> dict[str, str]:
    """As written, unless the prompt uses base names: then without the folders that all have in common."""
    places = {path: "/".join(p for p in path.split("/") if p not in ("", ".", "..")) for path in written}
    by_base_name = any(posixpath.basename(p) in prompt and p not in prompt for p in places.values())
    loose = [place for place in places.values() if place not in prompt]
    if not by_base_name:
        return places
    shared = posixpath.commonpath([posixpath.dirname(place) for place in loose])
    return {path: relative_to(place, shared) if place in loose else place for path, place in places.items()}
