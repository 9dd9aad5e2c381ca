"""A DuckDB instance: its activity, its transactions, and queries that a capture can abandon."""

from __future__ import annotations

import sys
import uuid
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, Callable

from .database_base import ConnectionState, OpenTransactionError, create_version, quote_identifier
from .duckdb_catalog import Query, quote_text
from .duckdb_oids import has_hidden_objects, read_next_oid

_POLL_INTERVAL_SECONDS = 0.002
_NO_ACTIVITY, _ONE_QUERY = (0, 0), (1, 1)
# A file has at least one block, and DuckDB cannot be interrupted while it writes a row group.
_FILE_OPTIONS = "(BLOCK_SIZE 16384, ROW_GROUP_SIZE 16384, STORAGE_VERSION 'latest')"


@dataclass
class InstanceState:
    """What the connections of one instance share between captures."""

    version: int = 0
    """It changes with each query that is not Rewind's."""
    last_counters: tuple[int, ...] | None = None
    """The result of `read_counters` when the last capture ended."""
    last_oid: int | None = None
    """The result of `read_next_oid` when the last capture ended."""


@dataclass
class DuckdbState(ConnectionState):
    """The `ConnectionState` of a DuckDB connection."""

    instance: InstanceState | None = None
    checked_version: int | None = None
    """The version of the instance at which the next two fields were read."""
    has_transaction: bool = False
    is_readable: bool = False
    """Whether the connection itself can be queried without any effect on its results."""
    temp_version: int = 0
    """The version of the instance at which the temporary objects may last have changed."""
    may_hide_objects: bool = False
    """Whether a temporary object may have been created since the connection was readable."""


def create_state(connection: object) -> DuckdbState:
    """Return a new state for `connection`."""
    return DuckdbState(weakref.ref(connection))


def is_open(connection: Any) -> bool:
    """Return whether `connection` is open."""
    try:
        connection.cursor().close()
    except sys.modules["duckdb"].Error as error:  # The capture reports any other error.
        return not isinstance(error, sys.modules["duckdb"].ConnectionException)
    return True


def is_version_2() -> bool:
    """Return whether DuckDB has triggers, and refuses a query that would discard unread rows."""
    return int(sys.modules["duckdb"].__version__.partition(".")[0]) >= 2


def read_counters(connection: Any) -> tuple[int, ...]:
    """Return the counts of queries and transactions in the instance of `connection`."""
    with closing(connection.cursor()) as cursor:
        return tuple(
            cursor.execute("SELECT current_query_id(), current_transaction_id()").fetchone()
        )


def count_activity(connection: Any, counters: tuple[int, ...] | None) -> tuple[int, ...] | None:
    """Return the counts of queries and transactions since `read_counters` returned `counters`."""
    first, second = read_counters(connection), read_counters(connection)
    return counters and tuple(2 * a - b - old for a, b, old in zip(first, second, counters))


def is_same_instance(first: Any, second: Any) -> bool:
    """Return whether a query on the connection `second` advances the counters of `first`."""
    counters = read_counters(first)
    read_counters(second)
    return count_activity(first, counters) != _NO_ACTIVITY


def run_statement(connection: Any, sql: str) -> list[Any]:
    """Return the rows of `sql`. Unlike `execute`, this leaves the connection's last result."""
    relation = connection.sql(sql)
    return [] if relation is None else list(relation.fetchall())


def has_transaction(connection: Any) -> bool:
    """Return whether `connection`, which must have no unread result, is in a transaction."""
    sql = "SELECT current_transaction_id()"
    try:
        return run_statement(connection, sql) == run_statement(connection, sql)
    except sys.modules["duckdb"].Error as error:
        if "transaction is aborted" not in str(error):
            raise
        return True


@dataclass
class Instance:
    """The open connections of one instance, for the duration of one request."""

    state: InstanceState
    members: list[tuple[Any, DuckdbState]] = field(default_factory=list)
    has_begun_capture: bool = False

    def begin_capture(self) -> None:
        """Update the version, and the transaction status of each connection."""
        activity = count_activity(self.members[0][0], self.state.last_counters)
        last_version, self.state.last_counters = self.state.version, None
        if activity != _NO_ACTIVITY:
            self.state.version = create_version()
        for connection, state in self.members:
            if state.checked_version == self.state.version:
                continue
            was_current = state.checked_version == last_version
            state.has_transaction = state.is_readable = False
            try:
                if is_version_2():
                    state.has_transaction = has_transaction(connection)
                    state.is_readable = not state.has_transaction
                state.temp_version = self.state.version
            except sys.modules["duckdb"].ResourceInUseException:
                # Only a query that reads stays unfinished, so no other one can have run.
                if not (was_current and activity == _ONE_QUERY):
                    state.temp_version = self.state.version
            state.checked_version = self.state.version
        if activity != _NO_ACTIVITY and is_version_2():
            self._detect_hidden_objects()
        self.has_begun_capture = True

    def end_capture(self, *, is_quiescent: bool) -> None:
        """Record the counters, so that the capture's own queries do not count as activity."""
        self.state.last_oid = read_next_oid(self.members[0][0])
        counters = read_counters(self.members[0][0])
        # Otherwise a thread's queries could pass for the capture's own.
        self.state.last_counters = counters if is_quiescent else None

    def _detect_hidden_objects(self) -> None:
        last_oid, states = self.state.last_oid, [state for _, state in self.members]
        # `read_counters` has run three times since, and `is_open` once for each member.
        is_found = (
            last_oid is not None
            and not all(state.is_readable for state in states)
            and has_hidden_objects(self.members[0][0], last_oid, 3 + len(states))
        )
        for state in states:
            state.may_hide_objects = not state.is_readable and (is_found or state.may_hide_objects)

    def prepare_write(self) -> None:
        """Discard unread results, and raise if a connection is in a transaction."""
        for connection, state in self.members:
            if not state.has_transaction:
                connection.execute("SELECT 1").fetchall()
            if state.has_transaction or has_transaction(connection):
                raise OpenTransactionError

    @contextmanager
    def open_cursor(self) -> Iterator[Any]:
        """Yield a new connection to the instance, which sees only what is committed."""
        with closing(self.members[0][0].cursor()) as cursor:
            cursor.execute("SET enable_progress_bar = false")
            yield cursor


def run_interruptibly(connection: Any, sql: str, check: Callable[[], None]) -> list[Any]:
    """Return the rows of `sql`. Call `check` every 2 ms, and interrupt the query if that raises."""
    check()
    with ThreadPoolExecutor(1, "rewind-duckdb") as executor:
        future = executor.submit(run_statement, connection, sql)
        try:
            while wait([future], _POLL_INTERVAL_SECONDS).not_done:
                check()
        finally:
            while not future.done():
                connection.interrupt()
                wait([future], _POLL_INTERVAL_SECONDS)
    return future.result()


@contextmanager
def attach_file(query: Query, path: str, *, is_new: bool = False) -> Iterator[str]:
    """Attach the database file `path` under a unique name, and yield that name."""
    alias = f"rewind_{uuid.uuid4().hex}"
    query(f"ATTACH {quote_text(path)} AS {alias} {_FILE_OPTIONS if is_new else '(TYPE duckdb)'}")
    try:
        yield alias
    finally:
        query(f"DETACH {quote_identifier(alias)}")
