import pytest

from jupyter_rewind.api.requests import StaleCellsRequest
from jupyter_rewind.api.results import StaleCell
from jupyter_rewind.commands.runner import run_line
from jupyter_rewind.commands.stale_cells import StaleCellRun, run_stale_cells
from jupyter_rewind.diagnostics.client import CommandCode
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.errors import RewindError

CELLS = tuple(
    StaleCell(path, None, index, 1, EngineCode.TEXT(text="reason"))
    for path, index in (("open.ipynb", 0), ("open.ipynb", 2), ("closed.ipynb", 1))
)


class TabRunner:
    def __init__(self):
        self.requested_paths = []

    def run(self, request):
        if isinstance(request, StaleCellsRequest):
            return list(CELLS)
        self.requested_paths.append(request.path)
        return request.path == "open.ipynb"


def test_each_notebook_is_requested_once_and_closed_ones_are_reported():
    runner = TabRunner()
    assert run_stale_cells(runner, CELLS) == StaleCellRun(CELLS[:2], CELLS[2:])
    assert runner.requested_paths == ["open.ipynb", "closed.ipynb"]


@pytest.mark.parametrize(
    ("notebook", "code"),
    [
        ("./closed.ipynb", CommandCode.STALE_CELLS_NOT_OPEN),
        ("other.ipynb", CommandCode.STALE_CELLS_ELSEWHERE),
    ],
)
def test_command_is_refused_if_no_cell_of_the_notebook_can_run(notebook, code):
    with pytest.raises(RewindError) as error:
        run_line(TabRunner(), f"run-stale {notebook}")
    assert error.value.diagnostic.code == code.id
