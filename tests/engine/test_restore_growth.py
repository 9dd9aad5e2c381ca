"""The work of a restore is linear in its files. It is counted in calls, never timed."""

import sys
from contextlib import contextmanager

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.storage.chunk_store import ChunkStore
from tests.support import notebooks
from tests.support.interleaving import intercept_calls

SMALL_COUNT, FACTOR = 30, 5


class Crash(BaseException):
    """Leaves the journal entry pending."""


@contextmanager
def count_calls(counts):
    """Append the number of Python and C functions that this thread calls in the block."""

    def count_call(frame, event, argument):
        counts[-1] += event in ("call", "c_call")

    counts.append(0)
    sys.setprofile(count_call)
    try:
        yield
    finally:
        sys.setprofile(None)


def write_files(root, count, text):
    paths = [root / f"d{index // 10}" / f"{index}.txt" for index in range(count)]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"{text} {path.name}\n")
    return paths


def preview_after_renames(root, rewind, count, counts):
    paths = write_files(root, count, "old")
    for path in paths[:3]:
        with rewind.turn("Edit"):
            path.write_text(f"agent {path.name}\n")
    for path in paths:
        path.rename(path.with_suffix(".md"))
    with count_calls(counts):
        changes = rewind.restore(1, dry_run=True).changes
    assert [change.path for change in changes] == ["d0/0.md", "d0/1.md", "d0/2.md"]


def recover_killed_restore(root, rewind, count, counts):
    write_files(root, count, "old")
    with rewind.turn("Edit") as turn:
        paths = write_files(root, count, "agent")

    def crash_halfway(event, arguments):
        if event == "os.rename" and paths[count // 2] in arguments:
            raise Crash

    with pytest.raises(Crash), intercept_calls(root, crash_halfway):
        rewind.restore(turn.seq)
    with count_calls(counts):
        rewind.save()
    files = {path: path.read_text() for path in root.rglob("*") if path.is_file()}
    assert files == {path: f"old {path.name}\n" for path in paths}


def restore_and_undo_new_files(root, rewind, count, counts):
    with rewind.turn("Create") as turn:
        paths = write_files(root, count, "agent")
    with count_calls(counts):
        rewind.restore(turn.seq)
        assert not any(root.iterdir())
        rewind.undo()
    assert [path.read_text() for path in paths] == [f"agent {path.name}\n" for path in paths]


@pytest.mark.parametrize(
    "scenario", [preview_after_renames, recover_killed_restore, restore_and_undo_new_files]
)
def test_calls_grow_linearly_with_the_files(tmp_path, scenario):
    counts = []
    # The first run includes the imports.
    for count in (4, SMALL_COUNT, SMALL_COUNT * FACTOR):
        (root := tmp_path.resolve() / str(count)).mkdir()
        with Rewind(root, thread="agent") as rewind:
            scenario(root, rewind, count, counts)
    assert counts[2] < 1.2 * FACTOR * counts[1], counts


def test_planning_a_restore_of_one_cell_reads_few_chunks_of_the_notebook(root, rewind, monkeypatch):
    path, read_refs, iter_chunks = root / "n.ipynb", [], ChunkStore.iter_chunks
    notebooks.write_notebook(path, [f"value = {index}" for index in range(400)])
    with rewind.turn("Edit") as turn:
        notebooks.set_source(path, 0, "first")
    # The first version that a process parses is read whole.
    rewind.restore(turn.seq, dry_run=True)
    expected = path.read_bytes()
    with rewind.turn("Edit") as turn:
        notebooks.set_source(path, 200, "agent")
    monkeypatch.setattr(
        ChunkStore,
        "iter_chunks",
        lambda store, refs: iter_chunks(store, read_refs.extend(refs) or refs),
    )
    assert len(rewind.restore(turn.seq, dry_run=True).changes) == 1
    assert len(read_refs) < 100
    # The write also compares every chunk of the file that it replaces with the store.
    rewind.restore(turn.seq)
    assert path.read_bytes() == expected
