"""Undo and redo. Each reverses the top entry of one stack, and pushes its write on the other."""

from collections.abc import Sequence
from dataclasses import replace

from jupyter_rewind.api.requests import RedoRequest, UndoFields, UndoRequest, UndoStatusRequest
from jupyter_rewind.api.results import OperationInfo, Result, UndoStatus
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import OperationCode, RestoreCode
from jupyter_rewind.diagnostics.mcp import SavepointCode
from jupyter_rewind.engine import notices
from jupyter_rewind.engine.git_branches import sync_restored_branches
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.pipeline import (
    create_notice_update,
    create_options,
    iter_overwritten_threads,
    run_operation,
)
from jupyter_rewind.engine.operations.plan_builder import build_plan
from jupyter_rewind.engine.operations.prepared import Effect, PreparedOperation, ThreadUpdate
from jupyter_rewind.engine.threads import find_thread, follow_renamed_chats, get_thread_at
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.records import (
    Checkpoint,
    OperationKind,
    OperationRecord,
    Thread,
    UndoStacks,
)
from jupyter_rewind.history.thread_kind import AUTO_THREAD
from jupyter_rewind.history.titles import format_stored_title, format_thread_title
from jupyter_rewind.history.undo_stack import get_stacks
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.storage.tree import is_within

_OPERATION_CODES = {
    OperationKind.RESTORE: OperationCode.RESTORE_OPERATION,
    OperationKind.REVERT: OperationCode.REVERT_OPERATION,
    OperationKind.CHERRY_PICK: OperationCode.CHERRY_PICK_OPERATION,
    OperationKind.SUMMARIZE: OperationCode.SUMMARIZE_OPERATION,
    OperationKind.CLEAR: OperationCode.CLEAR_OPERATION,
    OperationKind.UNDO_RUN: OperationCode.UNDO_RUN_OPERATION,
    OperationKind.RESUME: OperationCode.RESUME_OPERATION,
    OperationKind.RECOVER_CELLS: OperationCode.RECOVER_CELLS_OPERATION,
    OperationKind.ROLLBACK: SavepointCode.ROLLBACK_OPERATION,
}


def undo_operation(workspace: Workspace, request: UndoRequest) -> Result:
    """Reverse the thread's newest operation or, as a dry run, return the preview."""
    return _reverse_top_entry(workspace, request, OperationKind.UNDO)


def redo_operation(workspace: Workspace, request: RedoRequest) -> Result:
    """Reverse the thread's newest undo or, as a dry run, return the preview."""
    return _reverse_top_entry(workspace, request, OperationKind.REDO)


def get_undo_status(history: HistoryReader, request: UndoStatusRequest) -> UndoStatus:
    """Return the top entry of each stack, or None for one that would be refused."""
    thread = _find_owner(history, request.thread, request.notebook)

    def describe_top_entry(stack: Sequence[OperationRecord]) -> OperationInfo | None:
        if not stack or _is_blocked(history, stack):
            return None
        record = stack[-1]
        return OperationInfo(
            record.kind, record.tips[0], record.seq, _describe_operation_record(history, record)
        )

    stacks = get_stacks(thread, history.records.checkpoints.get)
    return UndoStatus(thread.name, describe_top_entry(stacks.undo), describe_top_entry(stacks.redo))


def _reverse_top_entry(workspace: Workspace, request: UndoFields, kind: OperationKind) -> Result:
    with workspace.lock() as locked:
        follow_renamed_chats(locked)
    name = _find_owner(workspace, request.thread, request.notebook).name
    # The entry is checked first, so that a refused request stops no turn.
    expected = _get_top_entry(workspace, name, kind, request.tip)
    tips = map(workspace.records.get_checkpoint, expected.conversation_tips)
    names = [name, *(tip.thread for tip in tips if not _has_later_turn(workspace, expected, tip))]
    options = create_options(request, confirm=request.confirm, calling_cell=request.spare)

    def prepare(locked: LockedWorkspace) -> PreparedOperation:
        record = _get_top_entry(locked, name, kind, expected.tips[0])
        return _prepare_reversal(locked, kind, record, options)

    result = run_operation(workspace, list(dict.fromkeys(names)), options, prepare)
    return sync_restored_branches(workspace, result)


def _find_owner(history: HistoryReader, name: str | None, notebook: str | None) -> Thread:
    """Return the named thread, else that of the last operation in a project with `notebook`."""
    default = find_thread(history, name, notebook)
    if name:
        return default
    owners = [
        thread
        for thread in history.records.threads.get_all().values()
        if (not notebook or thread == default or is_within(notebook, thread.project))
        and get_stacks(thread, history.records.checkpoints.get) != UndoStacks()
    ]
    latest = max(owners, key=lambda thread: thread.undo, default=default)
    # A later prompt in a thread with no operation ends that context. An unannounced edit does not.
    has_moved_on = default.name != AUTO_THREAD and (default.head or 0,) > latest.undo
    return default if has_moved_on and default not in owners else latest


def _get_top_entry(
    history: HistoryReader, name: str, kind: OperationKind, expected_tip: int | None
) -> OperationRecord:
    stacks = get_stacks(find_thread(history, name), history.records.checkpoints.get)
    stack = stacks.undo if kind == OperationKind.UNDO else stacks.redo
    if expected_tip is not None and not (
        stack and expected_tip in (stack[-1].tips[0], stack[-1].origin)
    ):
        raise RewindError(RestoreCode.UNDO_SUPERSEDED(tip=expected_tip))
    if not stack:
        code = (
            RestoreCode.NOTHING_TO_UNDO
            if kind == OperationKind.UNDO
            else RestoreCode.NOTHING_TO_REDO
        )
        raise RewindError(code(thread=name))
    record = stack[-1]
    if _is_blocked(history, stack):
        operation = _describe_operation_record(history, record)
        raise RewindError(RestoreCode.LATER_PROMPTS(operation=operation, tip=record.tips[0]))
    return record


def _has_later_turn(history: HistoryReader, record: OperationRecord, tip: Checkpoint) -> bool:
    """Return whether the active branch of the tip's thread has a turn that began after it."""
    for checkpoint in history.records.iter_ancestors(find_thread(history, tip.thread).head):
        if checkpoint.seq <= tip.seq:
            break
        if checkpoint.kind.is_turn:
            return True
    return tip.seq in record.superseded_tips


def _is_blocked(history: HistoryReader, stack: Sequence[OperationRecord]) -> bool:
    """Return whether every entry is superseded.

    Otherwise a superseded top entry is popped with an empty plan, to reach the entries below it.
    """
    return all(_is_superseded(history, record) for record in reversed(stack))


def _is_superseded(history: HistoryReader, record: OperationRecord) -> bool:
    """Return whether the entry changed only a conversation, which has since gone on."""
    if record.has_code or record.tips[0] not in record.conversation_tips:
        return False
    tip = history.records.checkpoints.get(record.tips[0])
    return not tip or _has_later_turn(history, record, tip)


def _describe_operation_record(history: HistoryReader, record: OperationRecord) -> Diagnostic:
    target = OperationCode.UNKNOWN_CHECKPOINT()
    if checkpoint := history.records.checkpoints.get(record.seq or 0):
        target = OperationCode.UNTITLED_CHECKPOINT(seq=checkpoint.seq)
        if checkpoint.prompt:
            is_turn = record.kind in (OperationKind.REVERT, OperationKind.CHERRY_PICK)
            code = OperationCode.TURN_WITH_PROMPT if is_turn else OperationCode.TITLED_CHECKPOINT
            target = code(
                title=format_stored_title(checkpoint.kind, checkpoint.prompt), seq=checkpoint.seq
            )
    return _OPERATION_CODES[record.kind](target=target)


def _prepare_reversal(
    locked: LockedWorkspace, kind: OperationKind, record: OperationRecord, options: RestoreOptions
) -> PreparedOperation:
    records, is_undo = locked.records, kind == OperationKind.UNDO
    tips = [records.get_checkpoint(seq) for seq in record.tips]
    tip, description = tips[0], _describe_operation_record(locked, record)
    project = find_thread(locked, tip.thread).project
    policy = Policy(tip.thread, options, project, undoing=tip.end or MAX_KEY)
    current, plan = build_plan(locked, records.get_snapshot(tip), policy)

    action = f"{'undid' if is_undo else 'redid'} an earlier {record.kind}"
    # An agent knows of its own rollback, and its turn went on afterwards.
    is_rollback = record.kind == OperationKind.ROLLBACK
    passed_tips = [other for other in tips if is_rollback or _has_later_turn(locked, record, other)]
    updates = [
        _reverse_thread(locked, record, other, plan, action, has_later_turn=other in passed_tips)
        for other in tips
    ]
    updates += iter_overwritten_threads(locked, plan, action, {other.thread for other in tips})
    kept_tips = [other for other in passed_tips if other.seq in record.conversation_tips]
    thread = updates[0].old
    message_count = len(locked.objects.get_conversation(thread.conversation).messages)
    has_new_messages = record.message_count not in (None, message_count)
    has_conflict = any(change.conflict for change in (*plan.changes, *plan.declined))
    discards_work = has_conflict or (updates[0].changes_conversation and has_new_messages)

    def format_headline(changes: Diagnostic | str, done: bool) -> Diagnostic:
        if is_undo:
            code = RestoreCode.UNDONE if done else RestoreCode.UNDO_PREVIEW
        else:
            code = RestoreCode.REDONE if done else RestoreCode.REDO_PREVIEW
        return code(operation=description, thread=format_thread_title(thread.name), changes=changes)

    def record_effect(effect: Effect) -> None:
        records.update_checkpoint(record.origin, undone=is_undo)
        # The tips stay in the list while they hold something that did not come back.
        if is_undo and not (plan.declined or has_conflict or effect.unrestored):
            for seq in set(record.tips).difference(other.seq for other in kept_tips):
                records.update_checkpoint(seq, hidden=True)

    origin = records.checkpoints.get(record.origin) or tip
    return PreparedOperation(
        kind=kind,
        thread=thread,
        current=current,
        plan=plan,
        target=tip.snapshot,
        seq=tip.seq,
        tip_title="Before undo" if is_undo else origin.prompt,
        format_headline=format_headline,
        updates=updates,
        notes=[RestoreCode.CONVERSATION_KEPT(thread=t.thread, tip=t.seq) for t in kept_tips],
        author=_get_author(locked, tip),
        keeps_later_turns=tip in passed_tips,
        everything=tip.everything,
        reverses=record,
        hides_tip=is_undo and not discards_work,
        record_effect=record_effect,
    )


def _get_author(history: HistoryReader, tip: Checkpoint) -> str | None:
    """Return the author of the write that followed `tip`, which its reversal has too."""
    snapshot = history.records.snapshots.get(tip.end or 0)
    restore = snapshot and snapshot.attribution.restore
    return restore.thread if restore else None


def _reverse_thread(
    locked: LockedWorkspace,
    record: OperationRecord,
    tip: Checkpoint,
    plan: Plan,
    action: str,
    *,
    has_later_turn: bool,
) -> ThreadUpdate:
    """Return the thread to `tip` or, if its conversation has gone on, only notify it."""
    old = locked.refresh_thread(find_thread(locked, tip.thread))
    new = replace(old, reverted_turns=tip.reverted_turns)
    if has_later_turn:
        return create_notice_update(old, new, action)
    if tip.seq in record.conversation_tips:
        new = replace(get_thread_at(locked, new, tip), head=tip.parent)
    # The agent has not read the notices of the write. Those of other operations stay.
    pending = notices.remove_parts(old.notice, record.notices)
    new = notices.append_notice(replace(new, notice=tip.notice), pending)
    return ThreadUpdate(
        old,
        new,
        format_notice=lambda e: notices.format_changed_notice([*plan.declined, *e.unrestored]),
    )
