"""Telling a file from an earlier one with its inode number, on Windows."""

from types import SimpleNamespace

import pytest

from jupyter_rewind.platform import files


@pytest.mark.parametrize(("file_id", "is_same"), [(3 << 48 | 77, True), (77, False)])
def test_the_creation_time_counts_only_for_an_id_with_no_reuse_count(monkeypatch, file_id, is_same):
    monkeypatch.setattr(files, "IS_WINDOWS", True)
    monkeypatch.setattr(files, "IS_LINUX", False)
    statuses = [SimpleNamespace(st_ino=file_id, st_birthtime=t, st_ctime=t) for t in (1, 2)]
    first, second = (files.read_generation("file", status) for status in statuses)
    assert first and (first == second) is is_same
