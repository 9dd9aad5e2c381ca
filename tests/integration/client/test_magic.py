"""`%rewind` in a real kernel with no server, as under VS Code."""

import subprocess
import sys

import pytest
from jupyter_client.manager import start_new_kernel

from jupyter_rewind.commands.refusals import format_magic_error
from jupyter_rewind.diagnostics.client import ClientCode
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.history import HistoryCode
from jupyter_rewind.errors import RewindError
from tests.support import notebooks


@pytest.fixture
def execute(root):
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    manager, client = start_new_kernel(cwd=str(root), startup_timeout=120)

    def run_cell(code):
        """Return the output of the cell, and the sources that replace it."""
        output = []

        def collect_output(message):
            content = message["content"]
            output.append(content.get("text") or content.get("data", {}).get("text/plain", ""))
            output.extend(content.get("traceback", ()))

        reply = client.execute_interactive(
            code, output_hook=collect_output, allow_stdin=True, timeout=120
        )
        return "".join(output), [payload["text"] for payload in reply["content"].get("payload", ())]

    run_cell(f"__vsc_ipynb_file__ = {str(root / 'n.ipynb')!r}")
    yield run_cell
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_magic_restores_its_notebook_and_its_kernel_variables(root, execute):
    execute("data = [1, 2]")
    assert execute("%rewind save start")[1] == ["# %rewind save start"]
    execute("data.clear(); extra = 1")
    notebooks.set_source(root / "n.ipynb", 0, "edited")
    (root / "other.txt").write_text("not in its scope")
    assert execute("%rewind")[1] == []
    assert "start" in execute("%rewind")[0]
    output, replacements = execute("%rewind 1")
    assert str(RestoreCode.NO_SERVER()) in output
    assert replacements == ["# %rewind 1"]
    assert execute("data, 'extra' in dir()")[0] == "([1, 2], False)"
    assert (notebooks.read_sources(root / "n.ipynb"), (root / "other.txt").exists()) == (
        ["a"],
        True,
    )
    output, replacements = execute("%rewind 99")
    expected = format_magic_error(RewindError(HistoryCode.CHECKPOINT_NOT_FOUND(seq=99)))
    assert (output.count("\n"), expected in output, replacements) == (2, True, [])


def test_magic_changes_nothing_under_nbconvert(root, rewind):
    notebooks.write_notebook(root / "n.ipynb", [notebooks.create_cell("%rewind 1", "a")])
    rewind.save()
    (root / "kept").write_text("x")
    command = [sys.executable, "-m", "nbconvert", "--execute", "--inplace", "n.ipynb"]
    subprocess.run(command, cwd=root, check=True)
    assert str(ClientCode.UNATTENDED()) in notebooks.read_outputs(root / "n.ipynb")[0][0]
    assert ((root / "kept").exists(), len(rewind.checkpoints())) == (True, 1)
