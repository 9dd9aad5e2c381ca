"""The steps that all undoable operations share: stop, plan, check, write and report."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from xxhash import xxh3_64_hexdigest

from jupyter_rewind.api.errors import ConflictError
from jupyter_rewind.api.requests import MergeFields
from jupyter_rewind.api.results import Result, StaleCell
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.formatting import format_count, format_list
from jupyter_rewind.engine import notices
from jupyter_rewind.engine.data_diffs import add_data_diffs
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.access import stop_threads
from jupyter_rewind.engine.operations.apply import apply_operation, note_failure
from jupyter_rewind.engine.operations.prepared import Effect, PreparedOperation, ThreadUpdate
from jupyter_rewind.engine.operations.result_builder import build_result
from jupyter_rewind.engine.operations.stale_cells import find_stale_cells
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, StalePlanError, UsageError
from jupyter_rewind.history.records import Thread
from jupyter_rewind.merge.changes import Change
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.platform.paths import make_relative

_TOKEN_SEPARATOR = "-"


def create_options(request: MergeFields, **fields: Any) -> RestoreOptions:
    """Return the options that have the shared fields of `request`, and `fields`."""
    return RestoreOptions(
        exclude=request.exclude,
        conflicts=request.conflicts,
        choices=request.choices,
        hunk_texts=request.hunk_texts,
        dry_run=request.dry_run,
        detail=request.detail,
        token=request.token,
        **fields,
    )


def normalize_selectors(
    history: HistoryReader, only: Sequence[str], directory: str
) -> tuple[str, ...]:
    """Return `only` with absolute paths made relative to `directory`, or raise `UsageError`."""
    if "" in only:
        raise UsageError(RestoreCode.EMPTY_ONLY())
    start = history.root / directory
    return tuple(make_relative(name, start) for name in only)


def has_unmatched_selection(options: RestoreOptions, plan: Plan) -> bool:
    """Return whether `only` names something valid, but nothing that `plan` could change."""
    is_empty = not (plan.changes or plan.skipped or plan.has_selection or plan.selector_error)
    return bool(options.only) and is_empty and not options.dry_run


def run_operation(
    workspace: Workspace,
    threads: Sequence[str],
    options: RestoreOptions,
    prepare: Callable[[LockedWorkspace], PreparedOperation],
) -> Result:
    """Stop the turns of `threads`, and write what `prepare` returns. A dry run does neither."""
    if options.dry_run:
        with workspace.lock() as locked:
            return execute_operation(locked, prepare(locked), options)
    running_threads = workspace.records.running_turns.get_all()
    with stop_threads(workspace, threads, confirm=options.confirm) as (locked, queued_prompts):
        operation = prepare(locked)
        was_running = operation.thread.name in running_threads
        return execute_operation(
            locked, operation, options, queued_prompts, was_running=was_running
        )


def execute_operation(
    locked: LockedWorkspace,
    operation: PreparedOperation,
    options: RestoreOptions,
    queued_prompts: Sequence[str] = (),
    *,
    was_running: bool = False,
) -> Result:
    """Return the preview of `operation` or, unless it is a dry run, write it.

    `was_running` says that the owner's turn was stopped for this request.
    """
    plan = operation.plan
    if plan.selector_error:
        raise RewindError(plan.selector_error)
    if options.dry_run:
        return _build_preview(locked, operation, options)
    token = _compute_token(locked, operation)
    _check_token(operation, options, token, was_running=was_running)
    if plan.conflicts:
        diagnostic = RestoreCode.CONFLICTS(
            count=format_count(len(plan.conflicts), "conflict"),
            conflicts=format_list(f"{change} ({change.conflict})" for change in plan.conflicts),
        )
        raise ConflictError(diagnostic, plan.conflicts)
    if operation.is_empty:
        preview = _build_preview(locked, operation, options)
        return replace(preview, queued=tuple(queued_prompts))

    outcome = apply_operation(locked, operation)
    effect = outcome.get_effect(plan)
    stale_cells: list[StaleCell] = []
    with note_failure(outcome, RestoreCode.RECORD_NOT_UPDATED):
        stale_cells, marks = find_stale_cells(locked, operation, effect)
        with locked.store.transaction():
            for path, notebook_marks in marks.items():
                locked.records.stale_marks.put(path, notebook_marks)
            operation.record_effect(effect)
    result = build_result(operation, effect, stale_cells, done=True)
    server_notes = [RestoreCode.NO_SERVER()] if effect.changes and not locked.is_served else []
    return replace(
        result,
        tip=outcome.tip,
        queued=tuple(queued_prompts),
        diagnostics=(*result.diagnostics, *outcome.notes, *server_notes),
        complete=result.complete and not outcome.has_failed_step,
        token=token,
    )


def create_notice_update(
    old: Thread, new: Thread, action: str, changes: Collection[Change] | None = None
) -> ThreadUpdate:
    """Return an update that tells the agent which units `action` changed.

    `changes` limits that to some planned changes, and leaves out those that failed.
    """

    def format_notice(effect: Effect) -> str:
        if changes is None:
            return notices.format_operation_notice(action, effect.changes, effect.unrestored)
        keys = {change.key for change in changes}
        return notices.format_operation_notice(action, [c for c in effect.changes if c.key in keys])

    return ThreadUpdate(old, new, format_notice=format_notice)


def iter_overwritten_threads(
    locked: LockedWorkspace, plan: Plan, action: str, updated_names: Collection[str]
) -> Iterator[ThreadUpdate]:
    """Yield a notice for each thread, not in `updated_names`, whose edits `plan` discards."""
    for name, changes in plan.foreign_changes.items():
        if name not in updated_names and name and (thread := locked.records.threads.get(name)):
            thread = locked.refresh_thread(thread)
            yield create_notice_update(thread, thread, action, changes)


def _build_preview(
    history: HistoryReader, operation: PreparedOperation, options: RestoreOptions
) -> Result:
    plan = operation.plan
    changes = plan.changes
    if options.detail:
        changes = add_data_diffs(history, changes, operation.current, plan)
    effect = Effect(changes, plan.unrestorable)
    stale_cells, _ = find_stale_cells(history, operation, effect)
    result = build_result(operation, effect, stale_cells, done=False)
    return replace(result, token=_compute_token(history, operation))


def _compute_token(history: HistoryReader, operation: PreparedOperation) -> str:
    """Return a digest of the heads of the restored threads, followed by the token of the plan."""
    threads = history.records.threads.get_all().values() if operation.everything else ()
    heads = [thread.head for thread in (operation.thread, *threads)]
    branches = operation.seq, heads, operation.reverses and operation.reverses.tips
    digest = xxh3_64_hexdigest(ascii(branches).encode())
    return f"{digest}{_TOKEN_SEPARATOR}{operation.plan.token}"


def _check_token(
    operation: PreparedOperation, options: RestoreOptions, token: str, *, was_running: bool
) -> None:
    """Raise `StalePlanError` if a turn began, or a listed unit changed, since the preview."""
    if options.token is None:
        return
    plan = operation.plan
    branch_digest, _, plan_token = options.token.partition(_TOKEN_SEPARATOR)
    overwrites = options.choices or options.hunk_texts or options.conflicts == "overwrite"
    # No preview can list what a running turn does until it stops, and all of that has to go.
    ignores_plan = not options.code or (was_running and not (overwrites or operation.is_exact))
    if branch_digest != token.partition(_TOKEN_SEPARATOR)[0] or not (
        ignores_plan or plan_token in (plan.token, plan.token_before_interrupt)
    ):
        raise StalePlanError(RestoreCode.STALE_PREVIEW())
