"""The checks of a workspace's store. They take no lock, and read no stored content."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jupyter_rewind.agents.terminal.failures import list_hook_failures
from jupyter_rewind.api.health import Check
from jupyter_rewind.client.doctor.checks import report_failure, report_success, report_warning
from jupyter_rewind.client.doctor.server import WorkingServer
from jupyter_rewind.commands.text import format_byte_count
from jupyter_rewind.diagnostics.doctor import DoctorCode, ServerCheckCode
from jupyter_rewind.diagnostics.formatting import format_count
from jupyter_rewind.diagnostics.storage import StorageCode
from jupyter_rewind.engine.annotations import Annotations
from jupyter_rewind.engine.quota import QuotaTracker
from jupyter_rewind.engine.settings import RewindSettings
from jupyter_rewind.engine.store_locator import get_store_directory
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.record_store import RecordStore
from jupyter_rewind.platform.files import supports_file_locks
from jupyter_rewind.storage.chunk_store import ChunkStore
from jupyter_rewind.storage.database import FORMAT_VERSION, Database
from jupyter_rewind.storage.locks import LOCK_TIMEOUT_SECONDS

_INDEX_NAME = "index.sqlite"


class _InspectedDatabase(Database):
    """One connection that changes neither the schema nor the journal mode."""

    def __init__(self, path: Path) -> None:
        self.path, self._hold_soft_lock = path, nullcontext
        # A connection in mode `ro` would leave the files of the write-ahead log behind.
        uri = f"file:{quote(os.fsencode(path))}?mode=rw"
        # Only a store on a network disk has this file, which `Database` has already probed.
        if path.with_name("probe").exists() and not supports_file_locks(path.parent):
            uri += "&nolock=1"
        with self._guard_access():
            self._reader = sqlite3.connect(uri, uri=True, timeout=LOCK_TIMEOUT_SECONDS)

    def query(self, query: str, *values: Any) -> Sequence[Any]:
        with self._guard_access():
            return self._reader.execute(query, values).fetchall()

    def create_table(self, table: str, columns: str) -> None:
        if not self.query("SELECT 1 FROM sqlite_master WHERE name = ?", table):
            self.query(f"CREATE TEMP TABLE IF NOT EXISTS {table} ({columns})")

    def close(self) -> None:
        self._reader.close()


class _InspectedStore(ChunkStore):
    """Serves records and sizes, and no chunks."""

    def __init__(self, database: Database) -> None:
        self.database, self.transaction, self.added_bytes = database, database.transaction, 0
        self.directory = database.path.parent
        self.pack_directory = self.directory / "packs"


def check_store(root: Path, server: WorkingServer | None) -> Iterator[Check]:
    """Check the settings, and the store that `server` uses, or else that of `root`."""
    settings = RewindSettings.load()
    directory = get_store_directory(settings.stores_directory, root)
    if server and Path(server.health.store) != directory:
        directory = Path(server.health.store)
        yield report_warning(ServerCheckCode.STORES_DIFFER(url=server.info.url, store=directory))
    _require_writable(directory)
    failures = list_hook_failures(root)
    if (directory / _INDEX_NAME).exists():
        with closing(_InspectedDatabase(directory / _INDEX_NAME)) as database:
            store = _InspectedStore(database)
            _require_intact(store)
            records = RecordStore(store)
            failures += Annotations(store, records).list_failures()
            yield from _check_contents(root, store, records, settings)
    else:
        yield report_success(DoctorCode.NO_STORE(root=root, directory=directory.parent))
    if failures:
        count = format_count(len(failures), "failure")
        # Each starts with its time.
        yield report_warning(DoctorCode.FAILURES_LOGGED(count=count, failure=max(failures)))


def _require_writable(directory: Path) -> None:
    existing = next(path for path in (directory, *directory.parents) if os.path.exists(path))
    parts = [
        path for path in (directory / "packs", directory / _INDEX_NAME) if os.path.exists(path)
    ]
    for path in (existing, *parts):
        has_right_type = path.is_file() if path.name == _INDEX_NAME else path.is_dir()
        if not (has_right_type and os.access(path, os.R_OK | os.W_OK)):
            raise RewindError(DoctorCode.STORE_NOT_WRITABLE(path=path))


def _require_intact(store: ChunkStore) -> None:
    directory, query = store.directory, store.database.query
    if (version := query("PRAGMA user_version")[0][0]) > FORMAT_VERSION:
        raise RewindError(StorageCode.FORMAT_TOO_NEW(directory=directory, version=version))
    if (finding := query("PRAGMA quick_check(1)")[0][0]) != "ok":
        raise RewindError(DoctorCode.INDEX_DAMAGED(directory=directory, finding=finding))
    # A concurrent collection can remove a pack between the query and the look at its size.
    if (packs := _find_damaged_packs(store)) and (packs := packs & _find_damaged_packs(store)):
        count = format_count(len(packs), "pack")
        raise RewindError(DoctorCode.PACKS_DAMAGED(count=count, directory=directory))


def _find_damaged_packs(store: ChunkStore) -> set[str]:
    query = "SELECT pack, max(start + length) FROM pieces WHERE pack IS NOT NULL GROUP BY pack"
    return {
        name
        for name, end in store.database.query(query)
        if not (path := store.pack_directory / name).is_file() or path.stat().st_size < end
    }


def _check_contents(
    root: Path, store: ChunkStore, records: RecordStore, settings: RewindSettings
) -> Iterator[Check]:
    quota = QuotaTracker(store, settings)
    quota.share_limits(None)
    size = format_byte_count(quota.used_bytes)
    count = format_count(len(records.checkpoints.get_all()), "checkpoint")
    yield report_success(
        DoctorCode.STORE_INTACT(root=root, count=count, size=size, directory=store.directory)
    )
    if quota.get_remaining_bytes() <= 0:
        yield report_failure(DoctorCode.STORE_FULL(size=size))
    if records.journal.count_records():
        yield report_warning(DoctorCode.OPERATION_PENDING())
