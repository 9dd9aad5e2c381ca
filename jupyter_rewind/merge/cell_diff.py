"""Comparing two versions of a notebook, cell by cell."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import compress
from operator import ne

from jupyter_rewind.history.cell_history import NotebookVersion
from jupyter_rewind.history.edit_log import CellPart
from jupyter_rewind.merge.changes import (
    NOTEBOOK_METADATA_NAME,
    Change,
    ChangeAction,
    ChangeKind,
    StateDiff,
    UnitId,
)
from jupyter_rewind.notebook.cell_identity import find_moved_cells
from jupyter_rewind.notebook.composition import CellPatch, compose_cell
from jupyter_rewind.notebook.outline import Notebook
from jupyter_rewind.storage.chunk_store import Ref

_CONTENT_PARTS = CellPart.SOURCE, CellPart.OUTPUTS, CellPart.METADATA
_LISTED_PARTS = CellPart.SOURCE, CellPart.METADATA, CellPart.POSITION, CellPart.OUTPUTS


class NotebookComparison:
    """Two versions of the notebook `path`. With `load`, changes carry whole cells."""

    def __init__(
        self,
        path: str,
        before: NotebookVersion,
        after: NotebookVersion,
        load: Callable[[Ref], Notebook] | None,
    ) -> None:
        self.path, self.before, self.after, self._load = path, before, after, load

    def compare_with(self, after: NotebookVersion) -> NotebookComparison:
        """Return the comparison of `before` with another version."""
        return NotebookComparison(self.path, self.before, after, self._load)

    def list_changed_cells(self, moved_keys: Collection[int]) -> list[int]:
        """Return the keys of the cells that differ or are in `moved_keys`."""
        old, new = self.before.cells, self.after.cells
        if self.before.order is self.after.order and not moved_keys:
            return list(compress(old, map(ne, old.values(), new.values(), strict=True)))
        return [key for key in old | new if old.get(key) != new.get(key) or key in moved_keys]

    def list_unit_ids(self, key: int) -> list[UnitId]:
        """Return the ids that name a cell, the preferred one first."""
        cells = self.before.cells.get(key), self.after.cells.get(key)
        # A number always means a position, although some tools generate numeric ids.
        names = [cell.id for cell in cells if cell and cell.id and not cell.id.isdigit()]
        names.append(
            str(self.before.indexes[key] + 1) if cells[0] else f"was-{self.after.indexes[key] + 1}"
        )
        return [UnitId(ChangeKind.CELL, self.path, name) for name in names]

    def describe_cell(self, diff: StateDiff, key: int, parts: Sequence[CellPart]) -> Change:
        """Return the change to `parts` of a cell, with a key that is unique in `diff`."""
        old, new = self.before.cells.get(key), self.after.cells.get(key)
        is_move = list(parts) == [CellPart.POSITION]
        return Change(
            ChangeKind.CELL,
            self.path,
            diff.assign_key(self.list_unit_ids(key)[0]),
            ChangeAction.MOVED if is_move else ChangeAction.from_values(old, new),
            format_cell_name((self.before if old else self.after).indexes[key]),
            tuple(parts),
            old.text if old else None,
            new.text if new else None,
        )

    def describe_metadata(self) -> Change:
        """Return the change to the notebook's metadata."""
        unit = UnitId(ChangeKind.NOTEBOOK, self.path, NOTEBOOK_METADATA_NAME)
        return Change(unit.kind, self.path, unit.key, ChangeAction.CHANGED, unit.name)

    def add_detail(self, change: Change, old: CellPatch | None, new: CellPatch | None) -> Change:
        """Return `change` with the whole cell before and after it, if that was requested."""
        if not self._load:
            return change
        old_cell, new_cell = (compose_cell(p, self._load) if p else None for p in (old, new))
        return replace(change, old_cell=old_cell, new_cell=new_cell)


def diff_cells(diff: StateDiff, notebooks: NotebookComparison) -> None:
    """Add the changes of a notebook's cells and metadata to `diff`."""
    before, after = notebooks.before, notebooks.after
    moved_keys = find_moved_cells(after.order, before.order)
    for key in notebooks.list_changed_cells(moved_keys):
        old, new = (v.get_cell_ref(key) if key in v.cells else None for v in (before, after))
        parts, new_patch = [CellPart.SOURCE], CellPatch.copy_cell(new) if new else None
        if old and new:
            differs = {p: before.get_value((key, p)) != after.get_value((key, p)) for p in CellPart}
            differs[CellPart.POSITION] = key in moved_keys
            parts = [part for part in _LISTED_PARTS if differs[part]]
            source, outputs, metadata = (new if differs[part] else old for part in _CONTENT_PARTS)
            new_patch = CellPatch(source, outputs, metadata, replaces=old)
        if parts:
            change = notebooks.describe_cell(diff, key, parts)
            old_patch = CellPatch.keep_cell(old) if old else None
            diff.changes.append(notebooks.add_detail(change, old_patch, new_patch))
    if before.metadata != after.metadata:
        diff.changes.append(notebooks.describe_metadata())


def format_cell_name(index: int) -> str:
    """Return the `name` of a change to the cell at `index`."""
    return f"cell {index + 1}"
