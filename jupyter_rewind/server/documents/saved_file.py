"""Comparing a notebook's file with the form in which a tab holds it."""

import nbformat
from nbformat.sign import NotebookNotary
from nbformat.v4.rwbase import rejoin_lines

from jupyter_rewind.server.documents.yjs_values import Json


def normalize_notebook(notebook: Json) -> Json:
    """Return a copy with lists of lines joined, and with the defaults that a tab fills in."""
    normalized: Json = rejoin_lines(nbformat.from_dict(notebook))
    for cell in normalized["cells"]:
        cell["metadata"] = cell.get("metadata") or {}
        cell.setdefault("source", "")
        if cell["cell_type"] == "code":
            cell.setdefault("outputs", [])
            cell.setdefault("execution_count", None)
        elif cell["cell_type"] != "markdown":
            cell["cell_type"] = "raw"
        if not cell.get("attachments"):
            cell.pop("attachments", None)
    return normalized


def check_saved_file(
    file_bytes: bytes, normalized: Json, notary: NotebookNotary
) -> tuple[bool, str | None]:
    """Return whether the file has the cells of `normalized`, and a signature if trusted."""
    try:
        notebook = nbformat.v4.reads(file_bytes.decode())
        if not have_equal_cells(notebook, normalized):
            return False, None
    except ValueError, KeyError, AttributeError, TypeError:
        return False, None
    code_cells = [cell for cell in normalized["cells"] if cell["cell_type"] == "code"]
    is_trusted = all(cell["metadata"].get("trusted") or not cell["outputs"] for cell in code_cells)
    return True, notary.compute_signature(notebook) if is_trusted else None


def have_equal_cells(first: Json, second: Json) -> bool:
    """Return whether two notebooks have the same cells, apart from ids and trust."""
    return [*map(_get_cell_content, first["cells"])] == [*map(_get_cell_content, second["cells"])]


def _get_cell_content(cell: Json) -> tuple[object, ...]:
    return (
        cell["cell_type"],
        cell["source"],
        cell.get("outputs"),
        cell.get("attachments") or None,
        {key: value for key, value in cell["metadata"].items() if key != "trusted"},
    )
