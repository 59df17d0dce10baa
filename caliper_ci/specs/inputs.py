"""Finds the files that a case starts with, and decides where they go in the working folder."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from caliper_ci.config import Config, matches_exactly
from caliper_ci.documents.document import LFS_POINTER, as_mapping, first
from caliper_ci.model import Check, Input
from caliper_ci.repo.tree import is_secret, is_under, parents, relative_to
from caliper_ci.specs.base import Context, Unrunnable
from caliper_ci.specs.fields import Fields, Unused, is_nothing, snake_case
from caliper_ci.specs.placing import MAX_PATH_LENGTH, Source, destinations, inputs_in, is_named
from caliper_ci.specs.skills import FIXTURE_FOLDERS
from caliper_ci.specs.spellings import FIXTURE_KEYS, MORE_FIXTURE_KEYS, USUAL_PROMPT_KEYS
from caliper_ci.specs.unused_parts import quoted

MAX_INPUT_BYTES = 50 * 1024 * 1024
LFS_POINTER_BYTES = 200
DESTINATION_KEYS = ("dest", "destination", "path", "filename")
SOURCE_KEYS = ("source", "src")
CONTENT_KEYS = ("content", "contents")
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

    def for_case(
        self, case: Fields, prompt: str, later: Iterable[str] = (), checks: Collection[Check] = ()
    ) -> tuple[tuple[Input, ...], str]:
        """Returns the case's inputs, and its prompt with a list of the files that no turn names."""
        said = "\n".join([prompt, *later])
        start = self._start_files(case)
        holders = [case, *(part for part in case.parts if part.has_text(*USUAL_PROMPT_KEYS))]
        listed = dict(
            file for holder in holders for key in FIXTURE_KEYS for file in self._listed(holder, key)
        )
        inputs, places = self._placed(start, listed, said, checks)
        # A vaguer key may hold something else than files, so the case runs whatever is wrong with it.
        for key in (
            key for key in MORE_FIXTURE_KEYS if key in case.left_over() and _may_list_files(case.peek(key))
        ):
            try:
                more = dict(self._listed(case, key))
                inputs, places = self._placed(start, listed | more, said, checks)
                listed |= more
            except Unrunnable as error:
                case.unused.append(Unused(case.place_of(key), f"{quoted(key)}, as {error.cause},", error.fix))
        if in_prompt := dict(self._named_in(said, inputs)):
            with suppress(Unrunnable):
                inputs, places = self._placed(start, listed | in_prompt, said, checks)
        if unnamed := [path for path in places if path and not is_named(path, said)]:
            prompt += f"\n\nInput files, in the working folder: {', '.join(unnamed)}"
        return inputs, prompt

    def from_folders(self, case: Fields, folders: Mapping[str, str]) -> tuple[Input, ...]:
        """Returns the files of those folders that exist, each folder's in the place that it maps to."""
        inputs = self._start_files(case)
        for folder, place in folders.items():
            if self._tree.is_folder(folder):
                inputs += self._inputs_from(folder, place)
        return self._placed(inputs, {}, "")[0]

    def at_places(self, case: Fields, files: Iterable[tuple[str, str]]) -> tuple[Input, ...]:
        """Returns each file or folder, which is given from the eval file's folder, in the place beside it."""
        inputs = self._start_files(case)
        for written, place in files:
            source = self._find_in([posixpath.dirname(self._eval_file)], written, "this file")
            name = posixpath.basename(source) if self._tree.entry(source) else ""
            inputs += self._inputs_from(source, place or name)
        return self._placed(inputs, {}, "")[0]

    def _placed(
        self,
        start: Iterable[Input],
        listed: Mapping[str, str | bytes],
        said: str,
        checks: Collection[Check] = (),
    ) -> tuple[tuple[Input, ...], list[str]]:
        """Returns the inputs, and where each listed file or folder went."""
        sources = {written: self._source(written, source) for written, source in listed.items()}
        homes = (self._skill, posixpath.dirname(self._eval_file))
        places = destinations(sources, said, homes, checks)
        inputs = list(start)
        for written, source in listed.items():
            if isinstance(source, bytes):
                inputs.append(Input(places[written], content=source))
            else:
                inputs += self._inputs_from(source, places[written])
        by_path = {item.path: item for item in inputs}
        for path in by_path:
            if any(parent in by_path for parent in parents(path)):
                raise Unrunnable(f"'{path}' would lie inside another of its files", "Rename one of them.")
        sizes = (self._tree.size(i.source) if i.source else len(i.content) for i in by_path.values())
        if sum(sizes) > MAX_INPUT_BYTES:
            raise Unrunnable(f"its files take over {MAX_INPUT_BYTES // 2**20} MiB", "Use smaller ones.")
        return tuple(by_path.values()), list(places.values())

    def _source(self, written: str, source: str | bytes) -> Source:
        if isinstance(source, bytes):
            return Source(posixpath.normpath(f"/{written}").lstrip("/"))
        inside = () if self._tree.entry(source) else self._tree.under(source)
        return Source(source, [relative_to(path, source) for path in inside])

    def _listed(self, case: Fields, key: str) -> Iterator[tuple[str, str | bytes]]:
        """Yields each path as the case writes it, with its path in the repository or its inline content."""
        entries = list(case.items(key))
        files = case.peek(key)
        if isinstance(files, dict) and files.keys().isdisjoint((*DESTINATION_KEYS, *SOURCE_KEYS)):
            entries = [(case.place_of(key), {"path": path, "content": text}) for path, text in files.items()]
        for place, entry in entries:
            if is_nothing(entry):
                continue
            details = case.part(place, as_mapping(entry) or {"path": entry})
            destination = details.text(*DESTINATION_KEYS)
            source = details.text(*SOURCE_KEYS) or destination or ""
            if "path" in details.left_over():  # beside a `dest`, it is where the file comes from
                source = details.text("path") or source
            written = (destination or source).replace("\\", "/").removeprefix("./").rstrip("/")
            if (
                "\0" in written
                or len(written) > MAX_PATH_LENGTH
                or posixpath.basename(written) in ("", ".", "..")
            ):
                raise Unrunnable(f"an entry of '{key}' names no file", "Give each entry a path.")
            content = next((key for key in CONTENT_KEYS if isinstance(details.peek(key), str)), None)
            if content:
                yield written, details.get(content).encode()
            else:
                yield written, self._find(written if source == destination else source)

    def _named_in(self, said: str, inputs: Iterable[Input]) -> Iterator[tuple[str, str]]:
        """Yields the fixtures beside the eval file that only the prompt names."""
        there = {place for item in inputs for place in (item.path, *parents(item.path))}
        for path in sorted(word.rstrip("/") for word in inputs_in(said)):
            if "/" not in path or path in there or FIXTURE_FOLDERS.isdisjoint(path.split("/")):
                continue
            with suppress(Unrunnable):
                real = self._find(path)
                if is_under(real, posixpath.dirname(self._eval_file)):
                    yield path, real

    def _find(self, written: str) -> str:
        return self._find_in(self._search_folders, written, "the skill, this file or the repository")

    def _find_in(self, folders: Iterable[str], written: str, in_words: str) -> str:
        for folder in folders:
            real = self._tree.resolve(folder, written)
            if real and is_under(real, self._context.root):
                if self._tree.exists(real):
                    return real
                if any(is_under(real, submodule) for submodule in self._tree.submodules):
                    raise Unrunnable(f"'{written}' is in a submodule", "Commit a copy.", is_flaw=False)
        fix = f"Add the file, or correct the path: it is relative to {in_words}."
        raise Unrunnable(f"its file '{written}' is not in the repository", fix)

    def _start_files(self, case: Fields) -> list[Input]:
        """Returns the files of the folder that the `start_folder` setting gives this case, if any."""
        pattern = self._context.config.for_skill(self._skill).start_folder
        if isinstance(pattern, dict):
            pattern = first(
                folders.get(case.text(snake_case(key)) or "") or None for key, folders in pattern.items()
            )
        if not pattern:
            return []
        values = {key: case.text(snake_case(key)) or "" for key in PLACEHOLDER.findall(pattern)}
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


def _may_list_files(value: object) -> bool:
    """A mapping does only if it is an entry, or its keys are paths."""
    if not isinstance(value, dict):
        return isinstance(value, str | list)
    is_entry = not value.keys().isdisjoint(("path", *SOURCE_KEYS))
    return is_entry or all("." in str(path) and isinstance(text, str) for path, text in value.items())
