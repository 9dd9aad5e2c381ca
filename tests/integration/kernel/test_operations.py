"""Revert, undo and incomplete results on a real server and kernel."""

import subprocess
import sys

from tests.support import notebooks

UNLOADABLE_VALUES = """
class Unloadable:
    def __init__(self, divisor):
        self.divisor = divisor

    def __reduce__(self):
        return divmod, (self.divisor, 0)

a, b = Unloadable(1), Unloadable(2)
"""


def test_a_revert_of_the_second_of_five_turns_marks_the_cells_that_read_its_variable(harness):
    path, seqs = harness.directory / "work.ipynb", []
    sources = ["rows = [1, 2, 3]", "rows = rows[:1]", "total = sum(rows)", "a = 1", "print(rows)"]
    for count, source in enumerate(sources, 1):
        with harness.rewind.turn(source) as turn:
            output = harness.run(source)
            cell = notebooks.create_cell(source, f"c{count}", [output], execution_count=count)
            notebooks.update_cells(path, lambda cells, cell=cell: cells.append(cell))
        seqs.append(turn.seq)

    result = harness.rewind.revert("last~3")

    assert (result.seq, result.complete) == (seqs[1], True)
    assert notebooks.read_sources(path) == [sources[0], *sources[2:]]
    assert harness.evaluate("rows, total, a") == [[1, 2, 3], 1, 1]
    assert [cell.cell_id for cell in result.stale_cells] == ["c3", "c5"]
    listed = harness.server.request("GET", f"api/rewind/stale-cells?path={harness.kernel.path}")
    assert [cell["execution_count"] for cell in listed] == [3, 5]
    status = harness.server.request("GET", f"api/rewind/undo-status?thread={result.thread}")
    assert (status["undo"]["kind"], status["redo"]) == ("revert", None)

    assert harness.rewind.undo().stale_cells == ()
    assert (notebooks.read_sources(path), harness.evaluate("rows")) == (sources, [1])
    harness.rewind.redo()
    assert harness.evaluate("rows") == [1, 2, 3]


def test_a_restore_that_loads_neither_of_two_variables_exits_with_3_and_tells_the_agent(harness):
    harness.run_turn(UNLOADABLE_VALUES)
    seq = harness.run_turn("a, b = 1, 2")
    command = [sys.executable, "-m", "jupyter", "rewind", str(seq)]
    process = subprocess.run(command, cwd=harness.directory, capture_output=True, text=True)
    assert process.returncode == 3
    assert "restored 0 variables" in process.stdout.splitlines()[0]
    with harness.rewind.turn("Next") as turn:
        assert ("variable a" in turn.notice, "variable b" in turn.notice) == (True, True)
