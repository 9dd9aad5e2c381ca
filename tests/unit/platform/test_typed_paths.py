"""Windows's path rules are pure, so every system tests them."""

import shlex

import pytest

from jupyter_rewind.engine.threads import normalize_path
from jupyter_rewind.errors import UsageError
from jupyter_rewind.merge.selectors import Selector
from jupyter_rewind.platform import paths


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    monkeypatch.setattr(paths, "IS_WINDOWS", True)


@pytest.mark.parametrize(
    "path", [r"data\raw.csv", r".\data\raw.csv", r"C:\work\data\raw.csv", "c:/WORK/data/raw.csv"]
)
def test_a_windows_path_names_a_workspace_path(path):
    assert normalize_path(paths.join_typed_path("", path), r"C:\work") == "data/raw.csv"
    assert Selector(paths.make_relative(path, r"C:\work"), "").matches_path("data/raw.csv")


@pytest.mark.parametrize(
    "path", [r"a\..\..\b", r"C:\other", r"D:\work\a", "D:a", r"\\host\share\a"]
)
@pytest.mark.parametrize("root", [None, r"C:\work"])
def test_a_windows_path_outside_the_workspace_is_refused(path, root):
    with pytest.raises(UsageError):
        normalize_path(path, root)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (r"--only data\raw.csv", ["--only", r"data\raw.csv"]),
        (r'"my data\raw.csv" "data\"', [r"my data\raw.csv", "data\\"]),
        (r"'my data\raw.csv' \\host\share", [r"my data\raw.csv", r"\\host\share"]),
        (r"it\'s data\raw.csv", ["it's", r"data\raw.csv"]),
    ],
)
def test_a_typed_line_keeps_its_backslashes(line, expected):
    assert shlex.split(paths.escape_separators(line)) == expected


def test_a_backslash_is_part_of_a_name_on_other_systems(monkeypatch):
    monkeypatch.setattr(paths, "IS_WINDOWS", False)
    assert normalize_path(r"a\b") == paths.escape_separators(r"a\b") == r"a\b"
    assert not Selector(r"a\b", "").matches_path("a/b")
