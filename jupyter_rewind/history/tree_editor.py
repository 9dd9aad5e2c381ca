"""Deriving trees in memory, for plans that must write nothing to the store."""

from collections.abc import Callable
from typing import cast

from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.storage.chunk_store import ChunkStore, Ref, compute_ref
from jupyter_rewind.storage.tree import EntryKind, TreeBuilder, TreeEntry, TreeStore, join_path


class _ChunkOverlay:
    """The `get` and `put` of a `ChunkStore`, with new chunks kept in memory."""

    def __init__(self, store: ChunkStore) -> None:
        self._store = store
        self._chunks: dict[Ref, bytes] = {}

    def put(self, data: bytes, kind: str) -> Ref:
        ref = compute_ref(data, kind)
        self._chunks[ref] = data
        return ref

    def get(self, ref: Ref) -> bytes:
        return self._chunks.get(ref) or self._store.get(ref)


class ScratchObjects(ObjectStore):
    """A view of `objects` that also has the trees of its `TreeEditor`s, in memory only."""

    def __init__(self, objects: ObjectStore) -> None:
        vars(self).update(vars(objects))
        if not isinstance(objects, ScratchObjects):
            self.tree_chunks = cast(ChunkStore, _ChunkOverlay(objects.store))
            self.trees = TreeStore(self.tree_chunks)


class _Directory:
    def __init__(self, mode: int, *, is_explicit: bool) -> None:
        self.builder = TreeBuilder()
        self.mode = mode
        self.is_explicit = is_explicit
        """If false, it exists only while it has entries."""
        self.children: dict[str, _Directory] = {}
        self.stale_names: set[str] = set()


class TreeEditor:
    """A mutable copy of the tree `root`. An edit and a `save` cost only what they change."""

    def __init__(
        self, objects: ScratchObjects, root: Ref, get_mode: Callable[[str], int] = lambda _: 0o755
    ) -> None:
        """`get_mode` returns the mode of a missing parent directory."""
        self._objects, self._get_mode = objects, get_mode
        self._root = _Directory(0, is_explicit=True)
        self._root.builder.entries.update(objects.trees.get_entries(root))

    def set_entry(self, path: str, entry: TreeEntry | None) -> None:
        """Set or remove `path`. A directory's entries stay, and keep a removed one in the tree."""
        *parent_names, name = path.split("/")
        parent, parent_path = self._root, ""
        for parent_name in parent_names:
            parent_path = join_path(parent_path, parent_name)
            parent = self._open_directory(parent, parent_name, parent_path)
        old = parent.builder.entries.get(name)
        if is_directory(entry) or (not entry and (name in parent.children or is_directory(old))):
            directory = self._open_directory(parent, name, path)
            directory.is_explicit = bool(entry)
            directory.mode = entry.mode if entry else directory.mode
        else:
            parent.children.pop(name, None)
            parent.stale_names.discard(name)
            parent.builder.put(name, entry)

    def save(self) -> Ref:
        """Return the ref of the tree as it is now."""
        return self._save_directory(self._root)

    def _open_directory(self, parent: _Directory, name: str, path: str) -> _Directory:
        if name not in parent.children:
            entry = parent.builder.entries.get(name)
            if entry and is_directory(entry):
                directory = _Directory(entry.mode, is_explicit=True)
                directory.builder.entries.update(self._objects.trees.get_entries(entry.ref))
            else:
                directory = _Directory(self._get_mode(path), is_explicit=False)
            parent.children[name] = directory
        parent.stale_names.add(name)
        return parent.children[name]

    def _save_directory(self, directory: _Directory) -> Ref:
        for name in directory.stale_names:
            child = directory.children[name]
            entry = TreeEntry(EntryKind.DIRECTORY, child.mode, 0, self._save_directory(child))
            exists = child.is_explicit or child.builder.entries
            directory.builder.put(name, entry if exists else None)
        directory.stale_names.clear()
        return directory.builder.save(self._objects.tree_chunks)


def is_directory(entry: TreeEntry | None) -> bool:
    """Return whether `entry` is a directory."""
    return entry is not None and entry.kind == EntryKind.DIRECTORY
