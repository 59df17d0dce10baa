"""Runs JavaScript regular expressions. The engine has no time limit, so it runs in a process of its own."""

import atexit
import json
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import regress

from caliper_ci.errors import BadInput, Problem
from caliper_ci.text.patterns import MATCH_SECONDS

SCRIPT = Path(__file__).with_name("js_matcher.py")
FLAGS = "dgimsuvy"
MAX_LENGTH = 5000
WIDE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")
SURROGATE_ESCAPE = re.compile(r"\\u([dD][89a-fA-F][0-9a-fA-F]{2})|\\.", re.DOTALL)
STAND_INS = 0xF0000
"""The engine takes no surrogates, so each is moved this far, into a private-use plane."""


class Search(NamedTuple):
    pattern: str
    flags: str
    text: str
    enough: int = 1
    """The count at which it stops."""


class _Matcher:
    """The engine's process. It is started when first needed, and again after a slow pattern has ended it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, request: bytes, searches: int) -> list[int]:
        """Returns fewer counts than there are `searches` if one was too slow."""
        with self._lock:
            process = self._process or self._start()
            assert process.stdin
            assert process.stdout
            process.stdin.write(request + b"\n")
            process.stdin.flush()
            counts = [int(line) for line in islice(process.stdout, searches)]
            if len(counts) < searches:
                self._stop()
            return counts

    def _start(self) -> subprocess.Popen[bytes]:
        engine_folder = str(Path(regress.__file__).parents[1])
        argv = [sys.executable, "-I", "-S", str(SCRIPT), engine_folder, str(MATCH_SECONDS)]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, start_new_session=True)
        atexit.register(self._stop)
        return self._process

    def _stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None


_MATCHER = _Matcher()


def why_unusable(pattern: str, flags: str = "") -> str | None:
    """Returns the end of a sentence that starts "The pattern", or None if the pattern can be used."""
    if len(pattern) > MAX_LENGTH:
        return "is too large"
    if len(set(flags)) < len(flags) or not set(flags) <= set(FLAGS) or {"u", "v"} <= set(flags):
        return f"cannot have the flags '{flags}'"
    try:
        regress.Regex(*_for_the_engine(Search(pattern, flags, ""))[:2])
    except regress.RegressError as error:
        return f"is not a JavaScript regular expression ({error})"
    return None


def count_matches(searches: Sequence[Search]) -> list[int]:
    """Counts each search's matches. The patterns must be usable. Raises BadInput for one that is too slow."""
    if not searches:
        return []
    texts: dict[str, int] = {}
    jobs = []
    for pattern, flags, text, enough in map(_for_the_engine, searches):
        jobs.append([pattern, flags, texts.setdefault(text, len(texts)), enough])
    counts = _MATCHER.ask(json.dumps([list(texts), jobs]).encode(), len(jobs))
    if len(counts) < len(searches):
        cause = f"The pattern '{searches[len(counts)].pattern}' took over {MATCH_SECONDS} s on one text."
        raise BadInput(Problem(cause, "Simplify it: nested repeats such as (a+)+ are the usual cause."))
    return counts


def _for_the_engine(search: Search) -> Search:
    """Without `u` or `v`, JavaScript sees an emoji as two characters. The engine always sees one."""
    if "u" in search.flags or "v" in search.flags:
        return search
    pattern = SURROGATE_ESCAPE.sub(_escaped_half, _in_halves(search.pattern))
    return search._replace(pattern=pattern, text=_in_halves(search.text))


def _in_halves(text: str) -> str:
    def halves(match: re.Match[str]) -> str:
        units = match[0].encode("utf-16-be")
        return "".join(chr(STAND_INS + int.from_bytes(unit)) for unit in (units[:2], units[2:]))

    return WIDE_CHARACTER.sub(halves, text)


def _escaped_half(match: re.Match[str]) -> str:
    return chr(STAND_INS + int(match[1], 16)) if match[1] else match[0]
