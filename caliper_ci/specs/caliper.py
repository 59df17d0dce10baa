"""Reads Caliper's `<name>.eval.yaml`."""

import ast
import posixpath
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from caliper_ci.documents.document import Document, Keys, as_list, as_mapping, decode
from caliper_ci.documents.schema import validated
from caliper_ci.documents.yaml_file import load_yaml
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import FETCHED, Check, CheckKind, GitSkill, PastTurn, Suite, Task, Trigger
from caliper_ci.specs.base import Context, Reading, too_many_tasks
from caliper_ci.specs.caliper_fixtures import files_at, find_fixtures, read_server
from caliper_ci.specs.caliper_schema import GitSourceSpec, Spec, TaskSpec, read_history, read_spec
from caliper_ci.specs.skill_md import SKILL_FILE
from caliper_ci.specs.skills import IN_A_WORKSPACE
from caliper_ci.text.patterns import why_unusable

NAME = "caliper"
SUFFIXES = (".eval.yaml", ".eval.yml")


def claims(document: Document) -> bool:
    top = as_mapping(document.data)
    if document.path.endswith(SUFFIXES):
        # Other tools use the suffix too, and their files share no key with a spec.
        return not top or not top.keys().isdisjoint(("task", "skill", *Spec.model_fields))
    # Home-made files have `skill` and `tasks` as well, but grade them in their own way.
    tasks = [task for task in as_list(top.get("tasks")) if isinstance(task, dict) and "prompt" in task]
    is_graded = any(key in task for task in tasks for key in ("expect", "assert", "activates"))
    return is_graded and not top.keys().isdisjoint(("skills", "skill"))


def read(document: Document, context: Context) -> Reading:
    count = len(as_list(as_mapping(document.data).get("tasks")))
    if refusal := too_many_tasks(document, NAME, count):
        return refusal
    try:
        return Reading(document.path, NAME, count, _Reader(document, context).suite())
    except BadInput as error:
        return Reading(document.path, NAME, count, errors=error.problems)


class _Reader:
    """Turns a spec into a suite. It collects every flaw, so that one run shows them all."""

    def __init__(self, document: Document, context: Context) -> None:
        self.document = document
        self.context = context
        self.tree = context.tree
        self.folder = posixpath.dirname(document.path)
        self.problems: list[Problem] = []
        self.answer_key = {document.path}
        self.git_skills: list[GitSkill] = []

    def flaw(self, keys: Keys, cause: str, fix: str) -> None:
        self.problems.append(self.document.problem(keys, cause, fix))

    @contextmanager
    def collecting_flaws(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            self.problems += error.problems

    def suite(self) -> Suite:
        spec = read_spec(self.document)
        skills = self.skills(spec)
        # A skill that is missing or has lost its name is reported once, where it is declared.
        is_any_broken = any(self.context.skills[folder].errors for folder in skills.values())
        names_known = not (self.problems or is_any_broken or self.git_skills)
        tasks = [self.task(i, task, skills, names_known=names_known) for i, task in enumerate(spec.tasks)]
        self.check_unique_names(tasks)
        self.check_patterns(spec.sandbox.forbidden_files)
        extra_path = tuple(self.extra_path(spec.sandbox.extra_path))
        servers = []
        for name, server in spec.mcp.items():
            with self.collecting_flaws():
                servers.append(read_server(name, server, self.document, self.tree))
        if self.problems:
            raise BadInput(*self.problems)
        fixtures = find_fixtures(self.tree, self.folder, "\n".join(task.code for task in tasks))
        if not any(IN_A_WORKSPACE.search(task.code) for task in tasks):  # unless a task asks for them
            fixtures = {path for path in fixtures if not self.context.skills.is_from_a_past_run(path)}
        in_repository = (folder for folder in extra_path if not folder.startswith("/"))
        fixtures.update(path for folder in in_repository for path in files_at(self.tree, folder))
        fixtures.update(path for server in servers for path in server.files)
        return Suite(
            path=self.document.path,
            format=NAME,
            tasks=tuple(tasks),
            skills=self.owner_first(list(skills.values())),
            git_skills=tuple(self.git_skills),
            fixtures=frozenset(fixtures - self.answer_key),
            answer_key=frozenset(self.answer_key),
            extra_path=extra_path,
            mcp_servers=tuple(servers),
            forbidden_patterns=tuple(spec.sandbox.forbidden_files),
            asks_for_customizations=bool(spec.user_customizations),
        )

    def skills(self, spec: Spec) -> dict[str, str]:
        """Returns the folders of the spec's local skills, by name, and collects its git skills."""
        found: dict[str, str] = {}
        for index, source in enumerate(spec.skills):
            keys = ("skills", index)
            if not isinstance(source, str):
                self.git_skill(keys, source)
            elif posixpath.basename(source) != SKILL_FILE:
                fix = f"Name the file itself, as in {posixpath.join(source, SKILL_FILE)}."
                if source.endswith(".md"):
                    fix = "Move it into a folder of its own, as SKILL.md with a `name`."
                self.flaw(keys, f"'{source}' is not the path of a SKILL.md.", fix)
            elif (folder := self.context.skills.at(self.folder, source)) is None:
                fix = "Correct the path, which is relative to this file, or remove the entry."
                self.flaw(keys, f"There is no skill at '{source}' in the repository.", fix)
            else:
                skill = self.context.skills[folder]
                taken = {self.context.skills[other].install_name.lower() for other in found.values()}
                if skill.install_name.lower() in taken:
                    self.flaw(keys, f"Two skills are called '{skill.name}'.", "Rename or remove one.")
                found[skill.name] = folder
        return found

    def git_skill(self, keys: Keys, source: object) -> None:
        inner = self.document.part(keys, source)
        with self.collecting_flaws():
            spec = validated(GitSourceSpec, inner)
            self.git_skills.append(GitSkill(spec.repo, spec.ref or "HEAD", spec.path, inner.line_of([])))

    def owner_first(self, folders: list[str]) -> tuple[str, ...]:
        """Puts first the skill that a report names the suite after. Caliper itself treats all as equals."""
        enclosing = self.context.skills.enclosing(self.document.path)
        stem = posixpath.basename(self.document.path).partition(".eval.")[0]
        return tuple(sorted(folders, key=lambda f: (self.context.skills[f].name != stem, f != enclosing)))

    def task(self, index: int, spec: TaskSpec, skills: dict[str, str], *, names_known: bool) -> Task:
        keys = ("tasks", index)
        checks = []
        if spec.script is not None:
            checks.append(Check("assert", CheckKind.SCRIPT, (self.script([*keys, "assert"], spec.script),)))
        if spec.expect is not None:
            checks.append(Check("expect", CheckKind.JUDGED, (spec.expect.strip(),)))
        if not checks and spec.activates is None:
            self.flaw(keys, f"Task '{spec.name}' checks nothing.", "Add `expect`, `assert` or `activates`.")
        line = self.document.line_of(keys)
        task = Task(spec.name, spec.prompt, tuple(checks), setup=spec.setup, cleanup=spec.cleanup, line=line)
        if spec.history is not None:
            history = self.history([*keys, "history"], spec.history)
            task = replace(task, history=history, reference="\n".join(_as_background(history)))
        if spec.activates is None:
            return task
        for name in spec.activates:
            if names_known and name not in skills:
                fix = f"Add it to `skills`, or use one of: {', '.join(skills) or '(none declared)'}."
                self.flaw([*keys, "activates"], f"'{name}' is not a skill of this spec.", fix)
        required = frozenset(skills.get(name, FETCHED + name) for name in spec.activates)
        return replace(task, trigger=Trigger(required, frozenset(skills.values()) - required))

    def history(self, keys: Keys, name: str) -> tuple[PastTurn, ...]:
        fix = "Give the path of a YAML file, relative to this one."
        if path := self.answer_key_file(keys, "history", name, fix):
            with self.collecting_flaws():
                return tuple(read_history(load_yaml(path, self.tree.read(path))))
        return ()

    def answer_key_file(self, keys: Keys, kind: str, name: str, fix: str) -> str | None:
        """Finds a file that a task names, and keeps it from the agent."""
        if path := self.tree.find_file(self.folder, name):
            self.answer_key.add(path)
        else:
            self.flaw(keys, f"The {kind} '{name}' is not in the repository.", fix)
        return path

    def script(self, keys: Keys, text: str) -> str:
        """Returns the source of an `assert`, which is either Python or the name of a .py file."""
        name = text.strip()
        if "\n" in name or not name.endswith(".py"):
            self.check_syntax(text, self.document.path, self.document.line_of(keys))
            return text
        fix = "Correct the path, which is relative to this file."
        path = self.answer_key_file(keys, "assert script", name, fix)
        if path is None:
            return ""
        source = decode(path, self.tree.read(path))
        self.check_syntax(source, path, lines_before=0)
        return source

    def check_syntax(self, source: str, path: str, lines_before: int) -> None:
        """Reports a syntax error now, since the assert would fail on both arms after both were paid for."""
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = lines_before
            if lines_before == 0 or "\n" in source:  # a one-line assert stands on the line of its key
                line += getattr(error, "lineno", None) or 1
            cause = f"The assert is not valid Python: {getattr(error, 'msg', error)}."
            self.problems.append(Problem(cause, "Correct its syntax.", path, line))

    def check_unique_names(self, tasks: list[Task]) -> None:
        seen = set()
        for index, task in enumerate(tasks):
            if task.name in seen:
                self.flaw(("tasks", index, "name"), f"Two tasks are called '{task.name}'.", "Rename one.")
            seen.add(task.name)

    def check_patterns(self, patterns: list[str]) -> None:
        for index, pattern in enumerate(patterns):
            if flaw := why_unusable(pattern):
                fix = r"For *.txt, write '.*\.txt$'."
                self.flaw(("sandbox", "forbidden_files", index), f"The pattern '{pattern}' {flaw}.", fix)

    def extra_path(self, folders: list[str]) -> Iterator[str]:
        for index, folder in enumerate(folders):
            real = folder if folder.startswith("/") else self.tree.resolve(self.folder, folder)
            if real is None:
                cause = f"'{folder}' lies outside the repository."
                self.flaw(("sandbox", "extra_path", index), cause, "Give a path relative to this file.")
            else:
                yield real


def _as_background(history: tuple[PastTurn, ...]) -> Iterator[str]:
    """Yields a history as lines for the judge, which would otherwise not know what the prompt refers to."""
    for turn in history:
        yield from (f"[earlier command] {command}\n{output}" for command, output in turn.shell)
        if turn.text:
            speaker = "user" if turn.by_user else "agent"
            yield f"[earlier, {speaker}] {turn.text}"
