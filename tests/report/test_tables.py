"""Tables in a terminal."""

from rich.cells import cell_len

from caliper_ci.report.tables import table
from caliper_ci.report.terminal import render_terminal
from caliper_ci.results.lift import Lift, Triggering
from caliper_ci.results.result import Result


def test_figures_line_up_beside_chinese_names():
    lines = table(["Task", "Success"], [["向用户问好", "100%"], ["Greets", "0%"]]).splitlines()

    assert len(set(map(cell_len, lines))) == 1


def test_cells_stay_text_and_a_wide_row_stays_on_one_line(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("FORCE_COLOR", "1")
    row = ["[red]a[/] :smile: \x1b[31m::error::b\n", *["c " * 30] * 4]

    _, _, line = table(list("ABCDE"), [row]).splitlines()

    assert line.startswith("[red]a[/] :smile: : :error: :b")
    assert line.count("c") == 120


def test_a_lifts_table_lines_up_and_no_line_starts_with_a_cell():
    loading = [Triggering(model="codex", language=name, precision=1, recall=1) for name in ("中文", "en")]
    result = Result(exit_code=0, verdict="passed", lift=Lift(verdict="PASS", triggering=loading))

    lines = render_terminal(result, 20, colour=False).partition("\n\n")[0].splitlines()

    assert all(line.startswith("| ") for line in lines)
    assert cell_len(lines[-2]) == cell_len(lines[-1])
