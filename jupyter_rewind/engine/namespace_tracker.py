"""Attaching kernels' namespaces, which arrive asynchronously, to their snapshots."""

import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.record_store import RecordStore
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.kernel_client.captures import CaptureFuture, release_captures

# A dataclass evaluates its annotations, which would resolve a lazy import. An alias is deferred.
type _CaptureFuture = CaptureFuture

_ABSENT = Namespace(missing="they were not captured, or have expired")
_PENDING = Namespace(missing="the kernel has been busy since, so they are not captured yet")


@dataclass(frozen=True)
class AttachedCapture:
    """A kernel's namespace, just stored with its snapshot."""

    snapshot: Snapshot
    path: str
    namespace: Namespace
    future: _CaptureFuture
    start_time: float
    """When the snapshot began."""
    save_times: Mapping[str, float]
    """When the user last saved each path from a tab."""


class NamespaceTracker:
    """Tracks pending captures, and stores each in one transaction, without the workspace lock."""

    def __init__(
        self,
        objects: ObjectStore,
        records: RecordStore,
        report_failure: Callable[[Diagnostic], None],
    ) -> None:
        self._objects, self._records, self._report_failure = objects, records, report_failure
        self._executor: ThreadPoolExecutor | None = None
        """Created with the first capture, so that a process with none does not import it."""
        self._is_closed = False
        self._pending: dict[tuple[int, str], Future[None]] = {}
        """By snapshot id and notebook path."""
        self._lock = threading.Lock()
        self.on_attach: Callable[[AttachedCapture], None] = lambda _: None
        """Called in order for the captures of kernels whose executions are tracked."""

    @property
    def has_pending(self) -> bool:
        """Whether any capture is not yet attached."""
        return bool(self._pending)

    def track_captures(
        self,
        snapshot_id: int,
        futures: Mapping[str, Future[Namespace]],
        start_time: float,
        save_times: Mapping[str, float],
    ) -> None:
        """Attach each namespace to the snapshot when its future resolves.

        `AttachedCapture` describes `start_time` and `save_times`.
        """
        for path, future in futures.items():
            with self._lock:
                self._pending[snapshot_id, path] = Future()
            attach = partial(self._attach_namespace, snapshot_id, path, start_time, save_times)
            future.add_done_callback(partial(self._schedule_attach, attach))

    def wait_for_captures(
        self, snapshot_id: int, get_busy_paths: Callable[[], Collection[str]], timeout: float | None
    ) -> bool:
        """Return whether all captures up to this snapshot arrive in time, except busy kernels'."""
        with self._lock:
            pending = {
                key: future for key, future in self._pending.items() if key[0] <= snapshot_id
            }
        if not pending:
            return True
        busy_paths = get_busy_paths()
        futures = [future for (_, path), future in pending.items() if path not in busy_paths]
        return not wait(futures, timeout).not_done

    def add_capture_callback(self, snapshot_id: int, callback: Callable[[], None]) -> None:
        """Call `callback` after each pending capture of the snapshot is attached."""
        with self._lock:
            futures = [future for key, future in self._pending.items() if key[0] == snapshot_id]
        for future in futures:
            future.add_done_callback(lambda _: callback())

    def copy_namespaces(self, source_id: int, target_id: int) -> None:
        """Give a snapshot the namespaces of another, pending ones included."""

        def copy_refs() -> None:
            with self._objects.store.transaction():
                refs = self._records.namespaces.get(source_id)
                if refs and self._records.snapshots.get(target_id):
                    self._records.namespaces.put(target_id, refs)

        self.add_capture_callback(source_id, copy_refs)
        copy_refs()

    def get_namespaces(self, snapshot: Snapshot) -> dict[str, Namespace]:
        """Return the snapshot's namespaces by path. One that is not stored has `missing` set."""
        # Read first, so that a capture which arrives meanwhile is not taken for absent.
        placeholders = {
            path: _PENDING if (snapshot.id, path) in self._pending else _ABSENT
            for path in snapshot.kernels
        }
        refs = (self._records.namespaces.get(snapshot.id) if snapshot.kernels else None) or []
        stored = zip(snapshot.kernels, refs, strict=False)
        return placeholders | {
            path: self._objects.get_namespace(ref) for path, ref in stored if ref
        }

    def close(self) -> None:
        """Wait for the captures that have arrived, and drop later ones."""
        with self._lock:
            self._is_closed = True
        if self._executor:
            self._executor.shutdown()

    def _schedule_attach(
        self, attach: Callable[[Future[Namespace]], None], future: Future[Namespace]
    ) -> None:
        # This may run on the event loop, which must not wait for the store.
        with self._lock, suppress(RuntimeError):  # at interpreter exit
            if not self._is_closed:
                self._executor = self._executor or ThreadPoolExecutor(1, "rewind-namespaces")
                self._executor.submit(attach, future)

    def _attach_namespace(
        self,
        snapshot_id: int,
        path: str,
        start_time: float,
        save_times: Mapping[str, float],
        future: Future[Namespace],
    ) -> None:
        try:
            namespace, store, records = future.result(), self._objects.store, self._records
            with store.transaction():
                if snapshot := records.snapshots.get(snapshot_id):
                    if store.find_missing(chain.from_iterable(namespace.groups.values())):
                        namespace = _ABSENT
                    refs = records.namespaces.get(snapshot_id) or [None] * len(snapshot.kernels)
                    refs[snapshot.kernels.index(path)] = self._objects.put(namespace)
                    records.namespaces.put(snapshot_id, refs)
            if snapshot and isinstance(future, CaptureFuture) and not namespace.missing:
                self.on_attach(
                    AttachedCapture(snapshot, path, namespace, future, start_time, save_times)
                )
        except Exception as error:
            self._report_failure(EngineCode.VARIABLES_NOT_RECORDED(path=path, error=error))
        finally:
            with self._lock:
                pending = self._pending.pop((snapshot_id, path))
            release_captures([future])
            pending.set_result(None)
