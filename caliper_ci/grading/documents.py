"""Extracts the text of office documents and PDFs. This runs in a box, since untrusted code made them."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from caliper_ci.model import File
from caliper_ci.sandbox.base import Box, Command

EXTRACTOR = Path(__file__).with_name("extract_text.py")
SUFFIXES = (".docx", ".xlsx", ".xlsm", ".pptx", ".pdf")
SECONDS_FOR_ONE = 30
SECONDS_FOR_ALL = 90
MAX_OUTPUT_BYTES = 8 * 1024 * 1024


def is_document(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def extract_texts(documents: Sequence[File], box: Box, python: Sequence[str]) -> dict[str, str]:
    """Returns each document's text by path, leaving out any that is broken, empty or past the limits.

    `python` is the command that starts our own Python in the box, which has the libraries.
    """
    texts = {}
    seconds_left = float(SECONDS_FOR_ALL)
    for document in documents:
        if seconds_left <= 0:
            break
        suffix = posixpath.splitext(document.path)[1].lower()
        argv = [*python, "-I", "-X", "utf8", "-c", EXTRACTOR.read_text(), suffix]
        seconds = min(SECONDS_FOR_ONE, seconds_left)
        finished = box.run(Command(argv, seconds, stdin=document.content, output_limit=MAX_OUTPUT_BYTES))
        seconds_left -= finished.seconds
        if finished.exit_code == 0 and finished.stdout.strip():
            texts[document.path] = finished.stdout.decode(errors="replace")
    return texts
