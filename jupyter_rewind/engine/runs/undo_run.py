"""Taking back the user's cell runs."""

from collections.abc import Sequence
from copy import replace

from jupyter_rewind.api.results import Result
from jupyter_rewind.api.runs import UndoRunRequest
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import format_count, format_list
from jupyter_rewind.diagnostics.runs import RunCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.operations.pipeline import create_options, execute_operation
from jupyter_rewind.engine.run_queries import is_run_active, list_cell_titles, resolve_notebook
from jupyter_rewind.engine.runs.operation_support import prepare_user_operation
from jupyter_rewind.engine.runs.undo_plan import build_undo_plan
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import BusyError, RewindError, UsageError
from jupyter_rewind.history.records import OperationKind
from jupyter_rewind.history.run_records import Run

_MAX_LISTED_TITLE_COUNT = 10


def undo_runs(workspace: Workspace, request: UndoRunRequest) -> Result:
    """Take back the runs that `request` selects or, as a dry run, return the preview."""
    if request.count < 1:
        raise UsageError(RunCode.COUNT_INVALID(count=request.count))
    options = create_options(request, conversation=False)
    with workspace.lock() as locked:
        # This also records the cells whose capture was preempted.
        current = locked.recorder.capture_snapshot(full=not request.dry_run)
        runs = _select_runs(locked, request)
        notebook, titles = runs[0].notebook, [t for r in runs for t in list_cell_titles(locked, r)]
        plan = build_undo_plan(locked, current, runs, options)
        notes = []
        if request.number is None and len(titles) > (1 if request.cell else request.count):
            quoted_titles = format_list((f'"{title}"' for title in titles), _MAX_LISTED_TITLE_COUNT)
            notes.append(RunCode.RUNS_GROUPED(count=len(titles), titles=quoted_titles))
            if not (request.confirm or request.dry_run):
                raise BusyError(notes[0])

        def format_headline(changes: Diagnostic | str, done: bool) -> Diagnostic:
            description = RunCode.ONE_RUN(title=titles[0])
            if len(titles) > 1:
                description = RunCode.SEVERAL_RUNS(count=len(titles), title=titles[0])
            code = RunCode.UNDONE if done else RunCode.UNDO_PREVIEW
            return code(runs=description, notebook=notebook, changes=changes)

        operation = prepare_user_operation(
            locked,
            OperationKind.UNDO_RUN,
            notebook,
            current,
            plan,
            target=runs[0].before,
            action="took back cell runs of their own",
            format_headline=format_headline,
            notes=notes if request.dry_run else (),
        )
        result = execute_operation(locked, operation, options)
        with locked.store.transaction():
            for run in runs if result.done else ():
                locked.records.runs.put(run.number, replace(run, undo_tip=result.tip))
        return result


def _select_runs(history: HistoryReader, request: UndoRunRequest) -> Sequence[Run]:
    """Return one or more runs of one notebook, oldest first."""
    runs = [run for run in history.records.runs.get_all().values() if is_run_active(history, run)]
    if request.number is not None:
        if not (selected := [run for run in runs if run.number == request.number]):
            raise RewindError(RunCode.RUN_NOT_FOUND(number=request.number))
        return selected
    notebook = resolve_notebook(history, request.notebook) or (runs[-1].notebook if runs else None)
    runs = [run for run in runs if run.notebook == notebook]
    if not runs and not history.settings.record_runs:
        raise RewindError(RunCode.RECORDING_OFF())
    if not runs:
        raise RewindError(RunCode.NO_RUNS(location=notebook or history.root))
    if request.cell is not None:
        selected = [run for run in runs if any(c.cell_id == request.cell for c in run.cells)]
        if not selected:
            raise RewindError(RunCode.CELL_HAS_NO_RUN(cell=request.cell, notebook=notebook))
        return selected[-1:]
    cell_count = 0
    for index in reversed(range(len(runs))):
        cell_count += len(runs[index].cells)
        if cell_count >= request.count:
            return runs[index:]
    available = format_count(cell_count, "run")
    raise RewindError(
        RunCode.TOO_FEW_RUNS(notebook=notebook, available=available, count=request.count)
    )
