"""The records that keep chunks alive. Garbage collection, forget and verify share them."""

from collections.abc import Iterator

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.reachability import ReachabilityMarker
from jupyter_rewind.history.record_store import RecordReader
from jupyter_rewind.history.records import Checkpoint, Snapshot, Thread

type GcRoot = Snapshot | Checkpoint | Thread
type DamagedPart = str | Diagnostic
"""A path, or a description of a part that has none."""


def iter_gc_roots(records: RecordReader) -> Iterator[GcRoot]:
    """Yield every snapshot, then every checkpoint, then every thread."""
    yield from records.snapshots.get_all().values()
    yield from iter_conversation_roots(records)


def iter_conversation_roots(records: RecordReader) -> Iterator[Checkpoint | Thread]:
    """Yield the roots that reference a conversation."""
    yield from records.checkpoints.get_all().values()
    yield from records.threads.get_all().values()


def mark_root(marker: ReachabilityMarker, root: GcRoot) -> list[DamagedPart]:
    """Mark the chunks that `root` references, and return its damaged parts."""
    match root:
        case Snapshot():
            return list(marker.mark_snapshot(root))
        case Checkpoint():
            return list(marker.mark_checkpoint(root))
        case Thread():
            return list(marker.mark_content(root.conversation)) if root.conversation else []
