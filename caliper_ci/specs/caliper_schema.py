"""The keys of a Caliper spec and of its history files, as of Caliper 0.21."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    ConfigDict,
    Field,
    RootModel,
    model_validator,
)

from caliper_ci.documents.document import Document, as_mapping
from caliper_ci.documents.mcp_schema import ServerName, ServerSpec
from caliper_ci.documents.schema import Strict, validated
from caliper_ci.errors import BadInput, Problem
from caliper_ci.model import PastTurn


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("Give it some text, or remove the key")
    return text


def _number_as_text(value: object) -> object:
    """YAML reads a name such as 404 as a number."""
    return str(value) if type(value) in (int, float) else value


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("Remove the NUL character")
    return text


NonBlank = Annotated[str, AfterValidator(_not_blank)]
NoNul = Annotated[str, AfterValidator(_no_nul)]


class TaskSpec(Strict):
    name: Annotated[str, BeforeValidator(_number_as_text)]
    prompt: str
    setup: NoNul | None = None
    cleanup: NoNul | None = None
    expect: NonBlank | None = None
    script: NonBlank | None = Field(
        None, alias="assert", validation_alias=AliasChoices("assert", "assert_script")
    )
    activates: list[str] | None = None
    history: str | None = None
    id: Any = None


def _skill_path(path: str) -> str:
    parts = path.split("/")
    if parts[-1] != "SKILL.md" or ".." in parts or not parts[0]:
        raise ValueError("Give the path of a SKILL.md within that repository")
    return path


class GitSourceSpec(Strict):
    repo: Annotated[NonBlank, AfterValidator(_no_nul)]
    ref: NoNul | None = None
    path: Annotated[str, AfterValidator(_skill_path)] = "SKILL.md"


class SandboxSpec(Strict):
    forbidden_files: list[str] = Field(default_factory=list)
    extra_path: list[NoNul] = Field(default_factory=list)


class Spec(Strict):
    tasks: list[TaskSpec] = Field(min_length=1)
    skills: list[Any] = Field(default_factory=list)
    sandbox: SandboxSpec = SandboxSpec()
    mcp: dict[ServerName, ServerSpec] = Field(default_factory=dict)
    user_customizations: bool | None = None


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


def read_spec(document: Document) -> Spec:
    """Validates a spec. A key that Caliper has removed is refused with the rewrite to make."""
    problems = list(_removed_keys(document))
    if problems:  # the rest is still checked, so that one edit mends the file
        rest = {key: value for key, value in document.data.items() if key not in ("skill", "judge")}
        document = replace(document, data=rest)
    try:
        spec = validated(Spec, document)
    except BadInput as error:
        problems += error.problems
    if problems:
        raise BadInput(*problems)
    return spec


def _removed_keys(document: Document) -> Iterator[Problem]:
    def removed(keys: list[str], fix: str) -> Problem:
        return document.problem(keys, f"`{'.'.join(keys)}` is no longer a key of a Caliper spec.", fix)

    data = as_mapping(document.data)
    if "skill" in data:
        yield removed(["skill"], _rewrite_of_skill(data["skill"]))
    for key in ("backend", "model"):
        if key in as_mapping(data.get("skill")):
            yield removed(["skill", key], "Delete it, and set `model: BACKEND:MODEL` in .caliper-ci.yml.")
    if "judge" in data:
        yield removed(["judge"], "Delete it, and set `judge_model: BACKEND:MODEL` in .caliper-ci.yml.")


def _rewrite_of_skill(skill: object) -> str:
    path = skill.get("path") if isinstance(skill, dict) else skill
    if not path:
        return "Delete it: a spec without `skills` runs the bare agent."
    if str(path).rpartition("/")[2] == "SKILL.md":
        rewrite = f"Replace it with `skills: [{path}]`."
    else:
        rewrite = f"Make '{path}' a folder's SKILL.md, with a `name`, and write `skills: [FOLDER/SKILL.md]`."
    return f"{rewrite} The agent must then choose the skill, unless .caliper-ci.yml sets `load: explicit`."


def read_history(document: Document) -> Iterator[PastTurn]:
    if not isinstance(document.data, list) or not document.data:
        raise BadInput(Problem("A history is a list of turns.", "Start it with `- user: …`.", document.path))
    turns = validated(HistorySpec, document).root
    if turns[0].user is None:
        cause = "The history starts with the assistant."
        raise BadInput(document.problem([0], cause, "Put a `user` turn first."))
    for turn in turns:
        shell = tuple((step.run, step.output) for step in turn.shell)
        yield PastTurn(by_user=turn.user is not None, text=turn.user or turn.assistant or "", shell=shell)
