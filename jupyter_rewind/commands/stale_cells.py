"""`run-stale`."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jupyter_rewind.api.requests import StaleCellsRequest
from jupyter_rewind.api.results import StaleCell
from jupyter_rewind.api.runs import RunStaleCellsRequest
from jupyter_rewind.commands.declaration import (
    EXIT_DONE,
    EXIT_INCOMPLETE,
    Argument,
    Command,
    Frontend,
    Invocation,
    RequestRunner,
)
from jupyter_rewind.commands.text import Line
from jupyter_rewind.diagnostics.client import CommandCode
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.errors import RewindError


@dataclass(frozen=True)
class StaleCellRun:
    """The stale cells that a tab was asked to run, and those whose notebook has no tab."""

    started: tuple[StaleCell, ...]
    not_open: tuple[StaleCell, ...]


def run_stale_cells(runner: RequestRunner, cells: Sequence[StaleCell]) -> StaleCellRun:
    """Ask a tab of each notebook in `cells` to run its stale cells. Raise if none has a tab."""
    paths = dict.fromkeys(cell.path for cell in cells)
    open_paths = {path for path in paths if runner.run(RunStaleCellsRequest(path))}
    started = tuple(cell for cell in cells if cell.path in open_paths)
    not_open = tuple(cell for cell in cells if cell.path not in open_paths)
    if not_open and not started:
        raise RewindError(CommandCode.STALE_CELLS_NOT_OPEN(cells=_format_cells(not_open)))
    return StaleCellRun(started, not_open)


def format_stale_cell_run(run: StaleCellRun) -> Iterator[Line]:
    """Yield which cells were started, and which were not."""
    if run.started:
        yield str(CommandCode.STALE_CELLS_STARTED(cells=_format_cells(run.started)))
    else:
        yield str(CommandCode.NO_STALE_CELLS())
    if run.not_open:
        yield str(CommandCode.STALE_CELLS_NOT_OPEN(cells=_format_cells(run.not_open)))


def _format_cells(cells: Sequence[StaleCell]) -> str:
    return format_list(f"{cell.path} cell {cell.index + 1}" for cell in cells)


def _run_stale_cells(invocation: Invocation, frontend: Frontend) -> StaleCellRun:
    cells = frontend.runner.run(StaleCellsRequest())
    if cells and (name := invocation.options.notebook):
        path = posixpath.normpath(invocation.context.resolve_path(name))
        if not any(cell.path == path for cell in cells):
            diagnostic = CommandCode.STALE_CELLS_ELSEWHERE(path=name, cells=_format_cells(cells))
            raise RewindError(diagnostic)
        cells = [cell for cell in cells if cell.path == path]
    return run_stale_cells(frontend.runner, cells)


COMMANDS = (
    Command[StaleCellRun](
        name="run-stale",
        summary="Run the cells whose output an operation made stale, in order",
        description="The cells run in the notebook's tab, in JupyterLab or Notebook 7. The command "
        "does not wait for them.",
        arguments=(
            Argument(
                "notebook", metavar="NOTEBOOK", nargs="?", is_path=True, help="only this notebook"
            ),
        ),
        examples={"run-stale": "Bring the outputs up to date after a revert"},
        execute=_run_stale_cells,
        format_response=lambda run, _: format_stale_cell_run(run),
        has_written=lambda run: bool(run.started),
        get_exit_code=lambda run: EXIT_INCOMPLETE if run.not_open else EXIT_DONE,
    ),
)
