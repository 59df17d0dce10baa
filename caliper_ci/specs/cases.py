"""Finds the cases in a loosely written eval file, and reads their keys under any of their spellings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from caliper_ci.documents.document import Document, Keys

WRAPPERS = ("evals", "cases", "test_cases", "tests", "queries")
PROMPT_KEYS = ("prompt", "question", "query", "input", "task", "user_prompt", "user_message")
ID_KEYS = ("id", "case_id", "eval_id")
NAME_KEYS = ("name", "eval_name", "slug", "title")
NAME_CHARACTERS = 80
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

T = TypeVar("T")


class Unrunnable(Exception):
    """Raised for a case that cannot run. The rest of its file still runs."""

    def __init__(self, cause: str, fix: str, *, is_flaw: bool = True) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.is_flaw = is_flaw


@dataclass
class Case:
    """A mapping that remembers which of its keys were used, so that the rest can be listed."""

    keys: Keys
    """Where the mapping is in its file."""
    data: Mapping[Any, Any]
    used: set[str] = field(default_factory=set)

    def get(self, key: str) -> Any:
        self.used.add(key)
        return self.data.get(key)

    def text(self, *keys: str) -> str | None:
        """Returns the value of the first of `keys` that holds text or a number."""
        for key in keys:
            if found := as_text(self.data.get(key)):
                self.used.add(key)
                return found
        return None

    def flag(self, key: str) -> bool | None:
        value = self.get(key)
        flag = BOOLEANS.get(str(value).strip().lower())
        if flag is None and value is not None:
            raise Unrunnable(f"'{key}' is neither true nor false", "Write true or false.")
        return flag

    def unused(self) -> set[str]:
        return {str(key) for key in self.data} - self.used


def first(values: Iterable[T | None]) -> T | None:
    """Returns the first value that is not None."""
    return next((value for value in values if value is not None), None)


def as_text(value: object) -> str | None:
    """Returns a string or a number as stripped text, and None for a blank or any other value."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    if isinstance(value, float) and value.is_integer():  # a spreadsheet exports the id 7 as 7.0
        value = int(value)
    return str(value).strip() or None


def as_list(value: object) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def as_mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def top_level(document: Document) -> Case:
    return Case([], as_mapping(document.data))


def find_cases(document: Document, top: Case) -> list[Case] | None:
    """Reads an array, an array under a known key, or one bare case. An item that is no mapping is empty."""
    if isinstance(document.data, list):
        return [Case([index], as_mapping(item)) for index, item in enumerate(document.data)]
    for key in WRAPPERS:
        if isinstance(top.data.get(key), list):
            return [Case([key, index], as_mapping(item)) for index, item in enumerate(top.get(key))]
    if any(as_text(top.data.get(key)) for key in PROMPT_KEYS):
        return [top]
    return None


def unique(names: Iterable[str]) -> list[str]:
    """Returns the names, with " (2)", " (3)" and so on added to repeated ones."""
    last_number: dict[str, int] = {}
    result: dict[str, None] = {}
    for name in names:
        candidate = name
        while candidate in result:
            last_number[name] = last_number.get(name, 1) + 1
            candidate = f"{name} ({last_number[name]})"
        result[candidate] = None
    return list(result)


def name_from_prompt(prompt: str) -> str:
    line = " ".join(prompt.split())
    return line if len(line) <= NAME_CHARACTERS else line[: NAME_CHARACTERS - 1] + "…"
