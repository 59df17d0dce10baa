"""Guesses at token counts, for calls whose replies state none."""

import math
import re

CHARACTERS_PER_TOKEN = 4
TOKENS_PER_ATTACHMENT = 1600
"""About what a provider bills for a large image, whose base64 would count as hundreds of times more."""
ATTACHMENT = re.compile(rb"(?<![\w+/=-])[\w+/=-]{%d,}" % (TOKENS_PER_ATTACHMENT * CHARACTERS_PER_TOKEN))


def tokens_in_text(characters: int) -> int:
    return math.ceil(characters / CHARACTERS_PER_TOKEN)


def tokens_in_json(body: bytes) -> int:
    """Counts all of it as text, except for long runs of base64."""
    rest, attachments = ATTACHMENT.subn(b"", body.replace(b"\\/", b"/"))
    return tokens_in_text(len(rest)) + attachments * TOKENS_PER_ATTACHMENT
