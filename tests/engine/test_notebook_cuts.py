"""Equal bytes are never a change, wherever their chunks were cut."""

import errno
import random
from contextlib import closing, contextmanager

import pytest

from jupyter_rewind import Rewind, RewindError
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.storage import content_store
from jupyter_rewind.storage.chunk_store import ChunkStore
from jupyter_rewind.storage.content_store import ContentStore
from jupyter_rewind.storage.notebook_chunker import WholeSegmentChunker
from jupyter_rewind.storage.sweep import copy_missing_chunks
from tests.support.interleaving import intercept_calls


def create_content(seed, sizes=(5000, 5000, 100, 5000)):
    """Return a notebook that does not parse, with a cell key in the middle of each segment."""
    rng = random.Random(seed)
    parts = (rng.randbytes(size).hex().encode() for size in sizes)
    return b"".join(part + b'"source"' + part[::-1] + b'"output' for part in parts) + b"end"


@contextmanager
def use_legacy_cuts():
    """Create and write stores as release 0.1.0 did."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(content_store, "NotebookChunker", WholeSegmentChunker)
        patch.setattr("jupyter_rewind.storage.chunk_store._CUT_VERSION", 1)
        yield


@pytest.fixture
def store(tmp_path):
    with closing(ChunkStore(tmp_path / "store")) as store:
        yield store


def test_a_notebook_keeps_the_ref_that_the_release_computed(tmp_path, store):
    data, contents = create_content(0, [*range(10, 6000, 100), 700_000, 30]), ContentStore(store)
    with use_legacy_cuts(), closing(ChunkStore(tmp_path / "legacy")) as source:
        legacy_ref = ContentStore(source).put(data, notebook=True)
    assert legacy_ref == "l2d5140ff821b2c4279002b8dcc66dc4f0fa8a5cc"
    ref = contents.put(data, notebook=True)
    with closing(ChunkStore(tmp_path / "legacy")) as source:
        copy_missing_chunks(source, store)
    assert contents.put(data, notebook=True) == legacy_ref != ref
    largest_leaf = max(contents.iter_leaves(legacy_ref), key=lambda leaf: len(store.get(leaf)))
    store.database.execute("DELETE FROM pieces WHERE ref = ?", largest_leaf)
    assert contents.put(data, notebook=True) == ref


def test_contents_are_compared_by_their_bytes(store):
    data, contents = create_content(0), ContentStore(store)
    ref = contents.put(data, notebook=True)
    refs = [contents.put(other) for other in (data, data[:-1], data + b" ", data[:-1] + b"!", b"")]
    assert [contents.has_same_bytes(ref, other) for other in refs] == [True] + [False] * 4
    assert ref not in refs


def test_an_upgrade_changes_no_file(root):
    path = root / "broken.ipynb"
    path.write_bytes(create_content(0))
    with use_legacy_cuts(), Rewind(root, thread="agent") as rewind, rewind.turn("Edit") as turn:
        path.write_bytes(create_content(1))
    path.touch()
    with Rewind(root, thread="agent") as rewind:
        assert rewind.restore(turn.seq).complete
        assert path.read_bytes() == create_content(0)
        assert not rewind.restore(turn.seq, dry_run=True).changes
        rewind.undo()
        assert path.read_bytes() == create_content(1)


def test_a_rollback_covers_a_file_that_a_scan_cuts_differently(root, monkeypatch):
    """Release 0.1.0 writes to a store that this release created, so refs of both kinds exist."""
    (root / "a.ipynb").write_bytes(create_content(0))
    (root / "b").write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(content_store, "NotebookChunker", WholeSegmentChunker)
        with Rewind(root, thread="agent") as rewind, rewind.turn("Edit") as turn:
            for name in ("a.ipynb", "b"):
                (root / name).write_text("agent")

    def fail_on_second_file(event, paths):
        if event == "os.rename" and paths[-1].name.endswith("-1.old~"):
            raise OSError(errno.EIO, "I/O error")

    with (
        Rewind(root, thread="agent") as rewind,
        pytest.raises(RewindError) as raised,
        intercept_calls(root, fail_on_second_file),
    ):
        rewind.restore(turn.seq)
    assert raised.value.diagnostic.code == RestoreCode.ROLLED_BACK.id
    assert [path.read_text() for path in root.iterdir()] == ["agent", "agent"]
