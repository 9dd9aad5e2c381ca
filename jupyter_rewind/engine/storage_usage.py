"""Measuring what takes the space in a store."""

from collections import Counter
from itertools import islice

from jupyter_rewind.api.storage_usage import StorageUsage, UsageItem, UsageKind
from jupyter_rewind.engine.gc_roots import iter_conversation_roots, mark_root
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.history.reachability import ReachabilityMarker
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import EntryKind

_MAX_ITEM_COUNT = 10

type _ItemKey = tuple[UsageKind, str, str | None]
"""A kind, a path and a variable's name."""


def measure_storage_usage(history: HistoryReader) -> StorageUsage:
    """Return the store's size by kind, and its largest files and variables. Takes no lock."""
    meter = _UsageMeter(history)
    for snapshot in history.records.snapshots.get_all().values():
        meter.add_snapshot(snapshot)
    meter.add_conversations()
    bytes_by_kind = dict.fromkeys(UsageKind, 0)
    for (kind, _, _), size in meter.sizes.items():
        bytes_by_kind[kind] += size
    other_bytes = history.store.get_total_size() - meter.sizes.total()
    bytes_by_kind[UsageKind.OTHER] = max(0, other_bytes)
    items = (
        UsageItem(path, size, name)
        for (_, path, name), size in meter.sizes.most_common()
        if path and size
    )
    return StorageUsage(bytes_by_kind, tuple(islice(items, _MAX_ITEM_COUNT)))


class _UsageMeter:
    """Counts each chunk for the first item that references it."""

    def __init__(self, history: HistoryReader) -> None:
        self._history = history
        self._new_refs: list[Ref] = []
        self._marker = ReachabilityMarker(history.objects, history.records, self._visit_chunk)
        self._previous_tree: Ref | None = None
        self._seen_groups: set[str] = set()
        self.sizes: Counter[_ItemKey] = Counter()

    def add_snapshot(self, snapshot: Snapshot) -> None:
        entries = self._history.objects.trees.diff(self._previous_tree, snapshot.files)
        files = [(path, new.ref) for path, _, new in entries if new and new.kind == EntryKind.FILE]
        self._previous_tree = snapshot.files
        for path, ref in (*files, *snapshot.tabs.items()):
            self._marker.mark_content(ref)
            kind = UsageKind.NOTEBOOKS if is_notebook(path) else UsageKind.FILES
            self._count_new_chunks((kind, path, None))
        for path, namespace in self._history.namespaces.get_namespaces(snapshot).items():
            for name, variable in namespace.variables.items():
                if variable.group and variable.group not in self._seen_groups:
                    self._seen_groups.add(variable.group)
                    for ref in namespace.groups.get(variable.group, ()):
                        self._marker.mark_content(ref)
                    self._count_new_chunks((UsageKind.VARIABLES, path, name))

    def add_conversations(self) -> None:
        for root in iter_conversation_roots(self._history.records):
            mark_root(self._marker, root)
        self._count_new_chunks((UsageKind.CONVERSATIONS, "", None))

    def _visit_chunk(self, ref: Ref) -> bool:
        self._new_refs.append(ref)
        return True

    def _count_new_chunks(self, key: _ItemKey) -> None:
        if self._new_refs:
            self.sizes[key] += self._history.store.get_stored_size(self._new_refs, with_rows=False)
            self._new_refs = []
