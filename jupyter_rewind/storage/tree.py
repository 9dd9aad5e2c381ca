"""Directories as a hash tree, so that storing and comparing them scales with the changes."""

import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

import msgspec

from jupyter_rewind.storage.chunk_store import ChunkStore, Ref

FANOUT_KIND = "f"
_LEAF_KIND = "t"
_MAX_LEAF_ENTRIES = 128
_BUCKET_COUNT = 128
# The codec of `os.fsencode`, which saves a function call for each name.
_NAME_CODEC = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()


class EntryKind(StrEnum):
    """The type of a tree entry. The values are stored."""

    FILE = "file"
    SYMLINK = "link"
    DIRECTORY = "folder"
    SKIPPED = "skipped"


class TreeEntry(NamedTuple):
    """One name's value in a directory node."""

    kind: EntryKind
    mode: int
    size: int
    ref: str
    """The ref of the content, symlink target or subtree; if skipped, the reason and identity."""


_get_name = itemgetter(0)
_encode_leaf = msgspec.msgpack.Encoder().encode
_decode_leaf = msgspec.msgpack.Decoder(list[tuple[bytes, TreeEntry]]).decode


def join_path(directory: str, name: str) -> str:
    """Join two relative POSIX paths, either of which may be empty."""
    return f"{directory}/{name}" if directory and name else directory or name


def is_within(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or below it. The empty path is the root."""
    return not directory or path == directory or path.startswith(directory + "/")


def list_ancestors(path: str) -> list[str]:
    """Return the parent directories of `path`, nearest first, without the root."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts) - 1, 0, -1)]


def _get_bucket_index(name: str) -> int:
    return zlib.crc32(name.encode(*_NAME_CODEC)) % _BUCKET_COUNT


class TreeBuilder:
    """A mutable directory. A large one is stored in hash buckets, saved only when changed."""

    def __init__(self) -> None:
        self.entries: dict[str, TreeEntry] = {}
        self._buckets: list[set[str]] = []
        self._bucket_refs: dict[int, Ref] = {}

    def put(self, name: str, entry: TreeEntry | None) -> bool:
        """Set `name` to `entry`, or remove it if None. Return whether that changed anything."""
        if self.entries.get(name) == entry:
            return False
        if entry:
            self.entries[name] = entry
        else:
            del self.entries[name]
        if self._buckets:
            index = _get_bucket_index(name)
            (self._buckets[index].add if entry else self._buckets[index].discard)(name)
            self._bucket_refs.pop(index, None)
        return True

    def save(self, store: ChunkStore) -> Ref:
        """Store the directory node, and return its ref."""

        def save_leaf(names: Iterable[str]) -> Ref:
            entries, (encoding, errors) = self.entries, _NAME_CODEC
            rows = [(name.encode(encoding, errors), entries[name]) for name in names]
            rows.sort(key=_get_name)
            return store.put(_encode_leaf(rows), _LEAF_KIND)

        if len(self.entries) <= _MAX_LEAF_ENTRIES:
            return save_leaf(self.entries)
        if not self._buckets:
            self._buckets = [set() for _ in range(_BUCKET_COUNT)]
            for name in self.entries:
                self._buckets[_get_bucket_index(name)].add(name)
        for index, names in enumerate(self._buckets):
            if index not in self._bucket_refs:
                self._bucket_refs[index] = save_leaf(names)
        refs = (self._bucket_refs[index] for index in range(_BUCKET_COUNT))
        return store.put(" ".join(refs).encode(), FANOUT_KIND)


class TreeStore:
    """Cached access to stored trees."""

    def __init__(self, store: ChunkStore) -> None:
        self._store = store
        self.get_leaf = lru_cache(512)(self._load_leaf)
        self.get_buckets = lru_cache(64)(self._load_buckets)

    def get_entries(self, ref: Ref) -> Mapping[str, TreeEntry]:
        """Return the entries of the directory node `ref`, by name."""
        if ref[0] != FANOUT_KIND:
            return self.get_leaf(ref)
        leaves = map(self.get_leaf, self.get_buckets(ref))
        return {name: entry for leaf in leaves for name, entry in leaf.items()}

    def find_entry(self, root: Ref, path: str) -> TreeEntry | None:
        """Return the entry at `path` under `root`, or None."""
        entry: TreeEntry | None = TreeEntry(EntryKind.DIRECTORY, 0, 0, root)
        for name in filter(None, path.split("/")):
            if not entry or entry.kind != EntryKind.DIRECTORY:
                return None
            ref = entry.ref
            if ref[0] == FANOUT_KIND:
                ref = self.get_buckets(ref)[_get_bucket_index(name)]
            entry = self.get_leaf(ref).get(name)
        return entry

    def diff(
        self, old: Ref | None, new: Ref | None, directory: str = ""
    ) -> Iterator[tuple[str, TreeEntry | None, TreeEntry | None]]:
        """Yield each path whose entry differs, with its old and new entries, parents first."""
        if old == new:
            return
        if old and new and old[0] == new[0] == FANOUT_KIND:
            for pair in zip(self.get_buckets(old), self.get_buckets(new), strict=True):
                yield from self.diff(*pair, directory)
            return
        before, after = (self.get_entries(ref) if ref else {} for ref in (old, new))
        for name in sorted(before.keys() | after.keys()):
            old_entry, new_entry = before.get(name), after.get(name)
            if old_entry != new_entry:
                path = join_path(directory, name)
                yield path, old_entry, new_entry
                yield from self.diff(_get_subtree_ref(old_entry), _get_subtree_ref(new_entry), path)

    def walk(self, root: Ref) -> Iterator[tuple[str, TreeEntry]]:
        """Yield each path under `root` with its entry, parents first."""
        return ((path, entry) for path, _, entry in self.diff(None, root) if entry)

    def replace_entry(self, root: Ref | None, path: str, entry: TreeEntry | None) -> Ref:
        """Return a copy of `root` with `entry` at `path`, creating any missing parents."""
        builder = TreeBuilder()
        builder.entries.update(self.get_entries(root) if root else {})
        name, _, rest = path.partition("/")
        if rest:
            parent = builder.entries.get(name)
            subtree = self.replace_entry(_get_subtree_ref(parent), rest, entry)
            entry = TreeEntry(EntryKind.DIRECTORY, parent.mode if parent else 0o755, 0, subtree)
        builder.put(name, entry)
        return builder.save(self._store)

    def _load_leaf(self, ref: Ref) -> dict[str, TreeEntry]:
        rows = _decode_leaf(self._store.get(ref))
        return {name.decode(*_NAME_CODEC): entry for name, entry in rows}

    def _load_buckets(self, ref: Ref) -> list[Ref]:
        return self._store.get(ref).decode().split()


def _get_subtree_ref(entry: TreeEntry | None) -> Ref | None:
    return entry.ref if entry and entry.kind == EntryKind.DIRECTORY else None
