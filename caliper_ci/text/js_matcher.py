"""Prints the number of matches of each JavaScript pattern on standard input, and dies on a slow one."""

import json
import signal
import sys


def main() -> None:
    engine_folder, seconds = sys.argv[1:]
    sys.path.append(engine_folder)
    import regress

    texts, searches = json.load(sys.stdin.buffer)
    for pattern, flags, text in searches:
        # The signal ends the process. It counts CPU time, so that a busy machine fails no pattern.
        signal.setitimer(signal.ITIMER_VIRTUAL, float(seconds))
        count = end = 0
        for match in regress.Regex(pattern, flags).find_iter(texts[text]) or ():
            if "y" in flags and match.range().start != end:  # each match has to follow on the last
                break
            count += 1
            end = match.range().stop
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        print(count, flush=True)


if __name__ == "__main__":
    main()
