import shutil
import sqlite3
from contextlib import closing

import pytest

from jupyter_rewind.platform import IS_LINUX
from jupyter_rewind.storage.chunk_store import ChunkStore
from jupyter_rewind.storage.database import Rollback

NORMAL, FULL = 1, 2


def get_sync_mode(database):
    with database.transaction():
        return database.query("PRAGMA synchronous")[0][0]


@pytest.mark.parametrize(("network", "expected"), [(False, NORMAL), (True, FULL)])
def test_only_a_cache_transaction_with_a_log_skips_its_sync(tmp_path, network, expected):
    with closing(ChunkStore(tmp_path / "store", network=network)) as store:
        database = store.database
        with database.cache_transaction():
            assert get_sync_mode(database) == expected
        assert get_sync_mode(database) == FULL
        with database.transaction(), database.cache_transaction():
            assert get_sync_mode(database) == FULL
        with pytest.raises(Rollback), database.cache_transaction():
            raise Rollback
        assert get_sync_mode(database) == FULL


@pytest.mark.skipif(not IS_LINUX, reason="the log is preallocated only on Linux")
def test_commits_around_a_preallocation_are_recovered_from_the_log(store, tmp_path):
    log = store.directory / "index.sqlite-wal"
    refs = [store.put(b"before")]
    store.database.preallocate_log()
    size = log.stat().st_size
    refs.append(store.put(b"after"))
    store.database.preallocate_log()
    assert log.stat().st_size == size > 4_000_000
    # With no `-shm` file, SQLite reads the log as it does after a crash.
    copy = shutil.copytree(
        store.directory, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm")
    )
    with closing(ChunkStore(copy)) as recovered:
        assert list(recovered.iter_chunks(refs)) == [b"before", b"after"]
    with closing(sqlite3.connect(copy / "index.sqlite")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
