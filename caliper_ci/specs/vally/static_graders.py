"""Reads the `config` of each grader that needs no judge and is not about skills."""

import re
import shlex

from caliper_ci.specs.fields import Fields
from caliper_ci.specs.vally import values
from caliper_ci.specs.vally.values import NotRun, bad_value
from caliper_ci.text.globs import is_usable
from caliper_ci.vally_types import (
    AnswerGrader,
    CommandGrader,
    FileGrader,
    LimitGrader,
    MessageGrader,
    Needle,
    OutputRule,
    Quantity,
    StaticGrader,
    Substring,
)

MESSAGE_TYPE = re.compile(r"(output|transcript)-(not-)?(contains|matches)")
FILE_TYPE = re.compile(r"file-(not-)?(exists|contains|matches)")
USUAL_COMMAND_SECONDS = 30
UNKNOWN_TYPE = "Say it in a `rubric` with a `prompt` grader, or check it with `run-command`."


def read_static(kind: str, config: Fields, turn: int | None, last_turn: int) -> tuple[StaticGrader, str]:
    """Returns the grader, and what it looks for. Raises BadValue or NotRun."""
    if kind in ("completed", "exit-success"):  # a run that ends in an error is a fault, and is not graded
        return AnswerGrader(turn), ""
    if parts := MESSAGE_TYPE.fullmatch(kind):
        wanted = not values.flag(config, "negate", default=bool(parts[2]))
        needle = _needle_in_messages(config, parts[3])
        return MessageGrader(needle, wanted, parts[1] == "output", turn), str(needle)
    if kind == "tool-call-count":
        return _limit(config, Quantity.TOOL_CALLS, values.number(config, "max"), turn)
    if kind == "wall-time":
        if turn is not None:
            raise NotRun("with a `turn`", "Only the whole run is timed. Remove `turn`.")
        return _limit(config, Quantity.SECONDS, _longest_time(config), None)
    parts = FILE_TYPE.fullmatch(kind)
    if parts is None and kind != "run-command":
        raise NotRun("", UNKNOWN_TYPE)
    if turn not in (None, last_turn):
        raise NotRun("with a `turn`", "Files are graded after the last turn. Remove `turn`.")
    return _file_grader(config, parts[2], is_negated=bool(parts[1])) if parts else _command_grader(config)


def _needle_in_messages(config: Fields, verb: str) -> Needle:
    if verb == "matches":
        return values.pattern(config, "pattern")
    keeps_case = values.flag(config, "case_sensitive", default=False)
    return Substring(values.text(config, "substring"), ignores_case=not keeps_case)


def _longest_time(config: Fields) -> float | None:
    if isinstance(config.peek("max"), int | float):
        return (values.number(config, "max") or 0) / 1000
    return values.seconds(config, "max")


def _limit(config: Fields, what: Quantity, most: float | None, turn: int | None) -> tuple[LimitGrader, str]:
    if most is None:
        raise bad_value(config, "max", "is missing", "Add it.")
    return LimitGrader(what, most, turn), f"at most {most:g} {what}"


def _file_grader(config: Fields, verb: str, *, is_negated: bool) -> tuple[FileGrader, str]:
    glob = values.text(config, "path")
    if not is_usable(glob):
        raise bad_value(config, "path", "is too large a glob", "Simplify it.")
    needle: Needle | None = None
    if verb == "contains":
        needle = Substring(values.text(config, "value"))
    elif verb == "matches":
        needle = values.pattern(config, "pattern")
    wanted = not values.flag(config, "negate", default=is_negated)
    return FileGrader(glob, needle, wanted), f"{glob} {needle or ''}".strip()


def _command_grader(config: Fields) -> tuple[CommandGrader, str]:
    command = values.text(config, "command")
    if config.get("args") is not None:  # then it is a program's name, and no shell reads it
        words = ("" if word == "" else values.exact_text(word, place) for place, word in config.items("args"))
        command = shlex.join([command, *words])
    script = command
    if config.get("sub_path"):
        script = f"cd ./{shlex.quote(values.text(config, 'sub_path'))} && sh -c {shlex.quote(command)}"
    rules = [
        OutputRule(stream, Substring(text), wanted=True)
        for stream in ("stdout", "stderr")
        for text in values.texts(config, f"{stream}_contains")
    ]
    for key, wanted in (("stdout_matches", True), ("stdout_not_matches", False)):
        patterns = (values.as_pattern(written, place) for place, written in config.items(key))
        rules += [OutputRule("stdout", pattern, wanted) for pattern in patterns]
    grader = CommandGrader(
        script,
        values.seconds(config, "timeout") or USUAL_COMMAND_SECONDS,
        int(values.number(config, "expected_exit_code", most=255) or 0),
        tuple(values.variables(config, "env").items()),
        tuple(rules),
    )
    return grader, command
