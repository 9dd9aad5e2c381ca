"""The program that a terminal agent runs before a prompt, after a tool call and after a turn.

Installed hooks name this module, so it cannot move. The agent waits for it, so it has its own HTTP
client: importing `client.remote` takes longer than the whole request. It always exits with 0, and
prints only context for the model, or one warning for the user.
"""

import json
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any
lazy import socket
lazy import subprocess
lazy import threading
lazy from pathlib import Path

from jupyter_rewind.client import hook_payload
from jupyter_rewind.client.discovery import ServerDiscovery, ServerInfo
from jupyter_rewind.kernel_client.discovery import has_registrations
from jupyter_rewind.platform import IS_WINDOWS
from jupyter_rewind.platform.processes import get_detach_options
lazy from jupyter_rewind.agents.terminal.failures import claim_warning, record_hook_failure
lazy from jupyter_rewind.agents.terminal.hook_output import (
    can_show_warning,
    format_context,
    format_warning,
)
lazy from jupyter_rewind.api.requests import HookRequest
lazy from jupyter_rewind.client.startup import configure_interpreter
lazy from jupyter_rewind.diagnostics.client import HookCode
lazy from jupyter_rewind.diagnostics.core import Diagnostic
lazy from jupyter_rewind.engine.dispatcher import Engine
lazy from jupyter_rewind.errors import RewindError

type JsonObject = dict[str, Any]

_MAX_ERROR_LENGTH = 300
_PING_TIMEOUT_SECONDS = 5
_DEADLINE_SECONDS = 45
# The first marks a prompt that a chat has already recorded, the second Rewind's own request.
_DISABLING_VARIABLES = ("JUPYTER_REWIND_ACP", "JUPYTER_REWIND_ASIDE")
# Unless a session is replaced, these only let the shell report a removed interpreter.
_START_EVENTS = ("SessionStart", "sessionStart")
_BEFORE_TOOL_EVENTS = ("PreToolUse", "preToolUse")
_PROBE_EVENT = "RewindProbe"


class _DeadlineExceeded(BaseException):
    """Not an `Exception`, so that no `except Exception` on the call stack swallows it."""

    def __init__(self) -> None:
        self.diagnostic = HookCode.DEADLINE_EXCEEDED(seconds=_DEADLINE_SECONDS)


class _HookRun:
    """One execution of the hook. Its fields hold as much of the payload as has been parsed."""

    def __init__(self, agent: str) -> None:
        self.agent = agent
        self.directory = self.event = self.session_id = ""
        self.context: str | None = None
        self.warnings: list[Diagnostic] = []

    def record_event(self) -> None:
        """Record the event on standard input."""
        with suppress(OSError):
            self.directory = os.getcwd()
        payload = hook_payload.read_payload()
        self.agent = hook_payload.identify_agent(self.agent, payload)
        self.event = hook_payload.get_event(payload)
        self.session_id = hook_payload.get_session_id(payload)
        if any(map(os.environ.get, _DISABLING_VARIABLES)) and self.event != _PROBE_EVENT:
            return
        if self.event in _START_EVENTS and not hook_payload.is_session_replaced(
            self.agent, payload
        ):
            return
        if directory := hook_payload.resolve_project_directory(self.agent, payload, self.directory):
            self.directory = directory
            request = hook_payload.build_request(self.agent, directory, payload)
            self.context = self._send_request(request)

    def add_error(self, error: BaseException) -> None:
        """Log `error`, and queue it as the first warning."""
        cause = getattr(error, "diagnostic", None) or str(error) or repr(error)
        if len(str(cause)) > _MAX_ERROR_LENGTH:
            cause = str(cause)[:_MAX_ERROR_LENGTH]
        self.warnings.insert(0, HookCode.HOOK_FAILED(agent=self.agent, error=cause))
        self._log_failure(self.warnings[0])

    def print_output(self) -> None:
        """Print the context or else the first warning that this session has not shown."""
        if self.event == _PROBE_EVENT:
            print(json.dumps({"failures": list(map(str, self.warnings))}), flush=True)
        elif self.context:
            print(format_context(self.agent, self.event, self.context), flush=True)
        elif self.warnings and can_show_warning(self.agent, self.event):
            scope = f"{self.agent} {self.session_id or self.directory}"
            if warning := next((w for w in self.warnings if claim_warning(scope, w)), None):
                print(format_warning(self.agent, warning), flush=True)

    def _log_failure(self, failure: Diagnostic, *, once: bool = False) -> None:
        if self.event != _PROBE_EVENT:
            with suppress(OSError):
                record_hook_failure(self.directory, failure, once=once)

    def _send_request(self, request: JsonObject) -> str | None:
        """Run `request` in the first server that has Rewind, or else in this process."""
        hung_server_root = None
        for server in ServerDiscovery().list_servers(self.directory):
            if not server.is_running():
                self._log_failure(HookCode.SERVER_BYPASSED(url=server.url), once=True)
                continue
            try:
                # A hung server would still run the request when it resumed, so ping it first.
                _send_http_request(server, "api", b"", _PING_TIMEOUT_SECONDS)
            except Exception as error:
                if reason := getattr(error, "verify_message", None):
                    warning = HookCode.CERTIFICATE_BYPASSED(url=server.url, reason=reason)
                else:
                    warning = HookCode.SERVER_BYPASSED(url=server.url)
                self._log_failure(warning, once=True)
                self.warnings.append(warning)
                if isinstance(error, TimeoutError):
                    hung_server_root = hung_server_root or server.root
                continue
            body = json.dumps(request).encode()
            status, body = _send_http_request(server, "api/rewind/hook", body)
            if status == 200:
                context: str | None = json.loads(body)
                return context
            if status != 404:
                message = json.loads(body).get("message") if body.startswith(b"{") else ""
                raise RewindError(HookCode.SERVER_REFUSED(status=status, message=message))
        if self.event == _PROBE_EVENT:
            # Opening the engine would create a store.
            for module in ("dispatcher", "capture.hooks"):
                import_module(f"jupyter_rewind.engine.{module}")
            return None
        # Only a server can take a snapshot between a tool's write and the hook that follows it.
        # Claude Code needs the event for queued prompts as well.
        if self.event in _BEFORE_TOOL_EVENTS and self.agent != "claude":
            return None
        run = _run_in_worker if has_registrations() else _run_locally
        return run(request, hung_server_root)


def main(argv: list[str]) -> int:
    """Record the event on standard input for the agent `argv[0]`, reporting any failure."""
    run = _HookRun("".join(argv[:1]))
    try:
        _set_deadline(run)
        run.record_event()
    except BaseException as error:
        with suppress(Exception):
            run.add_error(error)
    with suppress(Exception, _DeadlineExceeded):
        run.print_output()
    return 0


def _set_deadline(run: _HookRun) -> None:
    def raise_deadline_exceeded(*_: object) -> None:
        raise _DeadlineExceeded

    def exit_with_warning() -> None:
        try:
            run.add_error(_DeadlineExceeded())
            run.print_output()
        finally:
            os._exit(0)

    if not IS_WINDOWS:
        signal.signal(signal.SIGALRM, raise_deadline_exceeded)
        signal.alarm(_DEADLINE_SECONDS)
    else:
        # No signal interrupts a blocking call on Windows.
        timer = threading.Timer(_DEADLINE_SECONDS, exit_with_warning)
        timer.daemon = True
        timer.start()


def _send_http_request(
    server: ServerInfo, path: str, body: bytes, timeout: float | None = None
) -> tuple[int, bytes]:
    scheme, _, address, base_path = server.url.split("/", 3)
    lines = (
        f"{'POST' if body else 'GET'} /{base_path}{path} HTTP/1.0",
        f"Host: {server.host}",
        f"Content-Length: {len(body)}",
        *map(": ".join, server.get_auth_headers().items()),
    )
    if server.socket_path:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(server.socket_path)
    else:
        name, _, port = address.rpartition(":")
        # A host of type str would import the IDNA codec.
        host: Any = name.strip("[]").encode()
        connection = socket.create_connection((host, int(port)), _PING_TIMEOUT_SECONDS)
        if scheme == "https:":
            connection = server.create_tls_context().wrap_socket(connection, server_hostname=host)
    with connection, connection.makefile("rb") as stream:
        connection.settimeout(timeout)
        connection.sendall("\r\n".join((*lines, "", "")).encode() + body)
        headers, _, response_body = stream.read().partition(b"\r\n\r\n")
    if not headers:
        raise RewindError(HookCode.SERVER_DISCONNECTED())
    return int(headers.split()[1]), response_body


def _run_in_worker(request: JsonObject, root: str | None) -> str | None:
    """Run `request` in a process that stays behind to store the variables of kernels."""
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", "jupyter_rewind.client.hook_worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # The agent waits until the hook's own streams are closed.
        **get_detach_options(),
    )
    assert worker.stdin and worker.stdout
    with worker.stdin:
        worker.stdin.write(json.dumps({"request": request, "root": root}).encode())
    reply = json.loads(worker.stdout.readline() or json.dumps({"error": "its worker exited"}))
    if "error" in reply:
        raise RuntimeError(reply["error"])
    context: str | None = reply["context"]
    return context


def _run_locally(request: JsonObject, root: str | None) -> str | None:
    if __name__ == "__main__":
        configure_interpreter()
    engine = Engine.open(Path(root or request["folder"]), watch=False, find=not root)
    try:
        return engine.run(HookRequest(**request))
    finally:
        engine.close(collect=hook_payload.is_collection_allowed(request))


if __name__ == "__main__":
    main(sys.argv[1:])
    # All writes are durable and flushed. Interpreter shutdown would only delay the agent.
    os._exit(0)
