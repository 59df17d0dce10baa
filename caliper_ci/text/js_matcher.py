"""Reads lines of searches for JavaScript patterns, and prints how often each matches. Dies on a slow one."""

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

    for request in sys.stdin.buffer:
        texts, searches = json.loads(request)
        encoded = [text.encode() for text in texts]
        for pattern, flags, index, enough in searches:
            # The signal ends the process. It counts CPU time, so that a busy machine fails no pattern.
            signal.setitimer(signal.ITIMER_VIRTUAL, float(seconds))
            compiled = regress.Regex(pattern, flags)
            found = [compiled.find(texts[index])] if enough == 1 else compiled.find_iter(texts[index])
            matches = count(filter(None, found or ()), encoded[index], enough, is_sticky="y" in flags)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            print(matches, flush=True)


if __name__ == "__main__":
    main()
