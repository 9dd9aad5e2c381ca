import pytest

from tests.support.kernels import needs_old_python, open_harness, run_server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("kernels")) as started:
        yield started


@pytest.fixture
def harness(server, isolated_jupyter_directories):
    with open_harness(server) as opened:
        yield opened


@pytest.fixture(params=["python3", pytest.param("old", marks=needs_old_python)])
def any_harness(server, isolated_jupyter_directories, request):
    """Also with Python 3.9 and ipykernel 6, and neither Rewind, cloudpickle nor xxhash."""
    with open_harness(server, request.param) as opened:
        yield opened
