"""Immutable workspace states, and the version of a path in one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.notebook.outline import Outline, is_notebook
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import EntryKind, TreeEntry

type TreeChange = tuple[str, TreeEntry | None, TreeEntry | None]
"""A path with its old and new entry, as `TreeStore.diff` yields it."""


@dataclass(frozen=True)
class State:
    """The content of a snapshot, without its time and attribution. Keys are notebook paths."""

    files: Ref
    tabs: Mapping[str, Ref] = field(default_factory=dict)
    namespaces: Mapping[str, Namespace] = field(default_factory=dict)


class PathVersion(NamedTuple):
    """A path's entry on disk and, for an open notebook, the content of its tab."""

    entry: TreeEntry | None
    tab_ref: Ref | None

    @property
    def disk_ref(self) -> Ref | None:
        """The content of the file, if the path is a regular file."""
        return self.entry.ref if self.entry and self.entry.kind == EntryKind.FILE else None

    @property
    def displayed_ref(self) -> Ref | None:
        """The content of the tab if one is open, else that of the file."""
        return self.disk_ref and (self.tab_ref or self.disk_ref)


def get_path_version(objects: ObjectStore, state: State | Snapshot, path: str) -> PathVersion:
    """Return the version of `path` in `state`."""
    return PathVersion(objects.trees.find_entry(state.files, path), state.tabs.get(path))


def read_outline(objects: ObjectStore, path: str, ref: Ref | None) -> Outline | None:
    """Return the outline of `ref`, or None unless `path` is a notebook and `ref` parses."""
    return objects.get_outline(ref) if ref and is_notebook(path) else None


def read_displayed_outline(
    objects: ObjectStore, state: State | Snapshot, path: str
) -> Outline | None:
    """Return the outline of the tab or file that `state` has for the notebook `path`."""
    return read_outline(objects, path, get_path_version(objects, state, path).displayed_ref)


def find_changed_paths(
    objects: ObjectStore,
    before: State | Snapshot,
    after: State | Snapshot,
    changes: Iterable[TreeChange] | None = None,
) -> dict[str, tuple[PathVersion, PathVersion]]:
    """Return both versions of each path whose entry or tab differs.

    `changes` is the diff of the two trees, if the caller has it.
    """
    if changes is None:
        changes = objects.trees.diff(before.files, after.files)
    changed = {
        path: (PathVersion(old, before.tabs.get(path)), PathVersion(new, after.tabs.get(path)))
        for path, old, new in changes
    }
    for path in (before.tabs.keys() | after.tabs.keys()) - changed.keys():
        if before.tabs.get(path) != after.tabs.get(path):
            version = get_path_version(objects, before, path)
            changed[path] = version, version._replace(tab_ref=after.tabs.get(path))
    return changed
