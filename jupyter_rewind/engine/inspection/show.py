"""`show`: one turn's prompt, reply, commands and changes."""

from copy import replace

from jupyter_rewind.api.inspection import ShowRequest, TurnDetails
from jupyter_rewind.diagnostics.formatting import format_list, format_timestamp
from jupyter_rewind.diagnostics.inspection import ShowCode
from jupyter_rewind.engine.data_diffs import add_data_diffs
from jupyter_rewind.engine.diffs import diff_snapshots
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.inspection.authors import ChangeAuthors
from jupyter_rewind.engine.inspection.replies import ReplyFinder
from jupyter_rewind.engine.packages import report_changed_packages
from jupyter_rewind.engine.revisions import resolve_revision
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.history.records import Checkpoint, CheckpointKind, Snapshot
from jupyter_rewind.merge.changes import format_change_summary


def show_turn(workspace: Workspace, request: ShowRequest) -> TurnDetails:
    """Return the details of the requested checkpoint. A running turn is compared with now."""
    records = workspace.records
    checkpoint = resolve_revision(workspace, request.rev, request.thread, request.notebook)
    seq, current = checkpoint.seq, None
    if _is_running(workspace, checkpoint):
        with workspace.lock() as locked:
            current = locked.recorder.capture_snapshot()
        # The capture closes a turn whose process has exited.
        checkpoint = records.get_checkpoint(seq)
    is_running = _is_running(workspace, checkpoint)
    details = TurnDetails(
        seq,
        format_timestamp(checkpoint.time),
        checkpoint.kind,
        checkpoint.thread,
        workspace.read_prompt(checkpoint) or checkpoint.prompt or checkpoint.label,
        ReplyFinder(workspace).find_reply(checkpoint),
        checkpoint.outcome,
        is_running,
        commands=checkpoint.commands,
    )
    start, end = _find_interval(workspace, checkpoint)
    if is_running:
        end, details = current, replace(details, diagnostics=(ShowCode.STILL_RUNNING(),))
    if start and end:
        return _add_changes(workspace, details, checkpoint, start, end)
    is_manual = checkpoint.kind == CheckpointKind.MANUAL
    note = ShowCode.NOT_A_TURN(seq=seq) if is_manual else ShowCode.CHANGES_UNKNOWN()
    return replace(details, diagnostics=(note,))


def _is_running(history: HistoryReader, checkpoint: Checkpoint) -> bool:
    running = history.records.running_turns.get(checkpoint.thread)
    return running is not None and running.seq == checkpoint.seq


def _find_interval(
    history: HistoryReader, checkpoint: Checkpoint
) -> tuple[Snapshot | None, Snapshot | None]:
    """Return the snapshots before and after what `checkpoint` stands for, where they exist."""
    records = history.records
    start_id, end_id = checkpoint.snapshot, checkpoint.end or 0
    if checkpoint.kind == CheckpointKind.STEP:
        # A step's own snapshot follows its tool call.
        turn_seq = checkpoint.parent or 0
        earlier_ids = (
            other.snapshot
            for other in records.checkpoints.get_range(turn_seq, checkpoint.seq - 1)
            if other.seq == turn_seq or (other.kind, other.parent) == (checkpoint.kind, turn_seq)
        )
        start_id, end_id = max(earlier_ids, default=0), checkpoint.snapshot
    return None if checkpoint.failed else records.snapshots.get(start_id), records.snapshots.get(
        end_id
    )


def _add_changes(
    history: HistoryReader,
    details: TurnDetails,
    checkpoint: Checkpoint,
    start: Snapshot,
    end: Snapshot,
) -> TurnDetails:
    history.wait_for_variables(end)
    diff = diff_snapshots(history, start, end, detail=True)
    changes, notes = diff.changes, list(details.diagnostics)
    is_step = checkpoint.kind == CheckpointKind.STEP
    if turn_seq := checkpoint.parent if is_step else checkpoint.kind.is_turn and checkpoint.seq:
        authors = ChangeAuthors(history, start, end, changes, checkpoint.thread)
        foreign, shared = authors.find_foreign_keys(turn_seq)
        if foreign:
            names = format_list(change for change in changes if change.key in foreign)
            notes.append(ShowCode.CHANGED_BY_OTHERS(names=names))
        if shared:
            names = format_list(change for change in changes if change.key in shared)
            notes.append(ShowCode.CHANGED_BY_BOTH(names=names))
        changes = [change for change in changes if change.key not in foreign]
    packages = report_changed_packages(history, start, end)
    return replace(
        details,
        packages=packages.changes,
        package_commands=packages.commands,
        changed=format_change_summary(changes),
        changes=tuple(add_data_diffs(history, changes, start, end)),
        skipped=tuple(diff.skipped),
        diagnostics=tuple(notes),
    )
