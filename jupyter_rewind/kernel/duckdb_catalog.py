"""Lists the objects of a DuckDB database, and replaces them in one transaction."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any, Callable, NamedTuple

from .database_base import TEMP_SCHEMA, quote_identifier

Query = Callable[[str], list[Any]]

# For each kind, in the order of creation: its listing function, and its name, statement and oid.
_LISTINGS = {
    "SCHEMA": ("schemas", "schema_name, '', oid"),
    "TYPE": ("types", "type_name, logical_type || coalesce(labels::VARCHAR, ''), type_oid"),
    "SEQUENCE": ("sequences", "sequence_name, sql, sequence_oid"),
    "MACRO": (
        "functions",
        "function_name, '(' || array_to_string(parameters, ', ') || ') AS ' "
        "|| if(function_type = 'table_macro', 'TABLE ', '') || macro_definition, function_oid",
    ),
    "TABLE": ("tables", "table_name, sql, table_oid"),
    "VIEW": ("views", "view_name, sql, view_oid"),
    "INDEX": ("indexes", "index_name, sql, index_oid"),
    "TRIGGER": ("triggers", "trigger_name, sql, trigger_oid"),
}
_FILTERS = {
    "SCHEMA": "NOT internal AND schema_name != 'main'",
    "TYPE": "NOT internal",
    "MACRO": "NOT internal AND function_type IN ('macro', 'table_macro')",
    "VIEW": "NOT internal",
}
# `hash` gives different values of these types different hashes.
_EXACT_TYPE = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER|BOOLEAN|BLOB|DATE|TIMESTAMP[A-Z_ ]*")
_PYTHON_SCAN = re.compile(r"\b(pandas|arrow|numpy|python)\w*_scan\w*\(|__duckdb_source_")


class CatalogObject(NamedTuple):
    """A table, view or other object."""

    kind: str
    schema: str
    name: str
    sql: str
    """For a macro, what follows its name. For a type, only a description."""
    oid: int
    comment: str | None

    @property
    def is_python_view(self) -> bool:
        """Whether it is a view of a Python object, which its statement does not recreate."""
        return self.kind == "VIEW" and bool(not self.sql or _PYTHON_SCAN.search(self.sql))

    @property
    def key(self) -> tuple[str, str, str]:
        """Identifies it within its database."""
        return self.kind, self.schema, self.name


class TableData(NamedTuple):
    """Where the rows of a table are read from."""

    schema: str
    name: str
    columns: Sequence[str]
    source: str
    """A query that gives the values of `columns`."""


def quote_text(text: str) -> str:
    """Return `text` as an SQL literal."""
    return "'" + text.replace("'", "''") + "'"


def list_objects(query: Query, alias: str, *, has_triggers: bool) -> list[CatalogObject]:
    """Return the objects of the database `alias`, by kind in the order of creation."""
    selects = [
        f"SELECT '{kind}', schema_name, {columns}, comment, {index} "
        f"FROM system.main.duckdb_{function}() "
        f"WHERE database_name = {quote_text(alias)} AND {_FILTERS.get(kind, 'true')}"
        for index, (kind, (function, columns)) in enumerate(_LISTINGS.items())
        if has_triggers or kind != "TRIGGER"
    ]
    rows = query(f"FROM ({' UNION ALL '.join(selects)}) ORDER BY 7, 2, 3, 4")
    return [CatalogObject(*row[:-1]) for row in rows]


def list_columns(query: Query, alias: str, table: CatalogObject) -> list[tuple[str, str]]:
    """Return the name and type of each column of `table` that is not generated."""
    columns = query(
        "SELECT column_name, data_type FROM system.main.duckdb_columns() WHERE "
        f"(database_name, schema_name, table_name) = ({quote_text(alias)}, "
        f"{quote_text(table.schema)}, {quote_text(table.name)}) ORDER BY column_index"
    )
    if "GENERATED ALWAYS" not in table.sql:
        return columns
    name = quote_text(quote_identifier(alias, table.schema, table.name))
    stored = query(f"SELECT DISTINCT column_name FROM pragma_storage_info({name})")
    return [column for column in columns if column[:1] in stored]


def compute_checksum(
    query: Query, alias: str, table: CatalogObject, *, position: str = "rowid"
) -> tuple[int, int | None]:
    """Return the row count of `table`, and a checksum of each row with its SQL `position`."""
    terms = [position]
    for name, kind in list_columns(query, alias, table):
        terms += _list_hash_terms(quote_identifier(name), kind)
    name = quote_identifier(alias, table.schema, table.name)
    [(count, checksum)] = query(f"SELECT count(*), sum(hash({', '.join(terms)})) FROM {name}")
    return count, checksum


def _list_hash_terms(column: str, kind: str) -> list[str]:
    """Return expressions whose hashes tell apart all values of `column`, of the type `kind`.

    DuckDB hashes alike `[]` and `NULL`, `0.0` and `-0.0`, or texts that a collation equates.
    """
    if _EXACT_TYPE.fullmatch(kind):
        return [column]
    if kind in ("FLOAT", "DOUBLE"):
        return [column, f"signbit({column})"]
    text = f"encode({column}::VARCHAR)"
    return [text] if kind == "VARCHAR" else [column, text]


def drop_object(query: Query, alias: str, item: CatalogObject) -> None:
    """Drop `item` from the database `alias`."""
    is_table_macro = item.kind == "MACRO" and ") AS TABLE " in item.sql
    names = (item.name,) if item.kind == "SCHEMA" else (item.schema, item.name)
    kind = "MACRO TABLE" if is_table_macro else item.kind
    query(f"DROP {kind} IF EXISTS {quote_identifier(alias, *names)}")


def drop_objects(query: Query, alias: str, objects: Iterable[CatalogObject]) -> None:
    """Drop `objects`, each before those that it depends on. Triggers go with their tables."""
    by_kind: dict[str, list[CatalogObject]] = {kind: [] for kind in _LISTINGS}
    for item in objects:
        by_kind[item.kind].append(item)
    order = list(_read_references(query, alias))
    by_kind["TABLE"].sort(key=lambda table: order.index((table.schema, table.name)))
    by_kind["TYPE"].sort(key=lambda item: item.oid)
    for kind in ("VIEW", "TABLE", "MACRO", "SEQUENCE", "TYPE", "SCHEMA"):
        for item in reversed(by_kind[kind]):
            drop_object(query, alias, item)


def create_temp_objects(query: Query, objects: Iterable[CatalogObject]) -> None:
    """Create `objects` in `temp`, which `COPY FROM DATABASE` leaves out."""
    for item in sorted(objects, key=lambda item: (item.kind != "SEQUENCE", item.oid)):
        if item.kind == "MACRO":
            query(f"CREATE TEMP MACRO {quote_identifier(item.name)}{item.sql}")
        elif item.kind == "SEQUENCE":
            query(re.sub("^CREATE (TEMP )?", "CREATE TEMP ", item.sql))
        elif item.kind != "TRIGGER":
            query(item.sql)


def insert_rows(query: Query, alias: str, tables: Iterable[TableData]) -> None:
    """Fill the empty `tables` of the database `alias`, each after those that it references."""
    by_name = {(table.schema, table.name): table for table in tables}
    for key, is_recursive in _read_references(query, alias).items():
        if not (table := by_name.get(key)):
            continue
        columns = ", ".join(map(quote_identifier, table.columns))
        insert = f"INSERT INTO {quote_identifier(alias, *key)} ({columns}) {table.source}"
        if not is_recursive:
            query(insert)
            continue
        # A foreign key does not see the rows of its own statement.
        for index in range(query(f"SELECT count(*) FROM ({table.source})")[0][0]):
            query(f"{insert} LIMIT 1 OFFSET {index}")


def recreate_triggers(query: Query, alias: str, triggers: Iterable[CatalogObject]) -> None:
    """Create `triggers`, whose statements name their tables without the database."""
    for trigger in triggers:
        if alias != TEMP_SCHEMA:
            query(f"USE {quote_identifier(alias, trigger.schema)}")
        query(trigger.sql)


def drop_triggers(query: Query, alias: str) -> None:
    """Drop the triggers of the database `alias`, so that inserted rows fire none."""
    for schema, table, name in query(
        "SELECT schema_name, table_name, trigger_name FROM system.main.duckdb_triggers() "
        f"WHERE database_name = {quote_text(alias)}"
    ):
        query(f"DROP TRIGGER {quote_identifier(name)} ON {quote_identifier(alias, schema, table)}")


def _read_references(query: Query, alias: str) -> Mapping[tuple[str, str], bool]:
    """Return whether each table references itself, with referenced tables first."""
    condition = f"WHERE database_name = {quote_text(alias)}"
    tables = query(f"SELECT schema_name, table_name FROM system.main.duckdb_tables() {condition}")
    by_folded_name = {(schema, name.lower()): (schema, name) for schema, name in tables}
    graph: dict[tuple[str, str], set[tuple[str, str]]] = {table: set() for table in tables}
    for schema, name, referenced in query(
        "SELECT schema_name, table_name, referenced_table FROM system.main.duckdb_constraints() "
        f"{condition} AND constraint_type = 'FOREIGN KEY'"
    ):
        graph[schema, name].add(by_folded_name[schema, referenced.lower()])
    order = TopologicalSorter({table: others - {table} for table, others in graph.items()})
    return {table: table in graph[table] for table in order.static_order()}
