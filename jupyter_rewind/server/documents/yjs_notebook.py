"""Reading and changing a `YNotebook` cell by cell. For the event loop only."""

import asyncio
import json
import time
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any, NamedTuple

from jupyter_ydoc.ynotebook import YNotebook
from pycrdt import Map

from jupyter_rewind.server.documents.consistency import read_state_vector
from jupyter_rewind.server.documents.yjs_values import Json, cell_from_yjs, from_yjs, to_yjs

PATCH_STATE_KEY = "rewind"
"""The key of the document state under which each patch puts the state vector that it started from.

A tab then attributes the change to no editor, and reapplies its own edits that the patch missed.
"""
_TIME_SLICE_SECONDS = 0.01


class PatchResult(NamedTuple):
    """The cells that a patch treated specially."""

    kept_cell_numbers: list[int]
    """The cells that were not patched because their source changed after `before`."""
    distrusted_cell_ids: list[str]
    """The cells whose outputs the tab must drop, and stop trusting, before it takes the change."""


class YjsNotebook:
    """A Yjs notebook, with a cache of cells that observers invalidate.

    A replica's patches reach its tab through Rewind's socket, with `distrusted_cell_ids`.
    """

    def __init__(self, document: YNotebook, *, is_replica: bool = False) -> None:
        self.document = document
        self._is_replica = is_replica
        self._ycells = document.ycells
        self._ymeta = document.ydoc.get("meta", type=Map)
        self._cells: list[Json | None] = [None] * len(self._ycells)
        self._notebook: Json = {"cells": []}
        self._is_stale = True
        self._subscriptions = [
            (self._ycells, self._ycells.observe_deep(self._on_cells)),
            (self._ymeta, self._ymeta.observe_deep(self._on_meta)),
        ]

    def close(self) -> None:
        """Stop observing the document."""
        while self._subscriptions:
            observed, subscription = self._subscriptions.pop()
            observed.unobserve(subscription)

    async def read(self) -> Json:
        """Return the notebook, in which unchanged cells are the objects of the previous read."""
        while not self._read_cells(time.monotonic() + _TIME_SLICE_SECONDS):
            await asyncio.sleep(0)
        if self._is_stale:
            previous = {cell["id"]: cell for cell in self._notebook["cells"]}
            cells = _deduplicate_ids([cell for cell in self._cells if cell is not None])
            # Yjs moves a cell by deleting it and inserting a copy.
            cells = [old if (old := previous.get(new["id"])) == new else new for new in cells]
            self._notebook = {"metadata": {}, **from_yjs(self._ymeta.to_py()), "cells": cells}
            self._is_stale = False
        return self._notebook

    async def apply_patch(self, before: Json, after: Json) -> PatchResult:
        """Make the changes that lead from `before` to `after`, in one transaction."""
        current = await self.read()
        current_by_id = {cell["id"]: cell for cell in current["cells"]}
        if not (self._is_replica or any(cell["id"] in current_by_id for cell in before["cells"])):
            before = current  # The room loaded a file without ids, so its cells only look new.
        target, kept_numbers = _rebase_cells(before["cells"], after["cells"], current["cells"])
        # Every step that can fail on unusual content comes first, since Yjs has no rollback.
        changed, rebuilt, distrusted = {}, set(), []
        for cell in target:
            if cell != (old := current_by_id.get(cell["id"])):
                new = changed[cell["id"]] = to_yjs(cell)
                if old and self._needs_rebuild(old, new):
                    rebuilt.add(cell["id"])
                elif old and _loses_trust(old, new):
                    distrusted.append(cell["id"])
        if not self._is_replica:
            rebuilt, distrusted = rebuilt.union(distrusted), []
        old_ids = [None if cell["id"] in rebuilt else cell["id"] for cell in current["cells"]]
        matcher = SequenceMatcher(None, old_ids, [cell["id"] for cell in target], autojunk=False)
        replacements = [
            (start, end, [self._create_ycell(to_yjs(cell)) for cell in target[first:last]])
            for tag, start, end, first, last in matcher.get_opcodes()
            if tag != "equal"
        ]
        metadata = to_yjs(after["metadata"])
        state_vector = json.dumps(read_state_vector(self.document.ydoc))

        with self.document.ydoc.transaction():
            self.document.ystate[PATCH_STATE_KEY] = state_vector
            for start, _, size in matcher.get_matching_blocks():
                for index, cell in enumerate(current["cells"][start : start + size], start):
                    if (cell_id := cell["id"]) in changed:
                        displayed = {**cell, "outputs": None} if cell_id in distrusted else cell
                        self._update_ycell(self._ycells[index], displayed, changed[cell_id])
            for start, end, ycells in reversed(replacements):
                if start < end:
                    del self._ycells[start:end]
                for offset, ycell in enumerate(ycells):
                    self._ycells.insert(start + offset, ycell)
            if before["metadata"] != after["metadata"]:
                _update_map(self._ymeta["metadata"], current["metadata"], metadata)
        return PatchResult(kept_numbers, distrusted)

    def _needs_rebuild(self, old: Json, new: Json) -> bool:
        # A tab determines a cell's trust when it builds the cell.
        return (
            (old.get("outputs") != new.get("outputs") and _has_adjacent_streams(new))
            or old["cell_type"] != new["cell_type"]
            or old.get("attachments") != new.get("attachments")
            or (_is_trusted(old) != _is_trusted(new) and not _loses_trust(old, new))
        )

    def _create_ycell(self, cell: Json) -> Map[Any]:
        ycell: Map[Any] = self.document.create_ycell(cell)
        return ycell

    def _update_ycell(self, ycell: Map[Any], old: Json, new: Json) -> None:
        if old["source"] != new["source"]:
            ycell["source"].clear()
            ycell["source"].insert(0, new["source"])
        if old.get("outputs") != new.get("outputs"):
            ycell["outputs"].clear()
            ycell["outputs"].extend(self._create_ycell(new).prelim["outputs"].prelim)
        if old.get("execution_count") != new.get("execution_count"):
            ycell["execution_count"] = new.get("execution_count")
        _update_map(ycell["metadata"], old["metadata"], new["metadata"])

    def _read_cells(self, deadline: float) -> bool:
        for index, cell in enumerate(self._cells):
            if cell is None:
                self._cells[index] = cell_from_yjs(self._ycells[index])
                if time.monotonic() > deadline:
                    return False
        return True

    def _on_meta(self, events: list[Any]) -> None:
        self._is_stale = True

    def _on_cells(self, events: list[Any]) -> None:
        self._is_stale = True
        # The paths of nested events count cells as they stand after the list's own change.
        for event in sorted(events, key=lambda event: len(event.path)):
            if event.path:
                self._cells[event.path[0]] = None
                continue
            index = 0
            for step in event.delta:
                added = len(step.get("insert", ()))
                self._cells[index : index + step.get("delete", 0)] = [None] * added
                index += step.get("retain", 0) + added


def _rebase_cells(
    before: list[Json], after: list[Json], current: list[Json]
) -> tuple[list[Json], list[int]]:
    """Return `after` plus the edits made since `before`, and the numbers of conflicting cells."""
    old = {cell["id"]: cell for cell in before}
    current_by_id = {cell["id"]: cell for cell in current}
    target = {
        cell["id"]: current_by_id.get(cell["id"]) if cell == old.get(cell["id"]) else cell
        for cell in after
    }
    order = list(target)
    kept_numbers = []
    for index, cell in enumerate(current):
        cell_id = cell["id"]
        if cell["source"] == old.get(cell_id, {}).get("source") or target.get(cell_id) == cell:
            continue
        if cell_id not in target:
            order.insert(min(index, len(order)), cell_id)
        if cell_id in old:
            kept_numbers.append(index + 1)
        target[cell_id] = cell
    return [result for cell_id in order if (result := target[cell_id]) is not None], kept_numbers


def _has_adjacent_streams(cell: Json) -> bool:
    """An existing cell would merge such outputs, and duplicate the second one's text."""
    names = [output.get("name") for output in cell.get("outputs", ())]
    return any(first and first == second for first, second in pairwise(names))


def _loses_trust(old: Json, new: Json) -> bool:
    # Outputs put into an existing cell run their scripts with that cell's trust, whatever their own
    # was, and a tab trusts a cell that it has run whether or not the metadata says so.
    return (
        new["cell_type"] == "code"
        and not _is_trusted(new)
        and (_is_trusted(old) or (bool(new.get("outputs")) and old["outputs"] != new["outputs"]))
    )


def _is_trusted(cell: Json) -> bool:
    return bool(cell["metadata"].get("trusted"))


def _update_map(ymap: Map[Any], old: Json, new: Json) -> None:
    for key in old.keys() - new.keys():
        del ymap[key]
    for key, value in new.items():
        if key not in old or old[key] != value:
            ymap[key] = value


def _deduplicate_ids(cells: list[Json]) -> list[Json]:
    unique: dict[str, Json] = {}
    for cell in cells:
        cell_id = cell.get("id") or "cell"
        while cell_id in unique:
            cell_id += "-2"
        unique[cell_id] = cell if cell_id == cell.get("id") else {**cell, "id": cell_id}
    return list(unique.values())
