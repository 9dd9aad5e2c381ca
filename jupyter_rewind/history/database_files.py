"""Database files and their journals, which are restored as one unit."""

import re
from dataclasses import dataclass

from xxhash import xxh3_64_hexdigest

from jupyter_rewind.kernel.database_files import JOURNAL_SUFFIXES
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import EntryKind, TreeEntry, TreeStore

SHARED_MEMORY_SUFFIX = "-shm"
"""That of SQLite's index of its log, which readers change too."""
RELATED_SUFFIXES = (*JOURNAL_SUFFIXES, SHARED_MEMORY_SUFFIX)
JOURNAL_SUFFIX = re.compile(f"({'|'.join(map(re.escape, RELATED_SUFFIXES))})$")
DATABASE_SUFFIX = re.compile(
    rf"\.(db3?|sqlite3?|duckdb|ddb|gpkg)$|{JOURNAL_SUFFIX.pattern}", re.IGNORECASE
)
CONTENT_SUFFIXES = ("", *JOURNAL_SUFFIXES)
"""Those of a database's own file and of its journals."""


@dataclass(frozen=True)
class DatabaseVersion:
    """A database file and its journals, as one tree has them."""

    entries: tuple[TreeEntry | None, ...]
    """In the order of `CONTENT_SUFFIXES`."""

    @property
    def is_stored(self) -> bool:
        """Whether the database exists, and the store has all of its files."""
        kinds = {entry.kind for entry in self.entries if entry}
        return bool(self.entries[0]) and kinds == {EntryKind.FILE}

    @property
    def has_log(self) -> bool:
        """Whether it is stored, and has content in a journal."""
        return self.is_stored and any(self.files)

    @property
    def files(self) -> dict[str, Ref]:
        """The ref of each file that has content, by suffix. Empty if the database is absent."""
        items = zip(CONTENT_SUFFIXES, self.entries, strict=True) if self.entries[0] else ()
        return {suffix: entry.ref for suffix, entry in items if entry and entry.size}

    @property
    def size(self) -> int:
        """The bytes of all files."""
        return sum(entry.size for entry in self.entries if entry)

    @property
    def source(self) -> str:
        """A digest of `files`."""
        return xxh3_64_hexdigest(ascii(self.files).encode())

    def get_entry(self, suffix: str) -> TreeEntry | None:
        """Return the entry of the file with `suffix`."""
        return self.entries[CONTENT_SUFFIXES.index(suffix)]

    def list_changed_suffixes(self, other: DatabaseVersion) -> list[str]:
        """Return the suffixes of the files that differ from those of `other`."""
        return [s for s in CONTENT_SUFFIXES if self.get_entry(s) != other.get_entry(s)]


def read_database_version(trees: TreeStore, root: Ref, path: str) -> DatabaseVersion:
    """Return the version of the database `path` in the tree `root`."""
    return DatabaseVersion(tuple(trees.find_entry(root, path + s) for s in CONTENT_SUFFIXES))
