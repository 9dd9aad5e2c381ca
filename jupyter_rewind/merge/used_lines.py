"""Commenting out the `%rewind` lines that have run, in restored cells and notebooks.

A checkpoint that `%rewind` recorded holds that line from before it was commented out.
"""

from collections.abc import Collection
from copy import replace

from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.state import PathVersion, read_outline
from jupyter_rewind.kernel.magic_line import comment_out_lines
from jupyter_rewind.notebook.composition import CellPatch, CellRef, NotebookPatch


def comment_out_cell(
    objects: ObjectStore, cell: CellRef, text: str, digests: Collection[str]
) -> str | None:
    """Return `text` with its lines of `digests` commented out, or None if `cell` runs none."""
    if "%rewind" not in text or (new_text := comment_out_lines(text, digests)) == text:
        return None
    cell_type = objects.open_notebook(cell.notebook)["cells"][cell.cell_index].get("cell_type")
    return new_text if cell_type == "code" else None


def comment_out_notebook(
    objects: ObjectStore, path: str, version: PathVersion, digests: Collection[str]
) -> NotebookPatch | None:
    """Return a copy of `version` with the lines of `digests` commented out, or None if it has none.

    The result is also None if `path` is not a notebook.
    """
    ref = version.displayed_ref
    if not (digests and ref and (outline := read_outline(objects, path, ref))):
        return None
    patches = []
    for index, cell in enumerate(outline.cells):
        cell_ref = CellRef(ref, index, bool(version.tab_ref))
        text = comment_out_cell(objects, cell_ref, cell.text, digests)
        patches.append(replace(CellPatch.copy_cell(cell_ref), text=text))
    is_changed = any(patch.text is not None for patch in patches)
    return NotebookPatch(ref, ref, patches, bool(version.tab_ref)) if is_changed else None
