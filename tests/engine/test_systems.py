"""Behavior that depends on the operating system or the mount."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.platform import writers
from jupyter_rewind.storage.content_store import ContentStore
from jupyter_rewind.worktree import reader
from jupyter_rewind.worktree.watcher import Watcher
from tests.support.settings import write_settings
from tests.support.shell import read_texts
from tests.support.systems import IS_WINDOWS, require_linux, skip_on_wine

requires_windows = pytest.mark.skipif(not IS_WINDOWS, reason="tests a feature of Windows")
HOLD_FILE = "import sys; file = open(*sys.argv[1:]); print(flush=True); sys.stdin.read()"
MOUNT_DURING_SESSION = """
import subprocess
from pathlib import Path
from jupyter_rewind import Rewind
with Rewind(".", "agent") as rewind:
    baseline = rewind.save()
    subprocess.run("mount -t tmpfs none mounted && touch mounted/a", shell=True, check=True)
    print(*(change.path for change in rewind.diff(baseline.seq, rewind.save().seq).changes))
"""


def restore_while_open(root, rewind, mode):
    """Return the codes of what a restore skips while another process has a changed file open."""
    (root / "a").write_text("old")
    with rewind.turn("Write") as turn:
        for name in "ab":
            (root / name).write_text("new")
    command = [sys.executable, "-c", HOLD_FILE, root / "a", mode]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        codes = [skipped.diagnostic.code for skipped in rewind.restore(turn.seq).skipped]
    assert read_texts(root) == {"a": "new" if codes else "old"}
    return codes


@pytest.mark.parametrize("mode", ["r", "a"])
def test_an_open_file_is_restored_unless_that_is_unsafe(root, rewind, mode):
    # Windows cannot rename a file that Python has open, even for reading.
    expected = [MergeCode.FILE_IN_USE.id] if mode == "a" or IS_WINDOWS else []
    assert restore_while_open(root, rewind, mode) == expected


@require_linux("emulates macOS's libproc with /proc")
@pytest.mark.parametrize(("mode", "expected"), [("r", []), ("a", [MergeCode.FILE_IN_USE.id])])
def test_macos_distinguishes_readers_from_writers(root, rewind, monkeypatch, mode, expected):
    def query_descriptor(pid, descriptor, flavor, words, size):
        try:
            flags = int(Path(f"/proc/{pid}/fdinfo/{descriptor}").read_text().split()[3], 8)
        except OSError:
            return 0
        words[0] = (flags & os.O_ACCMODE) + 1  # FREAD is 1, and FWRITE is 2.
        return size

    monkeypatch.setattr(writers, "IS_LINUX", False)
    monkeypatch.setattr(writers, "_load_descriptor_query", lambda: query_descriptor)
    assert restore_while_open(root, rewind, mode) == expected


@require_linux("only Linux watches files")
def test_a_network_mount_below_the_root_is_scanned(root, monkeypatch):
    """No event comes from the mount, as with writes by another machine."""
    (root / "data/remote/inner").mkdir(parents=True)
    (root / "data/remote/inner/edited").write_text("old")
    mounts = [("/", "ext4"), (str(root / "data/remote"), "beegfs")]
    monkeypatch.setattr("jupyter_rewind.platform.mounts._list_mounts", lambda: mounts)
    add_watch = Watcher.add_watch
    monkeypatch.setattr(
        Watcher,
        "add_watch",
        lambda self, path, location: "remote" in path or add_watch(self, path, location),
    )
    with Rewind(root, "agent") as rewind:
        baseline = rewind.save()
        assert rewind.status().watching
        (root / "data/remote/inner/edited").write_text("longer")
        (root / "data/remote/new").write_text("new")
        changes = rewind.diff(baseline.seq, rewind.save().seq).changes
    assert {change.path for change in changes} == {"data/remote/inner/edited", "data/remote/new"}


@require_linux("only Linux watches files")
def test_a_mount_that_appears_below_the_root_is_noticed(root):
    unshare = ["unshare", "--map-root-user", "--mount"]
    (root / "mounted").mkdir()
    if subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", root]).returncode:
        pytest.skip("a private mount namespace is not permitted")
    command = [*unshare, sys.executable, "-c", MOUNT_DURING_SESSION]
    assert "mounted/a" in subprocess.check_output(command, cwd=root, text=True).split()


@pytest.mark.parametrize("name", ["data.csv", "run.bat"])
def test_a_scan_reads_no_unchanged_file(root, rewind, monkeypatch, name):
    """On Windows, `stat` and `fstat` disagree on the ctime, and on the mode of a program."""
    # A file that was written within a clock tick of being read is not cached.
    monkeypatch.setattr(reader, "time", SimpleNamespace(time_ns=lambda: 1 << 62))
    (root / name).write_bytes(b"old")
    with (root / name).open("ab") as file:
        file.write(bytes(20_000))
    baseline = rewind.save()
    with monkeypatch.context() as patch:
        patch.setattr(ContentStore, "put_file", lambda *_, **__: pytest.fail("a file was read"))
        assert not rewind.restore(baseline.seq, dry_run=True).changes
    (root / name).write_bytes(b"new")
    assert rewind.restore(baseline.seq).skipped == ()
    assert (root / name).read_bytes() == b"old" + bytes(20_000)


def test_a_read_only_file_is_replaced_and_deleted(root, rewind):
    (root / "a").write_text("old")
    with rewind.turn("Write") as turn:
        for name in "ab":
            (root / name).write_text("new")
            (root / name).chmod(0o444)
    assert rewind.restore(turn.seq).skipped == ()
    assert read_texts(root) == {"a": "old"}


@requires_windows
@skip_on_wine("Wine cannot create junctions")
def test_a_junction_is_not_followed(root, rewind, tmp_path):
    import _winapi

    (tmp_path / "outside").mkdir()
    with rewind.turn("Link") as turn:
        _winapi.CreateJunction(str(tmp_path / "outside"), str(root / "junction"))
        (tmp_path / "outside/a").write_text("kept")
    assert [skipped.path for skipped in rewind.restore(turn.seq).skipped] == ["junction"]
    assert read_texts(tmp_path / "outside") == {"a": "kept"}


@requires_windows
def test_a_store_and_a_workspace_open_on_a_unc_path(root, tmp_path):
    share = Path(rf"\\localhost\{tmp_path.drive[0]}$", *tmp_path.parts[1:])
    if not share.exists():
        pytest.skip("the drive has no administrative share")
    write_settings(store_dir=str(share / "stores"))
    with Rewind(share / root.name, "agent") as rewind:
        with rewind.turn("Write") as turn:
            (root / "a").write_text("new")
        rewind.restore(turn.seq)
    assert (os.listdir(root), len(list(tmp_path.glob("stores/*/index.sqlite")))) == ([], 1)


@requires_windows
@pytest.mark.parametrize("is_absolute", [False, True])
def test_only_takes_a_path_with_backslashes(root, rewind, is_absolute):
    (root / "data").mkdir()
    with rewind.turn("Write") as turn:
        for name in ("raw.csv", "other.csv"):
            (root / "data" / name).write_text("new")
    rewind.restore(turn.seq, only=[str(root / "data/raw.csv") if is_absolute else r"data\raw.csv"])
    assert read_texts(root) == {"data/other.csv": "new"}
