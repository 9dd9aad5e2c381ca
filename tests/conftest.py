import pytest
from hypothesis import HealthCheck, settings

from jupyter_rewind import Rewind
from tests.support.server import create_jupyter_directories
from tests.systems.skips import find_skip_reason

pytest_plugins = ["pytest_jupyter.jupyter_server"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
# For `--hypothesis-profile long`.
settings.register_profile(
    "long", settings.get_profile("seeded"), derandomize=False, max_examples=1000
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := find_skip_reason(item):
            item.add_marker(pytest.mark.skip(reason))


@pytest.fixture(autouse=True)
def isolated_jupyter_directories(tmp_path, monkeypatch):
    """No test uses the machine's Jupyter directories, or another test's."""
    for name, value in create_jupyter_directories(tmp_path).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def root(tmp_path):
    directory = tmp_path / "project"
    directory.mkdir()
    return directory.resolve()


@pytest.fixture
def rewind(root):
    """The Python API with no server."""
    with Rewind(root, thread="agent") as opened:
        yield opened
