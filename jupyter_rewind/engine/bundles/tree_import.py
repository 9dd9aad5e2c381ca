"""Building stored trees from the changes that a bundle lists."""

from collections.abc import Mapping

from jupyter_rewind.diagnostics.bundles import DefectCode
from jupyter_rewind.engine.bundles.archive import InvalidBundleError, quote_text
from jupyter_rewind.storage.chunk_store import ChunkStore, Ref
from jupyter_rewind.storage.tree import EntryKind, TreeBuilder, TreeEntry, list_ancestors


class MutableTree:
    """A tree that stores only the directories which a change affects."""

    def __init__(self, store: ChunkStore) -> None:
        self._store = store
        self._builders = {"": TreeBuilder()}
        self._root_ref = self._builders[""].save(store)

    def get_entry(self, path: str) -> TreeEntry | None:
        """Return the entry at `path`, or None."""
        parent, _, name = path.rpartition("/")
        return self._builders[parent].entries.get(name) if parent in self._builders else None

    def is_empty(self, directory: str) -> bool:
        """Return whether no entry is below `directory`."""
        return directory not in self._builders or not self._builders[directory].entries

    def apply_changes(self, changes: Mapping[str, TreeEntry | None]) -> Ref:
        """Set each path to its entry, and return the root's ref. A directory's ref is ignored.

        Raise `InvalidBundleError` if an entry is then below anything but a directory.
        """
        stale_directories = set()
        for path, entry in sorted(changes.items()):
            parent, _, name = path.rpartition("/")
            if entry and parent and not self.get_entry(parent):
                raise InvalidBundleError(DefectCode.TREE_INCONSISTENT(path=quote_text(parent)))
            if entry != self.get_entry(path):
                self._builders.setdefault(parent, TreeBuilder()).put(name, entry)
                stale_directories.update(["", path, *list_ancestors(path)])
        for path in sorted(stale_directories, key=len, reverse=True):
            entry, (parent, _, name) = self.get_entry(path), path.rpartition("/")
            if not path:
                self._root_ref = self._builders[""].save(self._store)
            elif entry and entry.kind == EntryKind.DIRECTORY:
                ref = self._builders.setdefault(path, TreeBuilder()).save(self._store)
                self._builders[parent].put(name, entry._replace(ref=ref))
            elif not self.is_empty(path):
                raise InvalidBundleError(DefectCode.TREE_INCONSISTENT(path=quote_text(path)))
        return self._root_ref
