from contextlib import closing

import pytest

from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.storage.chunk_store import ChunkStore


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """Objects are immutable, so tests share a store. One transaction avoids a sync per write."""
    with closing(ChunkStore(tmp_path_factory.mktemp("store"))) as store, store.transaction():
        yield ObjectStore(store)
