"""After a restore, each later cell of a notebook gives the outputs of its first run.

The last cells of each notebook change the settings, data and files that the earlier ones use.
"""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

NOTEBOOK_DIRECTORY = Path(__file__).with_name("notebooks")
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")


def read_cells(name):
    source = (NOTEBOOK_DIRECTORY / f"{name}.ipy").read_text()
    return re.split(r"(?m)^# %%.*\n", source)[1:]


def run_cell(harness, code):
    """Run `code` in a turn. Return its checkpoint, and its streams and rich outputs."""
    kernel = harness.kernel
    with harness.rewind.turn("Run the next cell") as turn:
        msg_id = kernel.send_cell(code)
        result = kernel.wait_for_result(msg_id)
    assert not result.error, result.error
    streams, bundles = {"stdout": "", "stderr": ""}, []
    for message in kernel.iopub_messages:
        kind, content = message["header"]["msg_type"], message["content"]
        if message["parent_header"].get("msg_id") != msg_id:
            continue
        if kind == "stream":
            streams[content["name"]] += content["text"]
        elif kind in ("display_data", "execute_result"):
            bundles.append(content["data"])
    # A warning names the cell's file, whose directory has the process id.
    streams["stderr"] = re.sub(r"ipykernel_\d+", "ipykernel", streams["stderr"])
    return turn.seq, (streams, bundles)


@pytest.mark.parametrize(
    ("name", "indexes", "restart_index", "image_count"),
    [
        ("rides", (7, 5, 1), 7, 4),
        ("orders", (5, 3, 2, 0), 1, 0),
        pytest.param("training", (4, 2, 0), 3, 1, marks=needs_torch),
    ],
)
def test_cells_give_the_same_outputs_after_a_restore(
    harness, name, indexes, restart_index, image_count
):
    cells = read_cells(name)
    # matplotlib reports on stderr if building its font cache is slow.
    harness.run("__import__('matplotlib.font_manager')" if image_count else "pass")
    seqs, expected = zip(*(run_cell(harness, cell) for cell in cells), strict=True)
    bundles = [bundle for _, cell_bundles in expected for bundle in cell_bundles]
    assert sum("image/png" in bundle for bundle in bundles) == image_count

    def replay_cells(start):
        harness.restore(seqs[start])
        assert harness.result.done
        assert harness.result.complete, list(map(str, harness.result.skipped))
        for index in range(start, len(cells)):
            _, outputs = run_cell(harness, cells[index])
            assert outputs == expected[index], f"cell {index}, after a restore to {start}"

    for index in indexes:
        replay_cells(index)
    # This checkpoint is on a branch that the restores above have left.
    harness.kernel.restart()
    replay_cells(restart_index)
