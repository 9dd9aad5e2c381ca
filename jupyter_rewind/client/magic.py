"""`%rewind`, in a kernel that has this package."""

import json
import posixpath
from functools import partial
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError as IPythonUsageError
from IPython.core.magic import no_var_expand
from IPython.display import display
lazy from ipykernel.connect import get_connection_file

from jupyter_rewind.api.requests import CheckpointsRequest
from jupyter_rewind.client.connection import Connection
from jupyter_rewind.commands.declaration import CommandContext, Frontend
from jupyter_rewind.commands.grammar import HelpRequest, parse_line
from jupyter_rewind.commands.help import format_help
from jupyter_rewind.commands.refusals import format_magic_error
from jupyter_rewind.commands.runner import record_used_line, run_invocation
from jupyter_rewind.diagnostics.client import ClientCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.kernel import comment_out_magic, is_unattended
from jupyter_rewind.kernel.magic_line import expand_line
from jupyter_rewind.kernel_client import endpoint
lazy from jupyter_rewind.client.local_kernel import attach_local_kernel
lazy from jupyter_rewind.client.widget.model import PickerModel
lazy from jupyter_rewind.client.widget.view import Picker


class _CellFrontend(Frontend):
    """Shows progress in the cell's output, as one line that each report overwrites."""

    _progress_text = ""

    def report_progress(self, done_count: int, total_count: int) -> None:
        if done_count < total_count:
            self._progress_text = f"{done_count:,}/{total_count:,}"
            print(f"\r{self._progress_text}", end="", flush=True)

    def erase_progress(self) -> None:
        """Overwrite the line with spaces, which is all that a notebook's stream allows."""
        if self._progress_text:
            print(f"\r{' ' * len(self._progress_text)}\r", end="", flush=True)


class RewindMagic:
    """The line magic of one IPython shell."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._connection: Connection | None = None

    @no_var_expand
    def rewind(self, typed_line: str) -> None:
        line = expand_line(self._shell, typed_line)
        if is_unattended(self._shell):
            print(ClientCode.UNATTENDED())
            return
        try:
            connection = self._get_connection()
            parent_message = self._shell.get_parent() if hasattr(self._shell, "kernel") else {}
            cell_id = parent_message.get("metadata", {}).get("cellId")
            get_context = partial(self._build_context, connection, cell_id)
            invocation = parse_line(line, get_context())
            if invocation.opens_picker and parent_message:
                request = invocation.request
                assert isinstance(request, CheckpointsRequest)
                display(Picker(PickerModel(connection, get_context, request)))
                return
            frontend = _CellFrontend(connection, self._shell)
            try:
                reply = run_invocation(frontend, invocation)
            finally:
                frontend.erase_progress()
        except HelpRequest as help_request:
            print(format_help(help_request, CommandContext()))
            return
        except RewindError as error:
            # IPython shows this type without a traceback.
            raise IPythonUsageError(format_magic_error(error)) from None
        if reply.html and parent_message:
            display({"text/html": reply.html, "text/plain": reply.text}, raw=True)
        else:
            print(reply.text)
        if reply.changed:
            comment_out_magic(self._shell, typed_line)
            record_used_line(connection, typed_line)

    rewind.__doc__ = format_help(HelpRequest(), CommandContext())

    def _build_context(self, connection: Connection, cell_id: str | None) -> CommandContext:
        notebook = self._find_notebook_path(connection)
        directory = posixpath.dirname(notebook) if notebook else connection.relative_directory
        return CommandContext(None, notebook, cell_id, directory)

    def _get_notebook_file(self) -> Path | None:
        """Return the notebook's path as the editor set it when it started this kernel."""
        name = endpoint.get_notebook_file(self._shell)
        return Path(name) if name else None

    def _get_connection(self) -> Connection:
        if not self._connection:
            # The working directory is the last choice, since an agent may change it.
            own = endpoint.ENDPOINT
            file = Path(own.registration.path) if own else self._get_notebook_file()
            directory = next(filter(Path.is_dir, file.parents if file else ()), Path())
            self._connection = Connection(
                directory, on_open=lambda engine: attach_local_kernel(self._shell, engine)
            )
        self._connection.refresh_backend()
        return self._connection

    def _find_notebook_path(self, connection: Connection) -> str | None:
        if connection.server and hasattr(self._shell, "kernel"):
            # The name that the kernel was started with goes stale on a rename.
            status, body = connection.server.send_http_request("api/sessions")
            sessions = json.loads(body) if status == 200 else []
            # A console can share the notebook's kernel.
            for session in sorted(sessions, key=lambda session: session["type"] != "notebook"):
                if session["kernel"] and session["kernel"]["id"] in get_connection_file():
                    return str(session["path"])
        file = self._get_notebook_file()
        return connection.to_workspace_path(file) if file else None


def register_magic(shell: Any) -> None:
    """Register `%rewind` with `shell`."""
    shell.register_magic_function(RewindMagic(shell).rewind, "line", "rewind")
