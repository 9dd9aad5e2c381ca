"""Marking the chunks that records refer to, for collection and verification."""

from collections.abc import Callable, Iterable, Iterator

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.history import StoredObjectCode
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.record_store import RecordReader
from jupyter_rewind.history.records import Checkpoint, Snapshot
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import FANOUT_KIND, EntryKind, join_path


class ReachabilityMarker:
    """Visits each chunk once, and reports what depends on a chunk that fails `is_intact`."""

    def __init__(
        self,
        objects: ObjectStore,
        records: RecordReader,
        is_intact: Callable[[Ref], bool] = lambda _: True,
    ) -> None:
        self._objects, self._records, self._is_intact = objects, records, is_intact
        self.marked: dict[Ref, tuple[str, ...]] = {}
        """For each chunk, the damaged paths below it, with "" for its own content."""
        self._namespace_damage: dict[Ref, bool] = {}

    def mark_snapshot(self, snapshot: Snapshot) -> Iterator[str | Diagnostic]:
        """Mark the chunks of `snapshot`, and yield each damaged path or other object."""
        yield from (path or StoredObjectCode.FILE_TREE() for path in self.mark_tree(snapshot.files))
        for path, tab_ref in snapshot.tabs.items():
            if self.mark_content(tab_ref):
                yield StoredObjectCode.TAB(path=path)
        refs = self._records.namespaces.get(snapshot.id) or ()
        for path, ref in zip(snapshot.kernels, refs, strict=False):
            if ref and self._mark_namespace(ref):
                yield StoredObjectCode.NAMESPACE(path=path)

    def mark_checkpoint(self, checkpoint: Checkpoint) -> Iterator[Diagnostic]:
        """Mark the chunks of `checkpoint`, apart from its snapshot, and yield damaged objects."""
        refs = {
            StoredObjectCode.CONVERSATION: checkpoint.conversation,
            StoredObjectCode.PROMPT: checkpoint.text,
            StoredObjectCode.SEARCH_TEXT: checkpoint.words,
        }
        return (code() for code, ref in refs.items() if ref and self.mark_content(ref))

    def mark_content(self, ref: Ref) -> tuple[str, ...]:
        """Mark the chunks of one content. Return `("",)` if it is damaged, and else `()`."""
        return self._mark_once(ref, self._mark_children)

    def mark_tree(self, ref: Ref) -> tuple[str, ...]:
        """Mark the chunks of a tree, and return its damaged paths."""
        return self._mark_once(ref, self._mark_entries)

    def _mark_children(self, ref: Ref) -> Iterable[str]:
        return {
            p
            for child in self._objects.contents.get_children(ref)
            for p in self.mark_content(child)
        }

    def _mark_entries(self, ref: Ref) -> Iterator[str]:
        if ref[0] == FANOUT_KIND:
            for bucket in self._objects.trees.get_buckets(ref):
                yield from self.mark_tree(bucket)
            return
        for name, entry in self._objects.trees.get_leaf(ref).items():
            if entry.kind != EntryKind.SKIPPED:
                mark = self.mark_tree if entry.kind == EntryKind.DIRECTORY else self.mark_content
                yield from (join_path(name, path) for path in mark(entry.ref))

    def _mark_namespace(self, ref: Ref) -> bool:
        if ref not in self._namespace_damage:
            is_damaged = bool(self.mark_content(ref))
            groups = () if is_damaged else self._objects.get_namespace(ref).groups.values()
            damaged_refs = [
                chunk for chunks in groups for chunk in chunks if self.mark_content(chunk)
            ]
            self._namespace_damage[ref] = is_damaged or bool(damaged_refs)
        return self._namespace_damage[ref]

    def _mark_once(self, ref: Ref, mark: Callable[[Ref], Iterable[str]]) -> tuple[str, ...]:
        if ref not in self.marked:
            try:
                self.marked[ref] = tuple(mark(ref)) if self._is_intact(ref) else ("",)
            except DamagedError:
                self.marked[ref] = ("",)
        return self.marked[ref]
