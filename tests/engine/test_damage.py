import os
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from jupyter_rewind import Rewind, RewindError
from jupyter_rewind.client.cli import main
from jupyter_rewind.diagnostics.history import HistoryCode
from jupyter_rewind.diagnostics.operations import StoreCode
from jupyter_rewind.diagnostics.storage import StorageCode
from jupyter_rewind.diagnostics.worktree import WorktreeCode
from tests.support.notebooks import read_directory


@pytest.fixture
def store_directory(root):
    (root / "small.txt").write_text("small " * 50)
    (root / "large.bin").write_bytes(random.Random(0).randbytes(3_000_000))
    with Rewind(root, "agent") as rewind:
        with rewind.turn("Overwrite"):
            for name in ("small.txt", "large.bin", "created"):
                (root / name).write_text("new")
        return Path(rewind.status().store)


def flip_bit(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [lambda pack: flip_bit(pack, 500_000), Path.unlink])
def test_a_damaged_chunk_fails_the_restore_before_any_write(root, store_directory, damage):
    damage(next((store_directory / "packs").iterdir()))
    before = read_directory(root)
    with Rewind(root, "agent") as rewind:
        with pytest.raises(RewindError) as raised:
            rewind.restore(1)
        assert raised.value.diagnostic == WorktreeCode.STORED_COPY_DAMAGED(path="large.bin")
        assert read_directory(root) == before
        assert (len(rewind.checkpoints()), len(rewind.messages())) == (1, 1)
        problem = StoreCode.DAMAGED_IN_CHECKPOINT(part="large.bin", seqs="1")
        assert rewind.verify().diagnostics == (problem,)
        rewind.restore(1, only="small.txt")
    assert (root / "small.txt").read_text().startswith("small")


def test_verify_finds_a_flipped_bit_in_any_record_or_chunk(
    root, store_directory, monkeypatch, capsys
):
    monkeypatch.chdir(root)
    index, rng = store_directory / "index.sqlite", random.Random(1)
    with closing(sqlite3.connect(index)) as database:
        queries = [f"SELECT body FROM {name}" for name in ("checkpoints", "snapshots", "threads")]
        queries += [
            "SELECT data FROM pieces WHERE length < 3000",
            "SELECT cast(ref AS BLOB) FROM pieces LIMIT 5",
        ]
        values = [value for query in queries for (value,) in database.execute(query) if value]
    original = index.read_bytes()
    assert len(values) > 15
    for value in values:
        flip_bit(index, original.rindex(value) + rng.randrange(len(value)))
        assert main(["verify"]) == 1, value
        index.write_bytes(original)
    assert main(["verify"]) == 0


def test_a_newer_format_is_refused_without_modifying_the_store(root, store_directory):
    with closing(sqlite3.connect(store_directory / "index.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    before = read_directory(store_directory)
    with pytest.raises(RewindError) as raised:
        Rewind(root)
    expected = StorageCode.FORMAT_TOO_NEW(directory=store_directory, version=2)
    assert raised.value.diagnostic == expected
    assert read_directory(store_directory) == before


def test_a_failed_capture_is_recorded_and_the_turn_continues(root, rewind, monkeypatch):
    def raise_io_error(*_):
        raise OSError(5, "Input/output error")

    rewind.save()
    (root / "unseen").write_text("the user's")
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="Input/output error"):
        patch.setattr("jupyter_rewind.worktree.reader.has_writer", raise_io_error)
        context = rewind.turn("Goes on")
        turn = context.__enter__()
    (root / "made").write_text("the agent's")
    context.__exit__(None, None, None)
    assert "Input/output error" in rewind.checkpoints()[-1].failed
    assert "Input/output error" in rewind.status().failures[0]
    with pytest.raises(RewindError) as raised:
        rewind.restore(turn.seq)
    assert raised.value.diagnostic == HistoryCode.CHECKPOINT_FAILED(seq=turn.seq)
    rewind.restore(turn.seq, code=False)
    assert (rewind.messages(), sorted(os.listdir(root))) == ([], ["made", "unseen"])
