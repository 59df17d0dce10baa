"""Makes a check that needs no judge from an assertion's type, operands and options."""

import re
from dataclasses import dataclass

from caliper_ci.documents.document import as_flag, as_list, as_text
from caliper_ci.model import Check, CheckKind
from caliper_ci.specs.assertion_options import is_flag_word, with_options
from caliper_ci.specs.assertion_types import Meaning
from caliper_ci.specs.fields import Fields
from caliper_ci.text.patterns import why_unusable, without_slashes

PATTERN_KEYS = ("pattern", "patterns", "regex", "regexp", "content_pattern")
VALUE_KEYS = (
    *("phrase", "value", "values", "phrases", "substring", "substrings", "needle", "string", "strings"),
    *("keyword", "keywords", "terms", "expected", "contains", "content", "any_of", "all_of"),
)
CHECKED_FILE_KEYS = ("path", "file", "file_path", "filename", "file_name", "glob")
THE_ANSWER = ("output", "response", "answer")
TOOL_KEYS = ("tool", "tool_name")
QUANTIFYING_KEYS = {"any_of": True, "all_of": False}
"""With each key, whether one of its operands is enough."""
FLAG_BEFORE_OPERAND = ("expected", "regex", "regexp")
"""A yes or a no under these is more likely a flag than one under `value` is."""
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
    items = as_list(value)
    if any(item is None or isinstance(item, list | dict) for item in items):
        return ()
    texts = (str(item).lower() if isinstance(item, bool) else str(item) for item in items)
    return tuple(text for text in texts if text.strip())


def typed_check(item: Fields, type_name: str, meaning: Meaning) -> Check | None:
    """Returns None if it takes a judge. The check is named after its type. Raises BadPattern and Unclear."""
    path = item.text(*CHECKED_FILE_KEYS) or ""
    if meaning.is_about_a_file:
        path = path or item.text("target") or ""
    elif item.peek("target") in THE_ANSWER:
        item.used.add("target")
    tool = item.text(*TOOL_KEYS) or "" if meaning.kind is CheckKind.TOOL_USE else ""
    needs_none = bool(tool or (path and meaning.kind is CheckKind.FILE_EXISTS))
    key, operands = _operands(item, meaning, needs_none=needs_none)
    if not (operands or needs_none):
        return None
    if key in QUANTIFYING_KEYS:
        meaning = meaning.taking(takes_any=QUANTIFYING_KEYS[key])
    if key in PATTERN_KEYS and meaning.kind is CheckKind.CONTAINS:
        meaning = meaning._replace(kind=CheckKind.MATCHES)
    as_typed, meaning = meaning, with_options(item, meaning, len(operands))
    if meaning.is_negated and not as_typed.is_negated:
        type_name = f"not {type_name}"
    if meaning.kind is CheckKind.FILE_EXISTS:
        if path and operands:
            return None
        return _on_existence(type_name, operands or tuple(filter(None, [path])), meaning)
    if meaning.kind is CheckKind.TOOL_USE:
        if path:
            return None
        name = f"{type_name}: {', '.join(filter(None, (tool, *operands)))}"
        pattern = "|".join(_patterns(operands, _flags(item) if operands else ""))
        return Check(name, CheckKind.TOOL_USE, (pattern, tool), negated=meaning.is_negated)
    if (meaning.is_about_a_file and not path) or path.lower().endswith(READ_BY_A_JUDGE):
        return None
    name = f"{type_name}: {', '.join(operands)}" + (f", in {path}" if path else "")
    return Check(name, *_on_text(operands, meaning, _flags(item)), file=path)


def _operands(item: Fields, meaning: Meaning, *, needs_none: bool) -> tuple[str, tuple[str, ...]]:
    """Returns the likeliest key with operands, and those. A yes or a no is one only for want of another."""
    keys = [key for key in (*PATTERN_KEYS, *VALUE_KEYS) if key not in item.used]
    flags = [key for key in keys if is_flag_word(item.peek(key))]
    likeliest = [key for key in keys if key not in flags]
    if not needs_none:
        words = [key for key in flags if isinstance(item.peek(key), str)]
        likeliest += [key for key in words if key not in FLAG_BEFORE_OPERAND]
    text = item.peek("text")
    if isinstance(text, list) or ONE_TOKEN.fullmatch(as_text(text) or ""):  # any more may be a statement
        likeliest.append("text")
    if not needs_none:
        likeliest += [key for key in flags if _may_be_an_operand(item, key, meaning)]
    for key in likeliest:
        if operands := operands_in(item.peek(key)):
            item.used.add(key)
            return key, operands
    return "", ()


def _may_be_an_operand(item: Fields, key: str, meaning: Meaning) -> bool:
    """Whether a yes or a no with no other operand beside it is the text to look for."""
    is_boolean = isinstance(item.peek(key), bool)
    if key in PATTERN_KEYS:
        return not (is_boolean or item.has_text("text")) and meaning.kind is CheckKind.MATCHES
    return not (is_boolean and (key == "expected" or item.has_text("text")))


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
        operands = _patterns((_either(operands),) if takes_any else operands, flags)
    elif takes_any:
        kind = CheckKind.CONTAINS_ANY
    return ABSENCE[kind] if meaning.is_negated else kind, operands


def _either(patterns: tuple[str, ...]) -> str:
    """Joins patterns so that the flags of `/a/i` hold for that one alone."""
    parts = []
    for pattern, flags in map(without_slashes, patterns):
        inline = "".join(sorted(set(flags).difference(IDLE_FLAGS)))
        parts.append(f"(?{inline}:{pattern})" if inline else pattern)
    return "|".join(parts)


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
