"""The intervals between consecutive captures of a kernel, and the threads that ran in each."""

from collections.abc import Iterator
from typing import NamedTuple

from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.merge.policy import Policy


class CaptureInterval(NamedTuple):
    """The time from one capture of a kernel to its next."""

    before: Namespace | None
    """None if the kernel was not captured before."""
    after: Namespace
    start_time: float


def iter_selected_intervals(
    history: HistoryReader, path: str, target: Snapshot, current: Snapshot, policy: Policy
) -> Iterator[CaptureInterval]:
    """Yield the intervals of the kernel of `path` whose changes `policy` takes back or applies."""
    end_id = policy.reverting or policy.picking or current.id
    is_exact = policy.scope is not None or policy.undoing is not None
    before, start_id, is_selected = None, target.id, False
    for snapshot in history.records.snapshots.get_range(target.id, current.id):
        if target.id < snapshot.id <= end_id:
            threads = (turn.thread for turn in snapshot.attribution.turns)
            is_selected |= is_exact or policy.thread in threads
        namespace = history.namespaces.get_namespaces(snapshot).get(path)
        if namespace and not namespace.missing:
            if is_selected:
                yield CaptureInterval(before, namespace, start_id / 1e6)
            before, start_id, is_selected = namespace, snapshot.id, False
