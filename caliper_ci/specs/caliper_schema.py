"""The keys of a Caliper spec, as of Caliper 0.21."""

from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, Field

from caliper_ci.documents.schema import Strict
from caliper_ci.specs.caliper_context import ServerName, ServerSpec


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
