import pytest

from jupyter_rewind import Rewind
from tests.support import notebooks
from tests.support.editor_kernel import EditorKernel
from tests.support.terminal import Hooks, isolate_from_installed_agents


@pytest.fixture
def kernel(root):
    notebooks.write_notebook(root / "n.ipynb", [])
    with EditorKernel(root, "n.ipynb") as started:
        yield started


@pytest.fixture
def client(root):
    with Rewind(root) as opened:
        yield opened


@pytest.fixture
def agent(root, tmp_path, monkeypatch):
    isolate_from_installed_agents(tmp_path, monkeypatch)
    return Hooks(root)
