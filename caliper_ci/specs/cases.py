"""Loosely written lists of cases: finding them, and reading their keys under any of their spellings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from caliper_ci.documents.document import Document, Keys

WRAPPERS = ("evals", "cases", "test_cases", "tests", "queries")
PROMPT_KEYS = ("prompt", "question", "query", "input", "task", "user_prompt", "user_message")
ID_KEYS = ("id", "case_id", "eval_id")
NAME_KEYS = ("name", "eval_name", "slug", "title")
NAME_CHARACTERS = 80
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Unrunnable(Exception):
    """One case cannot run. The rest of its file can."""

    def __init__(self, cause: str, fix: str, *, is_flaw: bool = True) -> None:
        super().__init__(cause)
        self.cause, self.fix, self.is_flaw = cause, fix, is_flaw


@dataclass
class Case:
    """A mapping that remembers which of its keys were used, so that the rest can be listed."""

    keys: Keys
    data: Mapping[Any, Any]
    used: set[str] = field(default_factory=set)

    def get(self, key: str) -> Any:
        self.used.add(key)
        return self.data.get(key)

    def text(self, *keys: str) -> str | None:
        """The first of `keys` that holds text or a number."""
        for key in keys:
            if (found := as_text(self.data.get(key))) is not None:
                self.used.add(key)
                return found
        return None

    def flag(self, key: str) -> bool | None:
        value = self.get(key)
        if value is not None and str(value).strip().lower() not in BOOLEANS:
            raise Unrunnable(f"'{key}' is neither true nor false", "Write true or false.")
        return None if value is None else BOOLEANS[str(value).strip().lower()]

    def unused(self) -> set[str]:
        return {str(key) for key in self.data} - self.used


def as_text(value: object) -> str | None:
    if isinstance(value, float) and value.is_integer():  # as a spreadsheet's export writes an id
        value = int(value)
    is_text = isinstance(value, str | int | float) and not isinstance(value, bool)
    return (str(value).strip() or None) if is_text else None


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def top_level(document: Document) -> Case:
    return Case([], as_mapping(document.data))


def find_cases(document: Document, top: Case) -> list[Case] | None:
    """From an array, a wrapper or one bare case. An item that is no mapping becomes an empty case."""
    keys: list[str] = []
    items = document.data
    if isinstance(items, dict):
        wrapper = next((key for key in WRAPPERS if isinstance(items.get(key), list)), None)
        if wrapper is None:
            return [top] if any(as_text(items.get(key)) for key in PROMPT_KEYS) else None
        keys, items = [wrapper], top.get(wrapper)
    if not isinstance(items, list):
        return None
    return [Case([*keys, i], item if isinstance(item, dict) else {}) for i, item in enumerate(items)]


def unique(names: Iterable[str]) -> list[str]:
    seen: dict[str, int] = {}
    result: dict[str, None] = {}
    for name in names:
        candidate = name
        while candidate in result:
            seen[name] = seen.get(name, 1) + 1
            candidate = f"{name} ({seen[name]})"
        result[candidate] = None
    return list(result)


def name_from_prompt(prompt: str) -> str:
    line = " ".join(prompt.split())
    return line if len(line) <= NAME_CHARACTERS else line[: NAME_CHARACTERS - 1] + "…"
