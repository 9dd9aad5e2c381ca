"""Search for a user without write permission, who may not read stored file contents."""

from copy import replace

from jupyter_rewind.api.requests import CheckpointsRequest
from jupyter_rewind.api.results import CheckpointInfo
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.queries import list_checkpoints

_FILE_FIELDS = ("changes", "output")


def list_without_file_excerpts(
    history: HistoryReader, request: CheckpointsRequest
) -> list[CheckpointInfo]:
    """Return the matching checkpoints, with no `match` that quotes a file, a cell or an output."""
    return [
        replace(info, match=None) if info.match and info.match.field in _FILE_FIELDS else info
        for info in list_checkpoints(history, request)
    ]
