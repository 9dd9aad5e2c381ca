"""The WebSocket of one browser tab.

A frame is a JSON object. In a binary frame, a newline and a Yjs update follow it.
"""

import asyncio
import itertools
import json
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from jupyter_server.auth.decorator import ws_authenticated
from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.base.websocket import WebSocketMixin
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from jupyter_rewind.server.documents import messages
from jupyter_rewind.server.permissions import WRITE_PERMISSIONS, require_permissions

_SYNC_NOTICE_LIFETIME_SECONDS = 0.1


class SocketCallbacks(NamedTuple):
    """The functions that a socket calls with itself as the first argument."""

    on_open: Callable[[TabSocket], None]
    on_close: Callable[[TabSocket], None]
    on_report: Callable[[TabSocket, messages.Report, bytes], Awaitable[None]]
    on_invalid_message: Callable[[TabSocket, Exception], None]


class TabSocket(WebSocketMixin, WebSocketHandler, JupyterHandler):
    """Parses a tab's messages, and matches acknowledgements to requests."""

    def initialize(self, callbacks: SocketCallbacks) -> None:
        self._callbacks = callbacks
        self._request_ids = itertools.count()
        self._pending_requests: dict[int, asyncio.Future[None]] = {}
        self._is_unresponsive = False
        self._sync_notice_time = -math.inf
        self._next_sync_notice: asyncio.Future[None] = asyncio.Future()

    @property
    def max_message_size(self) -> int:
        # A notebook's first update is the whole notebook, and Tornado's default is 10 MiB.
        return 2**30

    @ws_authenticated
    async def get(self, *args: Any, **kwargs: Any) -> None:
        # The socket receives prompts, and its reports go into checkpoints.
        await require_permissions(self, WRITE_PERMISSIONS)
        await super().get(*args, **kwargs)

    def open(self, *args: str, **kwargs: str) -> None:
        super().open(*args, **kwargs)
        self.set_nodelay(True)
        self._callbacks.on_open(self)

    def on_close(self) -> None:
        self._callbacks.on_close(self)
        for future in self._pending_requests.values():
            future.cancel()

    async def on_message(self, frame: str | bytes) -> None:
        header, _, update = (frame.encode() if isinstance(frame, str) else frame).partition(b"\n")
        try:
            message = messages.parse_message(header)
        except (ValueError, RecursionError) as error:
            self._callbacks.on_invalid_message(self, error)
            return
        if isinstance(message, messages.SyncNotice):
            self._sync_notice_time = time.monotonic()
            self._next_sync_notice.set_result(None)
            self._next_sync_notice = asyncio.Future()
        elif not isinstance(message, messages.Acknowledgement):
            await self._callbacks.on_report(self, message, update)
        elif future := self._pending_requests.pop(message.request_id, None):
            self._is_unresponsive = False
            future.set_result(None)

    def send_message(self, message: dict[str, Any], update: bytes = b"") -> None:
        """Send `message`, followed by a Yjs `update`. A closed socket is not an error."""
        header = json.dumps(message)
        with suppress(WebSocketClosedError):
            frame = header.encode() + b"\n" + update if update else header
            future = self.write_message(frame, binary=bool(update))
            future.add_done_callback(lambda future: future.cancelled() or future.exception())

    async def request_sync(self, timeout: float, *, at_send: bool) -> None:
        """Wait at most `timeout` seconds until the tab has reported all its edits.

        With `at_send`, the notice that a tab sends with a chat message suffices. It can arrive just
        after that message, while the page is too busy rendering to answer a request.
        """
        if not at_send:
            await self.send_and_wait({"type": "sync"}, timeout)
        elif time.monotonic() - self._sync_notice_time >= _SYNC_NOTICE_LIFETIME_SECONDS:
            notice: asyncio.Future[Any] = self._next_sync_notice
            request = asyncio.ensure_future(self.send_and_wait({"type": "sync"}, timeout))
            await asyncio.wait([request, notice], return_when=asyncio.FIRST_COMPLETED)
            request.cancel()

    async def send_and_wait(self, message: dict[str, Any], timeout: float) -> bool:
        """Send `message` and return whether the tab acknowledged it within `timeout` seconds.

        After a timeout, later calls do not wait until the tab has acknowledged a request again.
        """
        request_id = next(self._request_ids)
        future = self._pending_requests[request_id] = asyncio.get_running_loop().create_future()
        self.send_message({**message, "question": request_id})
        await asyncio.wait([future], timeout=0 if self._is_unresponsive else timeout)
        self._is_unresponsive = not future.done()
        return future.done() and not future.cancelled()
