"""The engine, which runs the requests of every front end."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

lazy from traitlets.config import Config

from jupyter_rewind.api import requests
from jupyter_rewind.api.results import TurnInfo
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.engine import store_locator
from jupyter_rewind.engine.backends import Backends
from jupyter_rewind.engine.operation import Handler, Lock
from jupyter_rewind.engine.operation_table import OPERATIONS
from jupyter_rewind.engine.operations.gc import is_gc_due
from jupyter_rewind.engine.settings import RewindSettings
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, StalePlanError

_GC_CHECK_INTERVAL_SECONDS = 1


class Engine(Workspace):
    """A workspace that runs requests, and collects garbage in the background."""

    _gc_thread: threading.Thread | None = None
    _gc_check_time = float("-inf")
    _gc_start_lock = threading.Lock()

    @classmethod
    def open(
        cls,
        directory: Path,
        backends: Backends | None = None,
        *,
        server: Config | None = None,
        watch: bool = True,
        find: bool = False,
    ) -> Engine:
        """Open `directory` or, with `find`, the nearest enclosing directory that has history.

        `server` is the configuration of the Jupyter server that opens it.
        """
        settings = RewindSettings.load()
        limits = None if server is None else settings.apply_server_config(server)
        stores_directory = settings.stores_directory
        try:
            root = (
                store_locator.find_workspace_root(stores_directory, directory)
                if find
                else directory
            )
            engine = cls(root, settings, backends, watch=watch)
        except OSError as error:
            raise RewindError(
                EngineCode.STORE_UNAVAILABLE(error=error, directory=stores_directory)
            ) from error
        engine.quota.share_limits(limits)
        if not (engine.store.directory / store_locator.CURRENT_MARKER).exists():
            engine._get_recorder().mark_store_current()
        return engine

    def run[Response](
        self, request: requests.Request[Response], *, may_write: bool = True
    ) -> Response:
        """Run `request`. Without `may_write`, a read-only one does not update the store."""
        operation = OPERATIONS[request.endpoint]
        handler = operation.load_handler(may_write=may_write)
        try:
            if request.is_read_only and self.records.journal.count_records():
                # Waits for a restore to end, so that no caller sees half of one.
                with self.lock():
                    pass
            try:
                response = self._call_handler(handler, operation.lock, request)
            except StalePlanError:
                # An autosave can land as a restore begins. A stale preview is shown again instead.
                if not operation.retries_stale_plan or getattr(request, "token", None):
                    raise
                response = self._call_handler(handler, operation.lock, request)
        except (OSError, UnicodeError) as error:
            raise RewindError(EngineCode.IO_FAILED(error=error)) from error
        if operation.notifies and not getattr(request, "dry_run", False):
            self.on_change()
        if operation.starts_gc and not self._is_gc_check_current():
            self.collect_if_due()
        return cast(Response, response)

    def begin_turn(self, thread: str, prompt: str, **fields: Any) -> TurnInfo:
        """Run a `BeginTurn` request."""
        return self.run(requests.BeginTurnRequest(thread, prompt, **fields))

    def end_turn(self, thread: str, **fields: Any) -> None:
        """Run an `EndTurn` request."""
        self.run(requests.EndTurnRequest(thread, **fields))

    def import_handlers(self) -> None:
        """Import the handler of each operation, so that its first request does not wait for it."""
        for operation in OPERATIONS.values():
            operation.load_handler(may_write=True)

    def collect_if_due(self) -> None:
        """Start garbage collection in a thread, if it is due and none is running."""
        with self._gc_start_lock, suppress(RewindError, OSError):
            self._gc_check_time = time.monotonic()
            if not (self._gc_thread and self._gc_thread.is_alive()) and is_gc_due(self):
                self._gc_thread = threading.Thread(target=self._collect_garbage, name="rewind-gc")
                self._gc_thread.start()

    def close(self, *, collect: bool = True) -> None:
        """Wait for garbage collection, which `collect` first starts if it is due, and close."""
        if collect:
            self.collect_if_due()
        if self._gc_thread:
            self._gc_thread.join()
        super().close()

    def _is_gc_check_current(self) -> bool:
        """Return whether `collect_if_due` has just run, and the store is far from full."""
        is_recent = time.monotonic() - self._gc_check_time < _GC_CHECK_INTERVAL_SECONDS
        return is_recent and self.quota.used_bytes < self.quota.ceiling_bytes / 2

    def _call_handler(self, handler: Handler, lock: Lock, request: object) -> Any:
        if lock is Lock.EXCLUSIVE:
            with self.lock() as locked:
                return handler(locked, request)
        return handler(self, request)

    def _collect_garbage(self) -> None:
        try:
            self.run(requests.CollectRequest())
        except RewindError as error:
            self.report_failure(EngineCode.GC_FAILED(error=error))
