"""What a step tells the Actions runner: outputs, the job summary and annotations."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from caliper_ci.system.ownership import make_file
from caliper_ci.text.decoding import well_formed

# The runner drops a larger summary whole, and the step still passes.
SUMMARY_LIMIT_BYTES = 1024 * 1024
_CUT_NOTICE = b"\n\n_Cut here: a job summary holds at most 1 MiB._\n"


def write_outputs(path: Path, outputs: Mapping[str, str]) -> None:
    """Appends step outputs to the `GITHUB_OUTPUT` file. Values may be any text; names are trusted."""
    with make_file(path).open("ab") as file:
        for name, value in outputs.items():
            # A value that could guess the delimiter could end itself and set other outputs.
            delimiter = secrets.token_hex(16)
            file.write(f"{name}<<{delimiter}\n{value}\n{delimiter}\n".encode(errors="replace"))


def append_summary(path: Path, markdown: str) -> None:
    """Appends to the `GITHUB_STEP_SUMMARY` file, cutting what would take it to the size limit."""
    content = markdown.removesuffix("\n").encode(errors="replace") + b"\n"
    with make_file(path).open("ab") as file:
        room = SUMMARY_LIMIT_BYTES - 1 - file.tell()
        if len(content) <= room:
            file.write(content)
        elif room >= len(_CUT_NOTICE):
            whole_characters = content[: room - len(_CUT_NOTICE)].decode(errors="ignore")
            file.write(whole_characters.encode() + _CUT_NOTICE)


def annotation(
    level: Literal["notice", "warning", "error"],
    message: str,
    *,
    file: str | None = None,
    line: int | None = None,
) -> str:
    """Returns the line to print for an annotation. `message` and `file` may be untrusted."""
    place = {"file": file, "line": line}
    listed = [f"{name}={_escape_property(str(value))}" for name, value in place.items() if value is not None]
    command = f"{level} {','.join(listed)}" if listed else level
    return f"::{command}::{_escape_message(message)}"


def _escape_message(text: str) -> str:
    escaped = well_formed(text).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    # The runner's older `##[command]` syntax counts anywhere in a line, and has no escape.
    return escaped.replace("##[", "## [")


def _escape_property(text: str) -> str:
    return _escape_message(text).replace(":", "%3A").replace(",", "%2C")
