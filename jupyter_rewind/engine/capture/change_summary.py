"""Recording what a turn or a step changed, for lists and for search."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.state import get_path_version
from jupyter_rewind.merge.changes import Change, ChangeKind, format_change_summary
from jupyter_rewind.notebook.outline import is_notebook
lazy from jupyter_rewind.engine.diffs import diff_snapshots
lazy from jupyter_rewind.history.change_index import ChangeIndex
lazy from jupyter_rewind.merge.file_diff import read_version_text

MAX_PATH_COUNT = 50
_MAX_SEARCHED_FILE_COUNT = 20
_MAX_SEARCH_TEXT_LENGTH = 100_000


def record_change_summary(history: HistoryReader, seq: int, before: Snapshot | None = None) -> None:
    """Record what turn `seq` changed or, given the snapshot `before` it, step `seq`."""
    checkpoint, snapshots = history.records.checkpoints.get(seq), history.records.snapshots
    if not checkpoint:
        return
    snapshot = snapshots.get(checkpoint.snapshot)
    old, new = (before, snapshot) if before else (snapshot, snapshots.get(checkpoint.end or 0))
    if not (old and new):
        return
    with history.store.transaction():
        changes = diff_snapshots(history, old, new).changes
        lines = dict.fromkeys(_iter_search_text(history.objects, changes, old, new))
        search_text = "\n".join(lines)[:_MAX_SEARCH_TEXT_LENGTH]
        # Notebooks first, since they decide which thread a notebook belongs to.
        paths = sorted({change.path for change in changes}, key=lambda p: (not is_notebook(p), p))
        history.annotations.set_change_summary(
            seq,
            format_change_summary(changes),
            paths[:MAX_PATH_COUNT],
            history.objects.put(search_text) if search_text else None,
        )
        ChangeIndex(history.objects).add_newest_snapshots(snapshots)


def record_turn_summary(history: HistoryReader, seq: int, end_id: int) -> None:
    """Record what turn `seq` changed, and again as each namespace of snapshot `end_id` arrives."""

    def update_summary() -> None:
        with suppress(RewindError):
            record_change_summary(history, seq)
            history.on_change()

    history.namespaces.add_capture_callback(end_id, update_summary)
    record_change_summary(history, seq)


def _iter_search_text(
    objects: ObjectStore, changes: Sequence[Change], old: Snapshot, new: Snapshot
) -> Iterator[str]:
    # Paths first, so that `forget` finds them even if the rest is truncated.
    yield from (change.path for change in changes)
    for change in changes:
        if change.kind == ChangeKind.CELL:
            yield from (change.old or "", change.new or "")
        elif change.kind == ChangeKind.VARIABLE:
            yield change.name
    paths = [change.path for change in changes if change.kind == ChangeKind.FILE]
    for path in paths[:_MAX_SEARCHED_FILE_COUNT]:
        versions = (get_path_version(objects, snapshot, path) for snapshot in (old, new))
        texts = (read_version_text(objects, path, version) or "" for version in versions)
        old_lines, new_lines = (set(text.splitlines()) for text in texts)
        yield from sorted(old_lines ^ new_lines)
