"""Sockets to a kernel: ZeroMQ for one that this server started, a WebSocket for a gateway's."""

import asyncio
import json
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from jupyter_client.jsonutil import json_default
from jupyter_client.session import Session
from jupyter_server.gateway.gateway_client import GatewayClient
from jupyter_server.utils import url_escape, url_path_join
from tornado.httpclient import HTTPRequest
from tornado.websocket import WebSocketClientConnection, websocket_connect

from jupyter_rewind.kernel.protocol import NOTICE

type Json = dict[str, Any]
type MessageCallback = Callable[[Json], None]

# Outputs can be large and many, so other IOPub messages are not deserialized.
_IOPUB_MESSAGE_TYPES = {"status", "execute_input", NOTICE}
_RECONNECT_MILLISECONDS = 5
_MAX_MESSAGE_BYTES = 256 << 20


class Channels(Protocol):
    """The shell, control and IOPub channels of one kernel."""

    def send(self, channel: str, message_type: str, content: Json) -> str:
        """Send a message and return its id."""

    def close(self) -> None:
        """Close every channel."""


class LocalChannels:
    """Channels over ZeroMQ."""

    def __init__(self, manager: Any, on_message: MessageCallback) -> None:
        self._on_message = on_message
        self._session = manager.session.clone()
        self._session.session = uuid.uuid4().hex
        self._streams = {
            "iopub": manager.connect_iopub(),
            "shell": manager.connect_shell(),
            "control": manager.connect_control(),
        }
        for channel, stream in self._streams.items():
            # A starting kernel is not listening yet, and the default reconnect interval is
            # 100 ms or more. The option applies to connections that are made after it is set.
            address = stream.socket.last_endpoint.decode()
            stream.socket.disconnect(address)
            stream.socket.reconnect_ivl = _RECONNECT_MILLISECONDS
            stream.socket.connect(address)
            stream.on_recv(partial(self._on_frames, channel))

    def send(self, channel: str, message_type: str, content: Json) -> str:
        return str(self._session.send(self._streams[channel], message_type, content)["msg_id"])

    def close(self) -> None:
        for stream in self._streams.values():
            stream.close(linger=0)

    def _on_frames(self, channel: str, frames: list[bytes]) -> None:
        _, parts = self._session.feed_identities(frames)
        if channel != "iopub" or self._session.unpack(parts[1])["msg_type"] in _IOPUB_MESSAGE_TYPES:
            self._on_message(self._session.deserialize(parts))


class GatewayChannels:
    """Channels over a gateway's WebSocket."""

    def __init__(self, socket: WebSocketClientConnection, session: Session) -> None:
        self._socket, self._session = socket, session

    @classmethod
    async def open(
        cls, kernel_id: str, on_message: MessageCallback, on_close: Callable[[], None]
    ) -> GatewayChannels:
        """Connect to the kernel `kernel_id` on the configured gateway."""

        def on_frame(text: str | bytes | None) -> None:
            if text is None:
                on_close()
            elif isinstance(text, str):  # Binary frames hold widgets' buffers.
                on_message(json.loads(text))

        gateway, session = GatewayClient.instance(), Session()
        url = url_path_join(
            gateway.ws_url or "", gateway.kernels_endpoint, url_escape(kernel_id), "channels"
        )
        request = HTTPRequest(
            f"{url}?session_id={session.session}", **gateway.load_connection_args()
        )
        socket = await websocket_connect(
            request, on_message_callback=on_frame, max_message_size=_MAX_MESSAGE_BYTES
        )
        return cls(socket, session)

    def send(self, channel: str, message_type: str, content: Json) -> str:
        message = {**self._session.msg(message_type, content), "channel": channel}
        future = asyncio.ensure_future(
            self._socket.write_message(json.dumps(message, default=json_default))
        )
        # A failed write closes the socket, which calls `on_close`.
        future.add_done_callback(lambda future: future.cancelled() or future.exception())
        return str(message["msg_id"])

    def close(self) -> None:
        self._socket.close()
