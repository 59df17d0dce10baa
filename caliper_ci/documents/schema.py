"""Validates a document with pydantic, and reports each mistake with its file, line, cause and fix."""

import difflib
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, RootModel, ValidationError
from pydantic_core import ErrorDetails

from caliper_ci.documents.document import Document, Keys
from caliper_ci.errors import BadInput, Problem
from caliper_ci.text.redact import LOGIN_IN_A_URL
from caliper_ci.text.shorten import clip


class Strict(BaseModel):
    """A mapping that a person wrote, in which an unknown key or a wrong type is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


Model = TypeVar("Model", bound=BaseModel)

EXPECTED_TYPES = {
    "string_type": ("text", "Put the value in quotes."),
    "int_type": ("a whole number", "Write it without quotes or units."),
    "float_type": ("a number", "Write it without quotes or units."),
    "bool_type": ("true or false", "Write it without quotes."),
    "list_type": ("a list", "Write it as [a, b], or one `- item` a line."),
    "dict_type": ("a mapping", "Write it as `key: value` lines."),
    "model_type": ("a mapping", "Write it as `key: value` lines."),
}


def validated(model: type[Model], document: Document) -> Model:
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        raise BadInput(*(_problem(model, document, details) for details in error.errors()[:20])) from None


def _problem(model: type[BaseModel], document: Document, error: ErrorDetails) -> Problem:
    keys = error["loc"]
    subject = _subject(keys)
    if error["type"] in ("extra_forbidden", "invalid_key"):
        known = _keys_at(model, keys[:-1])
        nearest = difflib.get_close_matches(str(keys[-1]).replace("-", "_"), known, n=1)
        fix = f"Did you mean '{nearest[0]}'?" if nearest else f"The keys here are: {', '.join(known)}."
        return document.problem(keys, f"Unknown key '{keys[-1]}'.", fix)
    if error["type"] == "missing":
        return document.problem(keys, f"{subject} is missing.", "Add it.")
    if error["type"] in EXPECTED_TYPES:
        expected, fix = EXPECTED_TYPES[error["type"]]
        if error["input"] is None:
            return document.problem(keys, f"{subject} is empty.", f"Give it {expected}, or remove it.")
        return document.problem(keys, f"{subject} must be {expected}, not {_shown(error['input'])}.", fix)
    return document.problem(keys, f"{subject} cannot be {_shown(error['input'])}.", requirement(error))


def _subject(keys: Keys) -> str:
    names = [key for key in keys if isinstance(key, str)]
    if not names:
        return "The file"
    return f"'{names[-1]}'" if names[-1] == keys[-1] else f"An item of '{names[-1]}'"


def requirement(error: ErrorDetails) -> str:
    """Returns what pydantic wanted, as a sentence."""
    message = error["msg"].removeprefix("Value error, ").replace(" after validation", "")
    return message.replace("Input should", "It should").rstrip(".") + "."


def _shown(value: object) -> str:
    return "a mapping" if isinstance(value, dict) else clip(LOGIN_IN_A_URL.sub("", repr(value)), 60)


def _keys_at(model: type[BaseModel], keys: Keys) -> list[str]:
    """Returns the keys that are allowed in the mapping under `keys`."""
    if issubclass(model, RootModel):
        keys = ["root", *keys]
    for key in keys:
        if field := model.model_fields.get(str(key)):
            model = _model_in(field.annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next((model for model in map(_model_in, get_args(annotation)) if model), None)
