"""The one place where a user's file becomes text."""

import json


def encoding_of(content: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, by the byte order mark or else by the first bytes."""
    return json.detect_encoding(content)


def to_text(content: bytes, errors: str = "replace") -> str:
    """The text of a file, without its byte order mark. `errors` is as for `bytes.decode`."""
    return content.decode(encoding_of(content), errors)


def well_formed(text: str) -> str:
    """Returns `text` without lone surrogates, which JSON can spell and UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()
