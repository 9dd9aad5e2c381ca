"""Recording a savepoint in a running turn, and rolling back to it."""

from collections.abc import Iterator
from copy import replace

from jupyter_rewind.api.results import Result
from jupyter_rewind.api.savepoints import RollbackRequest, SavepointRequest
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import get_first_line
from jupyter_rewind.diagnostics.mcp import SavepointCode
from jupyter_rewind.engine.capture.change_summary import record_change_summary
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.pipeline import execute_operation
from jupyter_rewind.engine.operations.plan_builder import build_plan
from jupyter_rewind.engine.operations.prepared import PreparedOperation
from jupyter_rewind.engine.operations.step_attribution import ROLLBACK_TITLE, SAVEPOINT_TITLE
from jupyter_rewind.engine.processes import is_turn_alive
from jupyter_rewind.engine.threads import add_checkpoint, find_thread
from jupyter_rewind.errors import BusyError, RewindError
from jupyter_rewind.history.records import (
    CheckpointKind,
    OperationKind,
    RunningTurn,
    Snapshot,
    Thread,
)
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.policy import Policy

_MAX_REASON_COUNT = 20


def record_savepoint(locked: LockedWorkspace, request: SavepointRequest) -> Result:
    """Record a step that has all variables, whether or not anything changed."""
    running = _get_running_turn(locked, request.thread)
    snapshot = locked.recorder.capture_snapshot()
    label = get_first_line(locked.recorder.secrets.mask_secrets(request.label))
    seq = _add_step(locked, running, SAVEPOINT_TITLE, label, snapshot.id)
    notes = tuple(_iter_variable_notes(locked, snapshot))
    headline = SavepointCode.SAVED(seq=seq)
    return Result(headline, running.thread, seq, done=True, diagnostics=notes, complete=not notes)


def roll_back_turn(locked: LockedWorkspace, request: RollbackRequest) -> Result:
    """Take back the running turn's changes since `request.seq`, or return the preview."""
    running, seq = _get_running_turn(locked, request.thread), request.seq
    checkpoint = locked.records.get_checkpoint(seq)
    turn_seq = checkpoint.parent if checkpoint.kind == CheckpointKind.STEP else seq
    if turn_seq != running.seq:
        raise RewindError(SavepointCode.OUTSIDE_TURN(seq=seq, turn=running.seq))
    thread, target = find_thread(locked, running.thread), locked.records.get_snapshot(checkpoint)
    options = RestoreOptions(conversation=False, conflicts="keep-mine", dry_run=request.dry_run)
    policy = Policy(thread.name, options, thread.project, rolling_back=running.seq)
    try:
        current, plan = build_plan(locked, target, policy)
    except BusyError as error:
        # Its hint offers to interrupt the cell, which may be the user's.
        raise BusyError(SavepointCode.KERNEL_BUSY(**error.diagnostic.arguments)) from None
    is_empty = not (plan.changes or plan.unrestorable)

    def format_headline(changes: Diagnostic | str, done: bool) -> Diagnostic:
        if is_empty:
            return SavepointCode.NOTHING_TO_ROLL_BACK(seq=seq)
        code = SavepointCode.ROLLED_BACK if done else SavepointCode.ROLLBACK_PREVIEW
        return code(seq=seq, changes=changes)

    operation = PreparedOperation(
        kind=OperationKind.ROLLBACK,
        thread=thread,
        current=current,
        plan=plan,
        target=target.id,
        seq=seq,
        tip_title=f"Before the agent's rollback to {seq}",
        format_headline=format_headline,
        notes=[
            SavepointCode.KEPT_BECAUSE(name=change, reason=change.conflict_diagnostic)
            for change in plan.declined[:_MAX_REASON_COUNT]
            if change.conflict_diagnostic
        ],
        is_empty=is_empty,
    )
    result = execute_operation(locked, operation, options)
    if end_id := result.tip and locked.records.get_checkpoint(result.tip).end:
        running = replace(running, last_snapshot_id=current.id)
        _add_step(locked, running, ROLLBACK_TITLE, f"to {seq}", end_id)
    # What the turn changed in a conflicting unit stays.
    return replace(result, complete=result.complete and not plan.declined)


def _get_running_turn(history: HistoryReader, thread: str) -> RunningTurn:
    running = history.records.running_turns.get(thread)
    if not running or running.replied or not is_turn_alive(running):
        raise RewindError(SavepointCode.NO_RUNNING_TURN(thread=thread))
    return running


def _add_step(
    locked: LockedWorkspace, running: RunningTurn, title: str, label: str, snapshot_id: int
) -> int:
    """Add a step to the turn, which is thereby known to run at `snapshot_id`. Return its seq."""
    records = locked.records
    turn = records.get_checkpoint(running.seq)
    parent = Thread(turn.thread, "", turn.seq, turn.conversation, turn.notice)
    with locked.store.transaction():
        step = add_checkpoint(locked, parent, CheckpointKind.STEP, title, snapshot_id, label=label)
        # The capture closes a turn whose process has exited.
        if records.running_turns.get(turn.thread):
            records.running_turns.put(turn.thread, replace(running, last_snapshot_id=snapshot_id))
    record_change_summary(locked.history, step.seq, records.snapshots.get(running.last_snapshot_id))
    return step.seq


def _iter_variable_notes(history: HistoryReader, snapshot: Snapshot) -> Iterator[Diagnostic]:
    busy_paths = history.backends.kernels.get_busy_paths() if snapshot.kernels else ()
    for path, namespace in history.namespaces.get_namespaces(snapshot).items():
        if namespace.missing and path in busy_paths:
            yield SavepointCode.KERNEL_BUSY_AT_SAVE(path=path)
        elif namespace.missing:
            yield SavepointCode.VARIABLES_NOT_SAVED(path=path, reason=namespace.missing)
