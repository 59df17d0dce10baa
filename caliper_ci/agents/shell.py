"""The programs that an agent's shell command starts, as far as its text shows."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping

COMMAND_KEYS = ("command", "commands", "cmd")
SEPARATORS = ";&|()\n"
MAX_NESTING = 3
HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:^\s*\1$|\Z)", re.DOTALL | re.MULTILINE)
COMMENT = re.compile(r"^[ \t]*#.*$", re.MULTILINE)
SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
VARIABLE = re.compile(r"\$\{?(\w+)\}?")
SHELLS = frozenset({"sh", "bash", "zsh", "dash"})
# Words that come before the program which does the work.
LEAD_INS = frozenset(
    {
        *("if", "then", "elif", "else", "while", "until", "do", "!", "{", "export"),
        *("env", "sudo", "exec", "command", "nohup", "nice", "time", "timeout", "xargs", "stdbuf"),
        *("uv", "uvx", "poetry", "pipenv", "pipx", "pdm", "hatch", "conda", "npx", "pnpm", "bundle", "run"),
    }
)
OPTIONS_WITH_A_VALUE = frozenset(
    {"--with", "--with-requirements", "--python", "--project", "--directory", "--extra", "--group", "-n"}
)


def commands_in(arguments: Mapping[str, object]) -> Iterator[list[str]]:
    """Yields each command of a shell tool's call, as a program and its arguments."""
    for key in COMMAND_KEYS:
        value = arguments.get(key)
        lines = [line for line in (value if isinstance(value, list) else [value]) if isinstance(line, str)]
        if key == "command" and len(lines) > 1:  # the words of one command
            lines = [shlex.join(lines)]
        for line in lines:
            yield from _commands(line, MAX_NESTING)


def program_of(command: list[str]) -> str:
    return posixpath.basename(command[0])


def _commands(line: str, nesting: int) -> Iterator[list[str]]:
    variables: dict[str, str] = {}
    for words in _split(line):
        command = _without_lead_ins(words, variables)
        inner = [first or second for word in words for first, second in SUBSTITUTION.findall(word)]
        if command and program_of(command) in SHELLS and re.fullmatch(r"-[a-z]*c", "".join(command[1:2])):
            inner += command[2:3]
        elif command:
            yield command
        if nesting:
            for inner_line in inner:
                yield from _commands(inner_line, nesting - 1)


def _split(line: str) -> Iterator[list[str]]:
    """Yields the words of each command, without the files that its output goes to."""
    text = COMMENT.sub("", HERE_DOCUMENT.sub(r"\2", line)).replace("\\\n", " ")
    lexer = shlex.shlex(text, posix=True, punctuation_chars=SEPARATORS + "<>")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if not word or word.strip(SEPARATORS + "<>"):
                words.append(word)
            elif ">" in word:
                lexer.get_token()
            elif word != "<":
                yield words
                words = []
    except ValueError:  # a quote that is never closed
        pass
    yield words


def _without_lead_ins(words: list[str], variables: dict[str, str]) -> list[str]:
    """Returns the words from the program on, with `variables` filled in. Adds assignments to them."""
    words = [VARIABLE.sub(lambda match: variables.get(match[1], match[0]), word) for word in words]
    previous = ""
    for index, word in enumerate(words):
        if assignment := ASSIGNMENT.fullmatch(word):
            variables[assignment[1]] = assignment[2][:1000]
        elif posixpath.basename(word) not in LEAD_INS and not _belongs_to_a_lead_in(word, previous):
            return words[index:]
        previous = word
    return []


def _belongs_to_a_lead_in(word: str, previous: str) -> bool:
    is_duration = re.fullmatch(r"[\d.]+[smh]?", word) is not None
    return word.startswith("-") or previous in OPTIONS_WITH_A_VALUE or is_duration
