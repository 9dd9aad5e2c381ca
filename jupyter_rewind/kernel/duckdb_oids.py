"""Detects new temporary objects of a DuckDB connection that takes no query.

An instance numbers its catalog entries consecutively, those of each new connection included. A
temporary object leaves a gap that no visible table or view explains.
"""

from __future__ import annotations

from contextlib import closing
from typing import Any

_VISIBLE_COUNT_SQL = """
    SELECT count(*) FROM (
        SELECT database_oid, table_oid AS oid FROM system.main.duckdb_tables()
        UNION ALL SELECT database_oid, view_oid FROM system.main.duckdb_views() WHERE NOT internal
    ) WHERE oid > {0} AND database_oid < {0}
"""


def read_next_oid(connection: Any, statement: str | None = None) -> int:
    """Return the oid of a new cursor's `temp` database. That cursor then runs `statement`."""
    with closing(connection.cursor()) as cursor:
        [(oid,)] = cursor.execute(
            "SELECT database_oid FROM system.main.duckdb_databases() WHERE database_name = 'temp'"
        ).fetchall()
        if statement:
            cursor.execute(statement)
    return int(oid)


def has_hidden_objects(connection: Any, last_oid: int, cursor_count: int) -> bool:
    """Return whether a temporary object may be newer than `last_oid`, from `read_next_oid`.

    The caller has opened `cursor_count` cursors since.
    """
    first = read_next_oid(connection)
    second = read_next_oid(connection, "CREATE TEMP MACRO rewind_probe() AS 1")
    cursor_cost = second - first
    object_cost = max(1, read_next_oid(connection) - second - cursor_cost)
    object_count = (first - last_oid - (cursor_count + 1) * cursor_cost) // object_cost
    if object_count <= 0:
        return False
    with closing(connection.cursor()) as cursor:
        [(visible_count,)] = cursor.execute(_VISIBLE_COUNT_SQL.format(last_oid)).fetchall()
    return bool(object_count > visible_count)
