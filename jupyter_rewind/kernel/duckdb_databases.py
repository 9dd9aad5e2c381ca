"""Reads and writes DuckDB databases, as one file for the schema and one for each table."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any, Callable

from .chunks import ChunkSource, compute_ref
from .database_base import (
    TEMP_SCHEMA,
    Catalog,
    DatabaseBudget,
    Image,
    Json,
    UnknownContentError,
    check_blocks,
    format_count,
    iter_file_blocks,
    quote_identifier,
    store_blocks,
    write_chunks,
)
from .database_names import EMPTY_SUMMARY
from .duckdb_catalog import (
    CatalogObject,
    Query,
    TableData,
    compute_checksum,
    create_temp_objects,
    drop_object,
    drop_objects,
    drop_triggers,
    insert_rows,
    list_columns,
    list_objects,
    quote_text,
    recreate_triggers,
)
from .duckdb_instance import (
    DuckdbState,
    Instance,
    attach_file,
    is_version_2,
    run_interruptibly,
    run_statement,
)
from .errors import CoverageError

_TEXT_TYPES = ("VARCHAR", "JSON", "BLOB")
_CONTAINS_TEXT = re.compile("|".join((*_TEXT_TYPES, "VARIANT")))


class DuckdbAdapter:
    """The `Adapter` of a DuckDB connection. The first of an instance has its shared databases."""

    def __init__(self, connection: Any, state: DuckdbState, instance: Instance) -> None:
        self._connection, self.state, self._instance = connection, state, instance
        self._is_first = instance.members[0][0] is connection

    def begin_capture(self) -> None:
        """Begin the instance's capture, if this is its first connection."""
        if self._is_first:
            self._instance.begin_capture()

    def list_catalogs(self) -> list[Catalog]:
        """Return `temp` and, for the first connection, the databases in DuckDB's own format."""
        catalogs = [Catalog(TEMP_SCHEMA, None, False)]
        if not self._is_first:
            return catalogs
        with self._instance.open_cursor() as cursor:
            rows = cursor.execute(
                "SELECT database_name, path, database_name = current_database() "
                "FROM system.main.duckdb_databases() WHERE type = 'duckdb' AND NOT internal"
            ).fetchall()
        return [
            *(
                Catalog(alias, path if path and not path.startswith(":memory:") else None, is_main)
                for alias, path, is_main in rows
            ),
            *catalogs,
        ]

    def get_transaction_id(self) -> str | None:
        """Return the instance's version if one of its connections is in a transaction."""
        is_open = any(state.has_transaction for _, state in self._instance.members)
        return str(self._instance.state.version) if is_open else None

    def get_version(self, alias: str) -> object:
        """Return a count of queries, since DuckDB does not count writes apart from reads."""
        return self.state.temp_version if alias == TEMP_SCHEMA else self._instance.state.version

    def estimate_size(self, alias: str) -> int:
        """Return one byte for each value."""
        if alias == TEMP_SCHEMA and not self.state.is_readable:
            return 0
        with self._select_connection(alias) as connection:
            [(size,)] = run_statement(
                connection,
                "SELECT sum(estimated_size * column_count) FROM system.main.duckdb_tables() "
                f"WHERE database_name = {quote_text(alias)}",
            )
        return int(size or 0)

    def read_image(self, alias: str, budget: DatabaseBudget) -> Image:
        """Add the committed content of `alias` to `budget`. Unchanged tables are only hashed."""
        previous = self.state.images[alias][1].manifest if alias in self.state.images else {}
        if alias == TEMP_SCHEMA and not self.state.is_readable:
            may_exist = previous or self.state.may_hide_objects
            raise (CoverageError if may_exist else UnknownContentError)(self._explain_unreadable())
        with self._select_connection(alias) as connection:
            query = partial(run_interruptibly, connection, check=budget.check_limits)
            objects = list_objects(query, alias, has_triggers=is_version_2())
            # The manifest has the statements, and no file has those of `temp`.
            text = "\n".join(f"{item.sql}\n{item.comment}" for item in objects)
            budget.check_credentials(text.encode(), "narrow")
            image = Image("", EMPTY_SUMMARY, {})
            if objects:
                image = self._store_objects(connection, alias, objects, previous, budget)
        if alias != TEMP_SCHEMA and (transaction_id := self.get_transaction_id()):
            image.digest += transaction_id
            image.summary += ", without its open transaction"
        return image

    def write_image(self, alias: str | None, manifest: Json | None, source: ChunkSource) -> None:
        """Replace the content of `alias`, as `Adapter.write_image` describes."""
        if manifest and "duckdb" not in manifest:
            raise CoverageError("it was an SQLite database, and its connection is now DuckDB's")
        self._instance.prepare_write()
        catalogs = self.list_catalogs()
        is_attached = alias not in (None, TEMP_SCHEMA)
        alias = alias or next(catalog.alias for catalog in catalogs if catalog.is_primary)
        with ExitStack() as stack:
            directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="rewind-"))
            query = partial(run_statement, stack.enter_context(self._select_connection(alias)))
            if is_attached and manifest is None:
                query(f"DETACH {quote_identifier(alias)}")
                return
            if not any(catalog.alias == alias for catalog in catalogs):
                query(f"ATTACH ':memory:' AS {quote_identifier(alias)}")

            def attach_chunks(name: str, refs: Sequence[str]) -> str:
                path = write_chunks(directory, name, refs, source)
                return stack.enter_context(attach_file(query, path))

            content = (manifest or {}).get("duckdb", {"objects": [], "schema": None, "tables": []})
            tables = [
                TableData(
                    table["schema"], table["name"], table["columns"], f"FROM {copy}.main.data"
                )
                for index, table in enumerate(content["tables"])
                for copy in [attach_chunks(str(index), table["file"]["refs"])]
            ]
            schema = content["schema"] and attach_chunks(
                "schema", content["schema"]["file"]["refs"]
            )
            objects = [CatalogObject(*fields) for fields in content["objects"]]
            _replace_objects(query, alias, objects, schema, tables)

    def write_file(self, catalog: Catalog, copy_path: str) -> None:
        """Replace the objects of `catalog` with those of the file `copy_path`."""
        self._instance.prepare_write()
        with self._instance.open_cursor() as cursor:
            query = partial(run_statement, cursor)
            with attach_file(query, copy_path) as copy:
                objects = list_objects(query, copy, has_triggers=is_version_2())
                _drop_uncopied_objects(query, copy, objects)
                tables = [
                    TableData(item.schema, item.name, names, _format_select(copy, item, names))
                    for item in objects
                    if item.kind == "TABLE"
                    if (names := [name for name, _ in list_columns(query, copy, item)])
                ]
                _replace_objects(query, catalog.alias, objects, copy, tables)

    def _select_connection(self, alias: str) -> Any:
        """Return a context manager for a connection that sees `alias`."""
        is_private = alias == TEMP_SCHEMA
        return nullcontext(self._connection) if is_private else self._instance.open_cursor()

    def _explain_unreadable(self) -> str:
        if self.state.has_transaction:
            return "its connection has an open transaction"
        if not is_version_2():
            return "before DuckDB 2, reading temporary tables would discard unread rows"
        return (
            "its connection has an unfinished result, as after `fetchone()`, which hides temporary "
            "tables and open transactions; finish it with `fetchall()` or `complete()`"
        )

    def _store_objects(
        self,
        connection: Any,
        alias: str,
        objects: Sequence[CatalogObject],
        previous: Json,
        budget: DatabaseBudget,
    ) -> Image:
        query = partial(run_interruptibly, connection, check=budget.check_limits)
        content = previous.get("duckdb", {"schema": None, "tables": []})
        files = {p["digest"]: p["file"] for p in (content["schema"], *content["tables"]) if p}
        image = Image("", "", {})

        def store_part(identity: object, fill: Callable[[Query, str], None]) -> Json:
            digest = compute_ref(json.dumps(identity, default=str).encode())
            file = files.get(digest)
            if not (file and budget.reuse_chunks(file["refs"], file["size"])):
                file = _store_file(connection, budget, fill)
            image.refs.update(dict.fromkeys(file["refs"]))
            image.size += file["size"]
            return {"digest": digest, "file": file}

        tables, row_count = [], 0
        for item in (item for item in objects if item.kind == "TABLE"):
            count, checksum = compute_checksum(query, alias, item)
            if count:
                columns = list_columns(query, alias, item)
                part = store_part(
                    [columns, count, checksum], partial(_copy_table, alias, item, columns, budget)
                )
                names = [name for name, _ in columns]
                tables.append({**part, "schema": item.schema, "name": item.name, "columns": names})
                row_count += count
        # No listing has the default arguments of a macro, or the fields of a type.
        identity = [
            item.key if item.is_python_view else item._replace(oid=item.oid * _needs_oid(item))
            for item in objects
        ]
        schema = None
        if alias != TEMP_SCHEMA:
            schema = store_part(identity, partial(_copy_schema, alias, objects))
        image.manifest = {"duckdb": {"objects": objects, "schema": schema, "tables": tables}}
        identities = [
            identity,
            [(table["schema"], table["name"], table["digest"]) for table in tables],
        ]
        image.digest = compute_ref(json.dumps(identities).encode())
        table_count = sum(item.kind == "TABLE" for item in objects)
        image.summary = f"{format_count(table_count, 'table')}, {format_count(row_count, 'row')}"
        return image


def _needs_oid(item: CatalogObject) -> bool:
    return item.kind in ("MACRO", "TYPE")


def _format_select(alias: str, table: CatalogObject, names: Sequence[str]) -> str:
    columns = ", ".join(map(quote_identifier, names))
    return f"SELECT {columns} FROM {quote_identifier(alias, table.schema, table.name)}"


def _store_file(
    connection: Any, budget: DatabaseBudget, fill: Callable[[Query, str], None]
) -> Json:
    """Add to `budget` a new database file, which `fill` writes under the alias that it is given."""
    with tempfile.TemporaryDirectory(prefix="rewind-") as directory:
        path = os.path.join(directory, "copy")
        query = partial(
            run_interruptibly, connection, check=lambda: budget.check_limits(os.path.getsize(path))
        )
        with attach_file(partial(run_statement, connection), path, is_new=True) as copy:
            fill(query, copy)
            query(f"CHECKPOINT {copy}")  # `DETACH` would do that, and cannot be abandoned.
        return {
            "refs": store_blocks(iter_file_blocks(path), budget, {}),
            "size": os.path.getsize(path),
        }


def _copy_table(
    alias: str,
    table: CatalogObject,
    columns: Sequence[tuple[str, str]],
    budget: DatabaseBudget,
    query: Query,
    copy: str,
) -> None:
    # Compression would hide a credential from the search for it, and a struct is always compressed.
    if nested := [
        n for n, kind in columns if kind not in _TEXT_TYPES and _CONTAINS_TEXT.search(kind)
    ]:
        _check_as_text(query, _format_select(alias, table, nested), budget)
    definitions = (
        f"c{index} {kind}" + " USING COMPRESSION uncompressed" * (kind in _TEXT_TYPES)
        for index, (_, kind) in enumerate(columns)
    )
    query(f"CREATE TABLE {copy}.main.data ({', '.join(definitions)})")
    select = _format_select(alias, table, [name for name, _ in columns])
    query(f"INSERT INTO {copy}.main.data {select}")


def _check_as_text(query: Query, select: str, budget: DatabaseBudget) -> None:
    """Raise `CredentialError` if the rows of `select` contain a known credential."""
    with tempfile.TemporaryDirectory(prefix="rewind-") as directory:
        path = os.path.join(directory, "text")
        query(f"COPY ({select}) TO {quote_text(path)} (FORMAT csv)")
        for block in check_blocks(iter_file_blocks(path), budget):
            budget.check_limits()
            budget.check_credentials(block, "narrow")


def _copy_schema(alias: str, objects: Sequence[CatalogObject], query: Query, copy: str) -> None:
    query(f"COPY FROM DATABASE {quote_identifier(alias)} TO {copy} (SCHEMA)")
    _drop_uncopied_objects(query, copy, objects)


def _drop_uncopied_objects(query: Query, copy: str, objects: Sequence[CatalogObject]) -> None:
    for item in objects:
        if item.is_python_view:
            drop_object(query, copy, item)
    if is_version_2():
        drop_triggers(query, copy)


def _replace_objects(
    query: Query,
    alias: str,
    objects: Sequence[CatalogObject],
    schema_copy: str | None,
    tables: Sequence[TableData],
) -> None:
    """Give `alias` the `objects`, from `schema_copy` unless it is `temp`, and fill `tables`."""

    def get_reuse_key(item: CatalogObject) -> object:
        """Return what must match for an object to stay that no statement recreates exactly."""
        if item.is_python_view:
            return item.key
        return (item.key, item.sql) if alias == TEMP_SCHEMA and _needs_oid(item) else None

    current = list_objects(query, alias, has_triggers=is_version_2())
    kept = {*map(get_reuse_key, current)} & {*map(get_reuse_key, objects)} - {None}
    created = [item for item in objects if get_reuse_key(item) not in kept]
    lost = [item for item in created if get_reuse_key(item) and item.kind != "MACRO"]
    with _run_transaction(query):
        drop_objects(query, alias, (item for item in current if get_reuse_key(item) not in kept))
        if schema_copy:
            query(f"COPY FROM DATABASE {schema_copy} TO {quote_identifier(alias)} (SCHEMA)")
        else:
            create_temp_objects(query, (item for item in created if item not in lost))
        insert_rows(query, alias, tables)
        recreate_triggers(query, alias, (item for item in objects if item.kind == "TRIGGER"))
    if lost:
        names = ", ".join(item.name for item in lost)
        raise CoverageError(f"all but {names} went back; register or define that again")


@contextmanager
def _run_transaction(query: Query) -> Iterator[None]:
    query("BEGIN")
    try:
        yield
    except BaseException:
        query("ROLLBACK")
        raise
    query("COMMIT")
