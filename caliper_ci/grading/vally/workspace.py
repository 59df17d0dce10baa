"""Grades the working folder as the agent left it: its files, and commands that run in it."""

import re
from collections.abc import Mapping

from caliper_ci.faults import Fault, FaultKind, Ungraded
from caliper_ci.grading.asserts import HOW_TO_INSTALL
from caliper_ci.grading.outputs import OUTSIDE, Listing, list_box, read_files
from caliper_ci.grading.vally.needles import flaw_in, found_in
from caliper_ci.sandbox.base import Box, Command
from caliper_ci.text.decoding import well_formed
from caliper_ci.text.globs import globbed
from caliper_ci.text.redact import Redactor
from caliper_ci.vally_types import CommandGrader, FileGrader, Pattern

MAX_FILES_SEARCHED = 20_000
MAX_COMMAND_SECONDS = 600
MAX_OUTPUT_BYTES = 1024 * 1024
OUTPUT_SHOWN = 300
NOT_FOUND = re.compile(r": ([\w.+-]+): (?:command )?not found$", re.MULTILINE)


class Workspace:
    def __init__(self, box: Box, env: Mapping[str, str], redact: Redactor) -> None:
        self._box, self._env, self._redact = box, env, redact
        self._listing: Listing | None = None

    def flaw_in_files(self, grader: FileGrader) -> str:
        """Every file counts, whoever made it. What could not be searched shows no absence."""
        listing = self._listing = self._listing or list_box(self._box)
        entries = listing.entries
        files = (path for path, entry in entries.items() if not (entry.is_folder or path.startswith(OUTSIDE)))
        sizes = {path: entries[path].size for path in globbed(grader.glob, files)}
        found, is_whole = list(sizes), listing.is_whole
        if grader.needle:
            contents = read_files(self._box, sizes, MAX_FILES_SEARCHED)
            is_whole &= all(len(contents.get(path, b"")) >= size for path, size in sizes.items())
            texts = [content.decode(errors="replace") for content in contents.values()]
            if isinstance(grader.needle, Pattern):
                texts = [text.replace("\r\n", "\n") for text in texts]
            found = [path for path, has in zip(contents, found_in(grader.needle, texts), strict=True) if has]
        if found and not grader.wanted:
            path = well_formed(found[0])
            return (
                f"Something in {path} matches {grader.needle}" if grader.needle else f"There is a file {path}"
            )
        if not found and not is_whole:
            return f"The files that may match {grader.glob} are too many or too large to search."
        if not found and grader.wanted:
            return (
                f"Nothing in {grader.glob} matches {grader.needle}"
                if sizes
                else f"There is no file {grader.glob}"
            )
        return ""

    def flaw_in_command(self, grader: CommandGrader) -> str:
        """Raises Ungraded if the box lacks a program that the command names."""
        self._listing = None  # the command may write files that a later grader asks for
        seconds, env = min(grader.seconds, MAX_COMMAND_SECONDS), {**dict(grader.env), **self._env}
        argv = ["/bin/sh", "-c", grader.script]
        finished = self._box.run(Command(argv, seconds, env, output_limit=MAX_OUTPUT_BYTES))
        if finished.exit_code is None:
            return f"The command did not finish in {seconds:g} s."
        streams = {
            name: content.decode(errors="replace").replace("\r\n", "\n")
            for name, content in (("stdout", finished.stdout), ("stderr", finished.stderr))
        }
        if finished.exit_code != grader.exit_code:
            missing = NOT_FOUND.search(streams["stderr"]) if finished.exit_code == 127 else None
            if missing and missing[1] in re.findall(r"[\w./+-]+", grader.script):
                cause = f"A `run-command` grader needs `{missing[1]}`, which the sandbox lacks."
                raise Ungraded(Fault(FaultKind.BROKEN_ASSERT, cause, HOW_TO_INSTALL))
            ending = self._redact(finished.message)[-OUTPUT_SHOWN:]
            return f"The command exited with {finished.exit_code}, not {grader.exit_code}. {ending}".strip()
        flaws = (
            flaw_in([streams[rule.stream]], rule.needle, f"its {rule.stream}", wanted=rule.wanted)
            for rule in grader.output_rules
        )
        return next(filter(None, flaws), "")
