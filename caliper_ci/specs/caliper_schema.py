"""The keys of a Caliper spec, as of Caliper 0.21."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, Field

from caliper_ci.documents.document import Document
from caliper_ci.documents.schema import Strict, validated
from caliper_ci.errors import BadInput, Problem
from caliper_ci.specs.caliper_mcp_and_history import ServerName, ServerSpec
from caliper_ci.specs.cases import as_mapping


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("Give it some text, or remove the key")
    return text


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("Remove the NUL character")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
Shell = Annotated[str, AfterValidator(_no_nul)]


class TaskSpec(Strict):
    name: str
    prompt: str
    setup: Shell | None = None
    cleanup: Shell | None = None
    expect: Text | None = None
    script: Text | None = Field(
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
    repo: Annotated[Text, AfterValidator(_no_nul)]
    ref: Shell | None = None
    path: Annotated[str, AfterValidator(_skill_path)] = "SKILL.md"


class SandboxSpec(Strict):
    forbidden_files: list[str] = Field(default_factory=list)
    extra_path: list[Shell] = Field(default_factory=list)


class Spec(Strict):
    tasks: list[TaskSpec] = Field(min_length=1)
    skills: list[Any] = Field(default_factory=list)
    sandbox: SandboxSpec = SandboxSpec()
    mcp: dict[ServerName, ServerSpec] = Field(default_factory=dict)
    user_customizations: bool | None = None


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
