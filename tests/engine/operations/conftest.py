import pytest

from tests.support.sessions import Session


@pytest.fixture
def session(root):
    opened = Session(root)
    yield opened
    opened.engine.close()
