"""Taking back one turn, or applying one, while later turns and the conversation stay."""

from collections.abc import Iterator
from dataclasses import replace

from jupyter_rewind.api.requests import CherryPickRequest, RevertRequest, TurnFields
from jupyter_rewind.api.results import Result
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.engine import notices
from jupyter_rewind.engine.git_branches import sync_restored_branches
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.pipeline import (
    create_notice_update,
    create_options,
    has_unmatched_selection,
    iter_overwritten_threads,
    normalize_selectors,
    run_operation,
)
from jupyter_rewind.engine.operations.plan_builder import build_plan
from jupyter_rewind.engine.operations.prepared import Effect, PreparedOperation, ThreadUpdate
from jupyter_rewind.engine.processes import is_turn_alive
from jupyter_rewind.engine.revisions import resolve_revision
from jupyter_rewind.engine.threads import find_thread, follow_renamed_chats
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.records import Checkpoint, CheckpointKind, OperationKind, Thread
from jupyter_rewind.history.titles import format_stored_title
from jupyter_rewind.merge.changes import HunkChoice
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.policy import Policy


def revert_turn(workspace: Workspace, request: RevertRequest) -> Result:
    """Take back the changes of one turn or, as a dry run, return the preview."""
    return _run_turn_operation(workspace, request, OperationKind.REVERT)


def cherry_pick_turn(workspace: Workspace, request: CherryPickRequest) -> Result:
    """Apply the changes of one turn or, as a dry run, return the preview."""
    return _run_turn_operation(workspace, request, OperationKind.CHERRY_PICK)


def _run_turn_operation(workspace: Workspace, request: TurnFields, kind: OperationKind) -> Result:
    with workspace.lock() as locked:
        follow_renamed_chats(locked)
    turn = resolve_revision(workspace, request.seq, request.thread, request.notebook)
    if not turn.kind.is_turn:
        raise UsageError(RestoreCode.NOT_A_TURN(seq=turn.seq, kind=turn.kind))
    name = turn.thread
    if request.thread is not None or kind == OperationKind.CHERRY_PICK:
        name = find_thread(workspace, request.thread, request.notebook).name
    running = workspace.records.running_turns.get(turn.thread)
    # Only the owner's turn is stopped, and a cherry-pick of a turn that is cut short has no use.
    stops_turn = kind == OperationKind.REVERT and name == turn.thread
    if running and running.seq == turn.seq and is_turn_alive(running) and not stops_turn:
        raise RewindError(RestoreCode.TURN_NOT_ENDED(seq=turn.seq, thread=turn.thread))
    options = create_options(
        request,
        conversation=False,
        only=normalize_selectors(workspace, request.only, request.folder),
        confirm=request.confirm,
        directory=request.folder,
        calling_cell=request.spare,
    )
    result = run_operation(
        workspace,
        [name],
        options,
        lambda locked: _prepare_turn_operation(locked, kind, turn.seq, name, options),
    )
    return sync_restored_branches(workspace, result)


def _prepare_turn_operation(
    locked: LockedWorkspace, kind: OperationKind, seq: int, name: str, options: RestoreOptions
) -> PreparedOperation:
    turn, is_revert = locked.records.get_checkpoint(seq), kind == OperationKind.REVERT
    start, end_id = locked.records.get_snapshot(turn), _get_end_id(locked, turn)
    project = find_thread(locked, turn.thread).project
    policy = Policy(turn.thread, options, project)
    policy = replace(policy, reverting=end_id) if is_revert else replace(policy, picking=end_id)
    current, plan = build_plan(locked, start, policy)
    if has_unmatched_selection(options, plan):
        names = format_list(options.only)
        raise RewindError(RestoreCode.ONLY_NOT_IN_TURN(seq=seq, names=names, command=kind))
    title = format_stored_title(turn.kind, turn.prompt)
    is_empty = not (plan.changes or plan.unrestorable)

    def format_headline(changes: Diagnostic | str, done: bool) -> Diagnostic:
        if is_empty and plan.declined:
            return RestoreCode.ALL_DECLINED(prompt=title, seq=seq)
        if is_empty:
            code = (
                RestoreCode.NOTHING_TO_REVERT if is_revert else RestoreCode.NOTHING_TO_CHERRY_PICK
            )
            return code(prompt=title, seq=seq)
        if is_revert:
            code = RestoreCode.REVERTED if done else RestoreCode.REVERT_PREVIEW
        else:
            code = RestoreCode.CHERRY_PICKED if done else RestoreCode.CHERRY_PICK_PREVIEW
        return code(prompt=title, seq=seq, changes=changes)

    def record_effect(effect: Effect) -> None:
        if is_revert and effect.unrestored:
            stored = find_thread(locked, turn.thread)
            locked.records.threads.put(turn.thread, _mark_turn(stored, seq, is_reverted=False))

    thread = locked.records.threads.get(name) or Thread(name, project)
    updates = list(_iter_updates(locked, kind, turn, thread, plan))
    return PreparedOperation(
        kind=kind,
        thread=updates[0].old,
        current=current,
        plan=plan,
        target=start.id if is_revert else end_id,
        seq=seq,
        tip_title=f"Before {'reverting' if is_revert else 'cherry-picking'} {seq}",
        format_headline=format_headline,
        updates=updates,
        commands=turn.commands if is_revert and not options.only else (),
        turn_count=1,
        keeps_later_turns=True,
        is_empty=is_empty,
        record_effect=record_effect,
    )


def _get_end_id(locked: LockedWorkspace, turn: Checkpoint) -> int:
    """Return the snapshot after `turn`. For a turn that still runs, that is a new one."""
    records, end_id = locked.records, turn.end
    running = records.running_turns.get(turn.thread)
    is_detected = turn.kind == CheckpointKind.AUTO and not turn.outcome
    if not end_id and (is_detected or (running and running.seq == turn.seq)):
        return locked.recorder.capture_snapshot(full=True).id
    if not (end_id and records.snapshots.get(end_id)):
        raise RewindError(RestoreCode.TURN_END_MISSING(seq=turn.seq))
    return end_id


def _iter_updates(
    locked: LockedWorkspace, kind: OperationKind, turn: Checkpoint, owner: Thread, plan: Plan
) -> Iterator[ThreadUpdate]:
    """Yield the notice for the owner, for the turn's thread, and for each overwritten thread."""
    is_revert = kind == OperationKind.REVERT
    action = "took back the changes of a turn" if is_revert else "applied the changes of a turn"
    threads = {owner.name: owner}
    turn_thread = find_thread(locked, turn.thread)
    if is_revert or turn.seq in turn_thread.reverted_turns:
        threads.setdefault(turn.thread, turn_thread)
    for name, thread in threads.items():
        old = new = locked.refresh_thread(thread)
        if name == turn.thread:
            new = _mark_turn(old, turn.seq, is_reverted=is_revert and _is_whole(plan))
        yield create_notice_update(old, new, action + notices.quote_prompt(turn, name))
    yield from iter_overwritten_threads(locked, plan, action, threads)


def _mark_turn(thread: Thread, seq: int, *, is_reverted: bool) -> Thread:
    others = tuple(other for other in thread.reverted_turns if other != seq)
    return replace(thread, reverted_turns=(*others, seq) if is_reverted else others)


def _is_whole(plan: Plan) -> bool:
    hunks = (hunk for change in plan.changes for hunk in change.hunks)
    keeps_hunk = any(hunk.choice == HunkChoice.KEEP_MINE for hunk in hunks)
    return not (plan.declined or plan.unrestorable or keeps_hunk)
