"""The diff between two snapshots."""

from collections.abc import Iterator, Sequence

from jupyter_rewind.api.requests import DiffRequest
from jupyter_rewind.api.results import Result
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.data import DiffFilterCode
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.diagnostics.merge import DiffCode
from jupyter_rewind.engine.cycle_collector import pause_cycle_collector
from jupyter_rewind.engine.data_diffs import add_data_diffs
from jupyter_rewind.engine.diff_filter import filter_diff
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.revisions import resolve_revision
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.state import State, get_path_version
from jupyter_rewind.merge.changes import Change, ChangeKind, StateDiff, format_change_summary
from jupyter_rewind.merge.states import diff_states
from jupyter_rewind.notebook.outline import is_notebook


@pause_cycle_collector()
def diff_snapshots(
    history: HistoryReader, old: Snapshot, new: Snapshot, *, detail: bool = False
) -> StateDiff:
    """Return the changes from `old` to `new`, in the directory that both cover."""
    before, after = (
        State(snapshot.files, snapshot.tabs, history.namespaces.get_namespaces(snapshot))
        for snapshot in (old, new)
    )
    root = max(old.base, new.base, key=len)
    return diff_states(history.objects, before, after, root=root, detail=detail)


def diff_checkpoint(workspace: Workspace, request: DiffRequest) -> Result:
    """Return the changes from a checkpoint to another, or to the current state."""
    records, other_seq = workspace.records, None
    checkpoint = resolve_revision(workspace, request.seq, request.thread, request.notebook)
    old, seq = records.get_snapshot(checkpoint), checkpoint.seq
    if request.other is None:
        with workspace.lock() as locked:
            new = locked.recorder.capture_snapshot()
    else:
        other = resolve_revision(workspace, request.other, request.thread, request.notebook)
        new, other_seq = records.get_snapshot(other), other.seq
    diff = diff_snapshots(workspace, old, new, detail=request.detail)
    if request.paths:
        diff = filter_diff(workspace, diff, request.paths, request.folder, (old, new))
    changes = add_data_diffs(workspace, diff.changes, old, new) if request.detail else diff.changes
    headline = _create_headline(format_change_summary(changes), seq, other_seq)
    if request.paths:
        headline = DiffFilterCode.FILTERED(headline=headline, paths=format_list(request.paths))
    return Result(
        headline,
        checkpoint.thread,
        seq,
        changes=tuple(changes),
        skipped=tuple(diff.skipped),
        variables=tuple(diff.variable_outcomes),
        diagnostics=tuple(_iter_parse_errors(workspace.objects, changes, old, new, seq)),
    )


def _create_headline(changes: str, seq: int, other: int | None) -> Diagnostic:
    if other is None:
        code = DiffCode.CHANGED_SINCE if changes else DiffCode.UNCHANGED_SINCE
        return code(changes=changes, seq=seq)
    code = DiffCode.CHANGED_BETWEEN if changes else DiffCode.UNCHANGED_BETWEEN
    return code(changes=changes, seq=seq, other=other)


def _iter_parse_errors(
    objects: ObjectStore, changes: Sequence[Change], old: Snapshot, new: Snapshot, seq: int
) -> Iterator[Diagnostic]:
    sides = (old, DiffCode.OLD_NOTEBOOK_INVALID), (new, DiffCode.NEW_NOTEBOOK_INVALID)
    for path in (c.path for c in changes if c.kind == ChangeKind.FILE and is_notebook(c.path)):
        for snapshot, code in sides:
            ref = get_path_version(objects, snapshot, path).disk_ref
            if ref and not objects.get_outline(ref):
                yield code(path=path, error=objects.get_parse_error(ref), seq=seq)
