"""A shared notebook whose outputs are in a separate service. For the event loop only."""

from typing import NamedTuple, override

from jupyter_ydoc.ynotebook import YNotebook

from jupyter_rewind.compat.outputs_service import OutputsService, parse_placeholder
from jupyter_rewind.server.documents.yjs_notebook import PatchResult, YjsNotebook
from jupyter_rewind.server.documents.yjs_values import Json, from_yjs, to_yjs


class _ResolvedCell(NamedTuple):
    in_document: Json
    versions: list[object]
    resolved: Json


class ExternalOutputsNotebook(YjsNotebook):
    """Reads real outputs in place of placeholders, and writes outputs to the service as well.

    The room saves the service's outputs, whatever the document holds.
    """

    def __init__(self, document: YNotebook, service: OutputsService) -> None:
        super().__init__(document)
        self._service = service
        self._resolved_cells: dict[str, _ResolvedCell] = {}

    @override
    async def read(self) -> Json:
        notebook = await super().read()
        self._resolved_cells = {cell["id"]: self._resolve_cell(cell) for cell in notebook["cells"]}
        return {**notebook, "cells": [cell.resolved for cell in self._resolved_cells.values()]}

    @override
    async def apply_patch(self, before: Json, after: Json) -> PatchResult:
        result = await super().apply_patch(before, after)
        await self.read()
        for cell_id, cell in self._resolved_cells.items():
            # A cell with placeholders only is as the service has it.
            outputs = cell.in_document.get("outputs")
            if outputs is not None and (not outputs or len(cell.versions) < len(outputs)):
                self._service.replace_outputs(cell_id, cell.resolved["outputs"])
        return result

    @override
    def _needs_rebuild(self, old: Json, new: Json) -> bool:
        # A tab has its own list of the outputs that it fetched, in which streams are merged.
        return old.get("outputs") != new.get("outputs") or super()._needs_rebuild(old, new)

    def _resolve_cell(self, cell: Json) -> _ResolvedCell:
        keys = [parse_placeholder(output) for output in cell.get("outputs", ())]
        versions = [self._service.get_version(key) for key in keys if key]
        if not versions:
            return _ResolvedCell(cell, versions, cell)
        cached = self._resolved_cells.get(cell["id"])
        if cached and cached.in_document is cell and cached.versions == versions:
            return cached
        outputs = (
            from_yjs(to_yjs(self._service.read_output(key))) if key else output
            for key, output in zip(keys, cell["outputs"], strict=True)
        )
        return _ResolvedCell(cell, versions, {**cell, "outputs": list(filter(None, outputs))})
