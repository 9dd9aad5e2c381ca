"""Garbage collection: expiring checkpoints, evicting to meet the quota, and sweeping chunks."""

import threading
import time
from collections.abc import Collection, Container, Iterable, Mapping, Set
from contextlib import suppress
from copy import replace

from jupyter_rewind.api.requests import CollectRequest
from jupyter_rewind.api.results import CollectionResult
from jupyter_rewind.diagnostics.retention import RetentionCode
from jupyter_rewind.engine.gc_roots import iter_gc_roots, mark_root
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.run_retention import (
    evict_runs,
    expire_runs,
    list_run_snapshot_ids,
)
from jupyter_rewind.engine.related_stores import expire_stores
from jupyter_rewind.engine.snapshots.rewriter import rewrite_snapshots
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.change_index import ChangeIndex
from jupyter_rewind.history.reachability import ReachabilityMarker
from jupyter_rewind.history.record_store import RecordReader, RecordStore
from jupyter_rewind.history.records import Attribution, Checkpoint, CheckpointKind, Snapshot
from jupyter_rewind.history.retention import (
    iter_expired_seqs,
    merge_attributions,
    sort_for_eviction,
)
from jupyter_rewind.history.run_records import RUN_COUNTER
from jupyter_rewind.history.undo_stack import find_stack_tips, prune_stacks
from jupyter_rewind.storage.chunk_store import KERNEL_KINDS, Ref
from jupyter_rewind.storage.database import Rollback
from jupyter_rewind.storage.sweep import (
    find_sparse_packs,
    iter_all_refs,
    rewrite_pack,
    sweep_chunks,
)

WIPE_PENDING_COUNTER = "unwiped"
"""The counter that is set from the start of a `forget` until its bytes are erased."""
_COLLECTED_RUN_COUNTER = "collected_run"
_SECONDS_PER_DAY = 86400
# Fractions of the store's ceiling. Collection starts above the high one and evicts down to the
# low one, which leaves space for the largest file that a turn is likely to write.
_HIGH_WATERMARK, _LOW_WATERMARK = 0.65, 0.55
_MIN_GROWTH_FACTOR = 1.05
_MAX_PACK_GARBAGE_RATIO = 0.1
_PROTECTED_NAMESPACE_COUNT = 4
_gc_lock = threading.Lock()


def is_gc_due(history: HistoryReader) -> bool:
    """Return whether the store is filling up, was last collected a day ago, or awaits a wipe."""
    records, counters, quota = history.records, history.records.counters, history.quota
    grown_size = (counters.get("size") or 0) * _MIN_GROWTH_FACTOR
    is_full = quota.used_bytes > max(quota.ceiling_bytes * _HIGH_WATERMARK, grown_size)
    first_record = records.checkpoints.get_first() or records.runs.get_first()
    last_time = counters.get("collected") or getattr(first_record, "time", None)
    is_overdue = last_time and time.time() - last_time > _SECONDS_PER_DAY
    # A run past `max_runs` is deleted at once, but its snapshots only by a collection.
    new_run_count = (counters.get(RUN_COUNTER) or 0) - (counters.get(_COLLECTED_RUN_COUNTER) or 0)
    has_expired_runs = new_run_count > 2 * history.settings.max_runs
    return bool(is_full or is_overdue or has_expired_runs or counters.get(WIPE_PENDING_COUNTER))


def collect_garbage(workspace: Workspace, request: CollectRequest) -> CollectionResult:
    """Drop expired history, evict more if the quota requires it, and reclaim the space."""
    if request.older_than is not None and not request.older_than >= 0:
        raise UsageError(RetentionCode.AGE_INVALID(value=request.older_than))
    store, records, quota = workspace.store, workspace.records, workspace.quota
    with _gc_lock:
        if request.dry_run:
            return _preview_collection(workspace, request.older_than)
        initial_size, initial_seqs = store.get_total_size(), records.checkpoints.get_all().keys()
        with workspace.lock() as locked:
            _drop_expired(locked, request.older_than)
        reclaim_space(workspace)
        while _needs_eviction(workspace, quota.used_bytes):
            with workspace.lock() as locked, store.transaction():
                if not _evict_batch(locked):
                    break
            reclaim_space(workspace)
        expire_stores(workspace, _get_cutoff_time(workspace))
        with workspace.lock() as locked, store.transaction():
            locked.records.counters.put("collected", int(time.time()))
            locked.records.counters.put(
                _COLLECTED_RUN_COUNTER, records.counters.get(RUN_COUNTER) or 0
            )
            locked.records.counters.put("size", store.get_total_size())
        # A wipe needs free space, so it comes last.
        if records.counters.get(WIPE_PENDING_COUNTER):
            reclaim_space(workspace, wipe=True)
        freed_bytes = max(0, initial_size - store.get_total_size())
        # Queries work without the index, so a full disk does not fail the collection.
        with suppress(RewindError, OSError):
            ChangeIndex(workspace.objects).add_all_snapshots(records.snapshots)
        return _build_result(records, initial_seqs, freed_bytes)


def drop_checkpoints(locked: LockedWorkspace, seqs: Collection[int]) -> None:
    """Delete checkpoints and their unreferenced snapshots, and reparent their children."""
    records = locked.records

    def find_kept_ancestor(seq: int | None) -> int | None:
        ancestors = records.iter_ancestors(seq, checkpoints)
        return next((ancestor.seq for ancestor in ancestors if ancestor.seq not in seqs), None)

    with locked.store.transaction():
        checkpoints = records.checkpoints.get_all()
        for seq, checkpoint in checkpoints.items():
            if seq in seqs:
                records.delete_checkpoint(seq)
            elif checkpoint.parent in seqs:
                records.update_checkpoint(seq, parent=find_kept_ancestor(checkpoint.parent))
        kept_threads = {c.thread for seq, c in checkpoints.items() if seq not in seqs}
        for name, thread in records.threads.get_all().items():
            if name not in kept_threads and thread.updated < _get_cutoff_time(locked):
                records.threads.delete(name)
                continue
            head = find_kept_ancestor(thread.head) if thread.head in seqs else thread.head
            if (pruned := replace(prune_stacks(thread, checkpoints, seqs), head=head)) != thread:
                records.threads.put(name, pruned)
        _drop_unreferenced_snapshots(records)


def reclaim_space(workspace: Workspace, *, wipe: bool = False) -> None:
    """Delete unreachable chunks. With `wipe`, also erase their bytes from packs and the index."""
    store, marker = workspace.store, ReachabilityMarker(workspace.objects, workspace.records)
    # The first pass does most of the marking without blocking prompts; the second, what they add.
    for root in iter_gc_roots(workspace.records):
        mark_root(marker, root)
    with workspace.lock() as locked, store.transaction():
        sweep_unreachable(locked, marker)
    for pack in find_sparse_packs(store, 0 if wipe else _MAX_PACK_GARBAGE_RATIO):
        with workspace.lock():
            rewrite_pack(store, pack)
    store.database.vacuum(rebuild=wipe)
    if wipe:
        with workspace.lock() as locked:
            locked.records.counters.delete(WIPE_PENDING_COUNTER)
    workspace.quota.measure_usage()


def sweep_unreachable(
    locked: LockedWorkspace, marker: ReachabilityMarker | None = None, *, keeps_pending: bool = True
) -> None:
    """Delete the chunks that no record needs. Requires a transaction.

    A kernel's chunks are stored shortly before the namespace that references them, so with
    `keeps_pending` they stay during a capture.
    """
    marked = _mark_reachable(locked, marker or ReachabilityMarker(locked.objects, locked.records))
    locked.recorder.caches.delete("stamps")
    kept_kinds = KERNEL_KINDS if keeps_pending and locked.namespaces.has_pending else ""
    sweep_chunks(locked.store, marked, kept_kinds)
    locked.recorder.save_stat_cache(anyway=True)


def select_namespaces_to_evict(
    snapshot_ids: Iterable[int], checkpoints: Iterable[Checkpoint], protected_seqs: Collection[int]
) -> list[int]:
    """Return the older half of `snapshot_ids`, sparing the newest, pinned and protected ones."""
    protected = (c for c in checkpoints if c.pinned or c.seq in protected_seqs)
    protected_ids = {snapshot_id for c in protected for snapshot_id in (c.snapshot, c.end)}
    candidates = [i for i in snapshot_ids if i not in protected_ids][:-_PROTECTED_NAMESPACE_COUNT]
    return candidates[: len(candidates) // 2 + 1]


def select_checkpoints_to_evict(
    checkpoints: Mapping[int, Checkpoint], protected_seqs: Collection[int]
) -> set[int]:
    """Return the older half of the steps, else the oldest quarter of the rest, never the newest."""
    seqs = sort_for_eviction(checkpoints.values(), {*protected_seqs, max(checkpoints, default=0)})
    steps = [seq for seq in seqs if checkpoints[seq].kind == CheckpointKind.STEP]
    return set(steps[: len(steps) // 2 + 1] or seqs[: len(seqs) // 4 + 1])


def _build_result(
    records: RecordReader, initial_seqs: Set[int], freed_bytes: int
) -> CollectionResult:
    seqs = tuple(sorted(initial_seqs - records.checkpoints.get_all().keys()))
    return CollectionResult(len(seqs), freed_bytes, seqs=seqs)


def _drop_expired(locked: LockedWorkspace, older_than: float | None) -> None:
    """Drop what the retention settings allow, and what is over `older_than` seconds old."""
    checkpoints = locked.records.checkpoints.get_all().values()
    protected_seqs = _get_protected_seqs(locked.records)
    cutoff_time = _get_cutoff_time(locked)
    stack_tips = find_stack_tips(locked.records.threads.get_all().values())
    recent_tips = {c.seq for c in checkpoints if c.seq in stack_tips and c.time >= cutoff_time}
    expired = iter_expired_seqs(
        checkpoints,
        protected_seqs | recent_tips,
        max_count=locked.settings.max_checkpoints,
        cutoff_time=cutoff_time,
    )
    age_cutoff_time = 0 if older_than is None else time.time() - older_than
    old = (checkpoint for checkpoint in checkpoints if checkpoint.time < age_cutoff_time)
    with locked.store.transaction():
        expire_runs(locked.records, max(age_cutoff_time, cutoff_time))
        drop_checkpoints(locked, {*expired, *sort_for_eviction(old, protected_seqs)})


def _preview_collection(workspace: Workspace, older_than: float | None) -> CollectionResult:
    """Delete the records that a collection would, in a transaction that is rolled back."""
    store, records, quota = workspace.store, workspace.records, workspace.quota
    with workspace.lock() as locked, suppress(Rollback), store.transaction():
        initial_seqs = records.checkpoints.get_all().keys()
        _drop_expired(locked, older_than)
        while True:
            marked = _mark_reachable(locked, ReachabilityMarker(locked.objects, records))
            freed_bytes = store.get_stored_size(r for r in iter_all_refs(store) if r not in marked)
            if not (
                _needs_eviction(locked, quota.used_bytes - freed_bytes) and _evict_batch(locked)
            ):
                break
        result = replace(_build_result(records, initial_seqs, freed_bytes), dry_run=True)
        raise Rollback
    return result


def _mark_reachable(locked: LockedWorkspace, marker: ReachabilityMarker) -> Container[Ref]:
    """Return the chunks that are in use, and delete what was derived from the others."""
    for root in iter_gc_roots(locked.records):
        mark_root(marker, root)
    for notebook_ref, outline_ref in locked.objects.outlines.get_all().items():
        if notebook_ref not in marker.marked:
            locked.objects.outlines.delete(notebook_ref)
        elif outline_ref[0] != "!":
            marker.mark_content(outline_ref)
    ChangeIndex(locked.objects).delete_unreachable(marker.marked)
    return marker.marked


def _get_cutoff_time(history: HistoryReader) -> float:
    return time.time() - float(history.settings.max_days) * _SECONDS_PER_DAY


def _get_protected_seqs(records: RecordReader) -> set[int]:
    """Return the checkpoints that the next `undo` or `redo`, or a running turn, needs."""
    tips = find_stack_tips(records.threads.get_all().values(), depth=1)
    return {*tips, *(turn.seq for turn in records.running_turns.get_all().values())}


def _needs_eviction(history: HistoryReader, used_bytes: int) -> bool:
    """Return whether `used_bytes` is too much, unless current and pinned files take most of it."""
    records, quota = history.records, history.quota
    if used_bytes <= quota.ceiling_bytes * _LOW_WATERMARK:
        return False
    marker = ReachabilityMarker(history.objects, records)
    pinned_ids = {c.snapshot for c in records.checkpoints.get_all().values() if c.pinned}
    for snapshot_id in {*pinned_ids, records.snapshots.get_last_key() or 0}:
        if snapshot := records.snapshots.get(snapshot_id):
            mark_root(marker, snapshot)
    fixed_bytes = history.store.get_stored_size(marker.marked)
    minimum_gain = max((quota.ceiling_bytes - fixed_bytes) / 2, quota.quota_bytes / 20)
    return used_bytes - fixed_bytes > minimum_gain


def _evict_batch(locked: LockedWorkspace) -> bool:
    """Evict some runs, else some namespaces, else some checkpoints. Return whether any was."""
    records = locked.records
    if evict_runs(records):
        _drop_unreferenced_snapshots(records)
        return True
    checkpoints, protected = records.checkpoints.get_all(), _get_protected_seqs(records)
    if snapshot_ids := select_namespaces_to_evict(
        records.namespaces.get_all(), checkpoints.values(), protected
    ):
        for snapshot_id in snapshot_ids:
            records.namespaces.delete(snapshot_id)
        return True
    seqs = select_checkpoints_to_evict(checkpoints, protected)
    drop_checkpoints(locked, seqs)
    return bool(seqs)


def _drop_unreferenced_snapshots(records: RecordStore) -> None:
    """Merge the attribution of each dropped snapshot into the next one with the same base."""
    referenced = {i for c in records.checkpoints.get_all().values() for i in (c.snapshot, c.end)}
    referenced |= {turn.last_snapshot_id for turn in records.running_turns.get_all().values()}
    referenced |= {records.snapshots.get_last_key(), *list_run_snapshot_ids(records)}
    pending_by_base: dict[str, Attribution] = {}

    def compact_snapshot(snapshot: Snapshot) -> Snapshot | None:
        if pending := pending_by_base.pop(snapshot.base, None):
            attribution = merge_attributions(pending, snapshot.attribution)
            snapshot = replace(snapshot, attribution=attribution)
        if snapshot.id in referenced:
            return snapshot
        pending_by_base[snapshot.base] = snapshot.attribution
        return None

    rewrite_snapshots(records, records.snapshots.get_all().values(), compact_snapshot)
