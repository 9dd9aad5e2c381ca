import os
import shutil
import time
from contextlib import closing
from copy import replace
from pathlib import Path

import pytest

from jupyter_rewind import ConflictError, Rewind, RewindError
from jupyter_rewind.api.requests import CollectRequest
from jupyter_rewind.client.cli import main
from jupyter_rewind.client.connection import Connection
from jupyter_rewind.diagnostics.history import AmbiguityCode, ConflictCode, HistoryCode, SkipCode
from jupyter_rewind.diagnostics.retention import RetentionCode
from tests.support import notebooks
from tests.support.server import wait_until
from tests.support.settings import write_settings

MB = 1_000_000


def run_turn(root, rewind, data, name="file"):
    with rewind.turn("Write") as turn:
        (root / name).write_bytes(data)
    return turn.seq


def list_seqs(rewind):
    return [checkpoint.seq for checkpoint in rewind.checkpoints()]


@pytest.fixture
def advance_clock(monkeypatch):
    def add_days(days):
        get_time = time.time
        monkeypatch.setattr(time, "time", lambda: get_time() + days * 86400)

    return add_days


def test_gc_keeps_newest_checkpoints_pins_and_last_tip(root):
    write_settings(max_checkpoints=4)
    with Rewind(root, "agent") as rewind:
        pinned = run_turn(root, rewind, b"0")
        rewind.pin(pinned)
        tip = rewind.restore(run_turn(root, rewind, b"abandoned")).tip
        seqs = [run_turn(root, rewind, b"%d" % number) for number in range(1, 6)]
        with rewind.turn("With a step") as last:
            (root / "file").write_text("6")
            last.step("write")
        assert rewind.gc().checkpoints == 6
        assert list_seqs(rewind) == [pinned, tip, seqs[-1], last.seq]
        assert [c.parent for c in rewind.checkpoints()] == [None, pinned, pinned, seqs[-1]]
        with pytest.raises(RewindError) as raised:
            rewind.restore(seqs[0])
        assert raised.value.diagnostic == HistoryCode.CHECKPOINT_REMOVED(seq=seqs[0])
        rewind.restore(seqs[-1])
        assert (root / "file").read_text() == "4"
        with pytest.raises(ConflictError) as raised:
            rewind.restore(tip)
        expected = ConflictCode.AMBIGUOUS_AUTHOR(reason=AmbiguityCode.HISTORY_EXPIRED())
        assert [change.conflict_diagnostic for change in raised.value.conflicts] == [expected]
        rewind.restore(tip, conflicts="overwrite")
        assert ((root / "file").read_text(), rewind.verify().problems) == ("abandoned", ())


def test_idle_thread_expires_automatically_and_frees_space(root, advance_clock):
    with Rewind(root, "old") as old:
        run_turn(root, old, os.urandom(8 * MB))
        run_turn(root, old, b"small")
        store = Path(old.status().store)
    advance_clock(89)
    with Rewind(root, "new") as new:
        kept = run_turn(root, new, b"new")
        assert len(new.checkpoints(all_threads=True)) == 3
    advance_clock(2)
    Rewind(root).close()
    with Rewind(root) as rewind:
        assert (list_seqs(rewind), rewind.status().threads) == ([kept], ("new",))
    assert sum(path.stat().st_size for path in store.rglob("*")) < MB


def test_quota_is_enforced_with_priority_for_notebooks(root):
    write_settings(quota_bytes=12 * MB)
    with Rewind(root, "agent") as rewind:
        for _ in range(10):
            data = os.urandom(2 * MB)
            run_turn(root, rewind, data)
            assert rewind.status().bytes < 12 * MB
            wait_until(lambda: rewind.status().bytes < 8 * MB)
        last = run_turn(root, rewind, b"overwritten")
        rewind.restore(last)
        assert (root / "file").read_bytes() == data
        for number in range(10):
            (root / f"{number}.bin").write_bytes(os.urandom(2 * MB))
        notebooks.write_notebook(root / "z.ipynb", ["a"])
        saved = rewind.save()
        status = rewind.status()
        assert status.bytes < 12 * MB
        assert status.skipped[0].diagnostic == SkipCode.FULL()
        (root / "z.ipynb").unlink()
        rewind.restore(saved.seq)
        assert len(list(root.iterdir())) == 12


def test_home_directory_stays_within_quota_and_stores_notebooks(root, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(root / ".local/share/jupyter"))
    write_settings(quota_bytes=12 * MB)
    for name in ("env/pyvenv.cfg", "env/lib/big.so", *(f"Downloads/{n}" for n in range(10))):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.urandom(2 * MB))
    with open(root / "disk.img", "wb") as file:
        file.truncate(50 << 30)
    (root / "work").mkdir()
    notebooks.write_notebook(root / "work/n.ipynb", ["a"])
    with Rewind(root, "agent") as rewind:
        with rewind.turn("Edit it") as edited:
            notebooks.set_source(root / "work/n.ipynb", 0, "overwritten")
        rewind.restore(edited.seq)
        status = rewind.status()
    skipped = {item.path.split("/")[0] for item in status.skipped}
    assert (skipped, status.bytes < 12 * MB) == ({"env", "disk.img", "Downloads"}, True)
    assert notebooks.read_sources(root / "work/n.ipynb") == ["a"]
    assert (root / "disk.img").stat().st_size == 50 << 30


def test_gc_evicts_nothing_if_current_files_fill_store(root):
    write_settings(quota_bytes=12 * MB)
    (root / "data").write_bytes(os.urandom(9 * MB))
    with Rewind(root, "agent") as rewind:
        seqs = [run_turn(root, rewind, b"%d" % number) for number in range(5)]
        rewind.gc()
        assert list_seqs(rewind) == seqs


def test_min_free_bytes_is_enforced(root):
    write_settings(min_free_bytes=shutil.disk_usage(root).total)
    (root / "data").write_text("x")
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    with Rewind(root) as rewind:
        rewind.save()
        assert [item.path for item in rewind.status().skipped] == ["data"]


def test_paths_over_count_and_depth_limits_are_reported(root):
    write_settings(max_files=120)
    (root / "/".join("d" * 101)).mkdir(parents=True)
    with Rewind(root) as rewind:
        rewind.save()
        assert [item.diagnostic for item in rewind.status().skipped] == [SkipCode.DEEP()]
        for number in range(30):
            (root / f"{number}").write_text("x")
        saved = rewind.save()
        assert len(rewind.status().skipped) == 12
        assert rewind.restore(saved.seq).changes == ()


@pytest.mark.parametrize("pinned", [False, True])
def test_store_of_deleted_root_expires(root, rewind, tmp_path, advance_clock, pinned):
    (tmp_path / "deleted").mkdir()
    with Rewind(tmp_path / "deleted") as deleted:
        deleted.pin(deleted.save().seq, pinned)
        store = Path(deleted.status().store)
    for path in store.iterdir():
        os.utime(path, (0, 0))
    (tmp_path / "deleted").rmdir()
    # The retention period starts when gc first finds the root missing, not at the last use.
    for _ in range(2):
        rewind.gc()
    assert store.exists()
    advance_clock(91)
    rewind.gc()
    assert store.exists() == pinned


def test_gc_becomes_due_after_first_checkpoint_is_forgotten(root, advance_clock, monkeypatch):
    monkeypatch.chdir(root)
    for arguments in (["save"], ["save"], ["forget", "1"]):
        assert main(arguments) == 0
    advance_clock(91)
    Rewind(root).close()
    with Rewind(root) as rewind:
        assert list_seqs(rewind) == []


def test_chunks_swept_by_another_engine_are_stored_again(root, rewind):
    data = os.urandom(MB)
    rewind.save()
    (root / "file").write_bytes(data)
    rewind.status()
    with Rewind(root) as other:
        assert other.gc().bytes > MB / 2
    saved = rewind.save()
    (root / "file").unlink()
    rewind.restore(saved.seq)
    assert (root / "file").read_bytes() == data


def test_store_follows_renamed_root_but_not_copy(root, tmp_path):
    with Rewind(root, "agent") as rewind:
        seq = run_turn(root, rewind, b"agent")
    renamed = root.rename(tmp_path / "renamed")
    root.mkdir()
    with Rewind(root) as replacement:
        assert replacement.checkpoints() == []
    copy = shutil.copytree(renamed, tmp_path / "copy")
    with Rewind(copy, "agent") as rewind:
        rewind.restore(run_turn(copy, rewind, b"in the copy"), everything=True)
    assert (renamed / "file").read_text() == "agent"
    with Rewind(renamed, "agent") as rewind:
        rewind.restore(seq)
    assert (os.listdir(renamed), os.listdir(copy)) == ([], ["file"])


def test_gc_older_than_keeps_pins_and_dry_run_deletes_nothing(root, rewind, advance_clock):
    pinned, old, _ = (run_turn(root, rewind, os.urandom(MB)) for _ in range(3))
    rewind.pin(pinned)
    advance_clock(3)
    run_turn(root, rewind, b"new")
    seqs, request = list_seqs(rewind), CollectRequest(older_than=2 * 86400)
    with closing(Connection(root)) as connection:
        preview = connection.run(replace(request, dry_run=True))
        assert list_seqs(rewind) == seqs
        assert rewind.diff(old).changes and not rewind.verify().problems
        result = connection.run(request)
    assert list_seqs(rewind) == [pinned, seqs[-1]]
    assert preview.checkpoints == result.checkpoints == 2
    assert preview.bytes == pytest.approx(MB, rel=0.1)


@pytest.mark.parametrize("older_than", [-1, float("nan")])
def test_gc_refuses_invalid_age(root, rewind, older_than):
    seq = run_turn(root, rewind, b"kept")
    with closing(Connection(root)) as connection, pytest.raises(RewindError) as raised:
        connection.run(CollectRequest(older_than))
    assert raised.value.diagnostic.code == RetentionCode.AGE_INVALID.id
    assert list_seqs(rewind) == [seq]
