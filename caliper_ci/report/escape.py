"""Escapes a pull request's text so that it stays text. Each destination has its own function."""

import re
import shlex
from collections.abc import Iterable

from caliper_ci.text.decoding import well_formed

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
ANSI_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
MARKDOWN_SYMBOL = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# Where GitHub would make a mention, a reference, a link or an emoji.
BECOMES_A_LINK = re.compile(r"@(?=\w)|#(?=\d)|:(?=//|[\w+-]+:)|\bwww(?=\.)|\bGH(?=-\d)", re.IGNORECASE)
INVISIBLE_BREAK = "\u2060"
# Where `fenced` or `log` would alter a command.
BETWEEN_ALTERED = re.compile(r"(?<=<)(?=!--)|(?<=:)(?=:)|(?<=##)(?=\[)|(?<= )(?= )")
LINE_LIMIT = 500
LOG_LIMIT = 4 * LINE_LIMIT


def printable(text: str) -> str:
    return CONTROL.sub(" ", ANSI_SEQUENCE.sub("", well_formed(text).replace("\r\n", "\n")))


def one_line(text: str, limit: int = LINE_LIMIT) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def html(text: str, limit: int = LINE_LIMIT) -> str:
    """Escape for the inside of an HTML element, where Markdown is not read."""
    line = BECOMES_A_LINK.sub(rf"\g<0>{INVISIBLE_BREAK}", one_line(text, limit))
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def prose(text: str, limit: int = LINE_LIMIT) -> str:
    """Escape for the middle of a Markdown line or a table cell."""
    return MARKDOWN_SYMBOL.sub(r"\\\g<0>", html(text, limit))


def message(text: str) -> str:
    """Escape one of our sentences, which may quote a pull request. Its simple `code spans` stay code."""
    parts = re.split(r"(?<![^\s(])`([\w ./:=@…$-]+)`", one_line(text, 2 * LINE_LIMIT))
    parts[1::2] = map(code, parts[1::2])
    # The full stops keep `prose` from trimming the spaces around each span.
    parts[::2] = [prose(f".{part}.", 3 * LINE_LIMIT)[1:-1] for part in parts[::2]]
    return "".join(parts)


def code(text: str) -> str:
    """An inline code span. It is not safe in a table cell."""
    line = _without_markers(one_line(text, 200)) or " "
    ticks = "`" * (_longest_run_of_ticks(line) + 1)
    pad = " " if "`" in line else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def fenced(text: str, language: str = "text") -> str:
    """A code block. It must start at the left margin."""
    body = _without_markers(printable(text)).strip("\n")
    fence = "`" * max(3, _longest_run_of_ticks(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def quotation(text: str) -> str:
    """A block quote for plain sentences, since those wrap. Anything else stays exact, in a code block."""
    line = text.strip()
    is_plain = line[:1].isalpha() and prose(line, 2 * LINE_LIMIT) == line
    return f"> {line}" if is_plain else fenced(text)


def log(text: str) -> str:
    """Escape for a terminal or a CI log, where the runner reads `::` and `##[` as commands."""
    return re.sub(r":(?=:)", ": ", one_line(text, LOG_LIMIT)).replace("##[", "## [")


def shell_line(words: Iterable[str]) -> str:
    """A command that a shell reads as these words, also once it has been through `fenced` or `log`."""
    return " ".join(map(_shell_word, words))


def _shell_word(word: str) -> str:
    pieces = BETWEEN_ALTERED.split(word)
    if len(pieces) == 1 and word.isprintable():
        return shlex.quote(word)
    return "".join(map(_in_quotes, pieces))


def _in_quotes(piece: str) -> str:
    if piece.isprintable():
        return "'" + piece.replace("'", "'\\''") + "'"
    return "$'" + "".join(f"\\x{byte:02x}" for byte in piece.encode(errors="surrogatepass")) + "'"


def _longest_run_of_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _without_markers(text: str) -> str:
    return text.replace("<!--", f"<{INVISIBLE_BREAK}!--")
