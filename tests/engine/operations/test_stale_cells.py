import itertools

import pytest

from jupyter_rewind.api.requests import (
    RedoRequest,
    RestoreRequest,
    RevertRequest,
    SaveRequest,
    StaleCellsRequest,
    UndoRequest,
)
from jupyter_rewind.diagnostics.engine import StaleCode
from tests.support import notebooks


@pytest.fixture
def run_cell(session):
    """Return a function that sets or appends a cell with a new execution count."""
    path, counts = session.root / "n.ipynb", itertools.count(1)
    notebooks.write_notebook(path, [])

    def run(cell_id, source, **variables):
        cell = notebooks.create_cell(source, cell_id, ["output"], execution_count=next(counts))
        cells = {c["id"]: c for c in notebooks.read_notebook(path)["cells"]} | {cell_id: cell}
        notebooks.write_notebook(path, cells.values())
        session.kernel.variables.update(variables)

    return run


@pytest.fixture
def second_turn(session, run_cell):
    """The second of five turns changes `df`. The cells `reads` and `again` read that value."""
    cells = [
        ("early", "df = load()\nprint(df)", {"df": "1"}),
        ("clean", "df = df.dropna()", {"df": "2"}),
        ("reads", "total = df.sum()", {"total": "2"}),
        ("apart", "print('df', other.df)  # df", {}),
        ("again", "%time plot(df)", {}),
    ]
    for cell_id, source, variables in cells:
        with session.record_turn(cell_id):
            run_cell(cell_id, source, **variables)
    return 2


def list_ids(cells):
    return [cell.cell_id for cell in cells]


def test_cells_that_read_a_reverted_variable_are_stale(session, second_turn):
    preview = session.run(RevertRequest(second_turn, dry_run=True))
    assert session.run(StaleCellsRequest()) == []
    result = session.run(RevertRequest(second_turn))
    assert session.kernel.variables == {"df": "1", "total": "2"}
    assert [(c.path, c.cell_id, c.index, c.execution_count) for c in result.stale_cells] == [
        ("n.ipynb", "reads", 1, 3),
        ("n.ipynb", "again", 3, 5),
    ]
    assert result.stale_cells[0].diagnostic == StaleCode.READS_CHANGED_VARIABLES(names="df")
    assert preview.stale_cells == result.stale_cells
    session.reopen()
    assert session.run(StaleCellsRequest("n.ipynb")) == list(result.stale_cells)
    assert session.run(StaleCellsRequest("other.ipynb")) == []


def test_marks_follow_undo_redo_and_runs(session, second_turn, run_cell):
    session.run(RevertRequest(second_turn))
    assert session.run(UndoRequest()).stale_cells == ()
    assert session.run(StaleCellsRequest()) == []
    assert list_ids(session.run(RedoRequest()).stale_cells) == ["reads", "again"]
    run_cell("again", "%time plot(df)")
    session.run(SaveRequest())
    assert list_ids(session.run(StaleCellsRequest())) == ["reads"]
    # The cell that ran since has read the value which this undo replaces.
    assert list_ids(session.run(UndoRequest()).stale_cells) == ["again"]
    assert list_ids(session.run(StaleCellsRequest())) == ["again"]


def test_a_restore_marks_only_the_users_cells_that_ran_since(session, run_cell):
    run_cell("before", "print(df)", df="1")
    with session.record_turn("Change") as turn:
        run_cell("agent", "df = df + 1", df="2")
    run_cell("after", "df.head()")
    unrun_cell = notebooks.create_cell("df.tail()", "unrun")
    notebooks.update_cells(session.root / "n.ipynb", lambda cells: cells.append(unrun_cell))
    assert list_ids(session.run(RestoreRequest(turn.seq)).stale_cells) == ["after"]


def test_a_cell_that_reads_a_variable_through_a_function_is_stale(session, run_cell):
    run_cell("define", "def count_rows():\n    return len(df)\ndef greet(): pass", df="1")
    with session.record_turn("Change") as turn:
        run_cell("agent", "df = df.dropna()", df="2")
    run_cell("indirect", "count_rows()")
    run_cell("unrelated", "greet()")
    (cell,) = session.run(RevertRequest(turn.seq)).stale_cells
    assert cell.cell_id == "indirect"
    assert cell.diagnostic == StaleCode.READS_CHANGED_VARIABLES(names="df")
    session.run(UndoRequest())
    assert session.run(StaleCellsRequest()) == []


def test_a_variable_that_was_not_restored_makes_no_cell_stale(session, second_turn):
    session.kernel.unloadable_names = {"df"}
    assert session.run(RevertRequest(second_turn)).stale_cells == ()


def test_a_merged_source_makes_its_output_stale_until_the_undo(session, run_cell):
    run_cell("cell", "a = 0\nb = 0\nc = 0\nd = 0")
    with session.record_turn("Edit") as turn:
        run_cell("cell", "a = 1\nb = 0\nc = 0\nd = 0")
    run_cell("cell", "a = 1\nb = 0\nc = 0\nd = 1")
    (cell,) = session.run(RestoreRequest(turn.seq)).stale_cells
    assert (cell.cell_id, cell.diagnostic) == ("cell", StaleCode.OUTPUT_OF_OTHER_SOURCE())
    assert session.run(UndoRequest()).stale_cells == ()
    assert session.run(StaleCellsRequest()) == []
