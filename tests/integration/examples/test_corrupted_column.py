import shutil
from pathlib import Path

from jupyter_rewind import Rewind
from tests.support import notebooks
from tests.support.kernels import Kernel, run_server
from tests.support.server import wait_until

EXAMPLES = Path(__file__).parents[3] / "examples"
CULPRIT = "Convert the distances to kilometres"


def test_example_finds_and_reverts_the_turn_that_corrupted_a_column(tmp_path):
    with run_server(tmp_path) as server:
        for name in ("corrupted_column.ipynb", "scripted_agent.py"):
            shutil.copy(EXAMPLES / name, server.root)
        cells = notebooks.read_notebook(server.root / "corrupted_column.ipynb")["cells"]
        first, *others = (cell for cell in cells if cell["cell_type"] == "code")
        kernel = Kernel(server, "corrupted_column.ipynb")

        def run_cell(cell):
            return kernel.run("".join(cell["source"]), cell=cell["id"], id=kernel.users_id())

        run_cell(first)
        with Rewind(server.root, thread="scripted-agent") as rewind:
            wait_until(
                lambda: sum(bool(c.outcome and not c.running) for c in rewind.checkpoints()) == 5
            )
        outputs = {"".join(cell["source"]): run_cell(cell) for cell in others}

        (trace,) = (
            message["content"]["data"]
            for message in kernel.iopub_messages
            if "#rewind-turn-" in message["content"].get("data", {}).get("text/html", "")
        )
        rows = trace["text/plain"].splitlines()[1:]
        assert [round(float(row.split()[-1]), 3) for row in rows] == [14.5, 15, *[24.135] * 3]
        assert CULPRIT in rows[2]
        assert CULPRIT in outputs["%rewind blame df"]
        assert "fare" in outputs["%rewind show last~2"]
        assert kernel.evaluate("df['fare'].mean(), df.equals(before), len(counts)") == [15, True, 3]
        assert (server.root / "counts.csv").exists()
