"""The server's `TabBackend`."""

import asyncio
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from jupyter_server.serverapp import ServerApp

from jupyter_rewind.compat.room_reconnection import intercept_stale_connections
from jupyter_rewind.compat.rooms import get_room_provider
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.server import TabCode
from jupyter_rewind.engine.backends import OpenNotebook
from jupyter_rewind.history.edit_log import EditLog
from jupyter_rewind.server.documents import messages
from jupyter_rewind.server.documents.edit_collector import EditCollector
from jupyter_rewind.server.documents.tab_socket import SocketCallbacks, TabSocket
from jupyter_rewind.server.engine_host import EngineHost
lazy from jupyter_rewind.server.documents.notebook_writer import NotebookWriter
lazy from jupyter_rewind.server.documents.open_notebooks import OpenNotebooks

_MAX_ERROR_LENGTH = 200
# Longer than the maximum delay before a tab reconnects to Rewind's socket.
_REOPEN_TIMEOUT_SECONDS = 45
_REOPEN_RETRY_SECONDS = 1


class ServerTabs:
    """The connected browser tabs, their open notebooks and the edits that they report."""

    def __init__(self, host: EngineHost, serverapp: ServerApp) -> None:
        self._host, self._serverapp = host, serverapp
        self._edits = EditCollector()
        self._sockets: set[TabSocket] = set()
        self.edit_count = 0
        """Counts the reports of a notebook that was opened or changed."""
        self._reopen_deadlines: dict[tuple[str, str], float] = {}
        intercept_stale_connections(self._request_reopen)

    @property
    def has_sockets(self) -> bool:
        """Whether any tab is connected."""
        return bool(self._sockets)

    @cached_property
    def _notebooks(self) -> OpenNotebooks:
        # Deferred, since importing pycrdt would slow the server's start.
        return OpenNotebooks(self._host, self._serverapp, self._edits)

    @cached_property
    def _writer(self) -> NotebookWriter:
        return NotebookWriter(self._host, self._serverapp.contents_manager, self._notebooks)

    def get_route(self) -> tuple[Any, ...]:
        """Return the Tornado route of the tab socket."""
        callbacks = SocketCallbacks(
            self._sockets.add, self._on_close, self._on_report, self._on_invalid_message
        )
        return "api/rewind/tab", TabSocket, {"callbacks": callbacks}

    async def stop(self) -> None:
        """Close every socket."""
        for socket in list(self._sockets):
            self._on_close(socket)
            socket.close()

    def read_notebooks(
        self, *, at_send: bool = False
    ) -> tuple[Mapping[str, OpenNotebook], EditLog]:
        async def read() -> tuple[Mapping[str, OpenNotebook], EditLog]:
            return await self._notebooks.read_all(at_send=at_send), self._edits.drain_edit_log()

        return self._host.run_on_loop(read())

    @contextmanager
    def lock_files(self, paths: Collection[str]) -> Iterator[None]:
        rooms = get_room_provider(self._serverapp.web_app.settings)
        locks = self._host.run_on_loop(rooms.lock_files(paths))
        try:
            yield
        finally:
            self._host.run_on_loop(locks.aclose())

    def write_notebook(
        self, path: str, before: OpenNotebook, after: dict[str, Any], file_bytes: bytes
    ) -> list[Diagnostic]:
        return self._host.run_on_loop(
            self._writer.write_notebook(path, before.notebook, after, file_bytes)
        )

    def close_notebook(self, path: str) -> None:
        self._host.run_on_loop(self._writer.close_notebook(path))

    def open_notebook(self, path: str, beside: str) -> None:
        self.broadcast_message({"type": "open", "path": path, "beside": beside})

    def reload_files(self, paths: Collection[str]) -> None:
        if paths:
            self.broadcast_message({"type": "refresh", "paths": list(paths)})

    def run_stale_cells(self, path: str) -> bool:
        async def send() -> bool:
            if tabs := self._notebooks.list_tabs(path):
                tabs[0].socket.send_message({"type": "run-stale", "path": path})
            return bool(tabs)

        return self._host.run_on_loop(send())

    async def start_kernel(self, path: str, timeout: float) -> None:
        """Ask a tab that shows the notebook `path`, if there is one, to start its kernel."""
        if tabs := self._notebooks.list_tabs(path):
            await tabs[0].socket.send_and_wait({"type": "kernel", "path": path}, timeout)

    def broadcast_message(self, message: dict[str, Any]) -> None:
        """From any thread, send `message` to every connected tab."""

        def send() -> None:
            for socket in self._sockets:
                socket.send_message(message)

        if self._sockets:
            self._serverapp.io_loop.add_callback(send)

    def is_user_request(self, msg_id: str) -> bool:
        """Return whether the user sent the execute request `msg_id` from a tab."""
        return msg_id in self._edits.user_request_ids

    async def _request_reopen(self, path: str, session_id: str) -> bool:
        """Ask the tabs of an earlier server process to reopen `path`. Return False on timeout."""
        now = time.monotonic()
        deadline = self._reopen_deadlines.setdefault(
            (path, session_id), now + _REOPEN_TIMEOUT_SECONDS
        )
        if now > deadline:
            return False
        self.broadcast_message({"type": "reopen", "path": path})
        await asyncio.sleep(_REOPEN_RETRY_SECONDS)  # The tab reconnects as soon as it is refused.
        return True

    def _on_close(self, socket: TabSocket) -> None:
        self._sockets.discard(socket)
        self._edits.set_running(socket, False)
        self._notebooks.remove_socket(socket)

    def _on_invalid_message(self, socket: TabSocket, error: Exception) -> None:
        # The message may have held an edit, so the tab's replicas are no longer reliable.
        self._notebooks.remove_socket(socket)
        failure = TabCode.INVALID_MESSAGE(error=str(error)[:_MAX_ERROR_LENGTH])
        socket.send_message(messages.create_failure_message(failure))

    async def _on_report(self, socket: TabSocket, report: messages.Report, update: bytes) -> None:
        match report:
            case messages.NotebookReport():
                await self._notebooks.apply_report(socket, report, update)
                self.edit_count += bool(report.is_full_update or report.edits)
            case messages.CloseReport():
                self._notebooks.remove_tab(report.client)
            case messages.RunningReport():
                self._edits.set_running(socket, report.running)
            case messages.ExecuteReport():
                self._edits.user_request_ids.append(report.msg_id)
            case messages.FilesReport():
                self._edits.add_files(report.paths)
