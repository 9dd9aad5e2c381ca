"""The shared documents of jupyter-collaboration and jupyter-server-documents."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Container
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Any

from tornado.web import HTTPError
lazy from jupyter_ydoc.ynotebook import YNotebook

from jupyter_rewind.compat.outputs_service import OutputsService
from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.errors import RewindError

_NOTEBOOK_PREFIX = "json:notebook:"


def get_room_provider(settings: dict[str, Any]) -> RoomProvider:
    """Return the provider that the web application's `settings` show to be enabled."""
    if settings.get("yroom_manager"):
        return ServerDocumentsRooms(settings)
    return (CollaborationRooms if settings.get("jupyter_server_ydoc") else RoomProvider)(settings)


class RoomProvider:
    """The operations on rooms. This base class serves a server that has none."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings

    async def get_notebooks(self) -> dict[str, YNotebook]:
        """Return each loaded shared notebook by path, whether or not a tab shows it."""
        documents = {}
        for room_id in self._list_loaded_room_ids():
            if room_id.startswith(_NOTEBOOK_PREFIX):
                path, extension = self._get_path(room_id), self._settings["jupyter_server_ydoc"]
                documents[path] = await extension.get_document(room_id=room_id, copy=False)
        return {path: document for path, document in documents.items() if path and document}

    def get_outputs_service(self, path: str) -> OutputsService | None:
        """Return the service that holds the outputs of the notebook `path`, if one is enabled."""
        manager = self._settings.get("outputs_manager")
        return OutputsService(manager, self._get_file_id(path)) if manager else None

    async def flush_notebook(self, path: str, document: YNotebook) -> None:
        """Run the load or save that the room would run within a second.

        A late load would attribute a turn's write to the user, and a late save would change the
        file during a restore.
        """

    async def lock_files(self, paths: Container[str]) -> AsyncExitStack:
        """Keep rooms from polling, loading or saving `paths` until the result is closed.

        A notebook's own load puts outputs into existing cells, where scripts run with those cells'
        trust. A save could overwrite a restored file, or leave it looking older than the room.
        """
        async with AsyncExitStack() as stack:
            await self._acquire_file_locks(stack, paths)
            return stack.pop_all()

    def set_last_modified(self, path: str, last_modified: datetime) -> None:
        """Keep the room from loading a restored file over the patch and over later edits."""

    @asynccontextmanager
    async def discard_notebook(self, path: str) -> AsyncIterator[None]:
        """Keep the room from saving a removed notebook while the block closes its tabs."""
        yield

    def _list_loaded_room_ids(self) -> list[str]:
        return []

    async def _acquire_file_locks(self, stack: AsyncExitStack, paths: Container[str]) -> None:
        pass

    def _get_path(self, room_id: str) -> Any:
        return self._settings["file_id_manager"].get_path(room_id.rpartition(":")[2])

    def _get_file_id(self, path: str) -> Any:
        return self._settings["file_id_manager"].get_id(path)


class CollaborationRooms(RoomProvider):
    """The rooms of jupyter-collaboration."""

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(settings)
        self._rooms = settings["jupyter_server_ydoc"].ywebsocket_server.rooms
        self._loaders = settings["jupyter_server_ydoc"].file_loaders

    async def flush_notebook(self, path: str, document: YNotebook) -> None:
        file_id = self._get_file_id(path)
        loader = self._loaders[file_id]
        await loader.maybe_notify()
        room = self._rooms[_NOTEBOOK_PREFIX + file_id]
        # The room's own poll may have seen the change first, and still be loading it.
        await _wait_for_lock(loader._lock)
        await _wait_for_lock(room._update_lock)
        if save_task := self._restart_pending_save(room):
            await asyncio.wait([save_task])

    def set_last_modified(self, path: str, last_modified: datetime) -> None:
        loader = self._loaders[self._get_file_id(path)]
        _set_attribute("jupyter-collaboration", loader, "last_modified", last_modified)

    def _list_loaded_room_ids(self) -> list[str]:
        return [room_id for room_id, room in self._rooms.items() if room.ready]

    async def _acquire_file_locks(self, stack: AsyncExitStack, paths: Container[str]) -> None:
        rooms = {key: room for key, room in self._rooms.items() if self._get_path(key) in paths}
        # A file that is open both as text and as a notebook has one loader.
        for loader in {room._file for room in rooms.values()}:
            stack.push_async_callback(_poll_file, loader.maybe_notify)
            await _acquire_lock(stack, loader._lock)
        for room_id, room in rooms.items():
            if room_id.startswith(_NOTEBOOK_PREFIX):
                # A save that waits for the lock has read the cells from before the restore.
                stack.callback(self._restart_pending_save, room)

    def _restart_pending_save(self, room: Any) -> asyncio.Task[None] | None:
        is_pending = room._saving_document and not room._saving_document.done()
        return room._save_to_disc() if is_pending else None


class ServerDocumentsRooms(RoomProvider):
    """The rooms of jupyter-server-documents."""

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(settings)
        self._manager = settings["yroom_manager"]

    async def flush_notebook(self, path: str, document: YNotebook) -> None:
        file_api = self._get_room(path).file_api
        await file_api._check_file(document)
        if file_api.has_unsaved_changes:
            document.dirty = False  # If the save cleared it, that change would schedule another.
            await file_api.save(document)
            await file_api._check_file(document)  # Waits for a save that the room started.

    def set_last_modified(self, path: str, last_modified: datetime) -> None:
        file_api = self._get_room(path).file_api
        _set_attribute("jupyter-server-documents", file_api, "_last_modified", last_modified)

    @asynccontextmanager
    async def discard_notebook(self, path: str) -> AsyncIterator[None]:
        if room := self._get_room(path):
            room.file_api.stop()
        yield
        if room:
            room.stop(immediately=True)
            await self._manager.delete_room(room.room_id)

    def _list_loaded_room_ids(self) -> list[str]:
        return [room.room_id for room in self._list_loaded_rooms()]

    async def _acquire_file_locks(self, stack: AsyncExitStack, paths: Container[str]) -> None:
        for room in self._list_loaded_rooms():
            if (file_api := room.file_api) and self._get_path(room.room_id) in paths:
                if not room.room_id.startswith(_NOTEBOOK_PREFIX):
                    poll = partial(file_api._check_file, await room.get_jupyter_ydoc())
                    stack.push_async_callback(_poll_file, poll)
                await _acquire_lock(stack, file_api._content_lock)

    def _list_loaded_rooms(self) -> list[Any]:
        rooms = self._manager.list_document_rooms()
        return [room for room in rooms if room.file_api and room.file_api.content_loaded]

    def _get_room(self, path: str) -> Any:
        return self._manager.get_room(_NOTEBOOK_PREFIX + self._get_file_id(path))


def _set_attribute(package: str, owner: object, name: str, value: object) -> None:
    # Reading a renamed attribute raises, but assigning to one would silently do nothing.
    if not hasattr(owner, name):
        raise RewindError(
            ServerCode.UNSUPPORTED_VERSION(package=package, owner=type(owner).__name__, name=name)
        )
    setattr(owner, name, value)


async def _wait_for_lock(lock: asyncio.Lock) -> None:
    async with lock:
        pass


async def _acquire_lock(stack: AsyncExitStack, lock: asyncio.Lock) -> None:
    await _wait_for_lock(lock)  # Otherwise a poll in progress would queue its save behind us.
    await stack.enter_async_context(lock)


async def _poll_file(poll: Callable[[], Awaitable[None]]) -> None:
    # At its next scheduled poll, the room would load the file over the edits made until then.
    with suppress(HTTPError):  # The file is gone, or is no longer text.
        await poll()
