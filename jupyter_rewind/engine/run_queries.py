"""Listing runs."""

from collections.abc import Sequence

from jupyter_rewind.api.results import CheckpointInfo
from jupyter_rewind.api.runs import RunInfo, RunsRequest
from jupyter_rewind.diagnostics.formatting import format_timestamp
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.threads import normalize_path
from jupyter_rewind.history.records import CheckpointKind
from jupyter_rewind.history.run_cells import get_cell_title
from jupyter_rewind.history.run_records import Run
from jupyter_rewind.storage.tree import is_within


def list_runs(history: HistoryReader, request: RunsRequest) -> list[RunInfo]:
    """Return the runs that match `request`, oldest first."""
    notebook = resolve_notebook(history, request.notebook)
    runs = history.records.runs.get_all().values()
    return [_describe_run(history, run) for run in runs if notebook in (None, run.notebook)]


def list_run_checkpoints(history: HistoryReader, path: str | None = None) -> list[CheckpointInfo]:
    """Return the runs in or on `path` as checkpoints, each with its number negated as its seq."""
    runs = (
        _describe_run(history, run)
        for run in history.records.runs.get_all().values()
        if any(is_within(other, path or "") for other in (run.notebook, *run.paths))
    )
    return [
        CheckpointInfo(
            -run.number,
            run.time,
            CheckpointKind.RUN,
            run.notebook,
            None,
            run.titles[0] + (f" (and {len(run.titles) - 1} more)" if run.titles[1:] else ""),
            run.active,
            run.changed,
        )
        for run in runs
    ]


def resolve_notebook(history: HistoryReader, notebook: str | None) -> str | None:
    """Return the workspace path of `notebook`, which may be absolute, or None for None."""
    return notebook and normalize_path(notebook, history.root)


def is_run_active(history: HistoryReader, run: Run) -> bool:
    """Return whether no `undo-run` of `run` is in effect."""
    tip = history.records.checkpoints.get(run.undo_tip) if run.undo_tip else None
    return run.undo_tip is None or bool(tip and tip.undone)


def list_cell_titles(history: HistoryReader, run: Run) -> Sequence[str]:
    """Return the title of each cell of `run`. An editor may have saved a cell only later."""
    snapshots = history.records.snapshots
    candidates = list(filter(None, (snapshots.get(run.end), snapshots.get_last())))
    return [get_cell_title(history.objects, candidates, run.notebook, cell) for cell in run.cells]


def _describe_run(history: HistoryReader, run: Run) -> RunInfo:
    return RunInfo(
        run.number,
        format_timestamp(run.time),
        run.notebook,
        tuple(list_cell_titles(history, run)),
        tuple(cell.cell_id for cell in run.cells),
        run.changed,
        is_run_active(history, run),
        run.after_seq,
    )
