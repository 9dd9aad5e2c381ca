import mmap
import os
import sys

import pytest

from jupyter_rewind import Rewind
from tests.support.notebooks import read_directory
from tests.support.settings import write_settings


@pytest.fixture(params=["inotify", "scan"])
def rewind(request, root):
    if request.param == "inotify" and sys.platform != "linux":
        pytest.skip("only Linux has inotify")
    write_settings(network=request.param == "scan")
    with Rewind(root, "agent") as opened:
        assert opened.status().watching == (request.param == "inotify")
        yield opened


def find_changed_paths(rewind, baseline):
    """Return the paths that a new checkpoint finds changed, without forcing a full scan."""
    return {change.path for change in rewind.diff(baseline.seq, rewind.save().seq).changes}


def test_a_write_with_the_same_size_and_mtime_is_detected(root, rewind):
    (root / "a").write_text("old")
    status, baseline = (root / "a").stat(), rewind.save()
    (root / "a").write_text("new")
    os.utime(root / "a", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert find_changed_paths(rewind, baseline) == {"a"}


def test_writes_through_a_memory_map_are_detected(root, rewind):
    (root / "array").write_bytes(bytes(8192))
    baseline = rewind.save()
    with open(root / "array", "r+b") as file:
        mapped = mmap.mmap(file.fileno(), 0)
    for value in (1, 2, 3):
        mapped[0] = value
        assert find_changed_paths(rewind, baseline) == {"array"}
        baseline = rewind.save()
    mapped.close()


@pytest.mark.parametrize("linked_first", [True, False])
def test_a_write_through_another_hard_link_is_detected(root, rewind, tmp_path, linked_first):
    (root / "a").write_text("old")
    other = tmp_path / "outside" if linked_first else root / "b"
    if linked_first:
        os.link(root / "a", other)
    baseline = rewind.save()
    if not linked_first:
        os.link(root / "a", other)
    other.write_text("new")
    assert "a" in find_changed_paths(rewind, baseline)


def test_twenty_thousand_new_files_are_detected(root, rewind):
    baseline = rewind.save()
    for index in range(20_000):
        (root / f"{index}").write_bytes(b"")
    assert len(find_changed_paths(rewind, baseline)) == 20_000


def test_directories_that_swap_names_stay_watched(root, rewind):
    for name in "ab":
        (root / name / "in").mkdir(parents=True)
        (root / name / "in/file").write_text(name)
    rewind.save()
    for old, new in ("at", "ba", "tb"):
        (root / old).rename(root / new)
    baseline, before = rewind.save(), read_directory(root)
    for name in "ab":
        (root / name / "in/file").write_text("edited")
    assert find_changed_paths(rewind, baseline) == {"a/in/file", "b/in/file"}
    rewind.restore(baseline.seq)
    assert read_directory(root) == before


def test_a_directory_is_skipped_once_it_has_an_environment_marker(root, rewind):
    (root / "env/lib").mkdir(parents=True)
    rewind.save()
    (root / "env/pyvenv.cfg").write_text("")
    for _ in range(2):
        baseline = rewind.save()
        (root / "env/lib/package.py").write_text(str(baseline.seq))
        assert find_changed_paths(rewind, baseline) == set()
        rewind.restore(baseline.seq)
    assert [item.path for item in rewind.status().skipped] == ["env"]


def test_a_directory_that_replaces_the_root_is_watched(root, rewind):
    baseline = rewind.save()
    root.rmdir()
    root.mkdir()
    (root / "new").write_text("x")
    assert find_changed_paths(rewind, baseline) == {"new"}
