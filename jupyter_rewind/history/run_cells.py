"""Finding the cells of a run in a notebook, and giving them their earlier outputs."""

from collections.abc import Sequence
from functools import cache, lru_cache

from jupyter_rewind.diagnostics.formatting import get_first_line
from jupyter_rewind.history.namespace import compute_code_digest
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.run_records import RunCell
from jupyter_rewind.history.state import get_path_version, read_displayed_outline
from jupyter_rewind.notebook.composition import CellPatch, CellRef, compose_cell
from jupyter_rewind.notebook.outline import Notebook, Outline, serialize_json
from jupyter_rewind.storage.chunk_store import Ref

_EMPTY_NOTEBOOK_REF = ""
_EMPTY_NOTEBOOK: Notebook = {"cells": [{}]}
_get_digest = lru_cache(2000)(compute_code_digest)


def find_cell_index(
    objects: ObjectStore, snapshot: Snapshot, path: str, cell: RunCell
) -> int | None:
    """Return the index of the cell that has the id or the source of `cell`."""
    indexes = _list_candidates(read_displayed_outline(objects, snapshot, path), cell)
    if len(indexes) > 1 and (ref := get_path_version(objects, snapshot, path).displayed_ref):
        indexes = _filter_by_execution_count(objects.open_notebook(ref), indexes, cell)
    return indexes[0] if indexes else None


def get_cell_title(
    objects: ObjectStore, snapshots: Sequence[Snapshot], path: str, cell: RunCell
) -> str:
    """Return the first line of the source that ran, from one of `snapshots`, or its prompt."""
    source_only = RunCell(cell.execution_count, cell.digest)
    for snapshot in snapshots:
        outline = read_displayed_outline(objects, snapshot, path)
        if outline and (indexes := _list_candidates(outline, source_only)):
            return get_first_line(outline.cells[indexes[0]].text)
    return f"In [{cell.execution_count}]"


def store_earlier_outputs(
    objects: ObjectStore, current: Snapshot, path: str, cells: Sequence[tuple[RunCell, Snapshot]]
) -> Ref | None:
    """Store the current notebook with the outputs that each cell had in its paired snapshot.

    `cells` is newest first. A cell that has run again since keeps its outputs. Returns None if no
    cell changes.
    """
    outline = read_displayed_outline(objects, current, path)
    ref = get_path_version(objects, current, path).displayed_ref
    if not (outline and ref):
        return None
    open_notebook = cache(
        lambda ref: _EMPTY_NOTEBOOK if ref == _EMPTY_NOTEBOOK_REF else objects.open_notebook(ref)
    )
    outputs_by_index = {}
    for cell, before in cells:
        candidates = _list_candidates(outline, cell)
        indexes = _filter_by_execution_count(open_notebook(ref), candidates, cell)
        # An earlier run of a cell is behind the later one that is taken back with it.
        for index in (indexes or [i for i in candidates if i in outputs_by_index])[:1]:
            identity = RunCell(0, cell.digest, outline.cells[index].id)
            outputs_by_index[index] = _find_outputs(objects, before, path, identity, index)
    if not outputs_by_index:
        return None
    notebook = objects.read_notebook(ref)
    composed_cells = list(notebook["cells"])
    for index, outputs in outputs_by_index.items():
        own = CellRef(ref, index, in_tab=path in current.tabs)
        composed_cells[index] = compose_cell(CellPatch(own, outputs, own, own), open_notebook)
    return objects.contents.put(serialize_json(notebook | {"cells": composed_cells}), notebook=True)


def _find_outputs(
    objects: ObjectStore, snapshot: Snapshot, path: str, cell: RunCell, current_index: int
) -> CellRef:
    """Return the version of `cell` in `snapshot`, or one with no outputs if it was added later."""
    indexes = _list_candidates(read_displayed_outline(objects, snapshot, path), cell)
    ref = get_path_version(objects, snapshot, path).displayed_ref
    if not (indexes and ref):
        return CellRef(_EMPTY_NOTEBOOK_REF, 0, in_tab=False)
    index = min(indexes, key=lambda index: abs(index - current_index))
    return CellRef(ref, index, in_tab=path in snapshot.tabs)


def _list_candidates(outline: Outline | None, cell: RunCell) -> list[int]:
    cells = list(enumerate(outline.cells if outline else ()))
    return [index for index, other in cells if cell.cell_id and other.id == cell.cell_id] or [
        index for index, other in cells if _get_digest(other.text) == cell.digest
    ]


def _filter_by_execution_count(
    notebook: Notebook, indexes: Sequence[int], cell: RunCell
) -> list[int]:
    cells = notebook["cells"]
    return [i for i in indexes if cells[i].get("execution_count") == cell.execution_count]
