import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from jupyter_rewind.diagnostics.storage import StorageCode
from jupyter_rewind.errors import DamagedError, RewindError
from jupyter_rewind.storage.chunk_store import ChunkStore, compute_ref


def assert_damaged(store, ref):
    with pytest.raises(DamagedError) as raised:
        store.get(ref)
    assert raised.value.diagnostic == StorageCode.CHUNK_DAMAGED(ref=ref[:12])


@pytest.mark.parametrize("kind", "pltxs")
def test_a_chunk_is_stored_once(store, kind):
    ref = store.put(b"data", kind)
    added_bytes = store.added_bytes
    assert (ref[0], store.put(b"data", kind), store.get(ref)) == (kind, ref, b"data")
    assert store.added_bytes == added_bytes == store.get_stored_size([ref])


def test_a_packed_chunk_is_readable_before_and_after_the_commit(store):
    chunks = [random.Random(0).randbytes(1_100_000), random.Random(1).randbytes(1000)]
    with store.transaction():
        refs = [store.put(chunk) for chunk in chunks]
        assert list(store.iter_chunks(refs)) == chunks
    assert list(store.iter_chunks(refs * 2)) == chunks * 2
    assert len(list(store.pack_directory.iterdir())) == 1


def test_another_thread_reads_during_a_transaction_and_sees_only_committed_chunks(store):
    with ThreadPoolExecutor(1) as executor, store.transaction():
        ref = store.put(b"data")
        assert executor.submit(store.find_missing, [ref]).result() == {ref}
        assert store.find_missing([ref]) == set()


def test_a_nested_transaction_rolls_back_with_the_outer(store):
    with pytest.raises(ZeroDivisionError), store.transaction():
        with store.transaction():
            ref = store.put(b"data")
        raise ZeroDivisionError
    assert_damaged(store, ref)


@pytest.mark.parametrize("kind", "px")
def test_a_chunk_with_other_content_is_reported_as_damaged(store, kind):
    ref, other = store.put(b"data", kind), store.put(b"other", kind)
    for raw_data in (next(store.iter_raw_chunks([other])), b"not zstd", None):
        store.database.execute("UPDATE pieces SET data = ? WHERE ref = ?", raw_data, ref)
        assert_damaged(store, ref)


def test_an_adopted_pack_is_indexed_without_copying(store):
    source, ref = store.directory / "incoming", compute_ref(b"second", "x")
    source.write_bytes(b"firstsecond")
    inode = source.stat().st_ino
    store.adopt_pack(source, [(ref, 5, 6)])
    pack, offset, length = store.locate_chunk(ref)
    assert (pack.stat().st_ino, offset, length, store.get(ref)) == (inode, 5, 6, b"second")
    pack.unlink()
    assert_damaged(store, ref)


def test_a_newer_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(RewindError) as raised:
        ChunkStore(tmp_path)
    assert raised.value.diagnostic == StorageCode.FORMAT_TOO_NEW(directory=tmp_path, version=2)


def test_an_index_that_is_not_sqlite_is_reported_as_damaged(tmp_path):
    (tmp_path / "index.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(DamagedError) as raised:
        ChunkStore(tmp_path)
    assert raised.value.diagnostic.code == StorageCode.DATABASE_DAMAGED.id
