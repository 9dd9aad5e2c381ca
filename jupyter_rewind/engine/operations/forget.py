"""Permanently erasing a checkpoint, a thread or a path from the history."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import replace
from pathlib import Path

from jupyter_rewind.api.requests import ForgetRequest
from jupyter_rewind.api.results import CollectionResult
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.diagnostics.operations import ForgetCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations import gc
from jupyter_rewind.engine.operations.access import stop_threads
from jupyter_rewind.engine.operations.forget_messages import (
    add_summary_ids,
    erase_messages,
    find_own_message_ids,
    find_turn_message_ids,
    list_threads_with_messages,
    refresh_threads,
)
from jupyter_rewind.engine.operations.forget_paths import PathEraser, is_path_stored
from jupyter_rewind.engine.operations.forget_preview import measure_deletion
from jupyter_rewind.engine.operations.residual_copies import ResidualCopyFinder
from jupyter_rewind.engine.operations.run_retention import forget_runs
from jupyter_rewind.engine.related_stores import (
    collect_message_ids,
    list_related_roots,
    open_related_workspace,
    recover_workspaces,
)
from jupyter_rewind.engine.revisions import resolve_revision
from jupyter_rewind.engine.threads import find_thread, normalize_path
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.records import Checkpoint, CheckpointKind
from jupyter_rewind.storage.chunk_store import Ref


def forget_history(workspace: Workspace, request: ForgetRequest) -> CollectionResult:
    """Erase the target here, in overlapping workspaces and in forks, and report what remains."""
    request = _resolve_request(workspace, request)
    store, records, roots = workspace.store, workspace.records, list_related_roots(workspace)
    if not request.dry_run:
        recover_workspaces(workspace, roots)
    initial_size, initial_seqs = store.get_total_size(), records.checkpoints.get_all().keys()
    checkpoints = _list_target_checkpoints(workspace, request)
    finder = ResidualCopyFinder(workspace, request, checkpoints)
    if request.path is not None:
        result = _forget_path(workspace, request.path, roots, dry_run=request.dry_run)
    elif request.dry_run:
        result = _preview_checkpoints(workspace, request, checkpoints, roots)
    else:
        result = CollectionResult(0, 0, _forget_checkpoints(workspace, request, checkpoints, roots))
    notes = *result.diagnostics, *finder.iter_notes()
    if request.dry_run:
        return replace(result, diagnostics=notes)
    seqs = tuple(sorted(initial_seqs - records.checkpoints.get_all().keys()))
    return CollectionResult(
        len(seqs), max(0, initial_size - store.get_total_size()), notes, seqs=seqs
    )


def _resolve_request(history: HistoryReader, request: ForgetRequest) -> ForgetRequest:
    """Return `request` with exactly one target: a seq, a thread or a normalized path."""
    if isinstance(request.seq, str):
        seq = resolve_revision(history, request.seq, request.thread, request.notebook).seq
        # Beside `last`, a thread only says whose turn that is.
        request = replace(
            request, seq=seq, thread=request.thread if request.seq.isdigit() else None
        )
    if [request.seq, request.thread, request.path].count(None) != 2:
        raise UsageError(ForgetCode.ONE_TARGET_REQUIRED())
    if request.path is None:
        return request
    if not (path := normalize_path(request.path, history.root)):
        raise UsageError(ForgetCode.PATH_IS_ROOT())
    if not is_path_stored(history, path):
        raise RewindError(ForgetCode.PATH_NOT_STORED(path=path))
    return replace(request, path=path)


def _list_target_checkpoints(history: HistoryReader, request: ForgetRequest) -> list[Checkpoint]:
    if request.seq is not None:
        return [resolve_revision(history, request.seq)]
    if request.thread is not None and not history.records.threads.get(request.thread):
        raise RewindError(ForgetCode.UNKNOWN_THREAD(thread=request.thread))
    return _list_thread_checkpoints(history, request.thread)


def _forget_path(
    workspace: Workspace, path: str, roots: Sequence[Path], *, dry_run: bool
) -> CollectionResult:
    """Return the notes, and for a dry run the bytes that it would free."""

    def erase_paths(
        target: Workspace, paths: Collection[str], refs: Iterable[Ref]
    ) -> tuple[PathEraser, int]:
        with target.lock() as locked:
            eraser = PathEraser(locked, paths, refs)
            if dry_run:
                return eraser, measure_deletion(target, eraser.erase_paths)
            with locked.store.transaction():
                eraser.erase_paths(locked)
        if paths or eraser.other_paths:
            gc.reclaim_space(target, wipe=True)
        return eraser, 0

    own, freed_bytes = erase_paths(workspace, [path], ())
    notes = [] if dry_run else [ForgetCode.PATH_FORGOTTEN(path=path)]
    if own.other_paths:
        notes.append(ForgetCode.OTHER_NAMES_INCLUDED(paths=format_list(sorted(own.other_paths))))
    copies = sorted(own.edited_copies)
    for root in roots:
        with open_related_workspace(workspace, root) as related:
            paths = _translate_path(workspace.root / path, related)
            eraser, _ = erase_paths(related, paths, own.content_refs)
            if paths or eraser.other_paths:
                notes.append(_describe_workspace(root, dry_run=dry_run))
            copies += (str(root / copy) for copy in sorted(eraser.edited_copies))
    if copies:
        notes.append(ForgetCode.COPY_AT_PATHS(paths=format_list(copies)))
    return CollectionResult(0, freed_bytes, tuple(notes), dry_run)


def _translate_path(location: Path, related: HistoryReader) -> set[str]:
    """Return the stored paths of `related` that are `location`, or lie directly below it."""
    if related.root.is_relative_to(location):
        snapshots = related.records.snapshots.get_all().values()
        return {name for s in snapshots for name in related.objects.trees.get_entries(s.files)}
    if not location.is_relative_to(related.root):
        return set()
    path = location.relative_to(related.root).as_posix()
    return {path} if is_path_stored(related, path) else set()


def _describe_workspace(root: Path, *, dry_run: bool) -> Diagnostic:
    return (ForgetCode.WORKSPACE_TO_ERASE if dry_run else ForgetCode.WORKSPACE_ERASED)(root=root)


def _preview_checkpoints(
    workspace: Workspace,
    request: ForgetRequest,
    checkpoints: Sequence[Checkpoint],
    roots: Sequence[Path],
) -> CollectionResult:
    """Return what `request` would remove. It stops no turn, and writes no chat."""
    seqs, notes = {checkpoint.seq for checkpoint in checkpoints}, []
    if request.seq is not None:
        seqs |= _find_step_seqs(workspace, checkpoints[0])
    ids = _find_message_ids(workspace, request)
    if names := [n for n in _list_affected_threads(workspace, request) if n != request.thread]:
        notes.append(ForgetCode.MESSAGES_TO_REMOVE(threads=format_list(names)))
    for root in roots:
        with open_related_workspace(workspace, root) as related:
            if any(_iter_related_requests(related, request, checkpoints, ids)):
                notes.append(_describe_workspace(root, dry_run=True))

    def delete_records(locked: LockedWorkspace) -> None:
        _drop_checkpoints(locked, seqs)
        if request.thread is not None:
            locked.records.threads.delete(request.thread)

    freed_bytes = measure_deletion(workspace, delete_records)
    return CollectionResult(len(seqs), freed_bytes, tuple(notes), True, tuple(sorted(seqs)))


def _forget_checkpoints(
    workspace: Workspace,
    request: ForgetRequest,
    checkpoints: Sequence[Checkpoint],
    roots: Sequence[Path],
) -> tuple[Diagnostic, ...]:
    ids, notes = _forget_in_store(workspace, request), {}
    for root in roots:
        with open_related_workspace(workspace, root) as related:
            for translated in _iter_related_requests(related, request, checkpoints, ids):
                ids |= _forget_in_store(related, translated, ids)
                notes[root] = _describe_workspace(root, dry_run=False)
    return tuple(notes.values())


def _iter_related_requests(
    related: HistoryReader, request: ForgetRequest, checkpoints: Iterable[Checkpoint], ids: set[str]
) -> Iterator[ForgetRequest]:
    """Yield the requests that erase the copies in `related` of `checkpoints` and messages `ids`."""
    # Adoption renumbers a checkpoint, but keeps its snapshot id and time.
    identities = {(checkpoint.snapshot, checkpoint.time) for checkpoint in checkpoints}
    yield from {
        replace(request, seq=copy.seq) if request.seq else replace(request, thread=copy.thread)
        for copy in related.records.checkpoints.get_all().values()
        if (copy.snapshot, copy.time) in identities
    }
    if any(ids & other for other in collect_message_ids(related.records, related.objects).values()):
        yield ForgetRequest(confirm=request.confirm)


def _forget_in_store(
    workspace: Workspace, request: ForgetRequest, copied_ids: Collection[str] = ()
) -> set[str]:
    """Erase the target, if any, and the messages `copied_ids`. Return all erased message ids."""
    target = None if request.seq is None else resolve_revision(workspace, request.seq)
    source = target.thread if target else request.thread
    names = {*filter(None, [source]), *_list_affected_threads(workspace, request, copied_ids)}
    with stop_threads(workspace, names, confirm=request.confirm) as (locked, _):
        records, threads = locked.records, refresh_threads(locked, names)
        with locked.store.transaction():
            for name in names & threads.keys():
                records.threads.put(name, threads[name])
        ids = {*copied_ids, *_find_message_ids(locked, request)}
        ids = add_summary_ids(locked, ids, threads, source) if ids else ids
        # The chat of a thread that is forgotten whole is the user's file, and stays.
        threads.pop(request.thread or "", None)
        with erase_messages(locked, threads, ids, target):
            if target:
                _drop_checkpoints(locked, {target.seq, *_find_step_seqs(locked, target)})
            elif source is not None:
                _drop_checkpoints(locked, {c.seq for c in _list_thread_checkpoints(locked, source)})
                records.threads.delete(source)
    gc.reclaim_space(workspace, wipe=True)
    return ids


def _find_message_ids(history: HistoryReader, request: ForgetRequest) -> set[str]:
    """Return the ids of the messages that the target of `request` added."""
    if request.seq is None:
        return set() if request.thread is None else find_own_message_ids(history, request.thread)
    turn = resolve_revision(history, request.seq)
    if turn.kind != CheckpointKind.TURN:
        return set()
    return find_turn_message_ids(history, turn, find_thread(history, turn.thread))


def _list_affected_threads(
    history: HistoryReader, request: ForgetRequest, copied_ids: Collection[str] = ()
) -> list[str]:
    """Return the thread of a turn, and those with one of the target's messages or `copied_ids`."""
    ids, names = {*copied_ids, *_find_message_ids(history, request)}, []
    turn = None if request.seq is None else resolve_revision(history, request.seq)
    if turn and turn.kind == CheckpointKind.TURN:
        names.append(turn.thread)
    return list(dict.fromkeys([*names, *list_threads_with_messages(history, ids)]))


def _list_thread_checkpoints(history: HistoryReader, thread: str | None) -> list[Checkpoint]:
    return [c for c in history.records.checkpoints.get_all().values() if c.thread == thread]


def _find_step_seqs(history: HistoryReader, turn: Checkpoint) -> set[int]:
    later = history.records.checkpoints.get_range(turn.seq + 1, MAX_KEY)
    return {c.seq for c in later if c.kind == CheckpointKind.STEP and c.parent == turn.seq}


def _drop_checkpoints(locked: LockedWorkspace, seqs: Collection[int]) -> None:
    """Drop `seqs`, and the user's cell runs between each of them and the next checkpoint."""
    checkpoints = locked.records.checkpoints.get_all()
    kept_ids = sorted({MAX_KEY, *(c.snapshot for seq, c in checkpoints.items() if seq not in seqs)})
    id_ranges = {
        range(c.snapshot, kept_ids[bisect_right(kept_ids, c.end or c.snapshot)])
        for seq, c in checkpoints.items()
        if seq in seqs
    }
    # A run's snapshots would keep what a turn printed or wrote.
    forget_runs(locked, lambda snapshot_id: any(snapshot_id in ids for ids in id_ranges))
    gc.drop_checkpoints(locked, seqs)
