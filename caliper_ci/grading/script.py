"""Runs a task's Python assert in the attempt's box."""

import re
from collections.abc import Mapping

from caliper_ci.model import Check, CheckResult
from caliper_ci.sandbox.base import PYTHON, Box, Command

ASSERT_SECONDS = 30
EVIDENCE_CHARACTERS = 500
OWN_FRAME = re.compile(r'^  File "<stdin>", line (\d+)', re.MULTILINE)


def run_script(check: Check, box: Box, env: Mapping[str, str]) -> CheckResult | None:
    """None if it ran out of time, which is no verdict."""
    source = check.operands[0]
    # -I: nothing that the agent left in the working or home folder gets imported.
    argv = [*box.tool(PYTHON), "-I", "-"]
    finished = box.run(Command(argv, ASSERT_SECONDS, env, stdin=source.encode()))
    if finished.exit_code is None:
        return None
    if finished.exit_code == 0:
        return CheckResult(check.name, True)
    return CheckResult(
        check.name, False, _why(source, finished.message or f"Exit code {finished.exit_code}.")
    )


def _why(source: str, output: str) -> str:
    """A traceback's last line, with the failing statement where that line says nothing."""
    frames = list(OWN_FRAME.finditer(output))
    if not frames:
        return output[-EVIDENCE_CHARACTERS:]
    after = output[frames[-1].end() :].splitlines()[1:]
    error = "\n".join(after[next((i for i, line in enumerate(after) if not line.startswith(" ")), 0) :])
    if error == "AssertionError":
        number = int(frames[-1][1])
        error = "Failed: " + "".join(source.split("\n")[number - 1 : number]).strip()
    return error.removeprefix("AssertionError: ")[:EVIDENCE_CHARACTERS]
