"""The SQLite file that holds the chunk index, small chunks and all records."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from jupyter_rewind.diagnostics.storage import StorageCode
from jupyter_rewind.errors import DamagedError, RewindError
from jupyter_rewind.platform import IS_LINUX
from jupyter_rewind.platform.files import supports_file_locks
from jupyter_rewind.storage.locks import LOCK_TIMEOUT_SECONDS, ProcessLock

FORMAT_VERSION = 1
# SQLite starts its write-ahead log over after 1,000 pages, each with a header.
_LOG_BYTES = 1000 * (4096 + 24)


class Rollback(Exception):
    """Raised to end the transaction of a dry run."""


class Database:
    """A database with one writer at a time, and readers that do not wait for it."""

    def __init__(self, path: Path, *, network: bool) -> None:
        self.path, self._has_log = path, not network
        self.after_begin: Callable[[], None] = lambda: None
        self.before_commit: Callable[[], None] = lambda: None
        self.after_rollback: Callable[[], None] = lambda: None
        self._write_lock = threading.RLock()
        self._read_lock = threading.Lock()
        self._writer_thread_id: int | None = None
        soft = network and not supports_file_locks(path.parent)
        self.lock = ProcessLock(path.with_name("lock"), soft=soft)
        """The lock that callers hold for work that spans several transactions."""
        soft_lock = ProcessLock(path.with_name("index.lock"), soft=True) if soft else None
        self._hold_soft_lock = soft_lock.hold if soft_lock else nullcontext
        # `as_uri` imports `urllib.request`, which would slow down every hook.
        location = f"{path.as_uri()}?nolock=1" if soft else path
        with self.lock.hold(), self._guard_access():
            self._writer, self._reader = (
                sqlite3.connect(
                    location,
                    timeout=LOCK_TIMEOUT_SECONDS,
                    uri=soft,
                    isolation_level=None,
                    check_same_thread=False,
                )
                for _ in range(2)
            )
            (version,) = self._writer.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                self.close()
                too_new = StorageCode.FORMAT_TOO_NEW(directory=path.parent, version=version)
                raise RewindError(too_new)
            if not version:
                self._writer.execute("PRAGMA auto_vacuum = INCREMENTAL")
                self._writer.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            # WAL needs shared memory, which a network file system does not provide.
            self._writer.execute(f"PRAGMA journal_mode = {'DELETE' if network else 'WAL'}")
            self._writer.executescript(
                """PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
                PRAGMA journal_size_limit = 8388608"""
            )

    @property
    def in_transaction(self) -> bool:
        """Whether the calling thread is inside a transaction."""
        return self._writer_thread_id == threading.get_ident()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block atomically, and commit durably. A nested transaction joins the outer."""
        if self.in_transaction:
            yield
            return
        with self._write_lock, self._guard_access():
            self._writer.execute("BEGIN IMMEDIATE")
            self._writer_thread_id = threading.get_ident()
            try:
                self.after_begin()
                yield
                self.before_commit()
                self._writer.execute("COMMIT")
            except BaseException:
                self._writer.rollback()
                self.after_rollback()
                raise
            finally:
                self._writer_thread_id = None

    @contextmanager
    def cache_transaction(self) -> Iterator[None]:
        """Like `transaction`, for rows that can be derived again. The commit is not synced.

        A power failure loses the whole transaction or none of it, and the next sync covers it.
        """
        if self.in_transaction or not self._has_log:
            with self.transaction():
                yield
            return
        with self._write_lock:
            self._set_sync_mode("NORMAL")
            try:
                with self.transaction():
                    yield
            finally:
                self._set_sync_mode("FULL")

    def preallocate_log(self) -> None:
        """Extend the write-ahead log with zeros, which SQLite reads as its end.

        A sync is faster when it overwrites blocks than when it has to allocate them.
        """
        if not (IS_LINUX and self._has_log):
            return
        # The transaction excludes other writers. SQLite holds no lock on this file.
        with self.transaction(), suppress(OSError), open(f"{self.path}-wal", "r+b") as file:
            file.write(bytes(max(0, _LOG_BYTES - file.seek(0, os.SEEK_END))))

    def execute(self, statement: str, *values: Any) -> None:
        """Execute `statement` in the current transaction, or in one of its own."""
        if self.in_transaction:
            self._writer.execute(statement, values)
        else:
            with self.transaction():
                self._writer.execute(statement, values)

    def query(self, query: str, *values: Any) -> Sequence[Any]:
        """Return the rows of `query`. Only the writing thread sees uncommitted rows."""
        if self.in_transaction:
            return self._writer.execute(query, values).fetchall()
        with self._read_lock, self._guard_access():
            return self._reader.execute(query, values).fetchall()

    def create_table(self, table: str, columns: str) -> None:
        """Create `table` unless it exists, in which case no write lock is taken."""
        if not self.query("SELECT 1 FROM sqlite_master WHERE name = ?", table):
            self.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")

    def vacuum(self, *, rebuild: bool) -> None:
        """Release free pages and truncate the write-ahead log.

        `secure_delete` wipes only a row's last location. Copies remain in the unused part of pages
        that it was moved from, and only `rebuild` removes those.
        """
        statement = "VACUUM" if rebuild else "PRAGMA incremental_vacuum"
        with self._write_lock, self._guard_access():
            self._writer.executescript(f"{statement}; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Close both connections, once no other thread uses them."""
        with self._write_lock, self._read_lock:
            self._reader.close()
            self._writer.close()

    def _set_sync_mode(self, mode: str) -> None:
        with self._guard_access():
            self._writer.execute(f"PRAGMA synchronous = {mode}")

    @contextmanager
    def _guard_access(self) -> Iterator[None]:
        try:
            with self._hold_soft_lock():
                yield
        except sqlite3.DatabaseError as error:
            arguments = {"directory": self.path.parent, "error": error}
            if isinstance(error, sqlite3.OperationalError):
                raise RewindError(StorageCode.DATABASE_UNAVAILABLE(**arguments)) from error
            raise DamagedError(StorageCode.DATABASE_DAMAGED(**arguments)) from error
