"""Runs inside a box. Prints the text of the document on standard input, whose suffix is the argument."""

import contextlib
import io
import resource
import sys
from collections.abc import Iterable, Iterator
from typing import Any

MAX_MEMORY_BYTES = 2 * 1024**3
MAX_CHARACTERS = 1_000_000
"""This is more than a judge is shown, so a text that reaches it is reported as cut."""


def word_lines(content: bytes) -> Iterator[str]:
    import docx

    document = docx.Document(io.BytesIO(content))
    yield from _word_blocks(document)
    for section in document.sections:
        for label, part in (("header", section.header), ("footer", section.footer)):
            yield from (f"[{label}] {line}" for line in _word_blocks(part) if line)
    yield from (f"[comment] {comment.text}" for comment in document.comments)


def _word_blocks(container: Any) -> Iterator[str]:
    for block in container.iter_inner_content():
        if hasattr(block, "rows"):
            for row in block.rows:
                yield " | ".join(" ".join(_word_blocks(cell)) for cell in row.cells)
            continue
        # `block.text` would leave out tracked insertions and text boxes.
        text = "".join(run.text for run in block._p.xpath(".//w:r"))
        if text and block.style is not None and block.style.name != "Normal":
            text = f"[{block.style.name}] {text}"
        yield text


def sheet_lines(content: bytes) -> Iterator[str]:
    import openpyxl

    # A formula has a value only if a spreadsheet program saved the file.
    as_typed = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
    as_computed = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for typed, computed in zip(as_typed.worksheets, as_computed.worksheets, strict=True):
        yield f"[sheet] {typed.title}"
        for sheet in (typed, computed):
            sheet.reset_dimensions()
        for number, (entries, values) in enumerate(zip(typed.values, computed.values, strict=True), 1):
            if any(entry is not None for entry in entries):
                yield f"{number}: " + " | ".join(map(_cell, entries, values))


def _cell(entry: object, value: object) -> str:
    if entry is None:
        return ""
    return str(entry) if value in (None, entry) else f"{value} ({entry})"


def slide_lines(content: bytes) -> Iterator[str]:
    import pptx

    for number, slide in enumerate(pptx.Presentation(io.BytesIO(content)).slides, 1):
        yield f"[slide {number}]"
        yield from _shape_lines(slide.shapes)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
            yield f"[notes] {notes.text}"


def _shape_lines(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shape_lines(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield from (" | ".join(cell.text for cell in row.cells) for row in shape.table.rows)
        else:
            yield f"[{shape.name}]"


def pdf_lines(content: bytes) -> Iterator[str]:
    import pypdf

    reader = pypdf.PdfReader(io.BytesIO(content))
    for number, page in enumerate(reader.pages, 1):
        if text := page.extract_text().strip():
            yield f"[page {number}]\n{text}"
    for name, field in (reader.get_fields() or {}).items():
        yield f"[form field] {name}: {field.get('/V', '')}"


def main(suffix: str) -> None:
    with contextlib.suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    read_lines = {".docx": word_lines, ".pptx": slide_lines, ".pdf": pdf_lines}.get(suffix, sheet_lines)
    room = MAX_CHARACTERS
    for line in read_lines(sys.stdin.buffer.read()):
        sys.stdout.buffer.write(f"{line[:room]}\n".encode(errors="replace"))
        room -= len(line) + 1
        if room <= 0:
            return


if __name__ == "__main__":
    main(sys.argv[1])
