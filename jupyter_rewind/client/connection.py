"""Routing of requests to the server that serves a directory, or to an engine in this process."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec

from jupyter_rewind.api.bundles import ExportRequest, ImportRequest
from jupyter_rewind.api.requests import ForkRequest, Request
from jupyter_rewind.client.discovery import ServerDiscovery
from jupyter_rewind.client.remote import RemoteServer, ServerGoneError, find_server
from jupyter_rewind.diagnostics.client import ClientCode
from jupyter_rewind.errors import RewindError, UsageError
lazy from jupyter_rewind.client.bundle_transfer import run_bundle_request
lazy from jupyter_rewind.engine.dispatcher import Engine
lazy from jupyter_rewind.engine.store_locator import find_workspace_root


class Connection:
    """A `RequestRunner` that uses a server while one runs, and otherwise a local engine."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        watch: bool = True,
        on_open: Callable[[Engine], None] = lambda _: None,
    ) -> None:
        """Connect to the workspace of `path`. `on_open` receives each local engine."""
        try:
            resolved = Path(path).expanduser().resolve(strict=True)
        except FileNotFoundError, NotADirectoryError:
            if Path(path) == Path():
                raise RewindError(ClientCode.WORKING_DIRECTORY_NOT_FOUND()) from None
            raise RewindError(ClientCode.PATH_NOT_FOUND(path=path)) from None
        self.directory = resolved if resolved.is_dir() else resolved.parent
        self._watch, self._on_open = watch, on_open
        self._engine: Engine | None = None
        self.server: RemoteServer | None = None
        self._select_backend()

    @property
    def relative_directory(self) -> str:
        """The workspace path of `directory`."""
        self._join_new_server()
        return self._relative_directory

    def to_workspace_path(self, path: Path) -> str | None:
        """Return the absolute `path` relative to the root, or None if it lies outside."""
        is_inside = path.is_relative_to(self.root)
        return "/".join(path.relative_to(self.root).parts) if is_inside else None

    def run[Response](self, request: Request[Response]) -> Response:
        """Validate and run `request`."""
        request = _validate_request(request)
        self._join_new_server()
        if isinstance(request, ForkRequest) and request.folder is not None:
            return self._fork_to_directory(request)  # type: ignore[return-value]
        if self.server and isinstance(request, ExportRequest | ImportRequest):
            return run_bundle_request(self.server, request)  # type: ignore[return-value]
        try:
            return (self.server or self.get_local_engine()).run(request)
        except ServerGoneError:
            root = self.root
            self._select_backend()
            # The request's paths would name other files in another workspace.
            if self.root != root:
                raise
            return (self.server or self.get_local_engine()).run(request)

    def refresh_backend(self) -> None:
        """Switch to a server that has started, or to a parent that has become a workspace."""
        self._join_new_server()
        engine = None if self.server else self._engine
        if engine and not engine.records.checkpoints.count_records():
            root = find_workspace_root(engine.settings.stores_directory, self.directory)
            if root != self.root:
                self.close()
                self._select_backend()

    def close(self) -> None:
        """Close the local engine, if one is open."""
        engine, self._engine = self._engine, None
        if engine:
            engine.close()

    def _join_new_server(self) -> None:
        """Switch to a server that has started, unless a local turn still has to end."""
        if self.server or not self._discovery.has_changed():
            return
        if not (self._engine and self._engine.records.running_turns.count_records()):
            self._select_backend()
            if self.server:
                self.close()

    def _select_backend(self) -> None:
        self._discovery = ServerDiscovery()
        self.server = find_server(self._discovery, self.directory)
        self.root = self.server.root if self.server else self.get_local_engine(find=True).root
        self._relative_directory = self.to_workspace_path(self.directory) or ""

    def get_local_engine(self, *, find: bool = False) -> Engine:
        """Return the engine in this process, and open it first if necessary."""
        if not self._engine:
            self._engine = Engine.open(
                self.directory if find else self.root, watch=self._watch, find=find
            )
            self._on_open(self._engine)
        return self._engine

    def _fork_to_directory(self, request: ForkRequest) -> object:
        target = (self.root / (request.folder or "")).resolve()
        relative_path = self.to_workspace_path(target)
        if self.server and relative_path is not None:
            return self.server.run(replace(request, folder=relative_path))
        # A server writes only inside its workspace.
        return self.get_local_engine().run(replace(request, folder=str(target)))


def _validate_request[Response](request: Request[Response]) -> Request[Response]:
    """Check field types, since a stored value of the wrong type would fail every later read."""
    try:
        return msgspec.convert(msgspec.to_builtins(request), type(request))
    except (TypeError, msgspec.ValidationError) as error:
        raise UsageError(ClientCode.INVALID_ARGUMENT(error=error)) from None
