"""Discovery of the Jupyter servers that serve a directory.

The hook imports this module on every prompt, so it eagerly imports only what `json` does.
"""

import json
import os
import re
from contextlib import suppress
from typing import Any
lazy import ssl

from jupyter_rewind.kernel_client.discovery import is_within
from jupyter_rewind.kernel_client.registration import get_runtime_directory
from jupyter_rewind.platform.processes import is_process_running


def get_credentials_path(runtime_directory: str, pid: int) -> str:
    """Return the file in which the server process `pid` publishes a cookie and a certificate."""
    return os.path.join(runtime_directory, f"rewind-server-{pid}.json")


def get_host_header(url: str, socket_path: str | None) -> str:
    """Return the `Host` header for the server at `url`. Its login cookie's name depends on it."""
    return "localhost" if socket_path else url.split("/")[2]


class ServerInfo:
    """The content of a server's `jpserver-PID.json`. A dataclass is too slow to import."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.root: str = os.path.realpath(fields["root_dir"])
        self.url: str = fields["url"]
        self.pid = int(fields["pid"])
        self.socket_path: str | None = fields.get("sock")
        self.host = get_host_header(self.url, self.socket_path)
        self._token: str = fields["token"]

    def get_auth_headers(self) -> dict[str, str]:
        """Return the token header or, without a token, any login cookie and an XSRF pair."""
        login_cookie = None if self._token else self._read_credential("cookie")
        variables = ("JUPYTERHUB_API_TOKEN", "JUPYTER_TOKEN")
        token = self._token or next(filter(None, map(os.environ.get, variables)), "")
        if token and not login_cookie:
            return {"Authorization": f"token {token}"}
        cookies = "; ".join(filter(None, ("_xsrf=rewind", login_cookie)))
        return {"Cookie": cookies, "X-XSRFToken": "rewind"}

    def read_certificate(self) -> str | None:
        """Return the certificate that the server published, which it does if it has Rewind."""
        return self._read_credential("certificate")

    def create_tls_context(self) -> ssl.SSLContext:
        """Return a context that trusts only the published certificate, or else the system's."""
        if not (certificate := self.read_certificate()):
            return ssl.create_default_context()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=certificate)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        # The pinned certificate identifies the server, and rarely names its loopback address.
        context.check_hostname = False
        return context

    def _read_credential(self, key: str) -> str | None:
        path = get_credentials_path(get_runtime_directory(), self.pid)
        with suppress(OSError, ValueError, KeyError, TypeError), open(path, "rb") as stream:
            credentials = json.load(stream)
            # A killed server leaves its file behind, and a later one can get the same process id.
            if credentials["url"] == self.url:
                return str(credentials[key])
        return None

    def is_running(self) -> bool:
        """Return whether the process exists. If not, another program may have its port."""
        return is_process_running(self.pid)


class ServerDiscovery:
    """Reads Jupyter's runtime directory."""

    def __init__(self) -> None:
        self._runtime_directory = get_runtime_directory()
        self._initial_mtime = self._get_mtime()

    def list_servers(self, directory: str) -> list[ServerInfo]:
        """Return the servers whose root contains `directory`, including any that were killed.

        The server that started this process's kernel is first, followed by the deepest roots.
        """
        servers, runtime = [], self._runtime_directory
        for name in os.listdir(runtime) if os.path.isdir(runtime) else ():
            # jupyter-server-mcp writes a `jpserver-mcp-PID.json` there too.
            if re.fullmatch(r"jpserver-\d+\.json", name):
                with (
                    suppress(OSError, ValueError, LookupError, TypeError, AttributeError),
                    open(os.path.join(runtime, name), "rb") as stream,
                ):
                    servers.append(ServerInfo(json.load(stream)))
        parent_pid = os.environ.get("JPY_PARENT_PID")
        return sorted(
            (server for server in servers if is_within(directory, server.root)),
            key=lambda server: (str(server.pid) != parent_pid, -len(server.root)),
        )

    def has_changed(self) -> bool:
        """Return whether a server may have started since this object was created."""
        return self._get_mtime() != self._initial_mtime

    def _get_mtime(self) -> int:
        with suppress(OSError):
            return os.stat(self._runtime_directory).st_mtime_ns
        return 0
