"""Finding the authenticated socket that sent a chat message. A message's `sender` is unverified."""

import asyncio
import sys
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

# A context variable would pass on to the tasks that a message starts, such as a persona's reply.
_HANDLERS_BY_TASK: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

type _Method = Callable[..., Any]


def get_sending_handler() -> Any | None:
    """Return the handler whose message the caller is processing, or None if that is unknown."""
    task = asyncio.current_task()
    return _HANDLERS_BY_TASK.get(task) if task else None


def track_senders() -> None:
    """Have the sockets of each loaded document mode report to `get_sending_handler`."""
    for module, class_name, method_name, wrap in _RECEIVERS:
        if module.partition(".")[0] not in sys.modules:
            continue
        try:
            owner = getattr(import_module(module), class_name)
            method = getattr(owner, method_name)
        except ImportError, AttributeError:
            continue  # The senders stay unknown, so their commands are refused.
        if not hasattr(method, "tracks_senders"):
            wrapper: Any = wraps(method)(wrap(method))
            wrapper.tracks_senders = True
            setattr(owner, method_name, wrapper)


def _wrap_call(find_handler: Callable[..., Any], method: _Method) -> _Method:
    def call_method(*args: Any, **kwargs: Any) -> Any:
        task = asyncio.current_task()
        if task is None:
            return method(*args, **kwargs)
        _HANDLERS_BY_TASK[task] = find_handler(*args)
        try:
            return method(*args, **kwargs)
        finally:
            del _HANDLERS_BY_TASK[task]

    return call_method


def _wrap_iterator(method: _Method) -> _Method:
    """The task that iterates over a socket applies that socket's updates, and no others."""

    def iterate_messages(handler: Any) -> Any:
        _HANDLERS_BY_TASK[asyncio.current_task()] = handler
        return method(handler)

    return iterate_messages


def _find_room_socket(room: Any, client_id: str, *_: object) -> Any | None:
    clients = room.clients.get_all(synced_only=False)
    return next((client.websocket for client in clients if client.id == client_id), None)


_wrap_socket_call = partial(_wrap_call, lambda handler, *_: handler)
_wrap_room_call = partial(_wrap_call, _find_room_socket)
_RECEIVERS: list[tuple[str, str, str, Callable[[_Method], _Method]]] = [
    (
        "jupyterlab_chat.websocket_handler",
        "WSChatHandler",
        "_handle_new_message",
        _wrap_socket_call,
    ),
    ("jupyter_server_ydoc.handlers", "YDocWebSocketHandler", "__aiter__", _wrap_iterator),
    ("jupyter_server_documents.rooms.yroom", "YRoom", "handle_sync_update", _wrap_room_call),
    ("jupyter_server_documents.rooms.yroom", "YRoom", "handle_sync_step2", _wrap_room_call),
]
