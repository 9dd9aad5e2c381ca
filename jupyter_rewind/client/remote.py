"""Running requests in a Jupyter server, over REST."""

import http.client
import io
import socket
import ssl
from collections.abc import Buffer, Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import cast, override
from urllib.parse import urlsplit

from jupyter_rewind.api.errors import ErrorResponse
from jupyter_rewind.api.requests import Request
from jupyter_rewind.client.discovery import ServerDiscovery, ServerInfo
from jupyter_rewind.diagnostics.client import ClientCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.kernel import serve_during
from jupyter_rewind.storage.record_codec import decode_record, encode_record

PING_TIMEOUT_SECONDS = 10.0
"""A request has no timeout, as long as the server answers a ping at this interval."""


class ServerGoneError(RewindError):
    """No server with Rewind listens at the address, so the request was not sent."""


class _ResponseStream(io.RawIOBase):
    """Reads a socket with no deadline, and calls `ping_server` after each of its timeouts.

    `select` cannot wait for a response, since a TLS session ticket also makes a socket readable.
    """

    def __init__(self, connection: socket.socket, ping_server: Callable[[], object]) -> None:
        self._connection, self._ping_server = connection, ping_server

    def makefile(self, _mode: str) -> io.BufferedReader:
        """Return the file that `HTTPResponse` reads."""
        return io.BufferedReader(self)

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Buffer) -> int:
        while True:
            with suppress(TimeoutError):
                return self._connection.recv_into(buffer)
            self._ping_server()


class RemoteServer:
    """A client of one server."""

    def __init__(self, info: ServerInfo) -> None:
        self.root = Path(info.root)
        self._info = info

    def run[Response](self, request: Request[Response]) -> Response:
        """Run `request`, raising the error that the server reports."""
        path, body = f"api/rewind/{request.endpoint}", encode_record(request)
        status, data = serve_during(lambda: self.send_http_request(path, body))
        with suppress(ValueError):
            if status == 200:
                return cast(Response, decode_record(data, request.response_type))
            if (failure := decode_record(data, ErrorResponse)).error:
                raise failure.to_exception()
        codes = {403: ClientCode.SERVER_FORBIDDEN, 404: ClientCode.SERVER_LACKS_REWIND}
        code = codes.get(status, ClientCode.SERVER_FAILED)
        raise RewindError(code(url=self._info.url, status=status))

    def send_http_request(self, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        """POST `body` to `path`, or GET it, and return the response's status and body."""
        url, is_sent = self._info.url, False
        headers = {"Host": self._info.host, "Content-Type": "application/json"}
        headers |= self._info.get_auth_headers()
        try:
            if body:
                # A hung server would still run the request when it resumed, so ping it first.
                self.send_http_request("api")
            with closing(self._connect()) as connection:
                method = "POST" if body else "GET"
                connection.request(method, urlsplit(url).path + path, body, headers)
                is_sent = True
                if body:
                    stream = _ResponseStream(connection.sock, lambda: self.send_http_request("api"))
                    response = http.client.HTTPResponse(cast(socket.socket, stream))
                    response.begin()
                else:
                    response = connection.getresponse()
                return response.status, response.read()
        except (OSError, http.client.HTTPException, RewindError) as error:
            if is_sent and body:
                raise RewindError(ClientCode.SERVER_LOST(url=url)) from error
            if isinstance(error, RewindError):
                raise
            if isinstance(error, ssl.SSLCertVerificationError):
                diagnostic = ClientCode.CERTIFICATE_REJECTED(url=url, reason=error.verify_message)
                # A server that has published no certificate does not run Rewind.
                error_type = RewindError if self._info.read_certificate() else ServerGoneError
                raise error_type(diagnostic) from error
            is_gone = isinstance(error, ConnectionRefusedError | FileNotFoundError)
            error_type = ServerGoneError if is_gone else RewindError
            raise error_type(ClientCode.SERVER_UNRESPONSIVE(url=url)) from error

    def _connect(self) -> http.client.HTTPConnection:
        if self._info.socket_path:
            connection = http.client.HTTPConnection("localhost")
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(PING_TIMEOUT_SECONDS)
            connection.sock.connect(self._info.socket_path)
            return connection
        url = urlsplit(self._info.url)
        if url.scheme == "https":
            return http.client.HTTPSConnection(
                url.netloc, timeout=PING_TIMEOUT_SECONDS, context=self._info.create_tls_context()
            )
        return http.client.HTTPConnection(url.netloc, timeout=PING_TIMEOUT_SECONDS)


def find_server(discovery: ServerDiscovery, directory: Path) -> RemoteServer | None:
    """Join the first running server that serves `directory` and has Rewind."""
    servers = discovery.list_servers(str(directory))
    for server in map(RemoteServer, filter(ServerInfo.is_running, servers)):
        with suppress(ServerGoneError):
            if server.send_http_request("api/rewind/join", b"{}")[0] != 404:
                return server
    return None
