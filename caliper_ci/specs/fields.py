"""A mapping of an eval file that remembers which of its keys were used, so that the rest can be named."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from caliper_ci.documents.document import Keys, as_mapping, as_text

PLACEHOLDERS = frozenset({"", "none", "null", "nil", "n/a", "-", "—", "无"})
NO_NAME = re.compile(r"(none|n/a|neither|no[ _-](skill|script))($|[\s,:;(]|\.$)", re.IGNORECASE)
WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\s-]+")


class Unused(NamedTuple):
    """A part of a case that nothing was made of."""

    place: Keys
    what: str
    """As in "`gates`". Parts that are called the same are named together."""
    fix: str
    is_check: bool = False


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    return WORD_BREAK.sub("_", name.strip()).lower()


def is_nothing(value: object) -> bool:
    """Whether a value is empty, or a word that people write where they have nothing to say."""
    if isinstance(value, str):
        return value.strip().lower() in PLACEHOLDERS
    return value is None or value in ([], {})


def names_nothing(value: object) -> bool:
    """The same for a value that should be a name, where "None (it only explains)" is no name either."""
    return is_nothing(value) or bool(NO_NAME.match(str(value)))


@dataclass
class Fields:
    """Keys are asked for in snake case, and found however the file spells them."""

    place: Keys
    data: Mapping[Any, Any]
    used: set[str] = field(default_factory=set)
    unused: list[Unused] = field(default_factory=list)
    """Values under used keys that could not be read."""
    parts: list["Fields"] = field(default_factory=list)
    """The mappings within it that were read in turn."""
    is_assertion: bool = False
    taken: set[tuple[str, int]] = field(default_factory=set)
    """The key and the index of each item that was read apart from its list. `items` leaves those out."""

    @cached_property
    def written(self) -> dict[str, Any]:
        """Each key as the file spells it. Of two spellings of one key, the second is never found."""
        found: dict[str, Any] = {}
        for key in self.data:
            name = snake_case(str(key))
            found[f"{key} " if name in found else name] = key
        return found

    def peek(self, key: str) -> Any:
        """Returns a value without counting it as used."""
        return self.data[self.written[key]] if key in self.written else None

    def get(self, key: str) -> Any:
        self.used.add(key)
        return self.peek(key)

    def has_text(self, *keys: str) -> bool:
        return any(as_text(self.peek(key)) for key in keys)

    def text(self, *keys: str) -> str | None:
        """Returns the value of the first of `keys` that holds text or a number."""
        for key in keys:
            if found := as_text(self.peek(key)):
                self.used.add(key)
                return found
        return None

    def items(self, key: str) -> Iterator[tuple[Keys, Any]]:
        """Yields each item of a list with its place. Any other value counts as a list of one."""
        value, place = self.get(key), self.place_of(key)
        if isinstance(value, list):
            yield from (([*place, at], item) for at, item in enumerate(value) if (key, at) not in self.taken)
        elif value is not None and (key, 0) not in self.taken:
            yield place, value

    def place_of(self, key: str) -> Keys:
        return [*self.place, str(self.written.get(key, key))]

    def part(self, place: Keys, value: object, *, is_assertion: bool = False) -> "Fields":
        """Returns a mapping within this one. Its keys are accounted for with this one's."""
        self.parts.append(Fields(place, as_mapping(value), is_assertion=is_assertion))
        return self.parts[-1]

    def left_over(self) -> list[str]:
        return [key for key in self.written if key not in self.used]

    def with_parts(self) -> Iterator["Fields"]:
        yield self
        for part in self.parts:
            yield from part.with_parts()


@dataclass
class Case(Fields):
    groups: tuple[Fields, ...] = ()
    """The mappings around it, outermost first. Their keys may apply to it."""
    should_load: bool | None = None
    """What the name of its list says, as `should_trigger` does."""
    is_listed: bool = True
    """Whether the file says that it is a case. If we only infer that, its flaws block no change."""
