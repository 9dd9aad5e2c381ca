import errno
import os
import random

import pytest

from jupyter_rewind.diagnostics.worktree import WorktreeCode
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.history.journal import FileWrite
from jupyter_rewind.storage.tree import EntryKind, TreeEntry
from jupyter_rewind.worktree.bulk_io import BULK_SYNC_MIN_COUNT
from jupyter_rewind.worktree.writer import WorktreeWriter, invert_write
from tests.support.file_mutations import mutate_tree
from tests.support.interleaving import intercept_calls
from tests.support.notebooks import read_directory
from tests.support.systems import get_own_process_diagnostic, skip_on_windows

DIRECTORY = TreeEntry(EntryKind.DIRECTORY, 0o755, 0, "")


@pytest.fixture(autouse=True, params=["rename flags", "hard links"])
def rename_support(request, monkeypatch):
    if request.param == "hard links":
        monkeypatch.setattr("jupyter_rewind.platform.files._load_native_rename", lambda: None)


@pytest.fixture
def stage(root, contents):
    """Return a function that stages writes and returns their writer."""

    def stage(*writes):
        writer = WorktreeWriter(root, contents, writes, "0123456789ab")
        writer.stage()
        return writer

    return stage


@pytest.fixture
def new_entry(contents):
    return TreeEntry(EntryKind.FILE, 0o644, 3, contents.put(b"new"))


def read_texts(root):
    return {path: value[0].decode() for path, value in read_directory(root).items() if value}


@pytest.mark.parametrize("seed", range(5))
def test_a_diff_and_its_inverse_reproduce_both_trees(root, scan, stage, seed):
    rng, trees = random.Random(seed), []
    for _ in range(2):
        for _ in range(30):
            mutate_tree(root, rng)
        trees.append(scan())
    old, new = trees
    writes = [FileWrite(p, new.get(p), old.get(p)) for p in old | new if old.get(p) != new.get(p)]
    assert writes
    for batch, expected in ((writes, old), (map(invert_write, writes), new)):
        writer = stage(*batch)
        writer.commit()
        assert (scan(), writer.conflicts) == (expected, {})
        assert list(root.rglob(".rewind-*")) == []


def test_staging_changes_no_entry_and_clean_up_removes_staged_files(root, scan, stage, new_entry):
    (root / "a").write_text("old")
    before = scan()
    writer = stage(FileWrite("a", before["a"], new_entry), FileWrite("d/b", None, new_entry))
    assert (scan(), len(os.listdir(root))) == (before, 3)
    writer.clean_up()
    assert read_texts(root) == {"a": "old"}


def test_missing_content_fails_staging(stage, new_entry):
    with pytest.raises(DamagedError) as raised:
        stage(FileWrite("a", None, new_entry._replace(ref="p0")))
    assert raised.value.diagnostic == WorktreeCode.STORED_COPY_DAMAGED(path="a")


@pytest.mark.parametrize("text", ["own", "longer"])
def test_a_write_after_staging_is_kept(root, scan, stage, new_entry, text):
    for name in ("replaced", "deleted"):
        (root / name).write_text("old")
    old = scan()["deleted"]
    writes = {"replaced": (old, new_entry), "deleted": (old, None), "created": (None, new_entry)}
    writer = stage(*(FileWrite(path, *entries) for path, entries in writes.items()))
    for name in writes:
        (root / name).write_text(text)
    writer.commit()
    assert read_texts(root) == dict.fromkeys(writes, text)
    assert writer.conflicts == dict.fromkeys(writes, WorktreeCode.CHANGED())


def test_an_open_database_and_its_journal_are_kept(root, scan, stage):
    for name in ("a.db", "a.db-wal"):
        (root / name).write_text("old")
    writer = stage(*(FileWrite(path, entry, None) for path, entry in scan().items()))
    with (root / "a.db").open("r+"):
        writer.commit()
    assert read_texts(root) == {"a.db": "old", "a.db-wal": "old"}
    assert writer.conflicts == {
        "a.db": WorktreeCode.OPENED(process=get_own_process_diagnostic()),
        "a.db-wal": WorktreeCode.RELATED_FILE_SKIPPED(path="a.db"),
    }


def test_a_directory_with_a_new_file_is_kept(root, stage):
    (root / "d").mkdir()
    writer = stage(FileWrite("d", DIRECTORY, None))
    (root / "d/a").write_text("own")
    writer.commit()
    assert read_texts(root) == {"d/a": "own"}
    assert writer.conflicts == {"d": WorktreeCode.DIRECTORY_NOT_EMPTY()}


def test_a_file_in_place_of_a_new_directory_blocks_its_children(root, stage, new_entry):
    writer = stage(FileWrite("d", None, DIRECTORY), FileWrite("d/a", None, new_entry))
    (root / "d").write_text("own")
    writer.commit()
    assert read_texts(root) == {"d": "own"}
    assert writer.conflicts["d/a"] == WorktreeCode.PARENT_CHANGED(parent="d")


def test_nothing_is_written_through_a_symlink(root, tmp_path, stage, new_entry):
    (outside := tmp_path / "outside").mkdir()
    (root / "d").symlink_to(outside)
    writer = stage(FileWrite("d/a", None, new_entry))
    with pytest.raises(NotADirectoryError):
        writer.commit()
    assert os.listdir(outside) == []


def test_a_move_and_its_inverse_keep_the_inode(root, scan, stage):
    (root / ".env").write_text("not stored")
    inode, write = (root / ".env").stat().st_ino, FileWrite("moved", None, scan()[".env"], ".env")
    for move in (write, invert_write(write)):
        stage(move).commit()
        assert {path.name: path.stat().st_ino for path in root.iterdir()} == {move.path: inode}


def list_tree_writes(entry):
    directories = [FileWrite(path, None, DIRECTORY) for path in ("d", "d/e", "d/f")]
    return directories + [FileWrite(path, None, entry) for path in ("d/a", "d/e/b", "d/f/c")]


def test_a_new_directory_is_staged_under_one_name(root, stage, new_entry):
    writer = stage(*list_tree_writes(new_entry))
    assert (len(os.listdir(root)), len(list(root.rglob(".rewind-*")))) == (1, 1)
    writer.clean_up()
    assert os.listdir(root) == []


def test_a_directory_that_appears_after_staging_keeps_its_files(root, stage, new_entry):
    writer = stage(*list_tree_writes(new_entry))
    (root / "d/e").mkdir(parents=True)
    for path in ("d/own", "d/e/b"):
        (root / path).write_text("own")
    writer.commit()
    assert read_texts(root) == {"d/own": "own", "d/a": "new", "d/e/b": "own", "d/f/c": "new"}
    assert writer.conflicts == {"d/e/b": WorktreeCode.CHANGED()}
    assert os.listdir(root) == ["d"]


def test_nothing_is_staged_through_a_staged_symlink(root, tmp_path, contents, stage, new_entry):
    (outside := tmp_path / "outside").mkdir()
    link = TreeEntry(EntryKind.SYMLINK, 0, 0, contents.put(os.fsencode(outside)))
    writer = stage(FileWrite("d", None, link), FileWrite("d/a", None, new_entry))
    with pytest.raises(NotADirectoryError):
        writer.commit()
    assert os.listdir(outside) == []


def test_a_written_file_and_a_database_are_kept_among_many_deletions(root, scan, stage):
    for name in ("0.db", *map(str, range(1, 150)), "0.db-wal"):
        (root / name).write_text("old")
    writer = stage(*(FileWrite(path, entry, None) for path, entry in scan().items()))
    for name in ("0.db-wal", "99"):
        (root / name).write_text("own")
    writer.commit()
    assert read_texts(root) == {"0.db": "old", "0.db-wal": "own", "99": "own"}


@pytest.mark.parametrize("has_syncfs", [True, False])
def test_staging_many_files_fails_if_their_sync_does(stage, new_entry, monkeypatch, has_syncfs):
    def fail_sync(descriptor):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(os, "fsync", fail_sync)
    if not has_syncfs:
        monkeypatch.setattr("jupyter_rewind.platform.bulk_sync._load_syncfs", lambda: None)
    with pytest.raises(OSError) as raised:
        stage(*(FileWrite(str(index), None, new_entry) for index in range(BULK_SYNC_MIN_COUNT)))
    assert raised.value.errno == errno.EIO


@skip_on_windows("creating a symlink needs a privilege")
def test_no_file_is_deleted_through_a_symlink_that_appears_in_a_commit(root, tmp_path, scan, stage):
    for directory in (root / "d", outside := tmp_path / "outside"):
        directory.mkdir()
        for name in "abc":
            (directory / name).write_text("old")
    writer = stage(*(FileWrite(path, entry, None) for path, entry in scan().items() if path != "d"))

    def replace_directory(event, paths):
        if event == "os.rename" and paths[0].name == "a":
            (root / "d").rename(root / "moved")
            (root / "d").symlink_to(outside)

    with pytest.raises(NotADirectoryError), intercept_calls(root, replace_directory):
        writer.commit()
    assert {"b", "c"} <= set(os.listdir(outside))
