"""Prints the number of matches of each JavaScript pattern on standard input, and dies on a slow one."""

import json
import signal
import sys
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regress


def count(matches: Iterable["regress.Match"], text: bytes, enough: int, *, is_sticky: bool) -> int:
    """With the flag `y`, each match has to follow on the last. Positions are in bytes."""
    found = position = 0
    for match in islice(matches, enough):
        span = match.range()
        if is_sticky and span.start != position:
            break
        found += 1
        position = span.stop
        if span.start == span.stop:  # an empty match moves on by one character
            position += len(text[position : position + 4].decode(errors="ignore")[:1].encode())
    return found


def main() -> None:
    engine_folder, seconds = sys.argv[1:]
    sys.path.append(engine_folder)
    import regress

    texts, searches = json.load(sys.stdin.buffer)
    encoded = [text.encode() for text in texts]
    for pattern, flags, index, enough in searches:
        # The signal ends the process. It counts CPU time, so that a busy machine fails no pattern.
        signal.setitimer(signal.ITIMER_VIRTUAL, float(seconds))
        compiled = regress.Regex(pattern, flags)
        if enough == 1:
            matches = filter(None, [compiled.find(texts[index])])
        else:
            matches = filter(None, compiled.find_iter(texts[index]) or ())
        print(count(matches, encoded[index], enough, is_sticky="y" in flags), flush=True)


if __name__ == "__main__":
    main()
