"""The paths that a skill's page names, and what its wording says of whose files they are."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from caliper_ci.documents.markdown import Kind, Piece, pieces_of
from caliper_ci.specs.skill_md import SKILL_FILE

MENTIONS_IN_A_SKILL_ABOUT_SKILLS = 3
OWN_FOLDER = r"(?:\$\{?\w*SKILL_(?:DIR|ROOT|PATH)\}?\"?|\{baseDir\}|<skill[-_](?:dir|root|path)>)/"
PATH = re.compile(
    rf"(?P<own>{OWN_FOLDER})?(?(own)|(?<![\w./$}}>*~\\:=+-]))"
    r"(?P<path>(?:[\w.+-]{1,100}/){0,12}[\w+-][\w.+-]{0,100}\.[A-Za-z]\w{0,7})(?![\w/*{<$-]|\.\w)"
)
NO_FILE = re.compile(r"^(/|~|[\w+.-]+:|www\.)|[{}<>$*\[\]|…]|\.\.\.|\bpath/to\b")
PLACEHOLDER = re.compile(
    r"(^|[/_.-])(foo|bar|xxx?|yyyy|nnn?|your|my|name|file(name)?|example)([/_.-]|$)", re.IGNORECASE
)
ORDER = re.compile(
    r"\b(?:read|see|load|open|use|follow|runs?|execute|python3?|bash|sh|node):?\s[`*\"']{0,3}(?=([\w./+-]+))",
    re.IGNORECASE,
)
NOT_YET_THERE = re.compile(
    r"\b(e\.g\b|for (example|instance)|examples?\b\W{0,3}:|such as|like\b|if (it |they |that file )?exists?"
    r"|if (present|available)|optional|would\b|creat(e|es|ed|ing)\b|generat(e|es|ed)\b"
    r"|(sav\w+|writ\w+|copy) .{0,60}(\bto\b|→|->)|add to\b)",
    re.IGNORECASE,
)
SAMPLE_PAGE = re.compile(
    r"(^|/)(assets|templates?|examples?|samples?)/|(template|sample|example)[^/]*$", re.IGNORECASE
)
"""Its links are meant for the place that it will be copied to."""
FENCE = re.compile(r"^ {0,3}```", re.MULTILINE)
SHELLS = ("sh", "bash", "shell", "console", "zsh", "powershell", "pwsh", "!")
PROJECT_COMMAND = re.compile(
    r"^[ \t$]*(python3? -m )?(cd|docker|kubectl|helm|make|pytest|git)\b", re.MULTILINE
)


class Claim(Enum):
    OWN_FILE = auto()
    A_SKILLS_FILE = auto()
    """This skill's, or one's that it names."""
    LINK = auto()
    """It depends on where the link leads."""
    NONE = auto()
    """It may be a project's file, or an example."""


class NamedPath(NamedTuple):
    target: str
    line: int
    claim: Claim


def named_paths(page: str, text: str, folders: set[str]) -> Iterator[NamedPath]:
    """`folders` are those at the top of the skill."""
    pieces = list(pieces_of(text))
    # Reference pages are full of sample projects, and a skill about skills of sample skills.
    means_its_paths = page == SKILL_FILE and text.count(SKILL_FILE) < MENTIONS_IN_A_SKILL_ABOUT_SKILLS
    still_to_come = _still_to_come(text, pieces) if means_its_paths else set()
    ordered = {path.rstrip(".") for path in ORDER.findall(text)} if means_its_paths else set()
    is_in_a_sample = bool(SAMPLE_PAGE.search(page))
    for piece in pieces:
        is_in_a_sample = is_in_a_sample or _was_closed_early(piece.block)
        for target, is_marked in _targets(piece):
            top = target.removeprefix("./").partition("/")[0]
            if is_in_a_sample or PLACEHOLDER.search(target):
                claim = Claim.NONE
            elif piece.kind is Kind.LINK and (top in folders or top in ("references", "scripts")):
                claim = Claim.OWN_FILE
            elif piece.kind is Kind.LINK:
                claim = Claim.LINK if is_marked else Claim.NONE
            elif not means_its_paths or target in still_to_come:
                claim = Claim.NONE
            elif is_marked:
                claim = Claim.OWN_FILE
            else:
                is_meant = _means_a_skills_file(piece, top, folders, is_ordered=target in ordered)
                claim = Claim.A_SKILLS_FILE if is_meant else Claim.NONE
            yield NamedPath(target, piece.line, claim)


def _means_a_skills_file(piece: Piece, top: str, folders: set[str], *, is_ordered: bool) -> bool:
    """Projects have `scripts` and `assets` too, so there it takes an order to read or run the file."""
    if _works_on_a_project(piece.block or piece.text):
        return False
    if piece.kind is Kind.BLOCK:
        return piece.language in SHELLS and top in folders
    return top == "references" or (is_ordered and (top in folders or top == "scripts"))


def _targets(piece: Piece) -> Iterator[tuple[str, bool]]:
    """Each path, and whether its form alone says that it is the skill's."""
    if piece.kind is Kind.LINK:
        target = re.split("[#?]", piece.text)[0]
        if target and not NO_FILE.search(target):
            yield target, "." in target or target.endswith("/")  # `[text](url)` only shows the syntax
    elif "." in piece.text:
        yield from ((match["path"], bool(match["own"])) for match in PATH.finditer(piece.text))


def _still_to_come(text: str, pieces: list[Piece]) -> set[str]:
    """A page says once that a file is an example or will be made, and then names it freely."""
    lines = {number for number, line in enumerate(text.split("\n"), 1) if NOT_YET_THERE.search(line)}
    return {target for piece in pieces if piece.line in lines for target, _ in _targets(piece)}


@lru_cache(maxsize=1)  # it is asked for each line of the block
def _was_closed_early(block: str) -> bool:
    """A sample page with a code block of its own ends at that one's fence, and its rest reads as prose."""
    return len(FENCE.findall(block)) % 2 == 1


@lru_cache(maxsize=1)  # it is asked for each path in the commands
def _works_on_a_project(commands: str) -> bool:
    return PROJECT_COMMAND.search(commands) is not None
