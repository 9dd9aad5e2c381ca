"""Closing a database moves its write-ahead log into its file, which changes no content."""

import sqlite3
from contextlib import closing

import duckdb
import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.platform import IS_WINDOWS


def connect_sqlite(path):
    connection = sqlite3.connect(path, autocommit=True)
    connection.execute("PRAGMA journal_mode = WAL").fetchall()
    return connection


@pytest.fixture(params=[connect_sqlite, duckdb.connect], ids=["sqlite", "duckdb"])
def connect(request, tmp_path):
    """Opens a database whose table `t` has one row."""
    (tmp_path / "project").mkdir()
    path = str(tmp_path / "project" / "shop.db")
    with closing(request.param(path)) as connection:
        connection.execute("CREATE TABLE t AS SELECT 1 AS x")
    return lambda: closing(request.param(path))


@pytest.fixture
def rewind(tmp_path, connect):
    with Rewind(tmp_path / "project") as opened:
        yield opened


def read_values(connect):
    with connect() as connection:
        return [x for (x,) in connection.execute("SELECT x FROM t ORDER BY x").fetchall()]


def test_a_turns_rows_go_back_after_the_user_closes_the_database(rewind, connect):
    with connect() as connection:
        with rewind.turn("Add a row") as first:
            connection.execute("INSERT INTO t VALUES (2)")
        with rewind.turn("Delete a row") as second:
            connection.execute("DELETE FROM t WHERE x = 1")
    assert rewind.revert(second.seq).complete
    assert rewind.undo().complete
    assert rewind.restore(first.seq).complete
    assert read_values(connect) == [1]


def test_a_row_that_the_user_adds_before_closing_is_a_conflict(rewind, connect):
    with connect() as connection:
        with rewind.turn("Add a row") as turn:
            connection.execute("INSERT INTO t VALUES (2)")
        connection.execute("INSERT INTO t VALUES (3)")
    for operation in (rewind.restore, rewind.revert):
        assert "shop.db" in {change.path for change in operation(turn.seq, dry_run=True).conflicts}
    rewind.restore(turn.seq, conflicts="keep-mine")
    assert read_values(connect) == [1, 2, 3]
    assert rewind.restore(turn.seq, conflicts="overwrite").complete
    assert read_values(connect) == [1]


@pytest.mark.skipif(not IS_WINDOWS, reason="tests a feature of Windows")
@pytest.mark.parametrize("connect", [duckdb.connect], indirect=True)
def test_a_database_that_was_locked_is_named_and_left_intact(rewind, connect):
    with connect() as connection, rewind.turn("Add a row") as turn:
        connection.execute("INSERT INTO t VALUES (2)")
    result = rewind.restore(turn.seq, conflicts="overwrite")
    assert "shop.db" in {skipped.path for skipped in result.skipped}
    assert (result.complete, read_values(connect)) == (False, [1, 2])
