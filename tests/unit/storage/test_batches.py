import errno
import os
import random
import threading
from contextlib import suppress

import pytest

from jupyter_rewind.storage import pack_writer
from jupyter_rewind.storage.chunk_store import compute_ref
from jupyter_rewind.storage.pack_writer import PackWriter

CHUNKS = [b"", *(random.Random(seed).randbytes(10_000) for seed in range(400))]


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_batch_stores_each_missing_chunk_once_and_leaves_no_thread(store):
    threads = set(threading.enumerate())
    store.put(CHUNKS[5])
    store.record_sweep()
    with store.transaction(), store.batch_writes():
        refs = [store.put(chunk) for chunk in CHUNKS * 2]
    assert list(store.iter_chunks(refs)) == CHUNKS * 2
    assert (store.added_bytes, store.queued_bytes) == (store.get_stored_size(set(refs)), 0)
    new_threads = set(threading.enumerate()) - threads
    assert not any(thread.name.startswith("rewind-store") for thread in new_threads)


def test_queued_chunks_are_visible_in_the_batch(store):
    with store.transaction(), store.batch_writes():
        assert store.get(store.put(b"first")) == b"first"
        assert store.find_missing([store.put(chunk) for chunk in CHUNKS]) == set()


def test_a_write_error_that_is_caught_in_the_batch_still_fails_it(store, monkeypatch):
    with (
        pytest.raises(OSError),
        store.transaction(),
        store.batch_writes(),
        monkeypatch.context() as patch,
        suppress(OSError),
    ):
        patch.setattr(PackWriter, "append_chunk", raise_disk_full)
        store.find_missing([store.put(chunk) for chunk in CHUNKS])
    assert len(store.find_missing(map(compute_ref, CHUNKS))) == len(CHUNKS)


def test_the_chunks_of_a_failed_batch_are_not_taken_as_stored(store):
    with store.transaction():
        with suppress(ZeroDivisionError), store.batch_writes():
            store.put(b"data")
            raise ZeroDivisionError
        assert store.get(store.put(b"data")) == b"data"


@pytest.mark.parametrize("fails", [False, True])
def test_every_pack_is_synced_before_the_commit(store, monkeypatch, fails):
    synced_sizes, fsync = {}, os.fsync

    def record_sync(descriptor):
        if fails and threading.current_thread() is not threading.main_thread():
            raise_disk_full()
        status = os.fstat(descriptor)
        synced_sizes[status.st_ino] = status.st_size
        fsync(descriptor)

    monkeypatch.setattr(pack_writer, "_MAX_PACK_BYTES", 1 << 20)
    monkeypatch.setattr(os, "fsync", record_sync)
    with suppress(OSError), store.transaction():
        refs = [store.put(chunk) for chunk in CHUNKS]
    packs = [path.stat() for path in store.pack_directory.iterdir()]
    assert (len(packs), len(store.find_missing(refs))) == ((0, len(refs)) if fails else (3, 0))
    assert all(synced_sizes[status.st_ino] == status.st_size for status in packs)
