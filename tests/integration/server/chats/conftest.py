import pytest

from tests.support.chat import ChatServer


@pytest.fixture(scope="package")
def chat_server(tmp_path_factory):
    """One server for all, since Jupyternaut is slow to start. Each chat has its own directory."""
    with ChatServer(tmp_path_factory.mktemp("chat_server")) as started:
        yield started
