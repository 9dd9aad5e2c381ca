"""Reads and writes SQLite databases, page by page, through the connection that holds them."""

from __future__ import annotations

import itertools
import os
import re
import sqlite3
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, Callable

from .budget import Budget
from .chunks import CHUNK_BYTES, ChunkSource, compute_ref
from .database_base import (
    TEMP_SCHEMA,
    Catalog,
    ConnectionState,
    Image,
    Json,
    OpenTransactionError,
    create_version,
    format_count,
    iter_file_blocks,
    quote_identifier,
    store_blocks,
    write_chunks,
)
from .database_names import EMPTY_SUMMARY
from .errors import CoverageError

_MAIN_SCHEMA = "main"
_STEP_BYTES = 4 << 20
# Uncommitted pages can be read only in one call, which a cell would have to wait for.
_MAX_UNCOMMITTED_BYTES = 32 << 20
_LOCKED_STATUSES = (5, 6)  # SQLITE_BUSY and SQLITE_LOCKED
# In the header: the change counter, the schema cookie and the version-valid-for number.
_COUNTER_OFFSETS = (24, 40, 92)
# SQLite normalizes these keywords, and removes the schema from the name that follows.
_CREATE_PREFIX = re.compile(r"CREATE (UNIQUE |VIRTUAL )?[A-Z]+ ")


class _LockedError(CoverageError):
    def __init__(self) -> None:
        super().__init__("another connection has locked it; finish its query or transaction")


def is_open(connection: sqlite3.Connection) -> bool:
    """Return whether `connection` is open. Any thread may ask."""
    try:
        return connection.total_changes >= 0
    except sqlite3.ProgrammingError:
        return False


def create_state(connection: sqlite3.Connection) -> ConnectionState:
    """Return a new state. A connection takes no weak reference, so it is given an owned object."""

    def marker() -> None:
        """Live as long as the connection is open."""

    with suppress(sqlite3.Error):  # It belongs to another thread.
        sqlite3.Connection.create_function(connection, "jupyter_rewind_marker", 0, marker)
    return ConnectionState(weakref.ref(marker))


class SqliteAdapter:
    """The `Adapter` of a `sqlite3.Connection`."""

    def __init__(self, connection: Any, state: ConnectionState, *, trusts_counters: bool) -> None:
        """`trusts_counters` is false if the kernel may write in ways that SQLite does not count."""
        self._connection, self.state, self._trusts_counters = connection, state, trusts_counters

    def begin_capture(self) -> None:
        """Do nothing, since reading changes none of SQLite's counters."""

    def list_catalogs(self) -> list[Catalog]:
        """Return the main database, the attached ones, and `temp` if it has objects."""
        with self._disable_busy_timeout():
            return [
                Catalog(alias, path if os.path.isabs(path or "") else None, alias == _MAIN_SCHEMA)
                for _, alias, path in self._fetch_rows("PRAGMA database_list")
                if alias != TEMP_SCHEMA or _list_objects(self._fetch_rows, alias)
            ]

    def get_transaction_id(self) -> str | None:
        """Return None if no transaction is open, or else the counts of its changes."""
        connection = self._connection
        if not connection.in_transaction:
            return None
        # A pragma on any other database would take a lock that lasts as long as the transaction.
        with self._disable_busy_timeout():
            written = filter(self._is_written, self._list_aliases())
            versions = [self._read_pragma(alias, "schema_version") for alias in written]
        # With `autocommit=False` one is always open, so only one that has written counts.
        if self._is_always_in_transaction() and not versions:
            return None
        return f"{connection.total_changes} {versions}"

    def get_version(self, alias: str) -> object:
        """Return SQLite's change counters. A rollback, which they miss, ends a transaction."""
        if self.get_transaction_id() or not self._trusts_counters:
            return create_version()
        names = ("schema_version", "data_version", "user_version", "application_id", "page_count")
        return self._connection.total_changes, [self._read_pragma(alias, name) for name in names]

    def estimate_size(self, alias: str) -> int:
        """Return the size of all pages."""
        return self._read_pragma(alias, "page_count") * self._read_pragma(alias, "page_size")

    def read_image(self, alias: str, budget: Budget) -> Image:
        """Add the pages of `alias` to `budget`, with any uncommitted changes."""
        if not (size := self.estimate_size(alias)):
            return Image("", EMPTY_SUMMARY, {})
        objects = _list_objects(self._fetch_rows, alias)
        summary = format_count(sum(kind == "table" for kind, _, _ in objects), "table")
        refs: dict[str, None] = {}
        if self._connection.in_transaction and self._is_written(alias):
            summary += ", with uncommitted changes"
            chunks = store_blocks(
                _reset_counters(self._iter_serialized_blocks(alias, size)), budget, refs
            )
        else:
            with tempfile.TemporaryDirectory(prefix="rewind-") as directory:
                path = os.path.join(directory, "copy")
                with closing(sqlite3.connect(path)) as copy:
                    copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
                    page_count = _STEP_BYTES // self._read_pragma(alias, "page_size")
                    _copy_pages(self._connection, copy, alias, page_count, budget.check_limits)
                chunks = store_blocks(_reset_counters(iter_file_blocks(path)), budget, refs)
        digest = compute_ref("".join(chunks).encode())
        return Image(digest, summary, {"sqlite": chunks}, refs, size)

    def write_image(self, alias: str | None, manifest: Json | None, source: ChunkSource) -> None:
        """Replace the content of `alias`, as `Adapter.write_image` describes."""
        if manifest and "sqlite" not in manifest:
            raise CoverageError("it was a DuckDB database, and its connection is now SQLite's")
        with self._leave_transaction(), tempfile.TemporaryDirectory(prefix="rewind-") as directory:
            path = write_chunks(directory, "copy", (manifest or {}).get("sqlite", ()), source)
            if alias is None:
                _copy_file(path, self._connection)
                return
            is_attached = alias in (TEMP_SCHEMA, *self._list_aliases())
            if manifest is None and alias != TEMP_SCHEMA:
                self._fetch_rows(f"DETACH {quote_identifier(alias)}")
                return
            if not is_attached:
                self._fetch_rows(f"ATTACH ':memory:' AS {quote_identifier(alias)}")
            with closing(sqlite3.connect(path)) as copy:
                self._copy_objects(copy, alias)

    def write_file(self, catalog: Catalog, copy_path: str) -> None:
        """Replace the pages of `catalog` with those of the file `copy_path`."""
        assert catalog.path
        with self._leave_transaction():
            if catalog.is_primary:
                try:
                    _copy_file(copy_path, self._connection)
                    return
                except sqlite3.OperationalError as error:
                    if "readonly" not in str(error):
                        raise
            # Python writes pages only to the main database of a writable connection.
            with closing(sqlite3.connect(catalog.path)) as connection:
                _copy_file(copy_path, connection)

    def _fetch_rows(self, sql: str) -> list[Any]:
        """Return the rows of `sql` as tuples, whatever the connection's factories are."""
        connection, text_factory = self._connection, self._connection.text_factory
        connection.text_factory = str
        try:
            with closing(sqlite3.Cursor(connection)) as cursor:
                return cursor.execute(sql).fetchall()
        finally:
            connection.text_factory = text_factory

    def _read_pragma(self, alias: str, name: str) -> int:
        return int(self._fetch_rows(f"PRAGMA {quote_identifier(alias)}.{name}")[0][0])

    def _list_aliases(self) -> list[str]:
        return [alias for _, alias, _ in self._fetch_rows("PRAGMA database_list")]

    def _is_always_in_transaction(self) -> bool:
        return getattr(self._connection, "autocommit", None) is False

    def _is_written(self, alias: str) -> bool:
        """Return whether `alias` has a write transaction, during which SQLite refuses a backup."""
        statuses = []

        def stop_backup(status: int, remaining: int, total: int) -> None:
            statuses.append(status)
            raise _LockedError

        with closing(sqlite3.connect(":memory:")) as copy, suppress(_LockedError):
            sqlite3.Connection.backup(
                self._connection, copy, pages=1, name=alias, progress=stop_backup
            )
        return statuses[0] in _LOCKED_STATUSES

    def _iter_serialized_blocks(self, alias: str, size: int) -> Iterator[bytes]:
        if size > _MAX_UNCOMMITTED_BYTES or not hasattr(self._connection, "serialize"):
            raise CoverageError("it has an open transaction; commit or roll it back to cover it")
        data = self._connection.serialize(name=alias)
        return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))

    @contextmanager
    def _disable_busy_timeout(self) -> Iterator[None]:
        """Fail at once on another connection's lock, since no cell could interrupt the wait."""
        [(milliseconds,)] = self._fetch_rows("PRAGMA busy_timeout")
        self._fetch_rows("PRAGMA busy_timeout = 0")
        try:
            yield
        finally:
            self._fetch_rows(f"PRAGMA busy_timeout = {milliseconds}")

    @contextmanager
    def _leave_transaction(self) -> Iterator[None]:
        """Raise if a transaction is open, except the idle one of `autocommit=False`."""
        if self.get_transaction_id():
            raise OpenTransactionError
        if is_suspended := self._is_always_in_transaction():
            self._connection.autocommit = True
        try:
            yield
        finally:
            if is_suspended:
                self._connection.autocommit = False

    def _copy_objects(self, copy: sqlite3.Connection, alias: str) -> None:
        """Recreate the objects and rows of `copy` in `alias`, whose pages Python cannot write."""
        schema = quote_identifier(alias)
        objects = _list_objects(lambda sql: copy.execute(sql).fetchall(), _MAIN_SCHEMA)
        if any(sql.startswith("CREATE VIRTUAL") for _, _, sql in objects):
            raise CoverageError("it has a virtual table, which goes back only in a main database")
        has_foreign_keys = self._fetch_rows("PRAGMA foreign_keys")[0][0]
        self._fetch_rows("PRAGMA foreign_keys = OFF")
        self._fetch_rows("BEGIN")
        try:
            for kind, name, _ in reversed(_list_objects(self._fetch_rows, alias)):
                self._fetch_rows(f"DROP {kind} IF EXISTS {quote_identifier(alias, name)}")
            # Triggers and indexes follow the rows.
            for kind, name, sql in sorted(objects, key=lambda row: row[0] != "table"):
                self._fetch_rows(
                    _CREATE_PREFIX.sub(lambda match: f"{match[0]}{schema}.", sql, count=1)
                )
                if kind == "table":
                    self._copy_rows(copy, alias, name)
            if any("AUTOINCREMENT" in sql.upper() for _, _, sql in objects):
                with suppress(sqlite3.OperationalError):  # The word was not the keyword.
                    self._fetch_rows(f"DELETE FROM {schema}.sqlite_sequence")
                    self._copy_rows(copy, alias, "sqlite_sequence")
            self._fetch_rows("COMMIT")
        finally:
            if self._connection.in_transaction:
                self._fetch_rows("ROLLBACK")
            self._fetch_rows(f"PRAGMA foreign_keys = {has_foreign_keys}")

    def _copy_rows(self, copy: sqlite3.Connection, alias: str, table: str) -> None:
        columns = copy.execute(f"PRAGMA table_info({quote_identifier(table)})").fetchall()
        names = [quote_identifier(column[1]) for column in columns]
        with suppress(sqlite3.OperationalError):  # It is a `WITHOUT ROWID` table.
            copy.execute(f"SELECT _rowid_ FROM {quote_identifier(table)} LIMIT 0")
            names.insert(0, "_rowid_")
        rows = copy.execute(f"SELECT {', '.join(names)} FROM {quote_identifier(table)}")
        values = ", ".join("?" * len(names))
        sql = f"INSERT INTO {quote_identifier(alias, table)} ({', '.join(names)}) VALUES ({values})"
        with closing(sqlite3.Cursor(self._connection)) as cursor:
            cursor.executemany(sql, rows)


def _list_objects(query: Callable[[str], list[Any]], alias: str) -> list[tuple[str, str, str]]:
    """Return the kind, name and statement of each object that the user created, oldest first."""
    return query(
        f"SELECT type, name, sql FROM {quote_identifier(alias)}.sqlite_master "
        "WHERE substr(name, 1, 7) != 'sqlite_' ORDER BY rowid"
    )


def _copy_pages(
    source: sqlite3.Connection,
    target: sqlite3.Connection,
    alias: str = _MAIN_SCHEMA,
    page_count: int = -1,
    on_step: Callable[[], None] = lambda: None,
) -> None:
    def check_step(status: int, remaining: int, total: int) -> None:
        if status in _LOCKED_STATUSES:  # Python would retry without end.
            raise _LockedError
        on_step()

    sqlite3.Connection.backup(source, target, pages=page_count, name=alias, progress=check_step)


def _copy_file(path: str, target: sqlite3.Connection) -> None:
    """Write the file `path` to `target`, after its journal is applied and its pages are checked."""
    with closing(sqlite3.connect(path)) as copy:
        # A missing collation or extension fails the check, but not the copy.
        with suppress(sqlite3.OperationalError):
            findings = copy.execute("PRAGMA quick_check").fetchall()
            if any(finding.startswith("***") for (finding,) in findings):
                raise CoverageError("its stored copy is malformed, as it was read during a write")
        try:
            _copy_pages(copy, target)
        except sqlite3.OperationalError as error:
            if "in use" in str(error):
                raise CoverageError(
                    "a cursor on it has unread rows; close that, and restore again"
                ) from None
            raise


def _reset_counters(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Return `blocks` with constant counters in the header, so that a commit is no change."""
    remaining = iter(blocks)
    first = bytearray(next(remaining))
    for offset in _COUNTER_OFFSETS:
        first[offset : offset + 4] = (1).to_bytes(4, "big")
    first[96:100] = bytes(4)  # The version of the library that last committed.
    return itertools.chain([bytes(first)], remaining)
