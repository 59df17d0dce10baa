"""Makes a check that needs no judge from an assertion's type, operands and options."""

import re
from dataclasses import dataclass

from caliper_ci.documents.document import as_flag, as_list, as_text
from caliper_ci.model import Check, CheckKind
from caliper_ci.specs.assertion_types import Meaning
from caliper_ci.specs.fields import Fields
from caliper_ci.text.patterns import why_unusable, without_slashes

PATTERN_KEYS = ("pattern", "patterns", "regex", "regexp", "content_pattern")
VALUE_KEYS = (
    *("phrase", "value", "values", "phrases", "substring", "substrings", "needle", "string", "strings"),
    *("keyword", "keywords", "terms", "expected", "contains", "content", "any_of", "all_of"),
)
CHECKED_FILE_KEYS = ("path", "file", "file_path", "filename", "glob")
MODE_KEYS = ("match", "mode")
THE_ANSWER = ("output", "response", "answer")
TOOL_KEYS = ("tool", "tool_name")
NEGATING_KEYS = {
    **dict.fromkeys(
        ("negate", "negated", "not", "invert", "inverted", "inverse", "negative", "absent"), True
    ),
    **dict.fromkeys(("expected", "expect", "should_match", "should_exist", "exists", "present"), False),
}
"""With each key, the answer that turns the assertion round."""
PATTERN_FLAG_KEYS = {
    **dict.fromkeys(("ignore_case", "ignorecase", "case_insensitive", "nocase"), ("i", True)),
    "case_sensitive": ("i", False),
    "multiline": ("m", True),
    "dotall": ("s", True),
}
FLAG_NAMES = {"ignorecase": "i", "multiline": "m", "dotall": "s", "verbose": "x", "unicode": "u", "re": ""}
IDLE_FLAGS = "gu"
"""JavaScript's flags that change nothing about whether a pattern matches here."""
ABSENCE = {CheckKind.CONTAINS: CheckKind.LACKS, CheckKind.MATCHES: CheckKind.NEVER_MATCHES}
READ_BY_A_JUDGE = (".docx", ".xlsx", ".xlsm", ".pptx", ".pdf")
ONE_TOKEN = re.compile(r"[!-~]+")


@dataclass
class BadPattern(Exception):
    cause: str


def operands_in(value: object) -> tuple[str, ...]:
    """Returns each operand as it is written, or none if one of them is no text."""
    items = [item for item in as_list(value) if item is not None]
    if any(isinstance(item, list | dict) for item in items):
        return ()
    texts = (str(item).lower() if isinstance(item, bool) else str(item) for item in items)
    return tuple(text for text in texts if text.strip())


def is_turned_round(item: Fields) -> bool:
    """Whether a key such as `negate` asks for the opposite. Under `expected`, only a boolean counts."""
    turned = False
    for key, turning in NEGATING_KEYS.items():
        value = item.peek(key)
        flag = as_flag(value) if isinstance(value, bool) or key not in VALUE_KEYS else None
        if flag is not None:
            item.used.add(key)
            turned |= flag is turning
    return turned


def typed_check(item: Fields, type_name: str, meaning: Meaning) -> Check | None:
    """Returns None if that would take a guess. The check is named after its type. Raises BadPattern."""
    if is_turned_round(item):
        if meaning.is_negated:  # it may say the same thing twice, or undo it
            return None
        meaning, type_name = meaning._replace(is_negated=True), f"not {type_name}"
    path = item.text(*CHECKED_FILE_KEYS) or ""
    if meaning.is_about_a_file:
        path = path or item.text("target") or ""
    elif item.peek("target") in THE_ANSWER:
        item.used.add("target")
    for mode in MODE_KEYS:
        if item.peek(mode) in ("any", "all") and not meaning.is_negated:
            meaning = meaning._replace(takes_any=item.get(mode) == "any")
    key, operands = _operands(item)
    if key == "any_of":
        meaning = meaning._replace(takes_any=True)
    if meaning.kind is CheckKind.FILE_EXISTS:
        if path and operands:
            return None
        return _on_existence(type_name, operands or tuple(filter(None, [path])), meaning)
    if meaning.kind is CheckKind.TOOL_USE:
        tool = item.text(*TOOL_KEYS) or ""
        if path or not (operands or tool):
            return None
        name = f"{type_name}: {', '.join(filter(None, (tool, *operands)))}"
        pattern = "|".join(_patterns(operands, _flags(item) if operands else ""))
        return Check(name, CheckKind.TOOL_USE, (pattern, tool), negated=meaning.is_negated)
    if not operands or (meaning.is_about_a_file and not path) or path.lower().endswith(READ_BY_A_JUDGE):
        return None
    name = f"{type_name}: {', '.join(operands)}" + (f", in {path}" if path else "")
    if key in PATTERN_KEYS:
        meaning = meaning._replace(kind=CheckKind.MATCHES)
    return Check(name, *_on_text(operands, meaning, _flags(item)), file=path)


def _operands(item: Fields) -> tuple[str, tuple[str, ...]]:
    """Returns the first key with operands, and those. `text` may be a statement, unless it is one word."""
    for key in (*PATTERN_KEYS, *VALUE_KEYS):
        if key not in item.used and (operands := operands_in(item.peek(key))):
            item.used.add(key)
            return key, operands
    text = item.peek("text")
    if isinstance(text, list) or ONE_TOKEN.fullmatch(as_text(text) or ""):
        return "text", operands_in(item.get("text"))
    return "", ()


def _on_existence(type_name: str, paths: tuple[str, ...], meaning: Meaning) -> Check | None:
    if not paths or (len(paths) > 1 and (meaning.is_negated or meaning.takes_any)):
        return None
    name = f"{type_name}: {', '.join(paths)}"
    globs = tuple(f"{path}*" if path.endswith("/") else path for path in paths)
    if meaning.is_negated:
        return Check(name, CheckKind.FILE_EXISTS, globs, negated=True, file=globs[0])
    return Check(name, CheckKind.FILE_EXISTS, globs)


def _on_text(operands: tuple[str, ...], meaning: Meaning, flags: str) -> tuple[CheckKind, tuple[str, ...]]:
    kind = meaning.kind
    takes_any = meaning.takes_any and not meaning.is_negated
    if meaning.ignores_case:
        flags = "".join(sorted({*flags, "i"}))
    if kind is CheckKind.CONTAINS and "i" in flags:
        kind, operands, flags = CheckKind.MATCHES, tuple(map(re.escape, operands)), "i"
    if kind is CheckKind.MATCHES:
        operands = _patterns(("|".join(operands),) if takes_any else operands, flags)
    elif takes_any:
        kind = CheckKind.CONTAINS_ANY
    return ABSENCE[kind] if meaning.is_negated else kind, operands


def _patterns(written: tuple[str, ...], flags: str) -> tuple[str, ...]:
    patterns = []
    for operand in written:
        pattern, own_flags = without_slashes(operand)
        if inline := "".join(sorted({*flags, *own_flags}.difference(IDLE_FLAGS))):
            pattern = f"(?{inline}){pattern}"
        if flaw := why_unusable(pattern):
            raise BadPattern(f"its pattern '{operand}' {flaw}")
        patterns.append(pattern)
    return tuple(patterns)


def _flags(item: Fields) -> str:
    """Returns the letters of the pattern's flags. A key with one that we do not know stays unused."""
    letters: set[str] = set()
    for key, (letter, asking) in PATTERN_FLAG_KEYS.items():
        if (flag := as_flag(item.peek(key))) is not None:
            item.used.add(key)
            letters.update(letter if flag is asking else "")
    for key in ("flags", "regex_flags"):
        words = re.findall(r"\w+", " ".join(operands_in(item.peek(key))).lower())
        written = set("".join(FLAG_NAMES.get(word, word) for word in words))
        if words and written <= {*"imsx", *IDLE_FLAGS}:
            item.used.add(key)
            letters |= written
    return "".join(sorted(letters))
