"""The only module that changes or deletes a stored snapshot."""

from collections.abc import Callable, Iterable
from copy import replace

from jupyter_rewind.history.record_store import RecordStore
from jupyter_rewind.history.records import Attribution, Snapshot


def rewrite_snapshots(
    records: RecordStore,
    snapshots: Iterable[Snapshot],
    transform: Callable[[Snapshot], Snapshot | None],
) -> None:
    """Replace each snapshot by `transform(snapshot)`, in order, or delete it if that is None."""
    for snapshot in snapshots:
        rewritten = transform(snapshot)
        if rewritten is None:
            delete_snapshot(records, snapshot.id)
        elif rewritten != snapshot:
            records.snapshots.put(snapshot.id, rewritten)


def rewrite_attributions(
    records: RecordStore,
    snapshots: Iterable[Snapshot],
    transform: Callable[[Attribution], Attribution],
) -> None:
    """Replace the attribution of each snapshot by `transform(attribution)`."""
    rewrite_snapshots(
        records, snapshots, lambda old: replace(old, attribution=transform(old.attribution))
    )


def delete_snapshot(records: RecordStore, snapshot_id: int) -> None:
    """Delete a snapshot and its list of namespaces."""
    records.snapshots.delete(snapshot_id)
    records.namespaces.delete(snapshot_id)
