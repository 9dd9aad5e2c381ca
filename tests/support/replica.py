"""Assertions that a tab, its file and a checkpoint hold the same notebook."""

import json
from contextlib import closing
from pathlib import Path

import nbformat
from nbformat.v4.rwbase import rejoin_lines

from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.record_store import RecordStore
from jupyter_rewind.storage.chunk_store import ChunkStore
from tests.support.browser import post_request, read_saved_sources

RESYNC_LOG_TEXT = "resynchroniz"
"""Part of the warning that the server logs when a replica differs from its tab."""
_RENDERED_OUTPUTS = "[...panel.model.cells].map(cell => cell.outputs?.toJSON() ?? [])"


def get_content(cells):
    return [
        (cell["cell_type"], cell["source"], cell.get("execution_count"), cell.get("outputs"))
        for cell in cells
    ]


def parse_cells(data):
    return rejoin_lines(nbformat.from_dict(json.loads(data))).cells


def capture_cells(server, path):
    """Save a checkpoint, and return the cells that it holds for the notebook's tab."""
    seq = post_request(server, "save", thread="observer")["seq"]
    (index_file,) = Path(server.env["JUPYTER_DATA_DIR"]).glob("rewind/*/index.sqlite")
    with closing(ChunkStore(index_file.parent)) as store:
        records = RecordStore(store)
        snapshot = records.get_snapshot(records.get_checkpoint(seq))
        return parse_cells(ObjectStore(store).contents.get(snapshot.tabs[path]))


def join_streams(outputs):
    """Return `outputs` as an output area shows them, with adjacent streams joined."""
    joined = []
    for output in outputs:
        if joined and "name" in output and joined[-1].get("name") == output["name"]:
            joined[-1] = joined[-1] | {"text": joined[-1]["text"] + output["text"]}
        else:
            joined.append(output)
    return joined


def assert_consistent(notebook):
    """Assert that a checkpoint, the rendered outputs and a saved file all match the tab."""
    server = notebook.tab.server
    captured = get_content(capture_cells(server, notebook.path))
    shared = notebook.evaluate_js("panel.model.collaborative")
    if shared:
        notebook.wait_for_content(captured, get_content)
    cells = notebook.cells
    assert captured == get_content(cells)
    rendered = [join_streams(outputs) for outputs in notebook.evaluate_js(_RENDERED_OUTPUTS)]
    assert rendered == [join_streams(cell.get("outputs", [])) for cell in cells]
    file = server.root / notebook.path
    notebook.tab.wait_until(lambda: read_saved_sources(file) is not None)
    data = file.read_bytes()
    nbformat.validate(json.loads(data))
    if shared or not notebook.evaluate_js("panel.model.dirty"):
        assert get_content(parse_cells(data)) == captured
