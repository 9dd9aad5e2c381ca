"""Storing an open notebook incrementally: only changed cells are serialized."""

from typing import Any

lazy from nbformat import from_dict
lazy from nbformat.v4.rwbase import split_lines

from jupyter_rewind.notebook.outline import Notebook, serialize_json
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.content_store import ContentStore


class TabWriter:
    """Stores one open notebook in the layout of its file, so that both share output chunks."""

    def __init__(self, contents: ContentStore) -> None:
        self._contents = contents
        self._epoch = contents.store.epoch
        # By `id()`. Each entry references its cell, so that the id is not reused.
        self._cells: dict[int, tuple[object, Ref]] = {}
        self._trailer: tuple[object, Ref] | None = None

    def write_notebook(self, notebook: Notebook) -> Ref:
        """Store `notebook` and return its ref. Requires a transaction."""
        store = self._contents.store
        if self._epoch != store.epoch:
            self._epoch, self._cells, self._trailer = store.epoch, {}, None
        cached, cells = self._cells, notebook["cells"]
        self._cells = {id(c): cached.get(id(c)) or (c, self._write_cell(c)) for c in cells}
        trailer = {key: value for key, value in notebook.items() if key != "cells"}
        if not self._trailer or self._trailer[0] != trailer:
            self._trailer = (
                trailer,
                self._contents.put(b"\n ]," + serialize_json(trailer)[1:] + b"\n"),
            )
        comma = store.put(b",")
        parts = [ref for cell in cells for ref in (comma, self._cells[id(cell)][1])]
        header = store.put(b'{\n "cells": [')
        return self._contents.concatenate_refs([header, *parts[1:], self._trailer[1]])

    def _write_cell(self, cell: dict[str, Any]) -> Ref:
        wrapper = from_dict({"cells": [cell]})
        lines = serialize_json(split_lines(wrapper).cells[0])
        return self._contents.put((b"\n" + lines).replace(b"\n", b"\n  "), notebook=True)
