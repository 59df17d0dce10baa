"""Reads a table as spreadsheets save it: with commas, semicolons or tabs, and perhaps a title above."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest

from caliper_ci.documents.document import MAX_VALUES, Document, as_text, decode
from caliper_ci.errors import BadInput, Problem
from caliper_ci.text.decoding import well_formed
from caliper_ci.text.shorten import clip

DELIMITERS = ",;\t|"
ROWS_ABOVE_HEADER = 10
HOW_TO_QUOTE = (
    "Put a cell that has a separator, a quote or a line break in quotes, and double its own quotes."
)
LIST_ITEM = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\['\\])*+'|[\w.+-]++""")
LIST = re.compile(rf"\[\s*+(?:(?:{LIST_ITEM.pattern})\s*+(?:,\s*+|(?=\])))*+\]")

IsHeader = Callable[[Sequence[str]], bool]


def load_csv(path: str, content: bytes, is_header: IsHeader) -> Document:
    """The data is a mapping for each row below the header, or None if no row is a header."""
    text = decode(path, content)
    if not text.strip():
        return Document(path, [], lambda keys: 1)
    found = find_header(text, is_header)
    if found is None:
        return Document(path, None, lambda keys: 1)
    delimiter, header_line = found
    rows = (row for row in _rows(path, text, delimiter) if row[0] >= header_line)
    _, header = next(rows)
    if repeated := [name for name, times in Counter(header).items() if name and times > 1]:
        cause = f"The column '{clip(repeated[0], 80)}' is repeated."
        raise BadInput(Problem(cause, "Keep one of them.", path, header_line))
    names = [name or f"column {number}" for number, name in enumerate(header, 1)]
    lines: list[int] = []
    records = []
    for line, cells in rows:
        if any(cells[len(header) :]):
            cause = f"This row has {len(cells)} cells, and the header {len(header)}."
            raise BadInput(Problem(cause, HOW_TO_QUOTE, path, line))
        if len(lines) * len(header) > MAX_VALUES:
            raise BadInput(Problem(f"The file has over {MAX_VALUES:,} values.", "Split it.", path, line))
        if cells != header:  # two exports that were joined
            lines.append(line)
            records.append(dict(zip_longest(names, map(_value, cells[: len(header)]))))
    return Document(path, records, lambda keys: lines[int(keys[0])] if keys else header_line)


def find_header(text: str, is_header: IsHeader) -> tuple[str, int] | None:
    """Returns the delimiter and the line of the first row of several cells that `is_header` accepts."""
    found = []
    for delimiter in DELIMITERS:
        with suppress(BadInput):
            top = islice(_rows("", text, delimiter), ROWS_ABOVE_HEADER + 1)
            line, cells = next((row for row in top if is_header(row[1])), (0, []))
            if cells:
                found.append((len(cells) == 1, line, delimiter))
    if not found:
        return None
    _, line, delimiter = min(found)
    return delimiter, line


def _rows(path: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each row that is not blank, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(Problem(f"Invalid CSV: {error}.", HOW_TO_QUOTE, path, line)) from None


def _value(cell: str) -> str | list[str] | None:
    """A cell is text, unless it is empty or holds a list as JSON or Python writes one."""
    if LIST.fullmatch(cell):
        items = LIST_ITEM.findall(cell)
        # With nothing in quotes, it may be a text such as [TODO] or [1, 2].
        if not items or any(item[0] in "\"'" for item in items):
            with suppress(ValueError):
                return [_unquoted(item) for item in items]
    return as_text(cell)


def _unquoted(item: str) -> str:
    if item[0] == '"':
        return well_formed(json.loads(item, strict=False))
    if item[0] == "'":
        return re.sub(r"\\(.)", r"\1", item[1:-1])
    return item
