"""Access to the stores of the user's other workspaces."""

import shutil
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from jupyter_rewind.engine.gc_roots import iter_conversation_roots
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.store_locator import MISSING_ROOT_MARKER, iter_stores
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.record_store import RecordReader, RecordStore
from jupyter_rewind.history.records import Checkpoint
from jupyter_rewind.storage.chunk_store import ChunkStore

_FORK_COUNTER_PREFIX = "fork "
# An agent that numbers its messages gives unrelated ones the same id.
_MIN_UNIQUE_ID_LENGTH = 16


@contextmanager
def open_related_workspace(history: HistoryReader, root: Path) -> Iterator[Workspace]:
    """Open the workspace at `root` with the settings of `history`, and replay its journal."""
    with closing(Workspace(root, history.settings, watch=False)) as workspace:
        if workspace.records.journal.count_records():
            with workspace.lock():
                pass
        yield workspace


def recover_workspaces(history: HistoryReader, roots: Iterable[Path]) -> None:
    """Finish an interrupted restore in each of `roots`, before a snapshot records half of it."""
    for root in roots:
        # A store that cannot be opened raises later, after this one has been erased.
        with suppress(RewindError, OSError), open_related_workspace(history, root):
            pass


def generate_fork_link() -> str:
    """Return the name of a counter that relates a fork's store to its source, if both have it."""
    return f"{_FORK_COUNTER_PREFIX}{uuid.uuid4().hex}"


def list_related_roots(history: HistoryReader) -> list[Path]:
    """Return the roots of the workspaces that enclose this one, are nested in it, or are forks.

    Stores are forks of each other if a fork link or a common message joins them, even indirectly.
    """
    roots = {root for _, root in iter_stores(history.settings.stores_directory)} - {history.root}
    related = {r for r in roots if r.is_relative_to(history.root) or r in history.root.parents}
    links = _collect_links(history.records, history.objects) if roots - related else set()
    links_by_root = _read_other_stores(history, _collect_links) if links else {}
    while forks := [root for root, other in links_by_root.items() if links & other]:
        related.update(forks)
        links.update(*map(links_by_root.pop, forks))
    return sorted(related)


def expire_stores(history: HistoryReader, cutoff_time: float) -> None:
    """Delete each store without pins that has had no root and no use since `cutoff_time`."""
    for directory, root in iter_stores(history.settings.stores_directory):
        marker = directory / MISSING_ROOT_MARKER
        if root.exists():
            marker.unlink(missing_ok=True)
        elif not marker.exists():
            # The root may only have been renamed, or be on a disk that is not mounted.
            marker.touch()
        elif max(path.stat().st_mtime for path in directory.iterdir()) < cutoff_time:
            with suppress(RewindError):
                # Not opened as a workspace, which would reset the marker.
                with closing(ChunkStore(directory, network=history.is_network)) as store:
                    checkpoints = RecordStore(store).checkpoints.get_all().values()
                if not any(checkpoint.pinned for checkpoint in checkpoints):
                    shutil.rmtree(directory)


def collect_related_message_ids(history: HistoryReader) -> dict[Path, dict[str, set[str]]]:
    """Return `collect_message_ids` of every other readable store, by its root."""
    return _read_other_stores(history, collect_message_ids)


def collect_message_ids(records: RecordReader, objects: ObjectStore) -> dict[str, set[str]]:
    """Return the ids of the messages that each thread has, or can be restored to."""
    refs = {
        (root.thread if isinstance(root, Checkpoint) else root.name, root.conversation)
        for root in iter_conversation_roots(records)
    }
    ids_by_thread: dict[str, set[str]] = defaultdict(set)
    for thread, ref in refs:
        ids_by_thread[thread] |= objects.get_conversation(ref).get_message_ids()
    return ids_by_thread


def _collect_links(records: RecordReader, objects: ObjectStore) -> set[str]:
    counters = {
        name for name in records.counters.get_all() if name.startswith(_FORK_COUNTER_PREFIX)
    }
    ids = set().union(*collect_message_ids(records, objects).values())
    return counters | {i for i in ids if len(i) >= _MIN_UNIQUE_ID_LENGTH}


def _read_other_stores[T](
    history: HistoryReader, read: Callable[[RecordReader, ObjectStore], T]
) -> dict[Path, T]:
    """Return the result of `read` for every other readable store, by its root."""
    results = {}
    for directory, root in iter_stores(history.settings.stores_directory):
        if root != history.root:
            with (
                suppress(RewindError),
                closing(ChunkStore(directory, network=history.is_network)) as store,
            ):
                results[root] = read(RecordStore(store), ObjectStore(store))
    return results
