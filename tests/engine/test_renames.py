"""Ownership follows a file through renames."""

from contextlib import closing
from dataclasses import replace

import pytest

from jupyter_rewind import ConflictError, Rewind
from jupyter_rewind.api.requests import RestoreRequest
from jupyter_rewind.diagnostics.history import ConflictCode
from jupyter_rewind.diagnostics.renames import RenameCode
from jupyter_rewind.engine.backends import OpenNotebook
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.offline_backends import OfflineTabs, create_offline_backends
from jupyter_rewind.history.edit_log import EditLog
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.merge.changes import ChangeAction
from tests.support.notebooks import (
    read_directory,
    read_notebook,
    read_sources,
    set_source,
    write_notebook,
)
from tests.support.shell import format_lines, read_texts, run_shell, run_turn


@pytest.mark.parametrize(
    "command",
    [
        "mv work/notes.md work/moved.md",
        "mkdir -p docs/deep; mv work/notes.md docs/deep",
        "mv work archive",
        "mkdir old; mv work old; echo agent >> old/work/notes.md",
        "mv work/notes.md moved.txt; echo agent >> moved.txt; rm -r work",
    ],
)
@pytest.mark.parametrize("text", ["mine\n", "one\ntwo\nthree\n"])
def test_user_file_that_a_turn_moved_returns_to_its_path(root, rewind, command, text):
    run_shell(root, "mkdir -m 750 work; echo data > work/data.csv")
    first_seq = run_turn(rewind, root, "true")
    (root / "work/notes.md").write_text(text)
    before = read_directory(root)
    run_turn(rewind, root, command)
    after = read_directory(root)
    rewind.restore(first_seq)
    assert read_directory(root) == before
    rewind.undo()
    assert read_directory(root) == after


def test_user_edit_moves_back_through_a_chain_of_renames(root, rewind):
    (root / "a").write_text(format_lines())
    seq = run_turn(rewind, root, "mv a b; sed -i s/line1$/agent/ b")
    run_turn(rewind, root, "mkdir d; mv b d/c")
    run_shell(root, "sed -i s/line8/user/ d/c")
    result = rewind.restore(seq)
    assert read_texts(root) == {"a": format_lines(line8="user")}
    assert set(read_directory(root)) == {"a"}
    moves = [(c.old, c.new) for c in result.changes if c.action == ChangeAction.MOVED]
    assert moves == [("d/c", "a")]


@pytest.mark.parametrize(
    ("command", "edited_path"), [("mv a t; mv b a; mv t b", "b"), ("mv b c; mv a b", "b")]
)
def test_swap_or_shift_in_one_step_is_taken_back(root, rewind, command, edited_path):
    run_shell(root, "echo first > a; echo second > b")
    seq = run_turn(rewind, root, command)
    run_shell(root, f"echo user >> {edited_path}")
    rewind.restore(seq)
    assert read_texts(root) == {"a": "first\nuser\n", "b": "second\n"}


def test_user_swap_stays_and_the_edit_is_found(root, rewind):
    run_shell(root, "echo first > a; echo second > b")
    seq = run_turn(rewind, root, "echo agent >> a")
    run_shell(root, "mv a t; mv b a; mv t b")
    rewind.restore(seq)
    assert read_texts(root) == {"a": "second\n", "b": "first\n"}


def test_copy_before_an_edit_is_no_rename(root, rewind):
    (root / "a").write_text("first\n")
    seq = run_turn(rewind, root, "echo agent >> a")
    run_shell(root, "cp a backup; sed -i '1i user' a")
    rewind.restore(seq)
    assert read_texts(root) == {"a": "user\nfirst\n", "backup": "first\nagent\n"}


def test_rename_by_another_thread_stays(root, rewind):
    run_shell(root, "mkdir d; echo old > d/a; echo deleted > d/b; echo kept > d/c")
    seq = run_turn(rewind, root, "echo new > d/a; rm d/b; mv d/c d/moved")
    with Rewind(root, "other") as other:
        run_turn(other, root, "mv d e")
    rewind.restore(seq)
    assert read_texts(root) == {"e/a": "old\n", "e/b": "deleted\n", "e/c": "kept\n"}


def test_last_name_that_the_user_gave_a_directory_stays(root, rewind):
    run_shell(root, "mkdir d; echo old > d/a; echo other > d/b")
    seq = run_turn(rewind, root, "mv d e; echo new > e/a")
    run_shell(root, "mv e f")
    rewind.restore(seq)
    assert set(read_directory(root)) == {"f", "f/a", "f/b"}
    assert (root / "f/a").read_text() == "old\n"


def test_created_file_that_another_thread_moved_is_a_conflict(root, rewind):
    seq = run_turn(rewind, root, "echo agent > a")
    with Rewind(root, "other") as other:
        run_turn(other, root, "mv a b")
    (conflict,) = rewind.restore(seq, dry_run=True).conflicts
    assert conflict.path == "b"
    assert conflict.conflict_diagnostic == ConflictCode.CHANGED_BY_THREAD(thread="other")


@pytest.mark.parametrize(
    ("conflicts", "expected"),
    [
        ("keep-mine", {"moved": "first\nuser\n", "notes": "second\n"}),
        ("overwrite", {"notes": "first\nuser\n"}),
    ],
)
def test_move_is_a_conflict_if_its_old_path_is_taken(root, rewind, conflicts, expected):
    (root / "notes").write_text("first\n")
    seq = run_turn(rewind, root, "mv notes moved; sed -i '1i agent' moved")
    run_shell(root, "echo user >> moved; echo second > notes")
    before = read_texts(root)
    with pytest.raises(ConflictError) as raised:
        rewind.restore(seq)
    (conflict,) = raised.value.conflicts
    assert conflict.conflict_diagnostic == RenameCode.ORIGIN_TAKEN(origin="notes")
    rewind.restore(seq, conflicts=conflicts)
    assert read_texts(root) == expected
    rewind.undo()
    assert read_texts(root) == before


def test_user_file_that_a_turn_moved_over_another_is_not_lost(root, rewind):
    (root / "README").write_text("readme\n")
    seq = run_turn(rewind, root, "true")
    (root / "notes").write_text("mine\n")
    run_turn(rewind, root, "mv notes README")
    rewind.restore(seq)
    assert read_texts(root) == {"README": "readme\n", "notes": "mine\n"}


def test_notebook_moves_back_with_the_user_cell(root, rewind):
    write_notebook(root / "a.ipynb", ["one", "two", "three"])
    with rewind.turn("Move and edit") as turn:
        (root / "a.ipynb").rename(root / "b.ipynb")
        set_source(root / "b.ipynb", 0, "agent")
    set_source(root / "b.ipynb", 2, "user")
    rewind.restore(turn.seq)
    assert set(read_directory(root)) == {"a.ipynb"}
    assert read_sources(root / "a.ipynb") == ["one", "two", "user"]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("a", {"a": "old\nuser\n", "c": "c\n"}),
        ("b", {"a": "old\nuser\n", "c": "c\n"}),
        ("c", {"b": "old\nuser\n"}),
    ],
)
def test_only_selects_a_moved_file_by_either_path(root, rewind, selector, expected):
    (root / "a").write_text("old\n")
    seq = run_turn(rewind, root, "mv a b; echo c > c")
    run_shell(root, "echo user >> b")
    rewind.restore(seq, only=selector)
    assert read_texts(root) == expected


def test_file_in_use_is_not_moved(root, rewind):
    (root / "a").write_text("old\n")
    seq = run_turn(rewind, root, "mv a b")
    with open(root / "b", "a", buffering=1) as file:
        file.write("user\n")
        assert [item.path for item in rewind.restore(seq).skipped] == ["b"]
    assert read_texts(root) == {"b": "old\nuser\n"}


def test_revert_follows_later_renames_and_takes_back_its_own(root, rewind):
    (root / "a").write_text(format_lines())
    (root / "x").write_text("x\n")
    seq = run_turn(rewind, root, "sed -i s/line1$/first/ a; mv x y")
    run_turn(rewind, root, "mv a b; sed -i s/line8/second/ b; echo second >> y")
    after = read_texts(root)
    rewind.revert(seq)
    assert read_texts(root) == {"b": format_lines(line8="second"), "x": "x\nsecond\n"}
    rewind.undo()
    assert read_texts(root) == after


def test_cherry_pick_follows_renames_and_repeats_its_own(root, rewind):
    (root / "a").write_text(format_lines())
    (root / "x").write_text("x\n")
    seq = run_turn(rewind, root, "sed -i s/line1/picked/ a; mv x y")
    rewind.restore(seq)
    run_shell(root, "mv a b; echo user >> x")
    rewind.cherry_pick(seq)
    assert read_texts(root) == {"b": format_lines(line1="picked"), "y": "x\nuser\n"}


def test_undo_follows_renames_and_edits_after_the_restore(root, rewind):
    run_shell(root, "echo old > a; echo x > x")
    rewind.restore(run_turn(rewind, root, "echo new > a; mv x y"))
    run_shell(root, "mv a b; echo user >> x")
    rewind.undo()
    assert read_texts(root) == {"b": "new\n", "y": "x\nuser\n"}


def test_dry_run_after_many_renames_stores_nothing(root, rewind):
    for number in range(300):
        (root / f"{number}.txt").write_text(f"{number}\n")
    seqs = [run_turn(rewind, root, f"echo agent >> {number}.txt") for number in range(3)]
    for path in list(root.iterdir()):
        path.rename(path.with_suffix(".md"))
    rewind.save()
    store = rewind._connection._engine.store
    added_bytes = store.added_bytes
    changes = rewind.restore(seqs[0], dry_run=True).changes
    assert [change.path for change in changes] == ["0.md", "1.md", "2.md"]
    assert store.added_bytes == added_bytes


def test_list_path_names_follows_every_author(root, rewind):
    run_shell(root, "mkdir d; seq 9 > d/a")
    run_turn(rewind, root, "mv d/a d/b; echo 10 >> d/b")
    run_shell(root, "mv d e")
    rewind.save()
    workspace = rewind._connection._engine
    snapshots = list(workspace.records.snapshots.get_all().values())
    timeline = Timeline(workspace.objects, snapshots, snapshots[0])
    assert timeline.list_path_names("e/b") == ["d/a", "d/b", "e/b"]


class UnsavedTab(OfflineTabs):
    """A tab on `b.ipynb`, once `notebook` is set, which has typed text."""

    notebook = None

    def read_notebooks(self, *, at_send=False):
        return {"b.ipynb": self.notebook} if self.notebook else {}, EditLog()

    def close_notebook(self, path):
        self.notebook = None


@pytest.mark.parametrize("agent_source", ["one", "agent"])
def test_notebook_moves_back_with_its_unsaved_text(root, rewind, agent_source):
    write_notebook(root / "a.ipynb", ["one", "two", "three"])
    with rewind.turn("Move") as turn:
        file = (root / "a.ipynb").rename(root / "b.ipynb")
        set_source(file, 0, agent_source)
    tab, typed = UnsavedTab(), read_notebook(file)
    typed["cells"][2]["source"] = "unsaved"
    tab.notebook = OpenNotebook(typed, file.read_bytes())
    with closing(Engine.open(root, replace(create_offline_backends(root), tabs=tab))) as engine:
        engine.run(RestoreRequest(turn.seq))
    assert (set(read_directory(root)), tab.notebook) == ({"a.ipynb"}, None)
    assert read_sources(root / "a.ipynb") == ["one", "two", "unsaved"]
