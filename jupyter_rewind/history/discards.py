"""Detection of unsaved edits that a closed, reloaded or reconnected tab removes or brings back.

A tab reports no event for that, so the change would be attributed to any running turn.
"""

from collections.abc import Mapping, Sequence

from jupyter_rewind.history.edit_log import CellPart
from jupyter_rewind.notebook.cell_identity import CellTracker, find_moved_cells
from jupyter_rewind.notebook.outline import CellOutline, Outline


class SavedState:
    """The file behind a tab, with its cells matched to the tab's."""

    def __init__(self, tab_cells: Mapping[int, CellOutline], file: Outline) -> None:
        """`tab_cells` maps cell keys to what the tab held while its file held `file`."""
        tracker = CellTracker()
        tracker.track_version(list(tab_cells.values()))
        tab_keys = dict(zip(tracker.order, tab_cells, strict=True))
        tracker.track_version(file.cells)
        matches = list(zip(tracker.order, file.cells, strict=True))
        self.metadata = file.metadata
        self._tab_cells = tab_cells
        self._cells = {tab_keys[key]: cell for key, cell in matches if key in tab_keys}
        self._deleted_sources = {cell.source for key, cell in matches if key not in tab_keys}

    def has_value(self, key: int, part: CellPart, cell: CellOutline | None) -> bool:
        """Return whether `part` of `cell`, or the absence of the cell, is as in the file."""
        if key not in self._tab_cells:
            return cell is not None and cell.source in self._deleted_sources
        return getattr(self._cells.get(key), part, None) == getattr(cell, part, None)

    def is_unsaved(self, key: int, part: CellPart, previous: CellOutline | None) -> bool:
        """Return whether `part` of cell `key`, which was `previous`, differs from the file."""
        if key in self._tab_cells:
            return not self.has_value(key, part, self._tab_cells[key])
        return previous is not None and previous.source in self._deleted_sources

    def has_order(self, order: Sequence[int]) -> bool:
        """Return whether the cells in `order` are in the order of the file."""
        return not find_moved_cells(list(self._cells), order)
