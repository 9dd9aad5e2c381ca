"""The base class of the groups of methods that make up `Rewind`."""

import os
from collections.abc import Iterable

from jupyter_rewind.api.requests import Request
from jupyter_rewind.api.results import Result
from jupyter_rewind.client.connection import Connection
from jupyter_rewind.commands.messages import format_for_python
from jupyter_rewind.diagnostics.client import ClientCode
from jupyter_rewind.errors import RewindError, UsageError

type StrPath = str | os.PathLike[str]


class ClientBase:
    """A connection and a thread. Each area subclasses it, and `Rewind` inherits from them all."""

    def __init__(self, path: StrPath = ".", thread: str | None = None) -> None:
        self.thread = thread
        self._connection = Connection(path)
        self._last_restored_thread: str | None = None

    def _run[Response](self, request: Request[Response]) -> Response:
        """Run `request`. The hint of a refusal names keyword arguments instead of flags."""
        try:
            return self._connection.run(request)
        except RewindError as error:
            error.args = (format_for_python(error.diagnostic),)
            raise

    def _run_undoable(self, request: Request[Result]) -> Result:
        """Run `request`, and remember its thread for `undo()`."""
        result = self._run(request)
        if result.done:
            self._last_restored_thread = result.thread
        return result


def convert_only(only: StrPath | Iterable[StrPath] | None) -> tuple[str, ...]:
    """Return the names in the argument `only`. An empty one would select everything, and raises."""
    names = [only] if isinstance(only, str | os.PathLike) else list(only or ())
    if only is not None and not names:
        raise UsageError(ClientCode.EMPTY_ONLY())
    return tuple(map(str, names))
