import os
import shutil
from pathlib import Path

import psutil
import pytest

from jupyter_rewind.platform.mounts import _list_mounts, get_free_bytes, is_network_filesystem
from tests.support.systems import require_linux, skip_on_windows

pytestmark = skip_on_windows("Windows has drives, not a mount table")


def set_mounts(monkeypatch, *mounts):
    monkeypatch.setattr("jupyter_rewind.platform.mounts._list_mounts", lambda: mounts)


@pytest.mark.parametrize(
    "name", ["nfs4", "beegfs", "wekafs", "macfuse", "osxfuse", "fuse.sshfs", "smbfs", "webdav"]
)
def test_the_innermost_visible_mount_decides(monkeypatch, name):
    set_mounts(monkeypatch, ("/", "apfs"), ("/n", "autofs"), ("/n", name), ("/n/local", "ext4"))
    paths = ("/n", "/n/a", "/n/local/a", "/name")
    assert [is_network_filesystem(Path(path)) for path in paths] == [True, True, False, False]


def test_a_path_on_no_listed_mount_counts_as_remote(monkeypatch):
    set_mounts(monkeypatch)
    assert is_network_filesystem(Path("/a"))


@require_linux("other systems have no mount table in a file")
def test_the_mount_table_is_unescaped(tmp_path, monkeypatch):
    table = tmp_path / "mounts"
    table.write_bytes(b"/dev/a / ext4 rw 0 0\n /my\\040data\\134040\xff nfs4 rw 0 0\n")
    monkeypatch.setattr("jupyter_rewind.platform.mounts._MOUNT_TABLE", table)
    assert _list_mounts() == [("/", "ext4"), ("/my data\\040\udcff", "nfs4")]


def test_the_free_space_is_that_of_shutil(tmp_path, monkeypatch):
    status = os.statvfs_result((4096, 512, 90, 50, 40, 0, 0, 0, 0, 255))
    monkeypatch.setattr(os, "statvfs", lambda path: status)
    assert get_free_bytes(tmp_path) == shutil.disk_usage(tmp_path).free == 40 * 512


@require_linux("other systems have no mount table in a file")
def test_the_mounts_are_those_that_psutil_lists(tmp_path, monkeypatch):
    (table := tmp_path / "self/mounts").parent.mkdir()
    table.write_bytes(b"none / overlay rw 0 0\nhost:/a\\040b /my\\040data\\011x nfs4 rw 0 0\n")
    monkeypatch.setattr("jupyter_rewind.platform.mounts._MOUNT_TABLE", table)
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path))
    expected = [(mount.mountpoint, mount.fstype) for mount in psutil.disk_partitions(all=True)]
    assert _list_mounts() == expected == [("/", "overlay"), ("/my data\tx", "nfs4")]
