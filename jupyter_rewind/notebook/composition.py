"""Composing a notebook from parts of its stored versions."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jupyter_rewind.notebook.outline import EXECUTION_METADATA_KEYS, Notebook, serialize_json
from jupyter_rewind.storage.chunk_store import Ref

_FIRST_MINOR_WITH_IDS = 5


class CellRef(NamedTuple):
    """A cell of a stored notebook."""

    notebook: Ref
    cell_index: int
    in_tab: bool
    """Only a tab's `trusted` flag is honored, since anyone can write one into a file."""


@dataclass(frozen=True)
class CellPatch:
    """Where each part of a composed cell comes from."""

    source: CellRef
    outputs: CellRef
    metadata: CellRef
    replaces: CellRef | None = None
    """The existing cell, whose id is kept."""
    text: str | None = None
    """Overrides the text of `source`."""

    @classmethod
    def keep_cell(cls, cell: CellRef) -> CellPatch:
        """Return a patch that leaves an existing cell unchanged."""
        return cls(cell, cell, cell, replaces=cell)

    @classmethod
    def copy_cell(cls, cell: CellRef) -> CellPatch:
        """Return a patch that inserts a copy of `cell`."""
        return cls(cell, cell, cell)

    @property
    def is_unchanged(self) -> bool:
        """Whether the existing cell stays as it is."""
        return self.source == self.outputs == self.metadata == self.replaces and self.text is None


@dataclass(frozen=True)
class NotebookPatch:
    """Where each part of a composed notebook comes from."""

    template: Ref
    """The notebook that gives the format version."""
    metadata: Ref
    cells: Sequence[CellPatch] | None = None
    """None for copies of all cells of `template`."""
    in_tab: bool = False
    """Whether `template` is the content of a tab."""


def compose_notebook(patch: NotebookPatch, load: Callable[[Ref], Notebook]) -> Notebook:
    """Return the notebook, with an id on each new cell. An unchanged cell is not copied."""
    template, patches = load(patch.template), patch.cells
    if patches is None:
        indexes = range(len(template["cells"]))
        patches = tuple(
            CellPatch.copy_cell(CellRef(patch.template, i, patch.in_tab)) for i in indexes
        )
    cells = [compose_cell(cell_patch, load) for cell_patch in patches]
    used_ids = {cell.get("id") for p, cell in zip(patches, cells, strict=True) if p.replaces}
    for cell_patch, cell in zip(patches, cells, strict=True):
        if not cell_patch.replaces:
            if not isinstance(cell.get("id"), str) or cell["id"] in used_ids:
                cell["id"] = str(uuid.uuid4())
            used_ids.add(cell["id"])
    return {**template, "metadata": load(patch.metadata).get("metadata", {}), "cells": cells}


def compose_cell(patch: CellPatch, load: Callable[[Ref], Notebook]) -> dict[str, Any]:
    """Return the cell as nbformat."""

    def load_cell(ref: CellRef) -> dict[str, Any]:
        cell: dict[str, Any] = load(ref.notebook)["cells"][ref.cell_index]
        return cell

    if patch.is_unchanged:
        return load_cell(patch.source)
    cell, executed = dict(load_cell(patch.source)), load_cell(patch.outputs)
    if patch.text is not None:
        cell["source"] = patch.text.splitlines(keepends=True)
    if patch.replaces and "id" in load_cell(patch.replaces):
        cell["id"] = load_cell(patch.replaces)["id"]
    metadata = _get_untrusted_metadata(load_cell(patch.metadata))
    if cell.get("cell_type") == "code":
        cell["outputs"] = executed.get("outputs", [])
        cell["execution_count"] = executed.get("execution_count")
        in_tab = patch.outputs.in_tab
        execution = (
            (executed.get("metadata") or {}) if in_tab else _get_untrusted_metadata(executed)
        )
        metadata = {k: v for k, v in metadata.items() if k not in EXECUTION_METADATA_KEYS}
        metadata |= {k: v for k, v in execution.items() if k in EXECUTION_METADATA_KEYS}
    return cell | {"metadata": metadata}


def serialize_notebook_file(notebook: Notebook) -> bytes:
    """Return the file's bytes, without trust flags, and without ids if its format has none."""
    minor = notebook.get("nbformat_minor")
    has_ids = not isinstance(minor, int) or minor >= _FIRST_MINOR_WITH_IDS
    cells = [
        {key: value for key, value in cell.items() if has_ids or key != "id"}
        | {"metadata": _get_untrusted_metadata(cell)}
        for cell in notebook["cells"]
    ]
    return serialize_json({**notebook, "cells": cells}) + b"\n"


def _get_untrusted_metadata(cell: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in (cell.get("metadata") or {}).items() if key != "trusted"}
