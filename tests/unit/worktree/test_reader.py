import random
import time

import pytest

from jupyter_rewind.storage.stat_key import compute_stat_key
from jupyter_rewind.storage.sweep import sweep_chunks
from jupyter_rewind.worktree.reader import FileReader


@pytest.fixture
def reader(contents):
    return FileReader(contents, 1000, lambda _: 1000)


@pytest.fixture
def path(root):
    (root / "file").write_text("data")
    return root / "file"


def read_ref(reader, path, written=False):
    return reader.read_entry(path.name, str(path), path.stat(), written=written).ref


@pytest.mark.parametrize(("age_ns", "is_cached"), [(1_000_000, False), (3_000_000_000, True)])
def test_a_file_is_cached_only_after_the_clock_tick_of_its_last_write(
    reader, path, monkeypatch, age_ns, is_cached
):
    monkeypatch.setattr(time, "time_ns", lambda: path.stat().st_ctime_ns + age_ns)
    ref = read_ref(reader, path)
    assert reader.stat_cache == ({compute_stat_key(path.stat()): ref} if is_cached else {})


def test_written_bypasses_the_stat_cache(reader, path, contents):
    reader.stat_cache[compute_stat_key(path.stat())] = contents.put(b"stale")
    assert contents.get(read_ref(reader, path)) == b"stale"
    assert contents.get(read_ref(reader, path, written=True)) == b"data"


def test_a_dumped_cache_omits_swept_content(reader, store):
    reader.stat_cache = {b"live": (live := store.put(b"live")), b"dead": store.put(b"dead")}
    sweep_chunks(store, {live})
    reader.load_cache(reader.dump_cache())
    assert reader.stat_cache == {b"live": live}


def test_queued_chunks_count_against_the_free_space(root, store, contents):
    reader = FileReader(contents, 1 << 20, lambda _: 25_000 - store.added_bytes)
    with store.transaction(), store.batch_writes():
        for name in "abc":
            (root / name).write_bytes(random.Random(name).randbytes(10_000))
        refs = [read_ref(reader, root / name) for name in "abc"]
    assert [ref.startswith("full ") for ref in refs] == [False, False, True]


def test_a_borrowed_descriptor_stays_open_at_its_offset(reader, path, contents):
    with path.open("r+b", buffering=0) as file:
        file.seek(2)
        assert contents.get(read_ref(reader, path)) == b"data"
        assert (file.read(), reader.open_for_writing) == (b"ta", {"file"})
