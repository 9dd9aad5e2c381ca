"""Bringing back the cells of turns that only a tab held, which its reload or crash dropped."""

from jupyter_rewind.api.requests import RecoverCellsRequest
from jupyter_rewind.api.results import Result
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.pipeline import (
    create_options,
    iter_overwritten_threads,
    run_operation,
)
from jupyter_rewind.engine.operations.plan_builder import build_plan
from jupyter_rewind.engine.operations.prepared import PreparedOperation, ThreadUpdate
from jupyter_rewind.engine.threads import find_thread, normalize_path
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.records import Checkpoint, OperationKind, Thread
from jupyter_rewind.history.state import get_path_version, read_outline
from jupyter_rewind.history.titles import format_stored_title
from jupyter_rewind.merge.changes import ChangeKind
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.storage.chunk_store import Ref


def recover_cells(workspace: Workspace, request: RecoverCellsRequest) -> Result:
    """Apply the cell edits of a notebook's unsaved turns again or, as a dry run, preview that."""
    path = normalize_path(request.notebook)
    thread = find_thread(workspace, None, path)
    nothing_lost = Result(RestoreCode.NO_LOST_CELLS(notebook=path), thread.name)
    # A tab asks for each notebook that it opens, so the usual answer takes no lock.
    if not (turns := _list_unsaved_turns(workspace, thread, path, request.unless_saved)):
        return nothing_lost
    with workspace.lock() as locked:
        plan = _prepare_recovery(locked, turns, RestoreOptions(only=(path,), dry_run=True)).plan
    if not (keys := tuple(change.key for change in plan.changes if change.kind == ChangeKind.CELL)):
        return nothing_lost
    options = create_options(request, conversation=False, only=keys, confirm=request.confirm)
    return run_operation(
        workspace, [thread.name], options, lambda locked: _prepare_recovery(locked, turns, options)
    )


def _prepare_recovery(
    locked: LockedWorkspace, turns: list[Checkpoint], options: RestoreOptions
) -> PreparedOperation:
    """Plan it as a cherry-pick. It is recorded as a restore, so each edit keeps its turn."""
    first, last = turns[0], turns[-1]
    assert last.end
    thread = locked.refresh_thread(find_thread(locked, last.thread))
    policy = Policy(thread.name, options, thread.project, picking=last.end)
    current, plan = build_plan(locked, locked.records.get_snapshot(first), policy)
    overwritten = iter_overwritten_threads(locked, plan, "recovered unsaved cells", [thread.name])

    def format_headline(changes: Diagnostic | str, done: bool) -> Diagnostic:
        code = RestoreCode.CELLS_RECOVERED if done else RestoreCode.RECOVERY_PREVIEW
        return code(prompt=format_stored_title(last.kind, last.prompt), changes=changes)

    return PreparedOperation(
        kind=OperationKind.RECOVER_CELLS,
        thread=thread,
        current=current,
        plan=plan,
        target=last.end,
        seq=last.seq,
        tip_title="Before recovering cells",
        format_headline=format_headline,
        updates=[ThreadUpdate(thread, thread), *overwritten],
        turn_count=len(turns),
        keeps_later_turns=True,
        is_empty=not plan.changes,
    )


def _list_unsaved_turns(
    history: HistoryReader, thread: Thread, path: str, unless_saved: bool
) -> list[Checkpoint]:
    """Return the last turns that changed the tab of `path` and not its file, oldest first."""
    records = history.records
    turns: list[Checkpoint] = []
    saved_ref = None
    for turn in records.iter_ancestors(thread.head):
        if turn.kind.is_turn and path in turn.paths:
            disk_ref = _get_file_behind_unsaved_tab(history, turn, path)
            if not disk_ref or saved_ref not in (None, disk_ref):
                break
            saved_ref = disk_ref
            turns.append(turn)
    if not saved_ref or (unless_saved and not _has_content(history, path, saved_ref)):
        return []
    # An operation that wrote the notebook saved it, even if it left the file as it was.
    for snapshot in records.snapshots.get_range(turns[-1].snapshot, MAX_KEY):
        if (restore := snapshot.attribution.restore) and path in restore.written:
            turns = [turn for turn in turns if turn.snapshot >= snapshot.id]
    return turns[::-1]


def _get_file_behind_unsaved_tab(history: HistoryReader, turn: Checkpoint, path: str) -> Ref | None:
    """Return the notebook's file at the end of `turn`, if its tab then had other cells."""
    if turn.failed or not (end := history.records.snapshots.get(turn.end or 0)):
        return None
    version = get_path_version(history.objects, end, path)
    tab, file = (
        read_outline(history.objects, path, r) for r in (version.tab_ref, version.disk_ref)
    )
    return version.disk_ref if tab and file and tab.cells != file.cells else None


def _has_content(history: HistoryReader, path: str, ref: Ref) -> bool:
    try:
        return (history.root / path).read_bytes() == history.objects.contents.get(ref)
    except OSError:
        return False
