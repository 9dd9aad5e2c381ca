"""Captures and restores the databases that a kernel holds open.

An in-memory database is stored like process state. A file is stored with the workspace's other
files, and the engine sends its bytes here to be written through the connection.
"""

from __future__ import annotations

import json
import os
import re
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from .chunks import ChunkSource, compute_ref
from .database_base import (
    TEMP_SCHEMA,
    Adapter,
    Catalog,
    DatabaseBudget,
    Image,
    Json,
    OpenTransactionError,
    UnknownContentError,
    write_chunks,
)
from .database_connections import ConnectionRegistry, Connections
from .database_discovery import find_connections
from .database_files import read_file_version
from .database_names import (
    DEFAULT_CONNECTION,
    EMPTY_SUMMARY,
    FILE_UNIT,
    format_unit_name,
    is_database,
    is_optional_database,
    parse_unit_name,
)
from .errors import CoverageError, LimitExceededError, UnreadableChunkError
from .loader import format_exception
from .module_globals import iter_modules
from .scan import Group, ScanResult

_DEFAULT_UNIT = format_unit_name(DEFAULT_CONNECTION, None)
# SQLite counts no change that these methods make.
_UNCOUNTED_WRITE = re.compile("blobopen|deserialize")


class DatabaseTracker:
    """Finds, reads and writes the databases of one kernel process."""

    def __init__(self, shell: Any) -> None:
        self._namespace: dict[str, Any] = shell.user_ns
        self._registry = ConnectionRegistry()
        self._root_names: list[str] = []
        """The variables that may hold a connection, as of the last scan."""
        self._exclude: Collection[str] = ()
        self._files: dict[str, str | None] = {}
        """By path, the id of the open transaction of each database file."""
        self._transactions: list[str] = []
        self._sources: dict[tuple[str, str], str] = {}
        """By the path and version of a file, the id of the content that a restore gave it."""
        shell.events.register("pre_run_cell", lambda info: self._check_code(info.raw_cell))
        for code in self._namespace.get("_ih", ()):
            self._check_code(code)

    def extend_scan(
        self,
        result: ScanResult,
        budget: DatabaseBudget,
        exclude: Collection[str],
        *,
        is_quiescent: bool,
    ) -> None:
        """Add the in-memory databases to `result`, within `budget`. Names in `exclude` stay out."""
        budget.new_chunks = result.new_chunks
        self._exclude = exclude
        holders = (name for group in result.groups if group.has_handles for name in group.summaries)
        self._root_names = [*result.uncovered, *holders]
        connections = self._open_connections()
        self._files, self._transactions = {}, []
        for name in connections.engines:
            result.groups.append(
                _create_group(format_unit_name(name, None), Image("", EMPTY_SUMMARY, {}), budget)
            )
        for name, adapter in connections.adapters.items():
            try:
                self._read_connection(name, adapter, result, budget)
            except Exception as error:
                connections.failures[name] = error
            except BaseException:  # The capture is abandoned.
                _end_captures(connections, is_quiescent=False)
                raise
        for name, failure in connections.failures.items():
            result.uncovered[format_unit_name(name, None)] = _describe_uncovered("", failure)
        _end_captures(connections, is_quiescent=is_quiescent)

    def describe_connections(self) -> Json | None:
        """Return the fields of `OpenDatabases`, or None if there is nothing to report."""
        files = {}
        for path, transaction in self._files.items():
            version, modified = read_file_version(path)
            files[path] = {"version": version, "modified": modified, "transaction": transaction}
            files[path]["source"] = self._sources.get((path, version))
        if not (files or self._transactions):
            return None
        return {"pid": os.getpid(), "files": files, "transactions": self._transactions}

    def write_databases(
        self, groups: Json, remove: Collection[str], source: ChunkSource
    ) -> dict[str, str]:
        """Write the databases among `groups` and `remove`. Return the reason for each failure."""
        refs: dict[str, str | None] = dict.fromkeys(filter(is_database, remove))
        refs.update({n: ref for ref, g in groups.items() for n in g["names"] if is_database(n)})
        failures = {}
        # A temporary view may depend on a table of the primary database.
        for name in sorted(refs, key=is_optional_database):
            try:
                manifest = json.loads(source.read_chunk(ref)) if (ref := refs[name]) else None
                if name == FILE_UNIT:
                    assert manifest
                    self._write_file(source, **manifest)
                else:
                    self._write_image(name, manifest and manifest["content"], source)
            except (CoverageError, UnreadableChunkError) as error:
                failures[name] = str(error)
            except Exception as error:
                failures[name] = f"its connection could not write it ({format_exception(error)})"
        return failures

    def _check_code(self, code: str | None) -> None:
        if _UNCOUNTED_WRITE.search(code or ""):
            self._registry.trusts_counters = False

    def _is_excluded(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._exclude)

    def _open_connections(self) -> Connections:
        roots: dict[str, object] = {each.module.__name__: each.module for each in iter_modules()}
        roots.update({n: self._namespace[n] for n in self._root_names if n in self._namespace})
        found = find_connections(roots)
        return self._registry.open_adapters(
            [
                connection
                for connection in found
                if not any(self._is_excluded(re.split(r"\W", p)[0]) for p in connection.paths)
            ]
        )

    def _read_connection(
        self, connection: str, adapter: Adapter, result: ScanResult, budget: DatabaseBudget
    ) -> None:
        adapter.begin_capture()
        transaction = adapter.get_transaction_id()
        for catalog in adapter.list_catalogs():
            if catalog.path:
                path = os.path.realpath(catalog.path)
                self._files[path] = self._files.get(path) or transaction
                continue
            name = format_unit_name(connection, None if catalog.is_primary else catalog.alias)
            version = adapter.get_version(catalog.alias)
            if transaction:
                self._transactions.append(name)
            try:
                image = _read_image(adapter, catalog.alias, version, budget)
            except UnknownContentError as error:
                result.uncovered[name] = _describe_uncovered("", error)
            except Exception as error:
                result.uncovered[name] = _describe_uncovered(_hash_text(repr(version)), error)
            else:
                is_implied = catalog.alias == TEMP_SCHEMA or name == _DEFAULT_UNIT
                if image.digest or not is_implied:
                    result.groups.append(_create_group(name, image, budget))

    def _write_image(self, name: str, manifest: Json | None, source: ChunkSource) -> None:
        connection, alias = parse_unit_name(name)
        if connection == DEFAULT_CONNECTION and manifest:
            __import__(DEFAULT_CONNECTION)
        connections = self._open_connections()
        if manifest and connection in connections.engines:
            connections.engines[connection].raw_connection().close()
            connections = self._open_connections()
        if adapter := connections.adapters.get(connection):
            for catalog in adapter.list_catalogs():
                if catalog.path and (catalog.alias == alias if alias else catalog.is_primary):
                    raise CoverageError(f"it was in memory, and is now the file {catalog.path}")
            adapter.write_image(alias, manifest, source)
        elif manifest:
            raise CoverageError(
                f"the connection {connection} is not open; run the cell that opens it, "
                "and restore again"
            )

    def _write_file(
        self, source: ChunkSource, path: str, version: str, files: Json, source_id: str
    ) -> None:
        """Write the database `path` from `files`, which maps each file's suffix to its chunks."""
        holders: list[tuple[Adapter, Catalog]] = [
            (adapter, catalog)
            for adapter in self._open_connections().adapters.values()
            for catalog in _list_catalogs(adapter)
            if catalog.path and os.path.realpath(catalog.path) == path
        ]
        if not holders:
            raise CoverageError("its connection was closed meanwhile; restore again")
        if any(adapter.get_transaction_id() for adapter, _ in holders):
            raise OpenTransactionError
        adapter, catalog = max(holders, key=lambda holder: holder[1].is_primary)
        with tempfile.TemporaryDirectory(prefix="rewind-") as directory:
            for suffix, refs in files.items():
                write_chunks(directory, f"copy{suffix}", refs, source)
            if read_file_version(path)[0] != version:
                raise CoverageError("it was written during the restore; restore again")
            adapter.write_file(catalog, os.path.join(directory, "copy"))
        self._sources[path, read_file_version(path)[0]] = source_id


def _end_captures(connections: Connections, *, is_quiescent: bool) -> None:
    for instance in connections.instances:
        if instance.has_begun_capture:
            with suppress(Exception):  # Its connections are among the failures.
                instance.end_capture(is_quiescent=is_quiescent)


def _list_catalogs(adapter: Adapter) -> list[Catalog]:
    try:
        return adapter.list_catalogs()
    except Exception:  # The capture has reported it.
        return []


def _read_image(adapter: Adapter, alias: str, version: object, budget: DatabaseBudget) -> Image:
    """Return the image of `alias`, which is read only if `version` is new."""
    state = adapter.state
    last_version, image = state.images.get(alias, (None, None))
    if image and last_version == version and budget.reuse_chunks(image.refs, image.size):
        return image
    start_time, size = time.monotonic(), adapter.estimate_size(alias)
    signature = (size, 8 * budget.used_bytes // (budget.max_bytes or 1))
    seen, reason = state.slow_failures.get(alias, (None, ""))
    if seen == signature:
        raise LimitExceededError(reason)
    try:
        budget.check_limits(size)
        with budget.transaction():
            image = adapter.read_image(alias, budget)
    except LimitExceededError as error:
        if time.monotonic() - start_time > budget.max_seconds / 2:
            state.slow_failures[alias] = (signature, str(error))
        raise
    state.images[alias] = (version, image)
    return image


def _create_group(name: str, image: Image, budget: DatabaseBudget) -> Group:
    ref = budget.add_chunk(json.dumps({"database": name, "content": image.manifest}).encode())
    value = _hash_text(name + image.digest)
    return Group(ref, value, {name: image.summary}, (ref, *image.refs), False, {})


def _describe_uncovered(value: str, error: Exception) -> Json:
    """Return the fields of a database that is not stored. No `value` means no known change."""
    is_explained = isinstance(error, CoverageError)
    reason = str(error) if is_explained else f"it can't be read ({format_exception(error)})"
    return {"value": value, "summary": "database", "reason": reason}


def _hash_text(text: str) -> str:
    return compute_ref(text.encode(errors="surrogatepass"))[:33]
