"""Tracking every open notebook, in tabs and in shared documents. For the event loop only."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from jupyter_server.serverapp import ServerApp
from tornado.web import HTTPError

from jupyter_rewind.compat.rooms import RoomProvider, get_room_provider
from jupyter_rewind.diagnostics.server import TabCode
from jupyter_rewind.engine.backends import OpenNotebook
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.edit_log import EditEvent
from jupyter_rewind.server.documents.consistency import contains_state
from jupyter_rewind.server.documents.edit_collector import EditCollector
from jupyter_rewind.server.documents.external_outputs import ExternalOutputsNotebook
from jupyter_rewind.server.documents.messages import NotebookReport
from jupyter_rewind.server.documents.replica import Replica
from jupyter_rewind.server.documents.tab_socket import TabSocket
from jupyter_rewind.server.documents.yjs_notebook import YjsNotebook
from jupyter_rewind.server.engine_host import EngineHost

# Tabs also report without a request, so the replica of an unresponsive one is nearly current.
SYNC_TIMEOUT_SECONDS = 2.0
UPDATE_TIMEOUT_SECONDS = 10.0


@dataclass
class NotebookTab:
    """One notebook in one browser tab."""

    socket: TabSocket
    report: NotebookReport
    """The latest report."""
    replica: Replica | None
    """None if the document is shared."""


class OpenNotebooks:
    """Applies the tabs' reports, and reads the open notebooks for snapshots."""

    def __init__(self, host: EngineHost, serverapp: ServerApp, edits: EditCollector) -> None:
        self.shared: dict[str, YjsNotebook] = {}
        """The shared documents by path, as of the last `synchronize_tabs`."""
        self.last_read: dict[str, OpenNotebook] = {}
        self.hash_algorithm = getattr(serverapp.contents_manager, "hash_algorithm", "sha256")
        self._host, self._settings, self._edits = host, serverapp.web_app.settings, edits
        self._tabs_by_client: dict[int, NotebookTab] = {}
        self._failed_paths: set[str] = set()

    @property
    def rooms(self) -> RoomProvider:
        """The provider of shared documents."""
        return get_room_provider(self._settings)

    def list_tabs(self, path: str) -> list[NotebookTab]:
        """Return the tabs that show the notebook `path`."""
        return [tab for tab in self._tabs_by_client.values() if tab.report.path == path]

    def list_replicas(self, path: str) -> list[tuple[NotebookTab, Replica]]:
        """Return the replicas of `path`. The first, which was edited last, is in snapshots."""
        pairs = [(tab, tab.replica) for tab in self.list_tabs(path) if tab.replica]
        return sorted(pairs, key=lambda pair: -pair[1].last_edit_time)

    async def apply_report(self, socket: TabSocket, report: NotebookReport, update: bytes) -> None:
        """Collect the edits in `report`, and apply `update` to the tab's replica."""
        client, path = report.client, report.path
        if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
            return
        tab = self._tabs_by_client.get(client)
        if report.is_full_update and not (tab and tab.socket is socket):
            self.remove_tab(client)
            replica = None if report.shared else Replica(report)
            tab = self._tabs_by_client[client] = NotebookTab(socket, report, replica)
        if tab is None:
            return
        tab.report = report
        events = [
            EditEvent(path, edit.cell, edit.part, edit.by_user, edit.text)
            for edit in report.edits
            if not self._is_from_other_tab(path, edit.remote)
        ]
        for event in events:
            self._edits.add_edit(event)
        if tab.replica:
            with self.isolate_errors(path, client):
                tab.replica.apply_report(report, update, events)
                await tab.replica.refresh_file_bytes(self._host.root / path, self.hash_algorithm)
                if report.is_full_update:
                    await tab.replica.notebook.read()  # Fills the cache before a prompt needs it.

    def remove_tab(self, client: int) -> None:
        """Stop tracking the notebook with the Yjs client id `client`."""
        tab = self._tabs_by_client.pop(client, None)
        if tab and tab.replica:
            tab.replica.notebook.close()

    def remove_socket(self, socket: TabSocket) -> None:
        """Stop tracking every notebook that `socket` reported."""
        for client, tab in list(self._tabs_by_client.items()):
            if tab.socket is socket:
                self.remove_tab(client)

    async def read_all(self, *, at_send: bool) -> dict[str, OpenNotebook]:
        """Synchronize, and return each open notebook by path."""
        await self.synchronize_tabs(at_send=at_send)
        notebooks = {}
        for path, shared in list(self.shared.items()):
            with self.isolate_errors(path):
                if (self._host.root / path).is_file():
                    with suppress(HTTPError):  # The file does not parse, so the room is unchanged.
                        await self.rooms.flush_notebook(path, shared.document)
                notebooks[path] = OpenNotebook(await shared.read(), None)
        for path in {tab.report.path for tab in self._tabs_by_client.values()}:
            for tab, replica in self.list_replicas(path)[:1]:
                with self.isolate_errors(path, tab.report.client):
                    content = await replica.notebook.read()
                    notebooks[path] = OpenNotebook(content, replica.file_bytes)
        self.last_read = notebooks
        return notebooks

    async def synchronize_tabs(self, *, at_send: bool = False) -> None:
        """Wait until the replicas and shared documents hold every edit made in a tab so far."""
        sockets = {tab.socket for tab in self._tabs_by_client.values()}
        await asyncio.gather(
            *(socket.request_sync(SYNC_TIMEOUT_SECONDS, at_send=at_send) for socket in sockets)
        )
        for tab in list(self._tabs_by_client.values()):
            await self.verify_replica(tab)
        documents = await self.rooms.get_notebooks()
        for path, shared in list(self.shared.items()):
            if documents.get(path) is not shared.document:
                self.shared.pop(path).close()
        for path in documents.keys() - self.shared.keys():
            with self.isolate_errors(path):
                document, service = documents[path], self.rooms.get_outputs_service(path)
                self.shared[path] = (
                    ExternalOutputsNotebook(document, service) if service else YjsNotebook(document)
                )
        # Edits to a shared document arrive on the provider's socket, which can lag behind ours.
        deadline = time.monotonic() + SYNC_TIMEOUT_SECONDS
        for client, tab in list(self._tabs_by_client.items()):
            if tab.replica is None and (notebook := documents.get(tab.report.path)):
                tab_clock = [(client, tab.report.get_clock(client))]
                while not contains_state(notebook.ydoc, tab_clock) and time.monotonic() < deadline:
                    await asyncio.sleep(0.002)

    async def verify_replica(self, tab: NotebookTab) -> bool:
        """Return whether `tab` has a consistent replica, after at most one resynchronization."""
        client, path = tab.report.client, tab.report.path
        if not tab.replica or self._tabs_by_client.get(client) is not tab:
            return False
        with self.isolate_errors(path, client):
            if not await tab.replica.is_consistent():
                self._host.log.warning("Rewind resynchronizes its replica of %s", path)
                request = {"type": "resync", "client": client}
                await tab.socket.send_and_wait(request, UPDATE_TIMEOUT_SECONDS)
                if not await tab.replica.is_consistent():
                    raise RewindError(TabCode.REPLICA_DIVERGED())
            return True
        return False

    @contextmanager
    def isolate_errors(self, path: str, client: int | None = None) -> Iterator[None]:
        """Suppress an error in the block, report it once for `path`, and remove tab `client`."""
        try:
            yield
        except asyncio.CancelledError, KeyboardInterrupt, SystemExit:
            raise
        except BaseException as error:  # A panic in pycrdt is not an `Exception`.
            self._host.log.exception("Rewind could not track %s", path)
            if client is not None:
                self.remove_tab(client)
            if path not in self._failed_paths:
                self._failed_paths.add(path)
                self._host.report_failure(TabCode.NOTEBOOK_NOT_TRACKED(path=path, error=error))

    def _is_from_other_tab(self, path: str, writers: list[int] | None) -> bool:
        """Return whether another tab made a remote edit, and therefore reports it itself."""
        if writers is None:
            return False
        if writers:
            return any(writer in self._tabs_by_client for writer in writers)
        return len(self.list_tabs(path)) > 1  # Yjs records no author for a deletion.
