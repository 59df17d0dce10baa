"""Runs a Python assert in the attempt's box, and tells a broken assert from one that fails."""

import re
from collections.abc import Mapping

from caliper_ci.faults import Fault, FaultKind, Ungraded
from caliper_ci.model import Check, CheckResult
from caliper_ci.sandbox.base import PYTHON, Box, Command
from caliper_ci.text.redact import Redactor

ASSERT_SECONDS = 30
EVIDENCE_CHARACTERS = 500
FRAME = re.compile(r'^  File "(.*)", line (\d+)', re.MULTILINE)
MISSING_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)")
MISSING_PROGRAM = re.compile(r"FileNotFoundError: .*: '([^/']+)'$")
FLAW_IN_THE_CODE = re.compile(r"(Syntax|Indentation|Tab|Name)Error: ")
REACHES_FOR_MODULES = re.compile(r"sys\.path|importlib|runpy|site\.addsitedir")
HOW_TO_INSTALL = "Use only what the sandbox has, or add it with `sandbox_packages` or `sandbox_image`."


def run_assert(check: Check, box: Box, env: Mapping[str, str], told: str, redact: Redactor) -> CheckResult:
    """Grades one assert, or raises Ungraded if it is slow or broken. `told` is the prompt and the skills."""
    source = check.operands[0]
    # -I: nothing that the agent left in the working or home folder gets imported.
    argv = [*box.tool(PYTHON), "-I", "-"]
    finished = box.run(Command(argv, ASSERT_SECONDS, env, stdin=source.encode()))
    if finished.exit_code is None:
        raise Ungraded(Fault(FaultKind.SLOW_ASSERT, f"The assert did not finish in {ASSERT_SECONDS} s."))
    if finished.exit_code == 0:
        return CheckResult(check.name, passed=True)
    evidence = _evidence(source, redact(finished.message) or f"Exit code {finished.exit_code}.")
    if fix := _fix_for_broken(source, finished.message, env["CALIPER_WORKDIR"], told):
        raise Ungraded(Fault(FaultKind.BROKEN_ASSERT, f"The assert cannot run: {evidence}", fix))
    return CheckResult(check.name, passed=False, evidence=evidence)


def _traceback(output: str) -> tuple[list[re.Match[str]], str]:
    """Returns the frames from the assert's own last one on, and the error that follows them."""
    own = [frame for frame in FRAME.finditer(output) if frame[1] == "<stdin>"]
    if not own:
        return [], ""
    rest = output[own[-1].start() :]
    error = re.search(r"^\S", rest, re.MULTILINE)
    end = error.start() if error else len(rest)
    return list(FRAME.finditer(rest[:end])), rest[end:]


def _evidence(source: str, output: str) -> str:
    """Returns a traceback's error, or the failing statement if the error has no message."""
    frames, error = _traceback(output)
    if not error:
        return output[-EVIDENCE_CHARACTERS:]
    if error == "AssertionError":
        number = int(frames[0][2])
        error = "Failed: " + "".join(source.split("\n")[number - 1 : number]).strip()
    return error.removeprefix("AssertionError: ")[:EVIDENCE_CHARACTERS]


def _fix_for_broken(source: str, output: str, work: str, told: str) -> str | None:
    """Returns what to do about an assert that would have failed whatever the agent did, or else None."""
    frames, error = _traceback(output)
    if not frames or any(frame[1].startswith((f"{work}/", "./")) for frame in frames):
        return None  # it was the agent's code that failed
    if missing := MISSING_MODULE.match(error):
        is_named = re.search(rf"\b{missing[1]}(\.py\b|/)|(module|package) \W?{missing[1]}\b", told)
        return None if is_named and REACHES_FOR_MODULES.search(source) else HOW_TO_INSTALL
    if frames[-1][1].endswith("/subprocess.py") and (program := MISSING_PROGRAM.match(error)):
        # subprocess raises the same error for a `cwd` that the agent did not make.
        return None if f"cwd={program[1]}" in re.sub(r"['\" ]", "", source) else HOW_TO_INSTALL
    # Through `exec`, an assert can run the agent's code as its own.
    if FLAW_IN_THE_CODE.match(error) and len(frames) == 1 and not re.search(r"\b(exec|eval)\(", source):
        return "Fix the assert."
    return None
