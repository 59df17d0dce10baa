"""The links and the code of a Markdown page, with their lines."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

CODE_BLOCKS = ("fence", "code_block")


class Kind(Enum):
    LINK = auto()
    """The target of a link or an image."""
    TEXT = auto()
    SPAN = auto()
    BLOCK = auto()
    """One line of a code block."""


class Piece(NamedTuple):
    kind: Kind
    text: str
    line: int
    language: str = ""
    """What a code block says that it is in."""
    block: str = ""
    """The whole of that block."""


def pieces_of(page: str) -> Iterator[Piece]:
    for token in _parser().parse(page):
        if token.map and token.type in CODE_BLOCKS:
            first = token.map[0] + (2 if token.type == "fence" else 1)
            language = token.info.strip().partition(" ")[0].lower()
            for line, text in enumerate(token.content.split("\n"), first):
                yield Piece(Kind.BLOCK, text, line, language, token.content)
        elif token.map and token.children:
            yield from _inline_pieces(token.children, token.map[0] + 1)


def code_block_lines(page: str) -> set[int]:
    return {piece.line for piece in pieces_of(page) if piece.kind is Kind.BLOCK and piece.text}


def _inline_pieces(tokens: list["Token"], line: int) -> Iterator[Piece]:
    is_a_label = False  # the words of a link, which often shorten its target
    for token in tokens:
        if target := token.attrGet("href") or token.attrGet("src"):
            yield Piece(Kind.LINK, unquote(str(target)), line)
        if token.type in ("link_open", "link_close"):
            is_a_label = token.type == "link_open"
        elif token.type in ("softbreak", "hardbreak"):
            line += 1
        elif token.type in ("text", "code_inline") and not is_a_label:
            yield Piece(Kind.TEXT if token.type == "text" else Kind.SPAN, token.content, line)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Skills wrap whole sections in tags such as <workflow>. As HTML, their links would go unread.
    return MarkdownIt("commonmark", {"html": False}).enable("table")
