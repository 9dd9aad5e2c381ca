"""File systems that ignore case or Unicode normalization: real ones if possible, else emulated."""

import os
import unicodedata

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.diagnostics.spellings import SpellingCode
from jupyter_rewind.platform import IS_LINUX
from jupyter_rewind.worktree.displaced import DisplacedFiles
from tests.support.name_folding import NameFolding, are_names_equivalent
from tests.support.notebooks import read_sources, write_notebook
from tests.support.settings import write_settings
from tests.support.shell import format_lines, read_texts

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "données") for form in ("NFC", "NFD"))
LARGE_TEXT = "x" * 20_000


@pytest.fixture(params=["watch", "scan"] if IS_LINUX else ["scan"])
def rewind(request, root):
    """`LARGE_TEXT` is not stored, so a restore has to move its file."""
    write_settings(max_file_bytes=len(LARGE_TEXT) - 1, network=request.param == "scan")
    with Rewind(root, "agent") as opened:
        yield opened


@pytest.fixture(params=[("data", "Data"), (COMPOSED, DECOMPOSED)], ids=["case", "normalization"])
def names(request, root, monkeypatch):
    """Two spellings of one name."""
    if not are_names_equivalent(root, *request.param):
        NameFolding(root).install(monkeypatch)
    assert are_names_equivalent(root, *request.param)
    return request.param


def rename_spelling(old, new):
    old.rename(old.with_name("temporary")).rename(new)
    assert new.name in os.listdir(new.parent)


def restore_and_undo(root, rewind, seq, before):
    """Check that a restore gives the texts `before`, and `undo` the current ones."""
    after = read_texts(root)
    assert after != before
    result = rewind.restore(seq)
    assert (read_texts(root), result.skipped) == (before, ())
    result = rewind.undo()
    assert (read_texts(root), result.skipped) == (after, ())


@pytest.mark.parametrize(
    ("text", "new_text"),
    [("a", None), (format_lines(), format_lines(line1="b")), ("a", "b"), (LARGE_TEXT, None)],
    ids=["renamed", "edited", "replaced", "not stored"],
)
def test_a_file_gets_its_spelling_back(root, names, rewind, text, new_text):
    old, new = (root / f"{name}.csv" for name in names)
    old.write_text(text)
    with rewind.turn("Rename") as turn:
        rename_spelling(old, new)
        if new_text:
            new.write_text(new_text)
    restore_and_undo(root, rewind, turn.seq, {old.name: text})


def test_a_directory_gets_its_spelling_back(root, names, rewind):
    old, new = (root / name for name in names)
    (old / "inner").mkdir(parents=True)
    for path, text in {"a": "a", "inner/b": "b", "inner/large": LARGE_TEXT}.items():
        (old / path).write_text(text)
    before = read_texts(root)
    with rewind.turn("Rename") as turn:
        rename_spelling(old, new)
        (new / "added").mkdir()
        (new / "added/c").write_text("c")
    restore_and_undo(root, rewind, turn.seq, before)


def test_an_empty_directory_gets_its_spelling_back(root, names, rewind):
    old, new = (root / name for name in names)
    old.mkdir()
    with rewind.turn("Rename") as turn:
        rename_spelling(old, new)
    rewind.restore(turn.seq)
    assert os.listdir(root) == [old.name]


def test_a_restore_that_dies_between_the_two_renames_is_finished(root, names, rewind, monkeypatch):
    def die(*_):
        raise SystemExit

    old, new = (root / name for name in names)
    old.mkdir()
    (old / "large").write_text(LARGE_TEXT)
    with rewind.turn("Rename") as turn:
        rename_spelling(old, new)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(DisplacedFiles, "finish_respelling", die)
        rewind.restore(turn.seq)
    assert not old.exists()
    rewind.save()
    assert read_texts(root) == {f"{old.name}/large": LARGE_TEXT}


def test_edits_of_the_user_follow_the_spelling(root, names, rewind):
    old, new = (root / name for name in names)
    old.mkdir()
    write_notebook(old / "n.ipynb", ["a"])
    with rewind.turn("Rename") as turn:
        rename_spelling(old, new)
    write_notebook(new / "n.ipynb", ["a", "mine"])
    (new / "notes").write_text("mine")
    assert rewind.restore(turn.seq).skipped == ()
    assert set(read_texts(root)) == {f"{old.name}/n.ipynb", f"{old.name}/notes"}
    assert read_sources(old / "n.ipynb") == ["a", "mine"]


def test_a_file_of_the_user_under_the_other_spelling_is_kept(root, names, rewind):
    old, new = (root / name for name in names)
    old.write_text("old")
    with rewind.turn("Delete") as turn:
        old.unlink()
    new.write_text("mine")
    (skipped,) = rewind.restore(turn.seq).skipped
    assert (skipped.path, skipped.diagnostic.code) == (old.name, SpellingCode.NAME_COLLISION.id)
    assert read_texts(root) == {new.name: "mine"}


def test_both_spellings_stay_apart_where_the_file_system_distinguishes_them(root, rewind):
    if are_names_equivalent(root, "data", "Data"):
        pytest.skip("the file system ignores case")
    for name in ("data", "Data"):
        (root / name).mkdir()
        (root / name / "file").write_text(name)
    before = read_texts(root)
    with rewind.turn("Rename") as turn:
        (root / "data").rename(root / "DATA")
    restore_and_undo(root, rewind, turn.seq, before)


def test_a_file_system_that_decomposes_names_restores_them(root, rewind, monkeypatch):
    NameFolding(root, decomposes=True).install(monkeypatch)
    (root / COMPOSED).write_text("old")
    with rewind.turn("Delete") as turn:
        (root / COMPOSED).unlink()
    restore_and_undo(root, rewind, turn.seq, {DECOMPOSED: "old"})


@pytest.mark.parametrize("selector", [COMPOSED, f"{COMPOSED}/*.csv"], ids=["path", "glob"])
def test_a_typed_name_selects_its_decomposed_form(root, rewind, selector):
    (root / DECOMPOSED).mkdir()
    with rewind.turn("Write") as turn:
        (root / DECOMPOSED / "a.csv").write_text("a")
        (root / "other").write_text("b")
    rewind.restore(turn.seq, only=[selector])
    assert read_texts(root) == {"other": "b"}
