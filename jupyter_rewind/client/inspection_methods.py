"""The methods of `Rewind` that query past turns."""

import os
from copy import replace
from typing import Any

from jupyter_rewind.api import inspection
from jupyter_rewind.api.requests import Revision
from jupyter_rewind.client.base import ClientBase, StrPath
from jupyter_rewind.commands.paging import collect_trace, iter_content_pages
from jupyter_rewind.platform.paths import join_typed_path
lazy from jupyter_rewind.engine.inspection.variables import load_into_process


class InspectionMethods(ClientBase):
    """`show`, `read_bytes`, `load_variable`, `blame` and `trace`."""

    def show(self, rev: Revision) -> inspection.TurnDetails:
        """Return the prompt, reply, commands and changes of the turn `rev`."""
        return self._run(inspection.ShowRequest(rev, self.thread))

    def read_bytes(self, rev: Revision, path: StrPath) -> bytes:
        """Return the file `path`, or the source of the cell `PATH:CELL`, from before turn `rev`."""
        request = inspection.CatRequest(rev, self._join_path(path), thread=self.thread)
        return b"".join(page.data for page in iter_content_pages(self._connection, request))

    def load_variable(self, rev: Revision, name: str, notebook: StrPath | None = None) -> Any:
        """Return a copy of the variable `name` from before turn `rev`, loaded in this process."""
        path = None if notebook is None else self._join_path(notebook)
        request = inspection.LoadRequest(rev, name, None, path, self.thread, dry_run=True)
        # A server first waits for the variables that its kernels are still sending.
        seq = self._run(request).seq
        return load_into_process(self._connection.get_local_engine(), replace(request, rev=seq))

    def blame(self, path: StrPath, cell: str | int | None = None) -> list[inspection.BlameLine]:
        """Return the turn that last changed each line of `path` or its `cell`, or a variable."""
        name = None if cell is None else str(cell)
        directory = self._connection.relative_directory
        return self._run(inspection.BlameRequest(os.fspath(path), name, directory))

    def trace(
        self, expression: str, notebook: StrPath | None = None
    ) -> list[inspection.TracePoint]:
        """Return the value of `expression` after each turn of the active branch, oldest first."""
        path = None if notebook is None else self._join_path(notebook)
        request = inspection.TraceRequest(expression, path, self.thread)
        return list(collect_trace(self._connection, request).points)

    def _join_path(self, path: StrPath) -> str:
        return join_typed_path(self._connection.relative_directory, path)
