"""Reads the verdicts in a judge's reply, however loosely the model wrote the JSON that it was asked for."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import json_repair

from caliper_ci.model import Check, CheckResult
from caliper_ci.text.decoding import well_formed
from caliper_ci.text.shorten import clip

MAX_VALUES = 200
MAX_REPAIRED_CHARACTERS = 30_000
THINKING = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)
JSON_START = re.compile(r"""\[\s*\{|\{\s*(?://[^\n]*\s*)?["'“]?[\w ]{1,30}["'”]?\s*:""")
QUOTING = re.compile(
    r"\b(?:wrote|said|says|claims?|claimed|printed|contains|quoted?)\b[^.\n]*\s*(?:```\w*\s*)?\Z",
    re.IGNORECASE,
)
SPELLING = re.compile(r"""\\[nrt]|[\s\\"'“”]""")
NUMBER_AS_KEY = re.compile(r"(check\W?_?)?\d{1,4}")
VERDICT_KEYS = ("passed", "pass", "verdict", "result")
EVIDENCE_KEYS = ("evidence", "reasoning", "reason", "explanation")
VERDICT_WORDS = {
    **dict.fromkeys(("true", "yes", "pass", "passed"), True),
    **dict.fromkeys(("false", "no", "fail", "failed"), False),
}
STATED_VERDICT = re.compile(r"""passed\\?["'”]?\s*:\s*\\?["']?(true|false)""", re.IGNORECASE)


class NoVerdict(Exception):
    """The judge's reply does not decide every check."""


class Verdict(NamedTuple):
    number: int
    passed: bool
    evidence: str


def read_verdicts(reply: str, checks: Sequence[Check], graded_text: str = "") -> list[CheckResult]:
    """Returns a result for each check, or raises NoVerdict. A full set at the end overrules earlier ones."""
    verdicts: list[Verdict] = []
    for data, ends_the_reply in own_values(reply, graded_text):
        found = list(_verdicts_in(data, len(checks)))
        if ends_the_reply and len(found) >= len(checks):
            verdicts.clear()
        verdicts += found
    results = []
    for number, check in enumerate(checks, 1):
        own = [verdict for verdict in verdicts if verdict.number == number]
        if len({verdict.passed for verdict in own}) != 1:
            raise NoVerdict(f"The judge gave no verdict on check {number}: {clip(reply.strip(), 200)}")
        results.append(CheckResult(check.name, own[-1].passed, clip(own[-1].evidence, 500)))
    if _only_repeats(checks, results, graded_text):
        raise NoVerdict("The judge gave no verdict of its own: it passed each check by repeating it.")
    return results


def _only_repeats(checks: Sequence[Check], results: Sequence[CheckResult], graded_text: str) -> bool:
    """Returns whether every check passed with its own words as evidence, as a weak judge does."""
    evidence = [_words(result.evidence) for result in results]
    asked = [_words(check.operands[0]) for check in checks]
    if evidence != asked or not all(result.passed for result in results):
        return False
    graded = _words(graded_text)
    return not any(words in graded for words in evidence)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def own_values(reply: str, graded_text: str) -> Iterator[tuple[Any, bool]]:
    """Yields each JSON value and whether it ends the reply. It skips quotations, which may be the agent's."""
    text = THINKING.sub("", reply)
    graded = SPELLING.sub("", graded_text).lower()
    end = 0
    for _ in range(MAX_VALUES):
        start = JSON_START.search(text, end)
        if start is None:
            return
        is_introduced_as_a_quote = QUOTING.search(text[max(end, start.start() - 200) : start.start()])
        data, end = _parse(text, start.start())
        ends_the_reply = not text[end:].strip(" \t\r\n`")
        is_copied = SPELLING.sub("", text[start.start() : end]).lower() in graded
        if not is_copied and (ends_the_reply or not is_introduced_as_a_quote):
            yield data, ends_the_reply


def _parse(text: str, start: int) -> tuple[Any, int]:
    """Returns the value that begins at `start`, or None if it is beyond repair, and where it ends."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    end = _end_of_brackets(text, start)
    source = text[start:end]
    if len(source) <= MAX_REPAIRED_CHARACTERS:
        with suppress(ValueError, RecursionError):
            data = json_repair.loads(source)
            # A quotation with bare quote marks can pass for keys, and overwrite the judge's own verdict.
            if len(STATED_VERDICT.findall(json.dumps(data))) >= len(STATED_VERDICT.findall(source)):
                return data, end
    return None, end


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for bracket in re.compile(r"[][{}]").finditer(text, start):
        depth += 1 if bracket[0] in "[{" else -1
        if depth == 0:
            return bracket.end()
    return len(text)


def _verdicts_in(data: Any, expected: int) -> Iterator[Verdict]:
    entries = _entries(data)
    numbers = [_number(entry) for entry in entries]
    # Entries that are not numbered, or from 0, can be told apart only if none is missing.
    if len(entries) == expected and numbers in ([None] * expected, list(range(expected))):
        numbers = list(range(1, expected + 1))
    for number, entry in zip(numbers, entries, strict=True):
        stated = next((entry[key] for key in VERDICT_KEYS if key in entry), None)
        passed = VERDICT_WORDS.get(str(stated).strip().lower())
        if number is not None and passed is not None:
            evidence = next((entry[key] for key in EVIDENCE_KEYS if entry.get(key)), "")
            yield Verdict(number, passed, well_formed(str(evidence)))


def _entries(data: Any, depth: int = 4, *, in_list: bool = False) -> list[dict[str, Any]]:
    """Returns an entry for each check. An entry names its check by a number, or by its place in a list."""
    if depth == 0 or not isinstance(data, list | dict):
        return []
    if isinstance(data, list):
        return [entry for item in data for entry in _entries(item, depth - 1, in_list=True)]
    fields = {str(key).lower(): value for key, value in data.items()}
    if "checks" in fields:
        return _entries(fields["checks"], depth - 1, in_list=True)
    if any(isinstance(fields.get(key), bool | str) for key in VERDICT_KEYS):
        return [fields] if in_list or _number(fields) is not None else []
    entries = []
    for key, value in fields.items():
        if not NUMBER_AS_KEY.fullmatch(key):
            entries += _entries(value, depth - 1)
        elif isinstance(value, dict):
            entries += _entries({"id": key, **value}, 1, in_list=True)
        else:
            entries.append({"id": key, "passed": value})
    return entries


def _number(entry: dict[str, Any]) -> int | None:
    label = next((entry[key] for key in ("id", "check_id", "number", "check") if key in entry), "")
    digits = re.match(r"(?:check)?[\W_]*(\d{1,4})\b", str(label), re.IGNORECASE)
    return int(digits[1]) if digits else None
