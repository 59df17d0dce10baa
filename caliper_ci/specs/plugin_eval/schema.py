"""The keys of a case and of its graders, as of Claude Code 2.1.358."""

import json
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from caliper_ci.documents.document import Document
from caliper_ci.documents.schema import Strict

Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
"""It may go on a command line."""
Count = Annotated[int, Field(ge=0)]


class Execution(Strict):
    prompt: str | None = None
    max_turns: Annotated[int, Field(ge=1, le=200)] = 10
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 300
    model: str | None = None
    append_system_prompt: Annotated[Text, Field(max_length=30_000)] = ""
    allowed_tools: list[Text] | None = None
    disallowed_tools: list[Text] = Field(default_factory=list)
    env: dict[Annotated[str, Field(pattern=r"^EVAL_[A-Za-z0-9_]*$")], Text] = Field(default_factory=dict)
    artifact_publish: Any = None
    growthbook_overrides: Any = None


class About(Strict):
    schema_version: Any = None
    name: str = ""
    description: Any = None
    expected_outcome: Any = None
    tags: Any = None
    plugins: list[str] | None = None
    runs: Any = None


class PromptHeader(About, Execution):
    """The front matter of prompt.md, which has the keys of both, flat."""


class Surroundings(Strict):
    scaffold_script: str | None = None
    history_file: str | None = None
    add_dirs: list[str] = Field(default_factory=list)


class GraderSpec(Strict):
    type: str
    name: str = ""
    weight: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1
    arm: Literal["with-only", "both"] | None = None


class RegexSpec(GraderSpec):
    pattern: str | None = None
    flags: str = ""
    match: Annotated[str, Field(pattern=r"^(contains|not_contains|count:\d{1,9})$")] = "contains"
    target: Any = "last_message"


class ToolUsedSpec(GraderSpec):
    tool: str
    input_match: str = ""
    min: Count = 1
    max: Count | None = None


def _call(value: object) -> object:
    return {"tool": value} if isinstance(value, str) else value


class CallSpec(Strict):
    tool: str
    input_match: str = ""


class ToolOrderSpec(GraderSpec):
    before: Annotated[CallSpec, BeforeValidator(_call)]
    after: Annotated[CallSpec, BeforeValidator(_call)]


class FileExistsSpec(GraderSpec):
    path: str
    exists: bool = True


class LlmSpec(GraderSpec):
    criteria: str | None = None
    focus: Any = "last_message"


class BaselineSpec(GraderSpec):
    baseline_file: str
    criteria: str | None = None


GRADER_TYPES: dict[str, type[GraderSpec]] = {
    "regex": RegexSpec,
    "tool_used": ToolUsedSpec,
    "tool_order": ToolOrderSpec,
    "file_exists": FileExistsSpec,
    "llm": LlmSpec,
    "baseline": BaselineSpec,
}

TEXT_KEYS = frozenset({"name", "prompt", "pattern", "input_match", "flags", "criteria", "path"})


def with_text_as_written(document: Document) -> Document:
    """YAML reads `19.90` as a number and `12:30` as 750. Under a key that holds text, they are text."""

    def merged(typed: Any, written: Any, key: object) -> Any:
        if isinstance(typed, dict):
            pairs = zip(typed.items(), written.values(), strict=False)
            return {name: merged(value, text, key if key == "env" else name) for (name, value), text in pairs}
        if isinstance(typed, list):
            return [merged(value, text, key) for value, text in zip(typed, written, strict=True)]
        if key in (*TEXT_KEYS, "env") and isinstance(typed, int | float):
            return written if isinstance(written, str) else json.dumps(written)
        return typed

    return replace(document, data=merged(document.data, document.as_written().data, None))
