"""The versions of one cell that checkpoints hold."""

from bisect import bisect_right
from collections.abc import Mapping
from operator import itemgetter

from jupyter_rewind.api.requests import CellVersionsRequest
from jupyter_rewind.api.results import CellVersion
from jupyter_rewind.diagnostics.formatting import format_timestamp
from jupyter_rewind.diagnostics.history import HistoryCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.threads import normalize_path
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.cell_history import CellHistory
from jupyter_rewind.history.edit_log import CellPart
from jupyter_rewind.history.records import Checkpoint
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.titles import format_stored_title
from jupyter_rewind.merge.changes import ChangeKind, UnitId

_MAX_VERSION_COUNT = 100


def list_cell_versions(workspace: Workspace, request: CellVersionsRequest) -> list[CellVersion]:
    """Return each version of a cell's source that a checkpoint holds, newest first."""
    path, objects = normalize_path(request.path), workspace.objects
    with workspace.lock() as locked, locked.recorder.capture(cheap=True):
        checkpoints = locked.records.checkpoints.get_all()
        snapshots = locked.records.snapshots.get_all()
    timeline = Timeline(objects, list(snapshots.values()), snapshots[min(snapshots)])
    history = CellHistory(objects, path, timeline.get_path_histories([path]).get(path, []))
    current = history.versions[-1]
    keys = {str(number): key for number, key in enumerate(current.order, 1)}
    keys |= {cell.id: key for key, cell in current.cells.items() if cell.id}
    if (key := keys.get(request.cell)) is None:
        raise RewindError(HistoryCode.CELL_NOT_FOUND(path=path, cell=request.cell))
    name = str(current.indexes[key] + 1) if request.cell.isdigit() else request.cell
    unit = UnitId(ChangeKind.CELL, path, name)
    checkpoints_by_source: dict[str, list[Checkpoint]] = {}
    cell_versions = history.list_cell_versions(key)
    for checkpoint in checkpoints.values():
        index = bisect_right(cell_versions, checkpoint.snapshot, key=itemgetter(0))
        cell = cell_versions[max(index - 1, 0)][1]
        if cell and not checkpoint.failed:
            checkpoints_by_source.setdefault(cell.source, []).append(checkpoint)
    edits = history.edits[key, CellPart.SOURCE]
    active_seqs = _find_active_seqs(workspace, checkpoints)
    versions = []
    for source, matches in list(checkpoints_by_source.items())[-_MAX_VERSION_COUNT:]:
        edit = next((edit for edit in edits if edit.value == source and edit.author.threads), None)
        turns = snapshots[edit.snapshot_id].attribution.turns if edit else ()
        turn = checkpoints.get(turns[0].seq) if turns else None
        # The first match may precede the cell's run, and have the previous version's outputs.
        match = next((m for m in reversed(matches) if m.seq in active_seqs), matches[-1])
        ref = history.get_version(match.snapshot).get_cell_ref(key)
        content = objects.open_notebook(ref.notebook)["cells"][ref.cell_index]
        time, prompt = format_timestamp((turn or matches[0]).time), turn.prompt if turn else None
        title = format_stored_title(turn.kind, turn.prompt) if turn else None
        versions.append(CellVersion(match.seq, prompt, time, content, unit.key, title))
    return versions[::-1]


def _find_active_seqs(history: HistoryReader, checkpoints: Mapping[int, Checkpoint]) -> set[int]:
    """Return the checkpoints whose state lies on the active branch of a thread."""
    seqs = history.records.find_active_seqs(checkpoints)
    # The first turn of an abandoned branch started from the active one.
    turns = (c for c in checkpoints.values() if c.kind.is_turn)
    return seqs | {turn.seq for turn in turns if turn.parent is None or turn.parent in seqs}
