import os
import stat

import pytest

from jupyter_rewind.storage.durable_io import replace_file, sync_large_file


@pytest.mark.parametrize("durable", [True, False])
def test_replace_file_follows_a_symlink_and_keeps_the_mode(root, durable):
    (root / "target").touch(0o600)
    (root / "link").symlink_to("target")
    replace_file(root / "link", b"new", durable=durable)
    assert (root / "link").is_symlink()
    assert (root / "target").read_bytes() == b"new"
    assert stat.S_IMODE((root / "target").stat().st_mode) == 0o600


def test_a_new_file_gets_the_mode_of_mode_source(root):
    (root / "source").touch(0o700)
    replace_file(root / "new", b"", mode_source=root / "source")
    assert stat.S_IMODE((root / "new").stat().st_mode) == 0o700


def test_a_failed_replacement_removes_its_staged_file(root):
    (root / "directory").mkdir()
    with pytest.raises(OSError):
        replace_file(root / "directory", b"new")
    assert os.listdir(root) == ["directory"]


@pytest.mark.parametrize("size", [0, 10, (32 << 20) + 1])
def test_sync_large_file_ends_with_a_sync_of_the_unchanged_file(tmp_path, monkeypatch, size):
    (path := tmp_path / "pack").write_bytes(content := b"x" * size)
    synced_sizes = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced_sizes.append(os.fstat(fd).st_size))
    sync_large_file(path)
    assert synced_sizes == [size]
    assert path.read_bytes() == content
