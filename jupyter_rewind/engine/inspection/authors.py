"""Who made each change between two snapshots."""

from collections.abc import Sequence
from functools import cache

from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.history.attribution import EditAuthor
from jupyter_rewind.history.cell_history import NOTEBOOK_METADATA, CellHistory
from jupyter_rewind.history.edit_log import CellPart
from jupyter_rewind.history.namespace import is_process_state
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.variable_history import VariableHistory
from jupyter_rewind.merge.changes import Change, ChangeAction, ChangeKind


class ChangeAuthors:
    """The authors of `changes`, which lead from `start` to `end` during a turn of `thread`."""

    def __init__(
        self,
        history: HistoryReader,
        start: Snapshot,
        end: Snapshot,
        changes: Sequence[Change],
        thread: str,
    ) -> None:
        objects, self._changes = history.objects, changes
        snapshots = history.records.snapshots.get_range(start.id, end.id)
        timeline = self._timeline = Timeline(
            objects, snapshots, start, history.namespaces.get_namespaces
        )
        paths = {change.path for change in changes if change.kind != ChangeKind.VARIABLE}
        histories = self._histories = timeline.get_path_histories(paths)
        self._get_cells = cache(lambda path: CellHistory(objects, path, histories[path]))
        self._get_variables = cache(lambda path: VariableHistory(timeline, path, thread, set()))

    def find_foreign_keys(self, seq: int) -> tuple[set[str], set[str]]:
        """Return the keys of changes that only others made, and of those shared with turn `seq`."""
        foreign, shared = set(), set()
        for change in self._changes:
            authors = [] if is_process_state(change.name) else self._list_authors(change)
            if authors and all(seq not in author.seqs for author in authors):
                foreign.add(change.key)
            elif any(author.seqs != (seq,) or author.ambiguity for author in authors):
                shared.add(change.key)
        return foreign, shared

    def _list_authors(self, change: Change) -> list[EditAuthor]:
        path = change.path
        if change.kind == ChangeKind.VARIABLE:
            return [edit.author for edit in self._get_variables(path).edits[change.name]]
        if change.kind in (ChangeKind.FILE, ChangeKind.DIRECTORY):
            snapshots = (snapshot for snapshot, _ in self._histories[path][1:])
            return [self._timeline.get_author(snapshot, path) for snapshot in snapshots]
        cells, units = self._get_cells(path), [NOTEBOOK_METADATA]
        if change.kind == ChangeKind.CELL:
            # A change is named `cell N`, by the earlier version unless the cell is new.
            version = cells.versions[-1 if change.action == ChangeAction.ADDED else 0]
            key = version.order[int(change.name.split()[-1]) - 1]
            units = [(key, CellPart(part)) for part in change.parts]
        return [edit.author for unit in units for edit in cells.edits[unit]]
