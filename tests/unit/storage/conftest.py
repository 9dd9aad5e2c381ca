from contextlib import closing

import pytest

from jupyter_rewind.storage.chunk_store import ChunkStore


@pytest.fixture
def store(tmp_path):
    with closing(ChunkStore(tmp_path / "store")) as store:
        yield store
