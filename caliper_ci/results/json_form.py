"""Stored types as JSON. Later releases read what this one wrote, so a new field needs a default.

The types are plain dataclasses, and pydantic is imported only to read them: that import takes longer than the
whole run of a change that touches no skill.
"""

import dataclasses
from collections.abc import Mapping
from enum import Enum
from typing import Any, TypeVar

Stored = TypeVar("Stored")
NOT_STORED = {"exclude": True}
"""Metadata for a field that the JSON leaves out."""


def to_json_data(value: Any, *, with_defaults: bool = True) -> Any:
    """`value` as the dicts, lists and scalars that `json.dumps` takes."""
    if dataclasses.is_dataclass(value):
        fields = [field for field in dataclasses.fields(value) if field.metadata != NOT_STORED]
        if not with_defaults:
            fields = [field for field in fields if getattr(value, field.name) != field.default]
        value = {field.name: getattr(value, field.name) for field in fields}
    if isinstance(value, Mapping):
        return {key: to_json_data(inner, with_defaults=with_defaults) for key, inner in value.items()}
    if isinstance(value, tuple | list):
        return [to_json_data(inner, with_defaults=with_defaults) for inner in value]
    return value.value if isinstance(value, Enum) else value


def from_json(kind: type[Stored], content: str | bytes) -> Stored:
    """Raises ValueError if the content is not of that kind."""
    from pydantic import TypeAdapter

    return TypeAdapter(kind).validate_json(content)
