"""Reads YAML with safe tags only, no repeated keys, and bounded nesting and alias expansion."""

from collections.abc import Callable
from functools import cache, partial

import yaml

from caliper_ci.documents.document import MAX_DEPTH, MAX_VALUES, Document, Keys, decode
from caliper_ci.errors import BadInput, Problem

try:
    from yaml import CSafeLoader as SafeLoader
except ImportError:
    from yaml import SafeLoader  # type: ignore[assignment]

MAX_EXPANDED_CHARACTERS = 20_000_000

Members = dict[str, tuple[int, yaml.Node]]
"""The line and the value of each key of a mapping."""


class _Loader(SafeLoader):
    """A subclass, so that the constructor below does not change PyYAML's own loader."""


# A date is only ever text to us, and an impossible one would raise ValueError.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


class _VerbatimLoader(_Loader):
    """Keeps a number or a boolean as text unless it reads back the same, as 7 and `true` do."""

    def unless_it_changes(self, node: yaml.ScalarNode) -> object:
        value = _Loader.yaml_constructors[node.tag](self, node)
        return value if str(value).lower() == node.value else node.value


for _tag in ("int", "float", "bool"):
    _VerbatimLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _VerbatimLoader.unless_it_changes)


def load_yaml(path: str, content: bytes) -> Document:
    return parse_yaml(path, decode(path, content))


def parse_yaml(path: str, text: str) -> Document:
    try:
        _check_limits(path, text)
        loader = _Loader(text)
        root = loader.get_single_node()
        _refuse_repeated_keys(path, root, set())
        data = loader.construct_document(root) if root else None
    except yaml.MarkedYAMLError as error:
        raise BadInput(_syntax_problem(path, text, error)) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        cause = f"YAML does not allow the character U+{error.character:04X}."
        raise BadInput(Problem(cause, "Remove it.", path, line)) from None
    except (ValueError, KeyError, OverflowError) as error:
        raise BadInput(Problem(f"A value cannot be read: {error}.", "Put it in quotes.", path, 1)) from None
    find = partial(_find, root, cache(_members))
    return Document(
        path,
        data,
        line_of=lambda keys: find(keys)[0],
        verbatim=lambda: root and _VerbatimLoader("").construct_document(root),
        is_blank=lambda keys: _is_blank(find(keys)[1]),
    )


def _syntax_problem(path: str, text: str, error: yaml.MarkedYAMLError) -> Problem:
    # An unclosed quote or bracket is noticed far from where it was opened.
    unclosed = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    line = mark.line + 1 if mark else 1
    cause = f"Invalid YAML: {', '.join(filter(None, [error.context, error.problem]))}."
    fix = "Check the indentation and brackets, and quote any text that holds ': ' or starts with a symbol."
    written = "".join(text.split("\n")[line - 1 : line])
    if written.lstrip(" ").startswith("\t"):
        fix = "Indent with spaces, not tabs."
    elif "\N{NO-BREAK SPACE}" in written:
        fix = "The line has a no-break space, as text copied from a web page does. Type a plain space."
    return Problem(cause, fix, path, line)


def _check_limits(path: str, text: str) -> None:
    """Measures what the aliases would expand to from the parser's events, before anything is built."""
    values = 0
    characters = 0
    anchors: dict[str | None, tuple[int, int]] = {}
    open_collections: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(text, Loader=SafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (1, len(event.value))
            values += 1
            characters += len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            more_values, more_characters = anchors.get(event.anchor, (0, 0))
            values += more_values
            characters += more_characters
        elif isinstance(event, yaml.CollectionStartEvent):
            anchors[event.anchor] = (MAX_VALUES, 0)  # an alias to an open collection never ends
            open_collections.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = open_collections.pop()
            anchors[anchor] = (values - values_before, characters - characters_before)
        line = event.start_mark.line + 1 if event.start_mark else 1
        if len(open_collections) > MAX_DEPTH:
            raise BadInput(Problem(f"Values nest over {MAX_DEPTH} deep.", "Flatten them.", path, line))
        if values > MAX_VALUES or characters > MAX_EXPANDED_CHARACTERS:
            cause = f"The file is too large, with any aliases expanded: the limit is {MAX_VALUES:,} values."
            raise BadInput(Problem(cause, "Use fewer aliases, or split the file.", path, line))


def _refuse_repeated_keys(path: str, node: yaml.Node | None, visited: set[int]) -> None:
    if not isinstance(node, yaml.CollectionNode) or id(node) in visited:
        return
    visited.add(id(node))
    seen = set()
    for child in node.value:
        if isinstance(node, yaml.MappingNode):
            key, child = child
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    cause = f"The key '{key.value}' is repeated."
                    raise BadInput(Problem(cause, "Keep one of them.", path, key.start_mark.line + 1))
                seen.add(key.value)
        _refuse_repeated_keys(path, child, visited)


def _members(node: yaml.MappingNode) -> Members:
    return {str(name.value): (name.start_mark.line, value) for name, value in node.value}


def _is_blank(node: yaml.Node | None) -> bool:
    return node is not None and node.tag == "tag:yaml.org,2002:null" and not node.value


def _find(
    node: yaml.Node | None, members: Callable[[yaml.MappingNode], Members], keys: Keys
) -> tuple[int, yaml.Node | None]:
    """The line and the node of the value under these keys, or of the nearest one around it."""
    line = node.start_mark.line if node else 0
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            line, node = members(node).get(str(key), (line, node))
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
            node = node.value[key]
            line = node.start_mark.line
    return line + 1, node
