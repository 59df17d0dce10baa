"""Finds the files that a case starts with, and decides where they go in the working folder."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from caliper_ci.config import Config, matches_exactly
from caliper_ci.documents.document import LFS_POINTER, as_list, as_mapping, as_text, first
from caliper_ci.model import Input
from caliper_ci.repo.tree import is_secret, is_under, parents, relative_to
from caliper_ci.specs.base import Context, Unrunnable
from caliper_ci.specs.cases import Case

MAX_INPUT_BYTES = 50 * 1024 * 1024
LFS_POINTER_BYTES = 200
PLACEHOLDER = re.compile(r"\{(\w+)\}")


class InputFinder:
    def __init__(self, eval_file: str, skill: str, context: Context) -> None:
        self._eval_file = eval_file
        self._skill = skill
        self._context = context
        self._tree = context.tree
        beside = posixpath.dirname(eval_file)
        self._search_folders = [beside, context.root, posixpath.dirname(beside)]
        self._search_folders += [posixpath.join(beside, name) for name in ("files", "fixtures")]
        if not context.is_external:
            self._search_folders.insert(0, skill)

    def for_case(self, case: Case, prompt: str) -> tuple[tuple[Input, ...], str]:
        """Returns the case's inputs, and its prompt with a list of the files that it did not name."""
        sources = dict(self._listed_files(case))
        destinations = _destinations(sources, prompt)
        inputs = self._start_files(case)
        for written, source in sources.items():
            if isinstance(source, bytes):
                inputs.append(Input(destinations[written], content=source))
            else:
                inputs += self._inputs_from(source, destinations[written])
        by_path = {item.path: item for item in inputs}
        for path in by_path:
            if any(parent in by_path for parent in parents(path)):
                raise Unrunnable(f"'{path}' would lie inside another of its files", "Rename one of them.")
        sizes = (self._tree.size(i.source) if i.source else len(i.content) for i in by_path.values())
        if sum(sizes) > MAX_INPUT_BYTES:
            raise Unrunnable(f"its files take over {MAX_INPUT_BYTES // 2**20} MiB", "Use smaller ones.")
        if unnamed := [path for path in destinations.values() if path not in prompt]:
            prompt += f"\n\nInput files, in the working folder: {', '.join(unnamed)}"
        return tuple(by_path.values()), prompt

    def _listed_files(self, case: Case) -> Iterator[tuple[str, str | bytes]]:
        """Yields each path as the case writes it, with its path in the repository or its inline content."""
        files = case.get("files") or case.get("input_files") or None
        if isinstance(files, dict) and "path" not in files:
            files = [{"path": path, "content": content} for path, content in files.items()]
        for entry in as_list(files):
            details = as_mapping(entry) or {"path": entry}
            written = (as_text(details.get("path")) or "").replace("\\", "/").removeprefix("./").rstrip("/")
            if "\0" in written or posixpath.basename(written) in ("", ".", ".."):
                raise Unrunnable("an entry of 'files' names no file", "Give each entry a path.")
            if isinstance(details.get("content"), str):
                yield written, details["content"].encode()
            else:
                yield written, self._find(as_text(details.get("source")) or written)

    def _find(self, written: str) -> str:
        for folder in self._search_folders:
            real = self._tree.resolve(folder, written)
            if real and is_under(real, self._context.root):
                if self._tree.entry(real) or self._tree.is_folder(real):
                    return real
                if any(is_under(real, submodule) for submodule in self._tree.submodules):
                    raise Unrunnable(f"'{written}' is in a submodule", "Commit a copy.", is_flaw=False)
        fix = "Add the file, or correct the path: it is relative to the skill, this file or the repository."
        raise Unrunnable(f"its file '{written}' is not in the repository", fix)

    def _start_files(self, case: Case) -> list[Input]:
        """Returns the files of the folder that the `start_folder` setting gives this case, if any."""
        pattern = self._context.config.for_skill(self._skill).start_folder
        if isinstance(pattern, dict):
            pattern = first(folders.get(case.text(key) or "") or None for key, folders in pattern.items())
        if not pattern:
            return []
        values = {key: case.text(key) or "" for key in PLACEHOLDER.findall(pattern)}
        if not all(values.values()):
            return []
        pattern = PLACEHOLDER.sub(lambda match: values[match[1]], pattern).strip("/").removeprefix("./")
        return self._inputs_from(self._find_start_folder(pattern), "")

    def _find_start_folder(self, pattern: str) -> str:
        """Of several folders that match a glob, one inside the skill is preferred."""
        root = self._context.root
        exact = self._tree.resolve(root, pattern)
        if exact and self._tree.is_folder(exact):
            return exact
        folders = {parent for path in self._tree.under(root) for parent in parents(path)}
        found = sorted(folder for folder in folders if matches_exactly(pattern, relative_to(folder, root)))
        if not found:
            raise Unrunnable(f"its start folder '{pattern}' does not exist", "Correct `start_folder`.")
        return min(found, key=lambda folder: not is_under(folder, self._skill))

    def _inputs_from(self, source: str, destination: str) -> list[Input]:
        """Returns an input for the file at `source`, or for each file in the folder there."""
        tree = self._tree
        found = [("", source)] if tree.entry(source) else tree.walk(source)
        inputs = []
        for relative, real in found:
            path = posixpath.join(destination, relative).rstrip("/")
            if real is None:  # a dead link stays among the fixtures, so that the report can name it
                inputs.append(Input(path, source=posixpath.join(source, relative)))
            elif real != self._eval_file and not is_secret(real) and is_under(real, self._context.root):
                if tree.size(real) < LFS_POINTER_BYTES and tree.read(real).startswith(LFS_POINTER):
                    raise Unrunnable(f"'{real}' is stored in Git LFS", "Commit a small copy.", is_flaw=False)
                inputs.append(Input(path, source=real))
        return inputs


def start_folder_globs(config: Config) -> list[str]:
    """Returns globs that together cover every folder in which a case may start."""
    patterns: list[str] = []
    for settings in (config, *config.skills.values()):
        if isinstance(settings.start_folder, dict):
            patterns += [folder for folders in settings.start_folder.values() for folder in folders.values()]
        elif settings.start_folder:
            patterns.append(settings.start_folder)
    return [PLACEHOLDER.sub("*", pattern).strip("/") for pattern in patterns]


def _destinations(written: Iterable[str], prompt: str) -> dict[str, str]:
    """Maps each path as written to its path in the working folder.

    If the prompt calls a file by its base name, the paths that it leaves out lose their common folder.
    """
    paths = {path: "/".join(p for p in path.split("/") if p not in ("", ".", "..")) for path in written}
    unnamed = {key: path for key, path in paths.items() if path not in prompt}
    if not any(posixpath.basename(path) in prompt for path in unnamed.values()):
        return paths
    common = posixpath.commonpath([posixpath.dirname(path) for path in unnamed.values()])
    return paths | {key: relative_to(path, common) for key, path in unnamed.items()}
