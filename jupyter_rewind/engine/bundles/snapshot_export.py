"""Converting snapshots to those of a bundle."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from copy import replace
from dataclasses import dataclass
from itertools import accumulate

from jupyter_rewind.engine.bundles.content_export import ContentExporter
from jupyter_rewind.engine.bundles.manifest import (
    BundleEntry,
    BundleSnapshot,
    translate_attribution,
)
from jupyter_rewind.engine.bundles.paths import (
    BUNDLE_SUFFIX,
    get_default_skip_reason,
    is_safe_link,
    is_safe_path,
)
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.records import Checkpoint, Snapshot
from jupyter_rewind.history.skipped_entries import get_skip_reason
from jupyter_rewind.kernel import process_state
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.record_codec import encode_record
from jupyter_rewind.storage.tree import EntryKind, TreeEntry, is_within, list_ancestors

_UNEXPORTED_ENTRY = BundleEntry(EntryKind.SKIPPED, reason="unexported")
_MACHINE_STATE_NAMES = (process_state.DIRECTORY, process_state.PATH, process_state.ENVIRONMENT)


@dataclass(frozen=True)
class ExportScope:
    """What an export covers. Paths are relative to the workspace."""

    directory: str
    excluded_paths: tuple[str, ...]
    has_variables: bool

    def to_bundle_path(self, path: str) -> str | None:
        """Return `path` relative to `directory`, or None if it is not below that."""
        if path == self.directory or not is_within(path, self.directory):
            return None
        return path[len(self.directory) + bool(self.directory) :]

    def is_excluded(self, path: str) -> bool:
        """Return whether the content at `path` is left out."""
        return any(is_within(path, excluded) for excluded in self.excluded_paths)

    def translate_path(self, path: str) -> str | None:
        """Return the bundle path of `path`, or None if its content is not exported."""
        bundle_path = None if self.is_excluded(path) else self.to_bundle_path(path)
        return bundle_path if bundle_path and is_safe_path(bundle_path) else None


class SnapshotExporter:
    """Exports snapshots in chronological order, each as the changes since the previous one."""

    def __init__(
        self,
        history: HistoryReader,
        contents: ContentExporter,
        scope: ExportScope,
        thread: str,
        checkpoints: Mapping[int, Checkpoint],
        get_snapshot_index: Callable[[int], int],
    ) -> None:
        self._history, self._contents, self._scope = history, contents, scope
        self._thread, self._checkpoints, self._get_snapshot_index = (
            thread,
            checkpoints,
            get_snapshot_index,
        )
        self._seqs = {seq: seq for seq in checkpoints}
        snapshot_ids = accumulate((c.snapshot for c in checkpoints.values()), max)
        self._latest_snapshots = list(zip(snapshot_ids, checkpoints, strict=True))
        """For each seq, the newest snapshot of the checkpoints up to it."""
        self._previous_tree: Ref | None = None
        self._entries: dict[str, BundleEntry] = {}
        self.omitted_links: dict[str, None] = {}

    def export_snapshot(self, snapshot: Snapshot) -> BundleSnapshot:
        """Write the contents of `snapshot`, and return its record."""
        scope, when = self._scope, self._describe_time(snapshot)
        changes = self._export_changes(snapshot, when)
        tabs = {
            bundle_path: self._contents.add_stored_content(ref, path, when)
            for path, ref in snapshot.tabs.items()
            if (bundle_path := scope.translate_path(path))
        }
        namespaces = {
            bundle_path: self._export_namespace(namespace, path, when)
            for path, namespace in self._history.namespaces.get_namespaces(snapshot).items()
            if (bundle_path := scope.translate_path(path))
        }
        attribution = translate_attribution(
            snapshot.attribution,
            threads=(self._thread, self._thread),
            project="",
            seqs=self._seqs,
            translate_path=scope.translate_path,
            translate_snapshot=self._get_snapshot_index,
        )
        for event in attribution.edit_events:
            # The user may have typed it and an agent replaced it, with no snapshot in between.
            self._contents.search_text(
                encode_record(event.text), event.path, f"{event.path} {when}"
            )
        base = scope.to_bundle_path(snapshot.base) or ""
        return BundleSnapshot(snapshot.id, changes, tabs, namespaces, attribution, base)

    def _describe_time(self, snapshot: Snapshot) -> str:
        """Return a phrase that names the first turn or checkpoint which has `snapshot`."""
        for turn in snapshot.attribution.turns:
            if turn.seq in self._checkpoints:
                return f"after turn {turn.seq}"
        index = bisect_left(self._latest_snapshots, (snapshot.id, 0))
        later = self._latest_snapshots[index : index + 1]
        return f"at checkpoint {later[0][1]}" if later else "after the last checkpoint"

    def _export_changes(self, snapshot: Snapshot, when: str) -> dict[str, BundleEntry | None]:
        trees, directory = self._history.objects.trees, self._scope.directory
        root = trees.find_entry(snapshot.files, directory)
        tree = root.ref if root and root.kind == EntryKind.DIRECTORY else None
        changes: dict[str, BundleEntry | None] = {}
        for path, _, stored in trees.diff(self._previous_tree, tree, directory):
            bundle_path = self._scope.to_bundle_path(path) or ""
            entry = stored and self._export_entry(path, bundle_path, stored, when)
            if entry != self._entries.get(bundle_path):
                changes[bundle_path] = entry
                if entry:
                    self._entries[bundle_path] = entry
                else:
                    del self._entries[bundle_path]
        self._previous_tree = tree
        return changes

    def _export_entry(
        self, path: str, bundle_path: str, entry: TreeEntry, when: str
    ) -> BundleEntry | None:
        parent = self._entries.get(bundle_path.rpartition("/")[0])
        if "/" in bundle_path and not (parent and parent.kind == EntryKind.DIRECTORY):
            return None
        if not is_safe_path(bundle_path):
            return None
        if reason := get_skip_reason(entry):
            return BundleEntry(EntryKind.SKIPPED, reason=reason)
        is_bundle = entry.kind == EntryKind.FILE and path.endswith(BUNDLE_SUFFIX)
        if is_bundle or self._scope.is_excluded(path):
            return _UNEXPORTED_ENTRY
        if entry.kind == EntryKind.DIRECTORY:
            return BundleEntry(entry.kind, entry.mode & 0o777)
        if entry.kind == EntryKind.SYMLINK:
            if not is_safe_link(bundle_path, self._history.objects.contents.get(entry.ref)):
                self.omitted_links[path] = None
                return _UNEXPORTED_ENTRY
        elif _has_credential_name(path):
            self._contents.add_location(path, f"{path} {when}")
        content = self._contents.add_stored_content(entry.ref, path, when)
        return BundleEntry(entry.kind, entry.mode & 0o777, content)

    def _export_namespace(self, namespace: Namespace, path: str, when: str) -> int | None:
        if namespace.missing or not self._scope.has_variables:
            return None
        variables = {n: v for n, v in namespace.variables.items() if n not in _MACHINE_STATE_NAMES}
        groups: dict[str, tuple[str, ...]] = {}
        for name, variable in variables.items():
            if variable.group and variable.group not in groups:
                refs = groups[variable.group] = namespace.groups[variable.group]
                location = f"the variable {name} of {path}"
                self._contents.add_variable_chunks(variable.group, refs, location, when)
        record = encode_record(
            replace(namespace.strip_machine_state(), variables=variables, groups=groups)
        )
        return self._contents.add_record(record, f"a variable of {path}")


def _has_credential_name(path: str) -> bool:
    """Return whether only a `!` pattern in a `.rewindignore` can have included `path`."""
    reasons = [
        get_default_skip_reason(parent, is_directory=True) for parent in list_ancestors(path)
    ]
    return "credential" in (*reasons, get_default_skip_reason(path, is_directory=False))
