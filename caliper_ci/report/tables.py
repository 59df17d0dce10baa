"""Plain aligned columns. They hold a spec's text, so every cell is escaped."""

from collections.abc import Sequence

from caliper_ci.report.escape import log, one_line

CELL_LIMIT = 70


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The first column is a name, and the others are figures."""
    if not rows:
        return ""
    lines = [[log(one_line(cell, CELL_LIMIT)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["─" * width for width in widths])
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()
        for name, *figures in lines
    )


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
