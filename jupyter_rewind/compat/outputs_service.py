"""jupyter-server-documents' outputs service, which keeps outputs in files and not in the room."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.errors import RewindError

_PLACEHOLDER_URL = re.compile(r"/api/outputs/([\w-]+)/([\w-]+)/(\d+)\.output")
_CONTENT_KEYS = ("data", "name", "ename")

type OutputKey = tuple[str, str, int]
"""A file id, a cell id and an index."""


def parse_placeholder(output: dict[str, Any]) -> OutputKey | None:
    """Return the key of the output that `output` refers to, or None if it is a real output."""
    url = (output.get("metadata") or {}).get("url")
    match = _PLACEHOLDER_URL.fullmatch(url) if isinstance(url, str) else None
    if not match or any(key in output for key in _CONTENT_KEYS):
        return None
    return match[1], match[2], int(match[3])


class OutputsService:
    """The stored outputs of one notebook."""

    def __init__(self, manager: Any, file_id: str) -> None:
        for name in ("_build_path", "get_output", "clear", "write"):
            if not hasattr(manager, name):
                package, owner = "jupyter-server-documents", type(manager).__name__
                raise RewindError(
                    ServerCode.UNSUPPORTED_VERSION(package=package, owner=owner, name=name)
                )
        self._manager, self._file_id = manager, file_id

    def get_version(self, key: OutputKey) -> object:
        """Return a value that changes when the output is rewritten, which the room cannot show."""
        with suppress(FileNotFoundError):
            status = self._manager._build_path(*key).stat()
            return status.st_ino, status.st_mtime_ns, status.st_size
        return None

    def read_output(self, key: OutputKey) -> dict[str, Any] | None:
        """Return an output, or None if it was cleared."""
        with suppress(FileNotFoundError):
            return dict(self._manager.get_output(*key))
        return None

    def replace_outputs(self, cell_id: str, outputs: Iterable[dict[str, Any]]) -> None:
        """Set the outputs that the room saves for a cell."""
        # The id becomes a directory that `clear` removes, and comes from a notebook's file.
        if re.fullmatch(r"[\w-]+", cell_id):
            self._manager.clear(self._file_id, cell_id)
            for output in outputs:
                self._manager.write(self._file_id, cell_id, output, asdict=True)
