"""The names under which a kernel's in-memory databases appear among its variables."""

from __future__ import annotations

import re

DEFAULT_CONNECTION = "duckdb"
"""The name of DuckDB's default connection, which `duckdb.sql` uses."""
FILE_UNIT = "<database file>"
"""The name in a request that writes a database file. No capture has it."""
EMPTY_SUMMARY = "empty"

_PREFIX = "<database "


def format_unit_name(connection: str, alias: str | None) -> str:
    """Return the name of the primary database of `connection`, or of its database `alias`."""
    return f"{_PREFIX}{connection}>" if alias is None else f"{_PREFIX}{connection} ({alias})>"


def parse_unit_name(name: str) -> tuple[str, str | None]:
    """Return the arguments of `format_unit_name` that give `name`."""
    connection, separator, alias = name[len(_PREFIX) : -1].partition(" (")
    return connection, alias[:-1] if separator else None


def is_database(name: str) -> bool:
    """Return whether the process state `name` is a database."""
    return name.startswith(_PREFIX)


def get_holder_name(name: str) -> str:
    """Return the variable that holds the database `name`, or any other `name` as it is."""
    return re.split(r"[.\[ ]", parse_unit_name(name)[0])[0] if is_database(name) else name


def is_optional_database(name: str) -> bool:
    """Return whether a capture that lacks `name` means that this database is empty or detached.

    The primary database of any other connection is absent only if that connection was not found.
    """
    if not is_database(name):
        return False
    connection, alias = parse_unit_name(name)
    return alias is not None or connection == DEFAULT_CONNECTION
