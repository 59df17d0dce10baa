"""Reads one case's folder: its case.yaml, its prompt.md and its graders."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from caliper_ci.documents.document import Document, Keys, as_list, as_mapping, as_text, decode
from caliper_ci.documents.loose_json import json_lines
from caliper_ci.documents.schema import Strict, validated
from caliper_ci.documents.yaml_file import load_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import Check, Task
from caliper_ci.plugin_types import RunRules
from caliper_ci.repo.tree import is_under
from caliper_ci.specs.base import Context, Unrunnable
from caliper_ci.specs.caliper_fixtures import SPEC_DIR
from caliper_ci.specs.front_matter import read_page
from caliper_ci.specs.plugin_eval import schema
from caliper_ci.specs.plugin_eval.discovery import CASE_FILE, GRADERS_FOLDER, PROMPT_FILE
from caliper_ci.specs.plugin_eval.graders import bare_rubric, read_grader, why_it_never_passes
from caliper_ci.specs.plugin_eval.strays import PLACEHOLDERS

SECTIONS: dict[str, type[Strict]] = {"execution": schema.Execution, "context": schema.Surroundings}
MAY_GRADE = re.compile("grad|assert|expect|check|criteri|rubric|must", re.IGNORECASE)
LEFT_TO_THE_CONFIG = ("runs", "model")

Model = TypeVar("Model", bound=Strict)


class CaseReader:
    """`name` and `plugins` are known as far as the files can be read, also for a case that cannot run."""

    def __init__(self, folder: str, context: Context) -> None:
        self.folder = folder
        self.tree = context.tree
        self.root = context.root
        self.unused: list[Problem] = []
        self.lost_checks: list[str] = []
        self.answer_key: set[str] = set()
        self.scaffold: str | None = None
        self.named_files: frozenset[str] = frozenset()
        """What its scaffold and its `add_dirs` name."""
        self._flaw: BadInput | None = None
        self._body = ""
        self._case = self._header = Document(folder, {}, lambda keys: 1)
        self.file = folder
        try:
            self._load()
        except BadInput as error:
            self._flaw = error
        self.written = as_mapping(self._case.data) | as_mapping(self._header.data)
        self.name = as_text(self.written.get("name")) or posixpath.basename(folder)
        self.plugins = [str(path) for path in as_list(self.written.get("plugins"))]

    def _load(self) -> None:
        if case_file := self._own_file(CASE_FILE):
            self.file = posixpath.join(self.folder, CASE_FILE)
        if self._own_file(PROMPT_FILE):
            self.file = posixpath.join(self.folder, PROMPT_FILE)
            header, self._body = read_page(self.tree, self.file)
            self._header = schema.with_text_as_written(header or self._header)
        if case_file:
            self._case = schema.with_text_as_written(load_yaml(case_file, self.tree.peek(case_file)))
            self._case = _in_sections(self._case)

    @property
    def ignored_keys(self) -> list[str]:
        keys = self.written | as_mapping(self.written.get("execution"))
        return [key for key in LEFT_TO_THE_CONFIG if key in keys]

    def task(self, spec_folder: str) -> Task:
        """`spec_folder` is where $CALIPER_SPEC_DIR will point. Raises Unrunnable."""
        try:
            return self._task(spec_folder)
        except BadInput as error:
            raise Unrunnable.because_of(error.problems[0]) from None

    def _task(self, spec_folder: str) -> Task:
        if self._flaw:
            raise self._flaw
        self._section(schema.About, [], also_known=("graders", *SECTIONS))
        surroundings = self._section(schema.Surroundings, ["context"])
        execution = self._section(schema.Execution, ["execution"])
        header = validated(schema.PromptHeader, self._header)
        execution = execution.model_copy(update=header.model_dump(exclude_unset=True))
        prompt = self._body.strip() or (execution.prompt or "").strip()
        if not prompt:
            raise Unrunnable("it has no prompt", f"Write it in {PROMPT_FILE}, or under `execution.prompt`.")
        if execution.artifact_publish or execution.growthbook_overrides:
            raise Unrunnable("`artifact_publish` and `growthbook_overrides` are not supported", is_flaw=False)
        checks = tuple(self._checks())
        if not checks:
            raise Unrunnable("it has no grader", f"Add one as {GRADERS_FOLDER}/NAME.md.")
        if repeated := [name for name, count in Counter(check.name for check in checks).items() if count > 1]:
            raise Unrunnable(f"two of its graders are called '{repeated[0]}'", "Rename one.")
        rules = RunRules(
            max_turns=execution.max_turns,
            seconds=float(execution.timeout_seconds),
            tools=None if execution.allowed_tools is None else tuple(execution.allowed_tools),
            denied_tools=tuple(execution.disallowed_tools),
            system_prompt=execution.append_system_prompt,
            env=tuple(execution.env.items()),
            log=self._history(surroundings.history_file),
            readable=tuple(map(self._readable_folder, surroundings.add_dirs)),
        )
        task = Task(
            self.name, prompt, checks, rules=rules, lost_checks=tuple(self.lost_checks), file=self.file
        )
        if surroundings.scaffold_script is None:
            return task
        self.scaffold = self._named_file(
            self._case, ["context", "scaffold_script"], surroundings.scaffold_script
        )
        script = posixpath.relpath(self.scaffold, spec_folder or ".")
        return replace(task, setup=f'exec bash "${SPEC_DIR}"/{shlex.quote(script)}')

    def _section(self, model: type[Model], keys: Keys, also_known: tuple[str, ...] = ()) -> Model:
        """Validates a part of case.yaml. Claude Code ignores unknown keys there, so they are only named."""
        data = self._case.data or {}
        for key in keys:
            data = as_mapping(data).get(key) or {}
        if isinstance(data, dict):
            for key in data:
                if key not in model.model_fields and key not in also_known:
                    self._note_unknown_key(keys, str(key))
            data = {key: value for key, value in data.items() if key in model.model_fields}
        return validated(model, self._case.part(keys, data))

    def _note_unknown_key(self, keys: Keys, key: str) -> None:
        homes = [section for section, model in SECTIONS.items() if key in model.model_fields]
        fix = f"Move it under `{homes[0]}`." if homes else "Correct it, or remove it."
        cause = f"`{key}` is not used, here or by `claude plugin eval`."
        self.unused.append(self._case.problem([*keys, key], cause, fix))
        if MAY_GRADE.search(key) and key not in schema.About.model_fields:
            self.lost_checks.append(key)

    def _checks(self) -> Iterator[Check]:
        for index, entry in enumerate(as_list(as_mapping(self._case.data).get("graders"))):
            yield self._check(self._case.part(["graders", index], entry), f"grader {index + 1}", "")
        folder = self.tree.resolve(self.folder, GRADERS_FOLDER)
        if folder and self.tree.entry(
            posixpath.join(self.folder, GRADERS_FOLDER)
        ):  # a link to shared graders
            self.answer_key.add(posixpath.join(self.folder, GRADERS_FOLDER))
        for name, path in sorted(self.tree.walk(folder)) if folder else ():
            if path is None or "/" in name or not name.endswith(".md") or name.lower() in PLACEHOLDERS:
                continue  # it is named among the case's strays
            self.answer_key.add(path)
            header, body = read_page(self.tree, path)
            if header:
                yield self._check(schema.with_text_as_written(header), name.removesuffix(".md"), body)
            elif body.strip():
                cause = "This grader has no front matter, so it is read as an `llm` rubric."
                fix = "`claude plugin eval` skips it: start it with `---`, `type: llm` and `---`."
                self.unused.append(Problem(cause, fix, path, 1))
                yield bare_rubric(name.removesuffix(".md"), body)
            else:
                raise BadInput(Problem("The grader is empty.", "Write it, or remove the file.", path, 1))

    def _check(self, document: Document, name: str, body: str) -> Check:
        check = read_grader(document, name, body, self._text_of)
        self.unused += why_it_never_passes(check, document)
        return check

    def _history(self, written: str | None) -> str:
        if written is None:
            return ""
        log = self._text_of(self._case.part(["context"], {}), "history_file", written)
        if not any({"uuid", "message"} <= entry.keys() for entry in json_lines(log.encode())):
            fix = "Give a log that Claude Code wrote, with `uuid` and `message` in its lines."
            raise BadInput(
                self._case.problem(["context", "history_file"], f"'{written}' is no conversation.", fix)
            )
        return log

    def _readable_folder(self, written: str) -> str:
        real = self.tree.resolve(self.folder, written)
        if real is None or not self.tree.is_folder(real) or not is_under(real, self.root):
            cause, fix = f"The folder '{written}' is not in the repository.", "Give its path from the case."
            raise BadInput(self._case.problem(["context", "add_dirs"], cause, fix))
        return real

    def _own_file(self, name: str) -> str | None:
        if real := self.tree.find_file(self.folder, name):
            self.answer_key.update([real, posixpath.join(self.folder, name)])
        return real

    def _named_file(self, document: Document, keys: Keys, written: str) -> str:
        real = self.tree.find_file(self.folder, written)
        if real is None or not is_under(real, self.root):
            cause = f"`{keys[-1]}` names no file of the repository."
            raise BadInput(document.problem(keys, cause, "Give a file's path, from the case's folder."))
        return real

    def _text_of(self, document: Document, key: str, written: str) -> str:
        real = self._named_file(document, [key], written)
        self.answer_key.add(real)
        return decode(real, self.tree.peek(real))


def _in_sections(case: Document) -> Document:
    """Moves the keys of a flat case.yaml, as those from before `schema_version` are, to their sections."""
    if not isinstance(case.data, dict) or "schema_version" in case.data:
        return case
    data = dict(case.data)
    for section, model in SECTIONS.items():
        if section not in data:
            data[section] = {key: data.pop(key) for key in model.model_fields if key in data}
    return replace(case, data=data)
