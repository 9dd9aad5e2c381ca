"""Adding the snapshots of a bundle to a workspace.

They go before the workspace's oldest snapshot, so no range of existing snapshots contains one, and
no existing edit changes its author. In order:

1. an empty snapshot, the state of a path that the workspace does not have;
2. the bundle's snapshots;
3. a *bridge*, recorded as a restore by the imported thread. It leads to the workspace's oldest
   state for each path that is absent there, or has a version which the bundle has too.

A restore of an imported checkpoint then writes those paths without a conflict. What else the
workspace has is its user's.
"""

import stat
from collections import defaultdict
from collections.abc import Mapping
from copy import replace

from jupyter_rewind.diagnostics.bundles import DefectCode
from jupyter_rewind.engine.bundles.archive import ArchiveReader, InvalidBundleError, quote_text
from jupyter_rewind.engine.bundles.content_import import ContentImporter
from jupyter_rewind.engine.bundles.manifest import (
    BundleEntry,
    BundleSnapshot,
    translate_attribution,
)
from jupyter_rewind.engine.bundles.paths import is_safe_link, is_safe_path
from jupyter_rewind.engine.bundles.tree_import import MutableTree
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.history.records import Attribution, RestoreRecord, Snapshot
from jupyter_rewind.history.skipped_entries import SKIP_REASONS, create_skipped_entry
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import EntryKind, TreeEntry, join_path

_MAX_LINK_BYTES = 4096


class SnapshotImporter:
    """Stores the snapshots of `archive` below `directory`, and before the snapshot `oldest`."""

    def __init__(
        self,
        locked: LockedWorkspace,
        archive: ArchiveReader,
        contents: ContentImporter,
        oldest: Snapshot,
        directory: str,
    ) -> None:
        self._locked, self._archive, self._contents = locked, archive, contents
        self._oldest, self._directory = oldest, directory
        self._tree = MutableTree(locked.store)
        self._versions: dict[str, set[tuple[EntryKind, Ref]]] = defaultdict(set)
        """By bundle path, each version that it had."""
        # An id is also read as a time, so it keeps its value where the order allows.
        self._ids: list[int] = []
        next_id = oldest.id - 1
        for index, snapshot in reversed(list(enumerate(archive.manifest.snapshots))):
            next_id = min(max(snapshot.time, oldest.id // 2 + index), next_id - 1)
            self._ids.append(next_id)
        self._ids.reverse()
        self.bridge_id = self._ids[-1] + 1

    def get_snapshot_id(self, index: int) -> int:
        """Return the id of the bundle's snapshot `index`."""
        if not 0 <= index < len(self._ids):
            raise InvalidBundleError(DefectCode.BROKEN_REFERENCE(kind="snapshot"))
        return self._ids[index]

    def store_snapshots(self, thread: str, seqs: Mapping[int, int]) -> None:
        """Store all snapshots, with the thread's new name and the new seq of each old one."""
        manifest = self._archive.manifest
        empty_id = self._ids[0] - 1
        self._put_snapshot(Snapshot(empty_id, self._apply_changes({}), base=self._directory))
        for snapshot_id, snapshot in zip(self._ids, manifest.snapshots, strict=True):
            attribution = translate_attribution(
                snapshot.attribution,
                threads=(manifest.thread, thread),
                project=self._directory,
                seqs=seqs,
                translate_path=self._translate_path,
                translate_snapshot=self.get_snapshot_id,
            )
            if attribution.restore and attribution.restore.target > snapshot_id:
                raise InvalidBundleError(DefectCode.BROKEN_REFERENCE(kind="snapshot"))
            self._store_snapshot(snapshot_id, snapshot, attribution)
            self._contents.check_quota()
        self._store_bridge(thread, empty_id, manifest.snapshots[-1])

    def _store_snapshot(
        self, snapshot_id: int, snapshot: BundleSnapshot, attribution: Attribution
    ) -> None:
        records, contents = self._locked.records, self._contents
        changes = {
            path: self._import_entry(path, entry) for path, entry in snapshot.changes.items()
        }
        base = self._translate_path(snapshot.base) if snapshot.base else self._directory
        stored = Snapshot(
            snapshot_id,
            self._apply_changes(changes),
            {
                self._translate_path(path): contents.store_tab(i)
                for path, i in snapshot.tabs.items()
            },
            tuple(map(self._translate_path, snapshot.namespaces)),
            attribution=attribution,
            base=base,
        )
        self._put_snapshot(stored)
        if snapshot.namespaces:
            refs = map(contents.store_namespace, snapshot.namespaces.values())
            records.namespaces.put(snapshot_id, list(refs))

    def _import_entry(self, path: str, entry: BundleEntry | None) -> TreeEntry | None:
        self._translate_path(path)
        if not entry:
            return None
        versions = self._versions[path]
        if entry.kind == EntryKind.SKIPPED:
            if entry.reason not in SKIP_REASONS:
                raise InvalidBundleError(DefectCode.RECORD_MALFORMED(kind="skipped path"))
            return create_skipped_entry(entry.reason, "")
        if entry.kind == EntryKind.DIRECTORY:
            stored = TreeEntry(entry.kind, entry.mode | stat.S_IRWXU, 0, "")
        elif entry.kind == EntryKind.SYMLINK:
            target = self._archive.read_content(entry.content, _MAX_LINK_BYTES)
            if not is_safe_link(path, target):
                raise InvalidBundleError(DefectCode.UNSAFE_LINK(path=quote_text(path)))
            stored = TreeEntry(entry.kind, 0, len(target), self._locked.store.put(target))
        else:
            ref = self._contents.store_file(entry.content, is_notebook(path))
            size = self._archive.get_content_size(entry.content)
            stored = TreeEntry(entry.kind, entry.mode | stat.S_IRUSR, size, ref)
        versions.add(_get_version(stored))
        # Permissions other than the executable bit are those of the other machine's umask.
        local = self._find_local_entry(path)
        if local and local.kind == stored.kind and not (local.mode ^ stored.mode) & stat.S_IXUSR:
            return stored._replace(mode=local.mode)
        return stored._replace(mode=stored.mode & ~stat.S_IWOTH)

    def _store_bridge(self, thread: str, empty_id: int, last: BundleSnapshot) -> None:
        changes: dict[str, TreeEntry | None] = {}
        for path, versions in self._versions.items():
            local = self._find_local_entry(path)
            if not local or _get_version(local) in versions:
                changes[path] = local
        written = {*changes, *last.tabs, *last.namespaces}
        paths = frozenset(join_path(self._directory, path) for path in written)
        attribution = Attribution(restore=RestoreRecord(thread, empty_id, paths))
        files = self._apply_changes(changes)
        bridge = Snapshot(self.bridge_id, files, attribution=attribution, base=self._directory)
        self._put_snapshot(bridge)

    def _put_snapshot(self, snapshot: Snapshot) -> None:
        # With other heads, git would be taken for the author of all that the workspace has.
        self._locked.records.snapshots.put(snapshot.id, replace(snapshot, heads=self._oldest.heads))

    def _apply_changes(self, changes: Mapping[str, TreeEntry | None]) -> Ref:
        """Return the workspace's tree, which has only `directory`."""
        ref = self._tree.apply_changes(changes)
        if not self._directory:
            return ref
        local = self._find_local_entry("")
        mode = local.mode if local and local.kind == EntryKind.DIRECTORY else 0o755
        entry = TreeEntry(EntryKind.DIRECTORY, mode, 0, ref)
        return self._locked.objects.trees.replace_entry(None, self._directory, entry)

    def _find_local_entry(self, path: str) -> TreeEntry | None:
        trees = self._locked.objects.trees
        return trees.find_entry(self._oldest.files, join_path(self._directory, path))

    def _translate_path(self, path: str) -> str:
        """Return the workspace path of a bundle's `path`, or raise `InvalidBundleError`."""
        if not is_safe_path(path):
            raise InvalidBundleError(DefectCode.UNSAFE_PATH(path=quote_text(path)))
        return join_path(self._directory, path)


def _get_version(entry: TreeEntry) -> tuple[EntryKind, Ref]:
    return entry.kind, "" if entry.kind == EntryKind.DIRECTORY else entry.ref
