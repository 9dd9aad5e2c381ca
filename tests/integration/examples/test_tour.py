import shutil

from jupyter_rewind import Rewind
from tests.support import notebooks
from tests.support.kernels import Kernel, run_server
from tests.support.manual_pages import PROJECT


def test_tour_restores_its_own_checkpoint_in_a_workspace_that_has_history(tmp_path):
    with run_server(tmp_path) as server:
        with Rewind(server.root) as rewind, rewind.turn("Write a report"):
            (server.root / "report.md").write_text("Draft")
        path = shutil.copy(PROJECT / "examples/tour.ipynb", server.root)
        kernel, states = Kernel(server, "tour.ipynb"), []
        for cell in notebooks.read_notebook(path)["cells"]:
            if cell["cell_type"] == "code":
                kernel.run("".join(cell["source"]), cell=cell["id"], id=kernel.users_id())
                states.append(kernel.run_as_user("print(len(prices), 'discount' in dir())").strip())
    intact, modified = ["2 False"], ["0 True"]
    assert states == intact * 2 + modified * 2 + intact * 2 + modified * 3
    assert (server.root / "report.md").read_text() == "Draft"
