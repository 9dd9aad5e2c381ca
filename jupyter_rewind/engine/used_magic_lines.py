"""Use counts of `%rewind` lines, by which a restore tells a used line from one that never ran."""

from jupyter_rewind.api.runs import RecordMagicLineRequest
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.kernel.magic_line import compute_line_digest

_COUNTER_PREFIX = "magic-line:"


def record_magic_line(locked: LockedWorkspace, request: RecordMagicLineRequest) -> None:
    """Count one use of a line. Only its digest is stored."""
    counters, name = locked.records.counters, _COUNTER_PREFIX + compute_line_digest(request.line)
    counters.put(name, (counters.get(name) or 0) + 1)


def read_used_digests(history: HistoryReader) -> frozenset[str]:
    """Return the digests of the lines that have been used in this workspace."""
    names = history.records.counters.get_all()
    return frozenset(
        n.removeprefix(_COUNTER_PREFIX) for n in names if n.startswith(_COUNTER_PREFIX)
    )
