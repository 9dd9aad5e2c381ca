"""Comparing stored versions of a database by their content.

Run as a module, it prints the digest of each DuckDB file among its arguments.
"""

import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary
lazy import sqlite3

from jupyter_rewind.errors import DamagedError
from jupyter_rewind.history.database_files import DatabaseVersion
from jupyter_rewind.storage.content_store import ContentStore
lazy from jupyter_rewind.kernel import duckdb_catalog, duckdb_instance

_MAX_COMPARISON_COUNT = 16
_MAX_COMPARED_BYTES = 1 << 30
_TIMEOUT_SECONDS = 120

# A preview and its operation compare the same versions.
_results: WeakKeyDictionary[ContentStore, dict[tuple[str, str], bool]] = WeakKeyDictionary()


class DatabaseComparer:
    """Compares versions for one plan, within a limit on their count and their total size."""

    def __init__(self, contents: ContentStore) -> None:
        self._contents, self._results = contents, _results.setdefault(contents, {})
        self._count = self._size = 0

    def has_equal_content(self, first: DatabaseVersion, second: DatabaseVersion) -> bool:
        """Return whether both are known to have the same committed content."""
        self._count += 1
        self._size += first.size + second.size
        if self._count > _MAX_COMPARISON_COUNT or self._size > _MAX_COMPARED_BYTES:
            return False
        if (key := (first.source, second.source)) not in self._results:
            try:
                self._results[key] = len(set(self._compute_digests([first, second]))) == 1
            except OSError, DamagedError, sqlite3.Error, subprocess.SubprocessError:
                return False
        return self._results[key]

    def _compute_digests(self, versions: Sequence[DatabaseVersion]) -> list[str]:
        with tempfile.TemporaryDirectory(prefix="rewind-") as directory:
            paths = [f"{directory}/{index}" for index in range(len(versions))]
            for path, version in zip(paths, versions, strict=True):
                for suffix, ref in version.files.items():
                    with open(path + suffix, "xb") as file:
                        file.writelines(self._contents.iter_chunks(ref))
            if ".wal" not in versions[0].files:
                return list(map(_compute_sqlite_digest, paths))
            # DuckDB is no dependency, and a damaged file can crash the process that opens it.
            return subprocess.run(
                [sys.executable, "-P", "-m", __name__, *paths],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=True,
                text=True,
                timeout=_TIMEOUT_SECONDS,
            ).stdout.split()


def _compute_sqlite_digest(path: str) -> str:
    """Move the log of the copy `path` into it, and return the digest of its pages."""
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA wal_checkpoint(TRUNCATE)")
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _compute_duckdb_digest(path: str) -> str:
    import duckdb

    settings = ("autoinstall_known_extensions", "enable_external_access")
    with duckdb.connect(path, read_only=True, config=dict.fromkeys(settings, False)) as connection:
        query = partial(duckdb_instance.run_statement, connection)
        [(alias,)] = query("SELECT current_database()")
        has_triggers, parts = duckdb_instance.is_version_2(), list[object]()
        for item in duckdb_catalog.list_objects(query, alias, has_triggers=has_triggers):
            parts.append(item._replace(oid=0))
            if item.kind == "TABLE":
                # Moving the log renumbers the rows that follow a deleted one.
                parts.append(duckdb_catalog.compute_checksum(query, alias, item, position="0"))
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


if __name__ == "__main__":
    sys.stdout.write(" ".join(map(_compute_duckdb_digest, sys.argv[1:])))
