"""Hooks, the shell and the API with a server that has a password and a self-signed certificate."""

import json
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from jupyter_server.auth import passwd

from jupyter_rewind import Rewind, RewindError
from jupyter_rewind.agents.terminal.probe import probe_hook
from jupyter_rewind.agents.terminal.settings import list_hook_statuses
from jupyter_rewind.client.discovery import get_credentials_path
from jupyter_rewind.diagnostics.client import ClientCode, HookCode
from tests.support.server import Server
from tests.support.systems import skip_on_windows
from tests.support.terminal import (
    MINIMAL_SERVER_OPTIONS,
    Hooks,
    isolate_from_installed_agents,
    run_cli,
)

pytestmark = skip_on_windows("it needs openssl and file modes")


def create_certificate(path):
    """Write a key and its certificate to one file, and return the certificate."""
    options = ["-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=laptop", "-days", "2"]
    command = ["openssl", "req", *options, "-keyout", path]
    certificate = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    path.write_text(path.read_text() + certificate)
    return certificate


class ProtectedServer(Server):
    def __init__(self, root, tmp_path):
        self.certificate = create_certificate(tmp_path / "server.pem")
        options = [
            f"--ServerApp.certfile={tmp_path / 'server.pem'}",
            f"--PasswordIdentityProvider.hashed_password={passwd('secret', 'sha256')}",
        ]
        super().__init__(root, tmp_path, [*MINIMAL_SERVER_OPTIONS, *options], app="server")
        self.command.remove(f"--IdentityProvider.token={self.token}")
        self.url = self.url.replace("http:", "https:")

    @property
    def credentials_path(self):
        return Path(get_credentials_path(self.env["JUPYTER_RUNTIME_DIR"], self.process.pid))

    def get_anonymous_status(self, path):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.certificate)
        context.check_hostname = False
        try:
            with urllib.request.urlopen(self.url + path, context=context) as response:
                return response.status
        except urllib.error.HTTPError as error:
            return error.status

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.credentials_path.exists() and self.get_anonymous_status("api") == 200
        except OSError:
            return False


def test_only_the_owner_gets_in_and_only_the_pinned_certificate_is_trusted(
    root, tmp_path, monkeypatch
):
    other_certificate, server = create_certificate(tmp_path / "a"), ProtectedServer(root, tmp_path)
    isolate_from_installed_agents(tmp_path, monkeypatch)
    agent = Hooks(root)
    (status,) = (item for item in list_hook_statuses([root]) if item.file)
    with server:
        assert server.get_anonymous_status("api/rewind/checkpoints") == 403
        path = server.credentials_path
        assert path.stat().st_mode & 0o077 == 0
        assert "PRIVATE" not in path.read_text()

        assert probe_hook(status, root) is None
        assert agent.prompt("Write") == ""
        (root / "a.txt").touch()
        agent.stop()
        server_status = run_cli("status", cwd=root)
        assert (server_status["server"], server_status["failures"]) == (True, [])
        with Rewind(root) as rewind:
            (turn,) = rewind.checkpoints()
            rewind.restore(turn.seq, conversation=False)
        assert not (root / "a.txt").exists()

        credentials = json.loads(path.read_text())
        for change, code in (
            ({"cookie": credentials["cookie"][:-1]}, ClientCode.SERVER_FORBIDDEN),
            ({"certificate": other_certificate}, ClientCode.CERTIFICATE_REJECTED),
        ):
            path.write_text(json.dumps(credentials | change))
            with pytest.raises(RewindError) as error, Rewind(root) as rewind:
                rewind.checkpoints()
            assert error.value.diagnostic.code == code.id
            assert probe_hook(status, root)
        warning = json.loads(agent.run_hook(agent.create_payload("Stop")))["systemMessage"]
        assert (
            str(HookCode.CERTIFICATE_BYPASSED(url=server.url, reason="|")).split("|")[0] in warning
        )
    assert not path.exists()
