"""An open workspace, and its lock.

Locks are acquired in this order, and each may be skipped:

1. the suspension of threads (`ChatBackend.suspend_threads`), since a turn needs 2 in order to end;
2. the workspace lock, of an enclosing workspace before that of a nested one;
3. the files of shared documents (`TabBackend.lock_files`);
4. a store transaction, inside which nothing waits for a browser or a kernel.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path

from jupyter_rewind.engine import store_locator
from jupyter_rewind.engine.annotations import Annotations
from jupyter_rewind.engine.backends import Backends
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.journal_writer import replay_journal
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.namespace_tracker import AttachedCapture, NamespaceTracker
from jupyter_rewind.engine.offline_backends import create_offline_backends
from jupyter_rewind.engine.quota import QuotaTracker
from jupyter_rewind.engine.registered_kernels import RegisteredKernels
from jupyter_rewind.engine.settings import RewindSettings
from jupyter_rewind.engine.snapshots.recorder import ScanStatus, SnapshotRecorder
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.record_store import MAX_KEY, RecordStore
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.platform.mounts import is_network_filesystem
from jupyter_rewind.storage.chunk_store import ChunkStore
lazy from jupyter_rewind.engine.run_builder import RunBuilder

_READER_FIELDS = [field.name for field in fields(HistoryReader)]


class Workspace(HistoryReader):
    """Reads like any `HistoryReader`, and writes through `lock()`."""

    def __init__(
        self,
        root: Path,
        settings: RewindSettings,
        backends: Backends | None = None,
        *,
        watch: bool = True,
    ) -> None:
        """`watch` starts a file watcher, which saves time from the second snapshot on."""

        def is_network(path: Path) -> bool:
            if settings.network is None:
                return is_network_filesystem(path)
            return bool(settings.network)

        directory = store_locator.claim_store(settings.stores_directory, root)
        is_network_store = is_network(directory)
        store = ChunkStore(directory, network=is_network_store)
        objects, records = ObjectStore(store), RecordStore(store)
        annotations = Annotations(store, records)
        self.registered_kernels = RegisteredKernels(root, store, records, settings)
        super().__init__(
            root=root,
            settings=settings,
            backends=backends or create_offline_backends(root, self.registered_kernels),
            is_served=backends is not None,
            is_network=is_network_store,
            store=store,
            objects=objects,
            records=records,
            quota=QuotaTracker(store, settings),
            namespaces=NamespaceTracker(objects, records, annotations.report_failure),
            annotations=annotations,
            on_change=lambda: None,
        )
        self._records = records
        self._thread_lock = threading.RLock()
        self._locked: LockedWorkspace | None = None
        # Without a watcher it is created on first use, since a query needs none.
        self._recorder = (
            SnapshotRecorder(self, records, watch=not is_network(root)) if watch else None
        )

        def record_runs(capture: AttachedCapture) -> None:
            if settings.record_runs and RunBuilder(root, objects, records, settings).record_capture(
                capture
            ):
                self.on_change()

        self.namespaces.on_attach = record_runs

    @contextmanager
    def lock(self) -> Iterator[LockedWorkspace]:
        """Acquire the exclusive, reentrant workspace lock and replay a pending journal entry."""
        with self._thread_lock, self.store.database.lock.hold():
            if self._locked:
                yield self._locked
                return
            shared = {name: getattr(self, name) for name in _READER_FIELDS}
            recorder = self._get_recorder()
            locked = self._locked = LockedWorkspace(**shared, recorder=recorder, history=self)
            try:
                replay_journal(locked)
                yield locked
            finally:
                self._locked = None
                # Any use after the block raises AttributeError.
                vars(locked).clear()

    def get_scan_status(self) -> ScanStatus:
        """Return what the last scan found, without waiting for the lock."""
        return (self._recorder or self._get_recorder()).get_status()

    def close(self) -> None:
        """Save the stat cache, and release the watcher and the store."""
        if not self.is_served:
            # This process may be about to exit, and no other would store them.
            self.wait_for_variables(Snapshot(MAX_KEY, ""))
        self.namespaces.close()
        with self._thread_lock:
            if self._recorder:
                with suppress(RewindError, OSError):
                    self._recorder.save_stat_cache()
                self._recorder.scanner.close()
            self.store.close()

    def _get_recorder(self) -> SnapshotRecorder:
        with self._thread_lock:
            self._recorder = self._recorder or SnapshotRecorder(self, self._records, watch=False)
            return self._recorder
