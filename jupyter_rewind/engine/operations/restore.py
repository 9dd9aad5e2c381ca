"""Restoring a checkpoint."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from jupyter_rewind.api.requests import RestoreRequest
from jupyter_rewind.api.results import Result
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.formatting import format_count, format_list
from jupyter_rewind.engine import notices
from jupyter_rewind.engine.git_branches import check_not_merged, sync_restored_branches
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.drafts import draft_lesson
from jupyter_rewind.engine.operations.inherited_turns import find_inherited_checkpoint
from jupyter_rewind.engine.operations.pipeline import (
    create_notice_update,
    create_options,
    has_unmatched_selection,
    normalize_selectors,
    run_operation,
)
from jupyter_rewind.engine.operations.plan_builder import build_plan
from jupyter_rewind.engine.operations.prepared import PreparedOperation, ThreadUpdate
from jupyter_rewind.engine.revisions import LAST_SAVE, resolve_revision
from jupyter_rewind.engine.shown_prompts import read_shown_prompt
from jupyter_rewind.engine.threads import (
    find_thread,
    follow_renamed_chats,
    get_thread_at,
    is_outside_project,
    list_abandoned_turns,
)
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.records import (
    Checkpoint,
    CheckpointKind,
    OperationKind,
    Snapshot,
    Thread,
)
from jupyter_rewind.history.titles import format_checkpoint_title
from jupyter_rewind.merge.changes import Change, Skipped
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.notebook.outline import is_notebook


def restore_with_branches(workspace: Workspace, request: RestoreRequest) -> Result:
    """Restore a checkpoint, and rewrite the git branches of the threads that this changes."""
    if request.seq == LAST_SAVE and request.notebook:
        _record_new_notebook(workspace, request.notebook)
    checkpoint = _resolve_target(workspace, request)
    if request.code:
        check_not_merged(workspace, checkpoint)
    result = restore_checkpoint(workspace, replace(request, seq=checkpoint.seq))
    return sync_restored_branches(workspace, result)


def restore_checkpoint(workspace: Workspace, request: RestoreRequest) -> Result:
    """Restore a checkpoint or, as a dry run, return the preview."""
    with workspace.lock() as locked:
        follow_renamed_chats(locked)
    checkpoint = _resolve_target(workspace, request)
    options = validate_restore_request(workspace, request, checkpoint)
    lesson = request.lesson
    if lesson == "":
        # A model can be slow, so the workspace is not locked meanwhile.
        lesson = draft_lesson(workspace, list_abandoned_turns(workspace, checkpoint))
    other_threads = workspace.records.threads.get_all() if _affects_all_threads(options) else ()
    result = run_operation(
        workspace,
        list(dict.fromkeys([checkpoint.thread, *other_threads])),
        options,
        lambda locked: _prepare_restore(locked, checkpoint, options, lesson),
    )
    return replace(result, text=lesson)


def validate_restore_request(
    history: HistoryReader, request: RestoreRequest, checkpoint: Checkpoint
) -> RestoreOptions:
    """Return the options that `request` amounts to for `checkpoint`, or raise `RewindError`."""
    if request.thread not in (None, checkpoint.thread):
        raise RewindError(
            RestoreCode.WRONG_THREAD(
                seq=checkpoint.seq, owner=checkpoint.thread, thread=request.thread
            )
        )
    is_code_only = bool(request.only) or checkpoint.kind.is_code_only
    if not request.code and is_code_only:
        raise UsageError(RestoreCode.CODE_ONLY_CHECKPOINT(seq=checkpoint.seq))
    if not (request.code or request.conversation):
        raise UsageError(RestoreCode.NOTHING_CHOSEN())
    if request.code and not request.everything:
        is_code_only |= is_outside_project(checkpoint, find_thread(history, checkpoint.thread))
    return create_options(
        request,
        code=request.code,
        conversation=request.conversation and not is_code_only,
        everything=request.everything or checkpoint.everything,
        only=normalize_selectors(history, request.only, request.folder),
        include=request.include,
        confirm=request.confirm,
        directory=request.folder,
        calling_cell=request.spare,
    )


def build_checkpoint_plan(
    locked: LockedWorkspace, checkpoint: Checkpoint, thread: Thread, options: RestoreOptions
) -> tuple[Snapshot, Plan]:
    """Record a snapshot, and return it with the plan that leads from it to `checkpoint`."""
    if checkpoint.failed and not options.code:
        return locked.recorder.capture_snapshot(), Plan()
    scope = "" if options.everything else checkpoint.scope
    policy = Policy(thread.name, options, thread.project, scope)
    return build_plan(locked, locked.records.get_snapshot(checkpoint), policy)


def _record_new_notebook(workspace: Workspace, path: str) -> None:
    """Record a snapshot if the last one lacks `path`, which may be a notebook's new name."""
    last = workspace.records.snapshots.get_last()
    if last and is_notebook(path) and not workspace.objects.trees.find_entry(last.files, path):
        with workspace.lock() as locked:
            locked.recorder.capture_snapshot()


def _resolve_target(history: HistoryReader, request: RestoreRequest) -> Checkpoint:
    checkpoint = resolve_revision(history, request.seq, request.thread, request.notebook)
    if request.everything:
        return checkpoint
    return find_inherited_checkpoint(history, checkpoint, request.thread) or checkpoint


def _affects_all_threads(options: RestoreOptions) -> bool:
    return options.everything and not options.only


def _prepare_restore(
    locked: LockedWorkspace, checkpoint: Checkpoint, options: RestoreOptions, lesson: str | None
) -> PreparedOperation:
    thread = locked.refresh_thread(find_thread(locked, checkpoint.thread))
    thread_changes = _list_thread_changes(locked, checkpoint, thread, options)
    current, plan = build_checkpoint_plan(locked, checkpoint, thread, options)
    if has_unmatched_selection(options, plan):
        names = format_list(options.only)
        raise RewindError(RestoreCode.ONLY_MATCHES_NOTHING(names=names, seq=checkpoint.seq))
    planned_paths = {change.path for change in (*plan.changes, *plan.declined)}
    remaining: list[Change | Skipped] = [c for c in thread_changes if c.path not in planned_paths]
    if options.code:
        remaining += [*plan.declined, *(change for change in plan.changes if change.is_merged)]
    else:
        remaining += [*plan.changes, *plan.unrestorable]
        plan = Plan(packages=plan.packages)
    turns = list_abandoned_turns(locked, checkpoint)
    restores_all_code = options.code and not options.only

    new = notices.append_notice(
        get_thread_at(locked, thread, checkpoint) if options.conversation else thread,
        notices.format_lesson_notice(lesson),
    )
    if options.conversation and is_notebook(checkpoint.scope or "") and not options.everything:
        new = replace(new, head=_find_last_kept_save(locked, checkpoint, thread))
    if restores_all_code:
        new = replace(new, reverted_turns=checkpoint.reverted_turns)
    if options.conversation:
        update = ThreadUpdate(
            thread,
            new,
            read_shown_prompt(locked, checkpoint),
            lambda effect: notices.format_changed_notice([*remaining, *effect.unrestored]),
        )
    else:
        update = create_notice_update(thread, new, _format_action(checkpoint, thread.name))

    def format_headline(changes: Diagnostic | str, done: bool) -> Diagnostic:
        code = RestoreCode.RESTORED if done else RestoreCode.PREVIEW
        target = _describe_target(locked, checkpoint, turns)
        return code(target=target, seq=checkpoint.seq, changes=changes)

    return PreparedOperation(
        kind=OperationKind.RESTORE,
        thread=thread,
        current=current,
        plan=plan,
        target=checkpoint.snapshot,
        seq=checkpoint.seq,
        tip_title=f"Before restoring to {checkpoint.seq}",
        format_headline=format_headline,
        updates=[update, *_iter_other_thread_updates(locked, checkpoint, options, plan)],
        notes=list(_iter_notes(locked, checkpoint, update)),
        commands=[command for turn in turns for command in turn.commands if restores_all_code],
        turn_count=len(turns),
        everything=_affects_all_threads(options),
        is_exact=options.everything or checkpoint.scope is not None,
    )


def _find_last_kept_save(history: HistoryReader, save: Checkpoint, thread: Thread) -> int:
    """Return the thread's head after a restore of `save`, the manual checkpoint of a notebook.

    The manual checkpoints that directly follow it, such as other notebooks', stay on the branch.
    """
    head = None
    for checkpoint in history.records.iter_ancestors(thread.head):
        if checkpoint.seq <= save.seq:
            return head if head and checkpoint.seq == save.seq else save.seq
        head = (head or checkpoint.seq) if checkpoint.kind == CheckpointKind.MANUAL else None
    return save.seq


def _iter_notes(
    history: HistoryReader, checkpoint: Checkpoint, update: ThreadUpdate
) -> Iterator[Diagnostic]:
    if history.records.get_checkpoint(checkpoint.seq).thread != checkpoint.thread:
        yield RestoreCode.INHERITED_WORK_STAYS(seq=checkpoint.seq)
    if update.changes_conversation:
        old, new = (
            history.objects.get_conversation(thread.conversation).messages
            for thread in (update.old, update.new)
        )
        if {m.id for m in old if m.summary}.difference(m.id for m in new):
            yield RestoreCode.SUMMARY_REMOVED()


def _describe_target(
    history: HistoryReader, checkpoint: Checkpoint, abandoned_turns: Sequence[Checkpoint]
) -> Diagnostic:
    """Return the start of a headline, such as `Back 2 turns, to before "Drop outliers"`."""
    title = format_checkpoint_title(checkpoint, history.records.checkpoints.get)
    if not checkpoint.prompt:
        position = RestoreCode.UNTITLED_STATE()
    elif checkpoint.kind.is_turn:
        position = RestoreCode.BEFORE_PROMPT(prompt=title)
    elif checkpoint.kind == CheckpointKind.STEP:
        position = RestoreCode.AFTER_STEP(title=checkpoint.prompt)
    elif (
        checkpoint.kind == CheckpointKind.TIP
        and title != checkpoint.prompt
        and not checkpoint.label
    ):
        position = RestoreCode.TIP_STATE(title=title[0].lower() + title[1:])
    else:
        position = RestoreCode.TITLED_STATE(title=checkpoint.label or title)
    if not abandoned_turns:
        return RestoreCode.BACK_TO(position=position)
    turns = format_count(len(abandoned_turns), "turn")
    return RestoreCode.TURNS_BACK_TO(turns=turns, position=position)


def _format_action(checkpoint: Checkpoint, reader: str) -> str:
    """Return how the notice for the thread `reader` names the restore."""
    if quoted := notices.quote_prompt(checkpoint, reader):
        return f"restored code to before an earlier turn{quoted}"
    return f"restored code to checkpoint {checkpoint.seq}"


def _list_thread_changes(
    locked: LockedWorkspace, checkpoint: Checkpoint, thread: Thread, options: RestoreOptions
) -> list[Change]:
    """Return all that the thread changed since a manual checkpoint, whose scope may be smaller."""
    if not (checkpoint.scope and options.conversation) or options.everything or options.dry_run:
        return []
    unscoped = replace(checkpoint, scope=None)
    return build_checkpoint_plan(locked, unscoped, thread, RestoreOptions(code=False))[1].changes


def _iter_other_thread_updates(
    locked: LockedWorkspace, checkpoint: Checkpoint, options: RestoreOptions, plan: Plan
) -> Iterator[ThreadUpdate]:
    """Yield an update for each other thread that the restore rewinds, or has to notify."""
    first_checkpoints: dict[str, Checkpoint] = {}
    changed_paths: dict[str, set[str]] = {}
    if options.everything or checkpoint.scope is not None:
        # Each change to a conversation follows a checkpoint that holds its previous state.
        for other in locked.records.checkpoints.get_all().values():
            overlaps = (
                other.kind == CheckpointKind.TURN and (other.end or MAX_KEY) > checkpoint.snapshot
            )
            if other.kind != CheckpointKind.STEP and (
                other.snapshot >= checkpoint.snapshot or overlaps
            ):
                first_checkpoints.setdefault(other.thread, other)
                changed_paths.setdefault(other.thread, set()).update(other.paths)
    for name, thread in locked.records.threads.get_all().items():
        if name == checkpoint.thread:
            continue
        if name in first_checkpoints and options.everything and options.conversation:
            thread, target = locked.refresh_thread(thread), first_checkpoints[name]
            yield ThreadUpdate(
                thread, replace(get_thread_at(locked, thread, target), head=target.parent)
            )
        elif changes := plan.foreign_changes.get(name) or [
            change for change in plan.changes if change.path in changed_paths.get(name, ())
        ]:
            thread = locked.refresh_thread(thread)
            yield create_notice_update(thread, thread, _format_action(checkpoint, name), changes)
