"""Fills in `${NAME}` and `${NAME=default}`, which may stand in any text of a suite."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from caliper_ci.documents.document import Keys

PLACEHOLDER = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w{0,200})(?:=([^}]{0,2000}))?\}", re.ASCII)
MAX_INSERTED_CHARACTERS = 20_000_000


def parameters_file_of(path: str) -> str:
    stem, suffix = posixpath.splitext(path)
    return f"{stem}.params{suffix}"


@dataclass
class Parameters:
    values: Mapping[str, Any]
    unfilled: dict[tuple[str | int, ...], str] = field(default_factory=dict)
    """A parameter without a single value, for each place that has one at some depth."""
    room: int = MAX_INSERTED_CHARACTERS

    def filled(self, data: Any, place: Keys = ()) -> Any:
        if isinstance(data, dict):
            return {key: self.filled(value, [*place, str(key)]) for key, value in data.items()}
        if isinstance(data, list):
            return [self.filled(item, [*place, index]) for index, item in enumerate(data)]
        if isinstance(data, str):
            return PLACEHOLDER.sub(lambda match: self._value(match, place), data)
        return data

    def _value(self, match: re.Match[str], place: Keys) -> str:
        name, default = match.groups()
        if name is None:
            return "${"
        value = self.values.get(name, default)
        if isinstance(value, str | int | float) and len(str(value)) <= self.room:
            self.room -= len(str(value))
            return str(value).lower() if isinstance(value, bool) else str(value)
        for depth in range(len(place)):
            self.unfilled.setdefault(tuple(place[: depth + 1]), name)
        return match[0]
