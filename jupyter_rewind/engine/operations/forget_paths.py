"""Removing a path from every snapshot, under all of its names."""

from collections.abc import Collection, Iterable, Sequence
from copy import replace
from itertools import pairwise, takewhile

from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations import gc
from jupyter_rewind.engine.operations.run_retention import forget_runs
from jupyter_rewind.engine.snapshots.rewriter import rewrite_snapshots
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.rename_detection import EntryChange, find_renames
from jupyter_rewind.history.skipped_entries import create_skipped_entry
from jupyter_rewind.history.state import read_outline
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import EntryKind, TreeEntry, list_ancestors
from jupyter_rewind.storage.tree_rewriter import TreeRewriter

_FORGOTTEN_ENTRY = create_skipped_entry("forgotten", "")
# Unrelated files that are smaller can be equal.
_MIN_COPY_BYTES = 8


def is_path_stored(history: HistoryReader, path: str) -> bool:
    """Return whether any snapshot has an entry for `path`."""
    snapshots = history.records.snapshots.get_all().values()
    return any(history.objects.trees.find_entry(snapshot.files, path) for snapshot in snapshots)


class PathEraser:
    """Finds the versions of `paths` under their earlier and later names, and their exact copies."""

    def __init__(
        self, history: HistoryReader, paths: Collection[str], content_refs: Iterable[Ref] = ()
    ) -> None:
        """`content_refs` are further contents to remove, which another store had under `paths`."""
        self._objects, self._paths = history.objects, frozenset(paths)
        self._snapshots = list(history.records.snapshots.get_all().values())
        self._names = {snapshot.id: set(paths) for snapshot in self._snapshots}
        """By snapshot id, `paths` and the other names that their files had then."""
        self._follow_renames(self._snapshots)
        self._follow_renames(self._snapshots[::-1])
        self._first_ids: dict[Ref, int] = {}
        """By content ref, the id of the first snapshot in which one of the files has it."""
        self._superseded_refs: set[Ref] = set()
        self._collect_versions()
        sources = self._find_copy_sources()
        self.content_refs = {*content_refs, *self._first_ids.keys() - sources.values()}
        self.other_paths: set[str] = set()
        """After `erase_paths`, the other names and the copies that it removed."""
        self.edited_copies = set(sources)
        """The files that stay, though they once equaled one that is removed."""

    def erase_paths(self, locked: LockedWorkspace) -> None:
        """Rewrite the snapshots, and the records that name a path. Requires a transaction."""
        records, trees = locked.records, self._objects.trees
        copies = TreeRewriter(locked.store, trees, self._erase_copy)
        previous_copies: set[str] = set()

        def redact_snapshot(snapshot: Snapshot) -> Snapshot:
            files, names = snapshot.files, self._names[snapshot.id]
            for name in sorted(names):
                if trees.find_entry(files, name):
                    files = trees.replace_entry(files, name, _FORGOTTEN_ENTRY)
            files, copied = copies.rewrite_tree(files)
            entries = (
                (path, trees.find_entry(files, path)) for path in previous_copies - {*copied}
            )
            self.edited_copies.update(p for p, e in entries if e and e.kind == EntryKind.FILE)
            previous_copies.clear()
            previous_copies.update(copied)
            self.other_paths.update(names - self._paths, copied)
            if refs := records.namespaces.get(snapshot.id):
                pairs = zip(snapshot.kernels, refs, strict=True)
                kept_refs = [None if _is_covered(path, names) else ref for path, ref in pairs]
                records.namespaces.put(snapshot.id, kept_refs)
            return _remove_tabs(replace(snapshot, files=files), {*names, *copied})

        rewrite_snapshots(records, self._snapshots, redact_snapshot)
        for path in self._paths:
            forget_runs(locked, lambda _: False, path)
        for notebook in records.stale_marks.get_all():
            if _is_covered(notebook, self._paths):
                records.stale_marks.delete(notebook)
        all_paths = {*self._paths, *self.other_paths}
        for checkpoint in records.checkpoints.get_all().values():
            words = self._objects.read_text(checkpoint.words) if checkpoint.words else ""
            if any(_is_covered(line, all_paths) for line in words.split("\n")):
                records.update_checkpoint(checkpoint.seq, words=None)
        if all_paths:
            records.counters.put(gc.WIPE_PENDING_COUNTER, 1)

    def _erase_copy(self, name: str, entry: TreeEntry) -> tuple[str, TreeEntry]:
        is_copy = entry.kind == EntryKind.FILE and entry.ref in self.content_refs
        return name, _FORGOTTEN_ENTRY if is_copy else entry

    def _follow_renames(self, snapshots: Sequence[Snapshot]) -> None:
        """Carry each other name to the next of `snapshots`, for as long as its file exists."""
        find_entry, names = self._objects.trees.find_entry, set(self._paths)
        for before, after in pairwise(snapshots):
            renamed = set()
            changed = (find_entry(before.files, n) != find_entry(after.files, n) for n in names)
            if before.base == after.base and any(changed):
                changes = self._objects.trees.diff(before.files, after.files)
                renames = find_renames(self._objects, changes)
                renamed = {new for old, new in renames.items() if _is_covered(old, names)}
                names -= renames.keys()
            names = {*self._paths, *(n for n in names | renamed if find_entry(after.files, n))}
            names = {n for n in names if names.isdisjoint(list_ancestors(n))}
            self._names[after.id] |= names

    def _collect_versions(self) -> None:
        """Collect the versions of the files that are removed, unless they are blank."""
        trees = self._objects.trees
        previous_entries: dict[str, TreeEntry] = {}
        for snapshot in self._snapshots:
            for name in self._names[snapshot.id]:
                previous, entry = previous_entries.get(name), trees.find_entry(snapshot.files, name)
                if not entry or entry == previous:
                    continue
                changes: Iterable[EntryChange] = [(name, previous, entry)]
                if entry.kind == EntryKind.DIRECTORY:
                    old_ref = previous.ref if previous and previous.kind == entry.kind else None
                    changes = trees.diff(old_ref, entry.ref)
                previous_entries[name] = entry
                for path, old, new in changes:
                    if new and self._has_content(path, new):
                        self._first_ids.setdefault(new.ref, snapshot.id)
                        if old and old.ref != new.ref:
                            self._superseded_refs.add(old.ref)

    def _find_copy_sources(self) -> dict[str, Ref]:
        """Return the existing files of which a removed one is an edited copy, with that version.

        Such a file, for example a template, is older than the removed one and not its other name.
        """
        trees, sources = self._objects.trees, {}
        first_ids = {ref: self._first_ids.get(ref, 0) for ref in self._superseded_refs}
        last_id, previous_ref = max(first_ids.values(), default=0), None
        for snapshot in takewhile(lambda snapshot: snapshot.id < last_id, self._snapshots):
            for path, _, entry in trees.diff(previous_ref, snapshot.files):
                if entry and snapshot.id < first_ids.get(entry.ref, 0):
                    sources[path] = entry.ref
            previous_ref = snapshot.files
        return {p: r for p, r in sources.items() if trees.find_entry(self._snapshots[-1].files, p)}

    def _has_content(self, path: str, entry: TreeEntry) -> bool:
        if entry.kind != EntryKind.FILE or entry.size < _MIN_COPY_BYTES:
            return False
        outline = read_outline(self._objects, path, entry.ref)
        return not outline or any(cell.text for cell in outline.cells)


def _is_covered(path: str, names: Collection[str]) -> bool:
    return any(name in names for name in (path, *list_ancestors(path)))


def _remove_tabs(snapshot: Snapshot, names: Collection[str]) -> Snapshot:
    """Return `snapshot` without the tabs of `names`, and without the edits of those tabs."""
    tabs = {path: ref for path, ref in snapshot.tabs.items() if not _is_covered(path, names)}
    events = tuple(e for e in snapshot.attribution.edit_events if not _is_covered(e.path, names))
    return replace(
        snapshot, tabs=tabs, attribution=replace(snapshot.attribution, edit_events=events)
    )
