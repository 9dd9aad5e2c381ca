"""Jupytext's pairing rules and text formats. Jupytext is optional, and imported on first use."""

import posixpath
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest
lazy import jupytext
lazy import nbformat
lazy from jupytext.combine import map_outputs_to_inputs
lazy from jupytext.config import (
    find_jupytext_configuration_file,
    load_jupytext_configuration_file,
    notebook_formats,
)
lazy from jupytext.formats import read_metadata
lazy from jupytext.paired_paths import find_base_path_and_format, paired_paths

from jupyter_rewind.notebook.outline import Notebook, is_notebook


class CellInput(NamedTuple):
    """The part of a cell that both files of a pair hold."""

    cell_type: str
    source: str


class PairError(ValueError):
    """Jupytext cannot read a configuration, or cannot convert a file."""


@dataclass(frozen=True)
class Pair:
    """A notebook, and a text file that jupytext keeps in sync with it."""

    notebook_path: str
    text_path: str
    text_format: dict[str, Any]
    config: Any

    def parse_text(self, text: str) -> list[CellInput]:
        """Return the cells of a version of the text file."""
        with _wrap_errors():
            return list_inputs(jupytext.reads(text, dict(self.text_format), config=self.config))

    def render_text(self, notebook: Notebook) -> str:
        """Return the text file that saving `notebook` in Jupyter would write."""
        with _wrap_errors():
            text: str = jupytext.writes(_to_node(notebook), self.text_format, config=self.config)
        return text

    def has_same_inputs(self, text: str, notebook: Notebook) -> bool:
        """Return whether `text` has the cells of `notebook`, as far as its format keeps them."""
        inputs = self.parse_text(text)
        return inputs == list_inputs(notebook) or inputs == self.parse_text(
            self.render_text(notebook)
        )

    def allows_newer_notebook(self, text: str, notebook: Notebook) -> bool:
        """Return whether jupytext's contents manager opens `notebook` if `text` is older."""
        with _wrap_errors():
            from_text = jupytext.reads(text, dict(self.text_format), config=self.config)
            nodes = from_text, _to_node(notebook)
            return len({jupytext.writes(node, self.text_format) for node in nodes}) == 1


class PairFinder:
    """Finds pairs by a file's metadata, or by the configuration on disk that applies to it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._load_config = cache(self._read_config)

    @staticmethod
    def is_available() -> bool:
        """Return whether jupytext is installed."""
        return find_spec("jupytext") is not None

    def find_pairs(self, path: str, metadata: dict[str, Any]) -> list[Pair]:
        """Return the pairs of the notebook or text file `path`, which has `metadata`."""
        with _wrap_errors():
            config = self._load_config(posixpath.dirname(path))
            formats = notebook_formats({"metadata": deepcopy(metadata)}, config, path, False)
            if not formats:
                return []
            members = paired_paths(path, find_base_path_and_format(path, formats)[1], formats)
        notebook_paths = [member for member, _ in members if is_notebook(member)]
        return [
            Pair(notebook_path, member, text_format, config)
            for notebook_path in notebook_paths[:1]
            for member, text_format in members
            if not is_notebook(member)
        ]

    def _read_config(self, directory: str) -> Any:
        try:
            file = find_jupytext_configuration_file(self._root / directory)
        except tomllib.TOMLDecodeError:
            return None
        # Loading `.jupytext.py` would run code from the workspace.
        return load_jupytext_configuration_file(file) if file and file[-3:] != ".py" else None


def can_be_paired(path: str) -> bool:
    """Return whether jupytext has a format with the extension of `path`."""
    return posixpath.splitext(path)[1] in jupytext.NOTEBOOK_EXTENSIONS


def read_text_metadata(path: str, text: str) -> dict[str, Any]:
    """Return the notebook metadata in the header of a text file."""
    with _wrap_errors():
        return dict(read_metadata(text, posixpath.splitext(path)[1]))


def list_inputs(notebook: Notebook) -> list[CellInput]:
    """Return the type and source of each cell."""
    cells = notebook["cells"]
    return [CellInput(c.get("cell_type", "raw"), "".join(c.get("source") or "")) for c in cells]


def replace_inputs(notebook: Notebook, inputs: list[CellInput]) -> Notebook:
    """Return `notebook` with the cells `inputs`, which keep outputs as they do in jupytext."""
    old, new = (
        [nbformat.from_dict(cell._asdict()) for cell in cells]
        for cells in (list_inputs(notebook), inputs)
    )
    cells = []
    for position, index in enumerate(map_outputs_to_inputs(new, old)):
        cell_type, source = inputs[position]
        if index is None:
            # The id is not random, since a preview and its restore must agree on it.
            cell_id = xxh3_64_hexdigest(ascii((position, source)).encode())
            cell: dict[str, Any] = {"id": cell_id, "cell_type": cell_type, "metadata": {}}
            cell |= {"outputs": [], "execution_count": None} if cell_type == "code" else {}
        else:
            cell = notebook["cells"][index]
        cells.append(cell | {"source": source.splitlines(keepends=True)})
    return notebook | {"cells": cells}


def _to_node(notebook: Notebook) -> Any:
    inputs = zip(notebook["cells"], list_inputs(notebook), strict=True)
    cells = [
        cell._asdict() | {"metadata": original.get("metadata") or {}} for original, cell in inputs
    ]
    return nbformat.from_dict(notebook | {"cells": cells})


@contextmanager
def _wrap_errors() -> Iterator[None]:
    """Jupytext raises many types on bad input, among them `KeyError` and `AssertionError`."""
    try:
        yield
    except Exception as error:
        raise PairError(f"{type(error).__name__}: {error}") from error
