"""Measuring what a deletion of records would free."""

from collections.abc import Callable
from contextlib import suppress

from jupyter_rewind.engine.gc_roots import iter_gc_roots, mark_root
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.history.reachability import ReachabilityMarker
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.database import Rollback


def measure_deletion(workspace: Workspace, delete: Callable[[LockedWorkspace], None]) -> int:
    """Call `delete` in a transaction that is rolled back, and return the bytes that it frees."""
    reachable = _find_reachable_refs(workspace)
    with workspace.lock() as locked, suppress(Rollback), locked.store.transaction():
        delete(locked)
        freed_bytes = locked.store.get_stored_size(reachable - _find_reachable_refs(locked))
        raise Rollback
    return freed_bytes


def _find_reachable_refs(history: HistoryReader) -> set[Ref]:
    marker = ReachabilityMarker(history.objects, history.records)
    for root in iter_gc_roots(history.records):
        mark_root(marker, root)
    return set(marker.marked)
