"""Reconnections to jupyter-collaboration's rooms from tabs that outlived a server process."""

import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps
from inspect import unwrap
from typing import Any

_NOTEBOOK_PREFIX = "json:notebook:"
_REBUILD_METHOD = "_apply_deterministic_source_content"


def intercept_stale_connections(on_stale: Callable[[str, str], Awaitable[bool]]) -> None:
    """Call `on_stale` for each tab whose copy of a notebook cannot be merged with its room.

    It gets the path and the tab's session id. If it returns True, the socket is closed with no
    dialog, and the tab connects again. Does nothing if a private name is missing.
    """
    module: Any = sys.modules.get("jupyter_server_ydoc.handlers")
    try:
        handler_class, room_class = module.YDocWebSocketHandler, module.DocumentRoom
        open_socket, rebuild = unwrap(handler_class.open), getattr(room_class, _REBUILD_METHOD)
    except AttributeError:
        return

    @wraps(unwrap(rebuild))
    async def mark_rebuilt(room: Any, *args: Any, **kwargs: Any) -> None:
        room.rewind_is_rebuilt = True
        await unwrap(rebuild)(room, *args, **kwargs)

    @wraps(open_socket)
    async def open_unless_stale(handler: Any, room_id: str) -> None:
        session_id, path = handler.get_query_argument("sessionId", ""), None
        # The original handler reports a room that cannot be loaded.
        with suppress(Exception):
            if room_id.startswith(_NOTEBOOK_PREFIX) and await _is_stale(
                module, handler, session_id
            ):
                path = handler.settings["file_id_manager"].get_path(room_id.rpartition(":")[2])
        if path and await on_stale(path, session_id):
            handler.close()
        else:
            await open_socket(handler, room_id)

    setattr(room_class, _REBUILD_METHOD, mark_rebuilt)
    handler_class.open = open_unless_stale


async def _is_stale(module: Any, handler: Any, session_id: str) -> bool:
    if session_id in ("", module.SERVER_SESSION):
        return False
    room, settings = handler.room, handler.settings
    is_refused, _ = module.check_session_compatibility(
        settings.get("server_root_dir", os.getcwd()),
        session_id,
        module.YDOC_SERVER_VERSION,
        current_document_version=getattr(room._document, "version", None),
        session_store_path=settings.get("collaborative_session_store_path"),
    )
    if is_refused:
        return True
    async with handler._room_lock(room.room_id):
        await room.initialize()
    # Without its Yjs store, a room gives the file's content the ids that the tab's original content
    # has. Merging two documents that disagree about an id corrupts both.
    return hasattr(room, "rewind_is_rebuilt")
