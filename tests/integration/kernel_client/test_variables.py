"""`%rewind` without a server, and variables stored in format 1."""

import json
from pathlib import Path

import nbclient
import pytest
from jupyter_client.manager import start_new_kernel
from nbformat.v4 import new_code_cell, new_notebook

from jupyter_rewind import Rewind
from jupyter_rewind.diagnostics.client import ClientCode
from jupyter_rewind.history.namespace import Namespace, Variable
from jupyter_rewind.storage.chunk_store import ChunkStore
from tests.support import notebooks
from tests.support.settings import get_config_path
from tests.support.store import store_contains

FORMAT_1 = Path(__file__).with_name("variables-format-1.json")


@pytest.fixture
def run_cell(root, monkeypatch):
    """Return a function that runs a cell in a kernel that was started without a server."""
    notebooks.write_notebook(root / "work.ipynb", [])
    monkeypatch.setenv("JPY_SESSION_NAME", str(root / "work.ipynb"))
    manager, client = start_new_kernel(cwd=root, startup_timeout=120)

    def run_cell(code):
        messages = []
        reply = client.execute_interactive(
            code, allow_stdin=True, output_hook=messages.append, timeout=120
        )["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        return "".join(message["content"].get("text", "") for message in messages)

    yield run_cell
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_without_a_server_the_magic_restores_its_own_kernel(run_cell, root):
    run_cell("x = [1]; alias = x")
    run_cell("%rewind save before")
    run_cell("x.clear(); tmp = 1")
    assert "list 0 items → 1 item" in run_cell("%rewind 1")
    run_cell("assert x == [1] and alias is x and 'tmp' not in globals()")
    run_cell("%rewind undo")
    run_cell("assert x == [] and tmp == 1")


def test_without_a_server_an_excluded_variable_is_not_stored(run_cell, tmp_path):
    get_config_path("py").write_text("c.RewindKernels.exclude = ['raw_*']")
    run_cell("raw_rows, rows = 'private'.upper(), 'public'.upper()")
    run_cell("%rewind save")
    assert not store_contains(tmp_path, "PRIVATE")
    assert store_contains(tmp_path, "PUBLIC")


def test_under_nbconvert_the_magic_changes_nothing(root):
    notebook = new_notebook(cells=[new_code_cell("%rewind save unattended")])
    nbclient.execute(notebook, cwd=str(root), startup_timeout=120)
    assert str(ClientCode.UNATTENDED()) in notebook.cells[0].outputs[0].text
    with Rewind(root) as rewind:
        assert rewind.checkpoints() == []


def test_variables_stored_in_format_1_are_restored(run_cell, tmp_path):
    fixture = json.loads(FORMAT_1.read_text())
    store = ChunkStore(tmp_path / "store")
    for ref, data in fixture["pieces"].items():
        assert store.put(bytes.fromhex(data), ref[0]) == ref
    store.close()
    variables = {name: Variable("", "", group) for name, group in fixture["variables"].items()}
    target = Namespace(
        "", variables, {group: tuple(fixture["pieces"]) for group in fixture["groups"]}
    )
    run_cell(f"""
def restore_fixture():
    from pathlib import Path
    from jupyter_rewind.history.namespace import Namespace, Variable
    from jupyter_rewind.client.local_kernel import LocalKernel
    from jupyter_rewind.kernel_client.transfer import CaptureLimits
    from jupyter_rewind.storage.chunk_store import ChunkStore
    store = ChunkStore(Path({str(tmp_path / "store")!r}))
    kernel = LocalKernel(store, CaptureLimits(), get_ipython(), "work.ipynb", Path.cwd())
    return kernel.restore_variables("work.ipynb", {target!r}, {list(variables)!r})
assert not (failed := restore_fixture()), failed
""")
    run_cell("""
assert rows == [{"n": 1}] and first is rows[0] and json.dumps(1) == "1"
assert grid.tolist() == [[0, 1, 2], [3, 4, 5]] and column.base is grid and column[1] == 4
assert type(point) is Point and point.x == 1 and Point.unit == "km" and point.guard.acquire(False)
assert large.sum() == 1100
""")
