"""The checks of the Jupyter servers that serve a directory."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from jupyter_rewind.api.health import VERSION, Check, Health, HealthRequest
from jupyter_rewind.client.discovery import ServerDiscovery, ServerInfo
from jupyter_rewind.client.doctor.checks import report_failure, report_success, report_warning
from jupyter_rewind.client.remote import RemoteServer
from jupyter_rewind.diagnostics.client import ClientCode
from jupyter_rewind.diagnostics.doctor import ServerCheckCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.kernel_client.registration import get_runtime_directory


class WorkingServer(NamedTuple):
    """A server whose Rewind answered."""

    info: ServerInfo
    remote: RemoteServer
    health: Health


def check_servers(directory: Path, on_working: Callable[[WorkingServer], None]) -> Iterator[Check]:
    """Check each server, in the order in which a hook tries them."""
    infos = ServerDiscovery().list_servers(str(directory))
    if not any(map(ServerInfo.is_running, infos)):
        yield report_success(ServerCheckCode.NO_SERVER())
    for info in infos:
        if not info.is_running():
            file = Path(get_runtime_directory(), f"jpserver-{info.pid}.json")
            yield report_warning(ServerCheckCode.STALE_SERVER_FILE(url=info.url, file=file))
            continue
        try:
            server = _query_server(info)
        except RewindError as error:
            yield report_failure(error.diagnostic, ServerCheckCode.SEE_SERVER_LOG())
            continue
        on_working(server)
        yield report_success(
            ServerCheckCode.SERVER_WORKS(url=info.url, version=VERSION, root=info.root)
        )


def _query_server(info: ServerInfo) -> WorkingServer:
    """Return the server with its health, or raise `RewindError`."""
    remote = RemoteServer(info)
    outdated = RewindError(ServerCheckCode.SERVER_OUTDATED(url=info.url, version=VERSION))
    status, body = remote.send_http_request("api/sessions")
    sessions = json.loads(body) if status == 200 else ()
    # The server knows a shared kernel by its first notebook.
    notebooks: dict[str, str] = {}
    for session in sessions:
        if session["type"] == "notebook":
            notebooks.setdefault(session["kernel"]["id"], session["path"].strip("/"))
    try:
        health = remote.run(HealthRequest(tuple(notebooks.values())))
    except RewindError as error:
        # Release 0.1.0 has the schema, and no endpoint for this request.
        is_missing = error.diagnostic.code == ClientCode.SERVER_LACKS_REWIND.id
        if is_missing and remote.send_http_request("api/rewind/openapi.json")[0] == 200:
            raise outdated from None
        raise
    if health.version != VERSION:
        raise outdated
    return WorkingServer(info, remote, health)
