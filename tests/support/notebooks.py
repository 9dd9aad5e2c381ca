"""Small notebooks, written and read as plain JSON."""

import json
import os
from pathlib import Path


def create_cell(source, id=None, outputs=(), **fields):
    cell = {"cell_type": "code", "metadata": {}, "source": source, "execution_count": None}
    cell["outputs"] = [
        {"output_type": "stream", "name": "stdout", "text": out} if isinstance(out, str) else out
        for out in outputs
    ]
    return cell | ({"id": id} if id else {}) | fields


def write_notebook(path, cells, minor=5, **metadata):
    """A string stands for a cell with that source and id."""
    cells = [create_cell(c, c if minor >= 5 else None) if isinstance(c, str) else c for c in cells]
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": minor}
    Path(path).write_text(json.dumps(notebook, indent=1, sort_keys=True) + "\n")


def read_notebook(path):
    return json.loads(Path(path).read_bytes())


def read_sources(path):
    return ["".join(c["source"]) for c in read_notebook(path)["cells"]]


def read_outputs(path):
    return [["".join(o["text"]) for o in c["outputs"]] for c in read_notebook(path)["cells"]]


def update_cells(path, function):
    """Call `function` on the list of cells, and save."""
    notebook = read_notebook(path)
    function(notebook["cells"])
    Path(path).write_text(json.dumps(notebook, indent=1, sort_keys=True) + "\n")


def set_source(path, index, source):
    update_cells(path, lambda cells: cells[index].update(source=source))


def set_output(path, index, text):
    update_cells(
        path, lambda cells: cells[index].update(outputs=create_cell("", outputs=[text])["outputs"])
    )


def read_directory(root):
    """Everything under a directory: bytes and mode, link target, or None for a directory."""
    entries = {}
    for directory, directories, files in os.walk(root):
        for path in (Path(directory, name) for name in directories + files):
            value = None
            if path.is_symlink():
                value = os.readlink(path)
            elif path.is_file():
                value = path.read_bytes(), path.stat().st_mode
            entries[path.relative_to(root).as_posix()] = value
    return entries
