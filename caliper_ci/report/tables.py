"""Tables for a terminal. Cells may hold a pull request's text, so every one is escaped."""

from collections.abc import Sequence
from itertools import zip_longest

from caliper_ci.report.escape import log, one_line

NEVER_WRAP = 1_000_000


def table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    *,
    text_columns: int = 1,
    cell_limit: int = 70,
    width: int = NEVER_WRAP,
    colours: Sequence[str | None] = (),
) -> str:
    """The table as text, or nothing if it has no rows.

    The columns after the first `text_columns` hold figures, and are aligned right. `colours` has an entry
    for each row; without it, the text has no terminal codes.
    """
    if not rows:
        return ""

    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(name, overflow="fold") for name in header]
    columns[0].no_wrap = True
    for column in columns[text_columns:]:
        column.justify = "right"
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row, colour in zip_longest(rows, colours):
        grid.add_row(*(Text(log(one_line(cell, cell_limit))) for cell in row), style=colour)
    console = Console(width=width, force_terminal=bool(colours), color_system="standard" if colours else None)
    with console.capture() as capture:
        console.print(grid)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def paragraphs(*blocks: str) -> str:
    """The blocks that are not empty, with a blank line between them."""
    return "\n\n".join(filter(None, blocks))
