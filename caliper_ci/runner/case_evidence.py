"""Gathers what the graders of a `claude plugin eval` case look at, from a run's output and its box."""

from collections.abc import Iterator, Sequence, Set

from caliper_ci.documents.loose_json import json_object, mapping, mappings
from caliper_ci.grading.graders import Evidence, ToolCall
from caliper_ci.model import Role, Task, Transcript
from caliper_ci.plugin_types import FileExistsGrader, JudgedGrader, RegexGrader, Source, Target
from caliper_ci.runner.mocks import mock_calls
from caliper_ci.sandbox.base import MAX_READ_BYTES, TRANSFER_SECONDS, Box, BoxBroken, Command
from caliper_ci.text.decoding import well_formed

MAX_LISTING_BYTES = 64 * 1024 * 1024


def starting_files(task: Task, box: Box, *, for_any_grader: bool = False) -> frozenset[str]:
    """What the scaffold has made. Graders do not count those files as the agent's."""
    return _files_in(box) if task.setup and (for_any_grader or _needs_new_files(task)) else frozenset()


def gather(
    task: Task,
    transcript: Transcript,
    calls: Sequence[ToolCall],
    box: Box,
    given: Set[str],
    *,
    finished: bool,
) -> Evidence:
    """`given` is what `starting_files` returned before the run."""
    new_files = sorted(_files_in(box) - given) if _needs_new_files(task) else []
    texts: dict[Target, str | None] = {}
    for target in _targets(task):
        match target.source:
            case Source.LAST_MESSAGE:
                texts[target] = _last_message(transcript)
            case Source.TRACE:
                texts[target] = None if transcript.events is None else "\n".join(transcript.events)
            case Source.FILES:
                texts[target] = "\n".join(new_files)
            case Source.MOCK_CALLS:
                texts[target] = mock_calls(task.mocks, calls)
            case Source.FILE:
                texts[target] = _read(box, target.path)
    return Evidence(texts, calls, new_files, finished)


def calls_in(transcript: Transcript, task: Task) -> list[ToolCall]:
    """Every tool call, a subagent's too. The CLI's own events have them whole, where turns may be cut."""
    if transcript.events:
        blocks = (block for block in _blocks(transcript.events) if block.get("type") == "tool_use")
        return [ToolCall(str(block.get("name")), block.get("input")) for block in blocks]
    # Other agents leave out the prefix of an MCP tool, or join its parts in their own way.
    names = {
        f"{prefix}{mock.server}{joint}{mock.tool}": mock.full_name
        for mock in task.mocks
        for prefix, joint in (("", "_"), ("", "__"), ("mcp_", "_"))
    }
    turns = (turn for turn in transcript.turns if turn.role is Role.TOOL_USE and turn.tool_name)
    return [ToolCall(names.get(str(turn.tool_name), str(turn.tool_name)), turn.tool_input) for turn in turns]


def _targets(task: Task) -> set[Target]:
    graders = (check.grader for check in task.checks)
    return {grader.target for grader in graders if isinstance(grader, RegexGrader | JudgedGrader)}


def _blocks(events: Sequence[str]) -> Iterator[dict[str, object]]:
    for event in map(json_object, events):
        if event.get("type") == "assistant":
            yield from mappings(mapping(event.get("message")).get("content"))


def _last_message(transcript: Transcript) -> str:
    if not transcript.events:
        return transcript.answer
    texts = [block.get("text") for block in _blocks(transcript.events) if block.get("type") == "text"]
    return well_formed(str(texts[-1])) if texts else ""


def _needs_new_files(task: Task) -> bool:
    asks_for_a_file = any(isinstance(check.grader, FileExistsGrader) for check in task.checks)
    return asks_for_a_file or Target(Source.FILES) in _targets(task)


def _files_in(box: Box) -> frozenset[str]:
    argv = ["find", ".", "-name", ".git", "-prune", "-o", "!", "-type", "d", "-print0"]
    finished = box.run(Command(argv, TRANSFER_SECONDS, output_limit=MAX_LISTING_BYTES))
    if finished.exit_code is None or len(finished.stdout) >= MAX_LISTING_BYTES:
        raise BoxBroken("The working folder has too many files to list.")
    paths = finished.stdout.decode(errors="replace").split("\0")[:-1]
    return frozenset(path.removeprefix("./") for path in paths)


def _read(box: Box, path: str) -> str | None:
    """Returns None unless the path is a file of the working folder, within the size limit."""
    if path.startswith(("/", "../")):
        return None
    argv = ["sh", "-c", f'test -f "$1" && head -c {MAX_READ_BYTES + 1} "$1"', "sh", f"./{path}"]
    finished = box.run(Command(argv, TRANSFER_SECONDS, output_limit=MAX_READ_BYTES + 1))
    if finished.exit_code != 0 or len(finished.stdout) > MAX_READ_BYTES:
        return None
    return finished.stdout.decode(errors="replace")
