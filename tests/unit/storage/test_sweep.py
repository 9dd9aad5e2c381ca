import random
from contextlib import closing

from jupyter_rewind.storage.chunk_store import ChunkStore
from jupyter_rewind.storage.sweep import (
    copy_missing_chunks,
    find_sparse_packs,
    iter_all_refs,
    rewrite_pack,
    sweep_chunks,
)
from tests.support.store import store_contains


def test_a_rebuild_wipes_stale_copies_of_deleted_rows(store, tmp_path):
    rng = random.Random(7)
    secret, kept = set(), set()
    for _ in range(20):
        with store.transaction():
            for _ in range(100):
                secret.add(store.put(b"the secret" + rng.randbytes(10)))
                kept.add(store.put(rng.randbytes(rng.choice([20, 200, 3000]))))
        kept = set(rng.sample(sorted(kept), len(kept) * 3 // 4))
        sweep_chunks(store, kept | secret)
    sweep_chunks(store, kept)
    store.database.vacuum(rebuild=True)
    assert not store_contains(tmp_path, "the secret")
    assert not store.find_missing(kept)


def test_a_sweep_keeps_live_refs_and_kept_kinds(store):
    live, _, kernel_chunk = store.put(b"live"), store.put(b"dead"), store.put(b"kernel", "x")
    sweep_chunks(store, {live}, "x")
    assert set(iter_all_refs(store)) == {live, kernel_chunk}


def test_a_sweep_invalidates_the_ref_cache_of_another_connection(store):
    ref = store.put(b"data")
    with closing(ChunkStore(store.directory)) as other:
        sweep_chunks(other, set())
    assert store.get(store.put(b"data")) == b"data"
    assert (store.epoch, store.find_missing([ref])) == (1, set())


def test_repacking_frees_space_and_an_active_reader_follows_the_chunks(store):
    rng = random.Random(0)
    chunks = [b"inline", *(rng.randbytes(600_000) for _ in range(4))]
    with store.transaction():
        refs = [store.put(chunk) for chunk in chunks]
    assert find_sparse_packs(store, 0.5) == []
    sweep_chunks(store, {refs[0], refs[-1]})
    reader = store.iter_chunks([refs[0], refs[-1]])
    assert next(reader) == b"inline"
    (pack,) = find_sparse_packs(store, 0.5)
    rewrite_pack(store, pack)
    assert list(reader) == [chunks[-1]]
    assert list(store.pack_directory.iterdir()) == []


def test_copying_covers_more_than_one_page_of_refs(store, tmp_path):
    with store.transaction():
        refs = sorted(store.put(str(index).encode()) for index in range(5001))
    with closing(ChunkStore(tmp_path / "target")) as target:
        copy_missing_chunks(store, target)
        assert list(iter_all_refs(target)) == refs
        assert target.get(refs[-1]) == store.get(refs[-1])
