"""`show`, `cat`, `blame` and search, on files and notebooks."""

import os
import random
import subprocess
import sys

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.api.inspection import CatRequest, Origin
from jupyter_rewind.api.requests import ForgetRequest
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.history import HistoryCode, SkipCode
from jupyter_rewind.diagnostics.inspection import BlameCode, ContentCode, ShowCode, VariableCode
from jupyter_rewind.engine.inspection import contents
from jupyter_rewind.errors import UsageError
from tests.support import notebooks
from tests.support.diagnostics import raises_code


def write_in_turn(rewind, path, text, prompt="Edit"):
    with rewind.turn(prompt) as turn:
        path.write_text(text)
    return turn.seq


def list_authors(rewind, *target):
    return [(line.text, line.seq or line.origin) for line in rewind.blame(*target)]


def list_matches(rewind, text):
    return {c.seq: (c.match.field, c.match.excerpt) for c in rewind.checkpoints(text)}


def test_show_has_the_prompt_reply_commands_and_changes(rewind, root):
    notebooks.write_notebook(root / "n.ipynb", ["a", "b"])
    with rewind.turn("Tidy up\nand report") as turn:
        notebooks.set_output(root / "n.ipynb", 1, "42")
        turn.step("shell", "make report", outside=True)
        (root / "report.txt").write_text("done")
        step = turn.step("write", "report.txt")
        turn.reply("Tidied.")
    write_in_turn(rewind, root / "report.txt", "later")
    details = rewind.show("last~1")
    assert (details.seq, details.prompt) == (turn.seq, "Tidy up\nand report")
    assert (details.reply, details.changed) == ("Tidied.", "1 cell, 1 file")
    assert ["make report" in command for command in details.commands] == [True]
    assert [(c.key, c.new) for c in details.changes] == [("n.ipynb:b", "b"), ("report.txt", "done")]
    assert not details.notes
    assert [change.key for change in rewind.show(step.seq).changes] == ["report.txt"]


def test_show_finds_the_reply_of_an_abandoned_or_summarized_turn(rewind):
    seqs = []
    for name in ("first", "second", "third"):
        with rewind.turn(name) as turn:
            rewind.save()
            turn.reply(f"{name} reply")
        seqs.append(turn.seq)
    rewind.restore(seqs[2])
    rewind.summarize(seqs[0], "from", text="A summary")
    assert [rewind.show(seq).reply for seq in seqs] == [
        "first reply",
        "second reply",
        "third reply",
    ]


def test_show_of_a_running_turn_or_a_manual_checkpoint_says_so(rewind, root):
    saved = rewind.save("baseline")
    assert rewind.show(saved.seq).diagnostics == (ShowCode.NOT_A_TURN(seq=saved.seq),)
    with rewind.turn("Work") as turn:
        (root / "a.txt").write_text("partial")
        details = rewind.show(turn.seq)
    assert details.running
    assert details.diagnostics == (ShowCode.STILL_RUNNING(),)
    assert [change.new for change in details.changes] == ["partial"]


def test_show_leaves_out_what_another_thread_changed_meanwhile(rewind, root):
    with Rewind(root, thread="other") as other, rewind.turn("Mine") as mine:
        (root / "mine.txt").write_text("mine")
        with other.turn("Theirs") as theirs:
            (root / "theirs.txt").write_text("theirs")
            theirs.step("write", "theirs.txt")
            (root / "unclear.txt").write_text("unclear")
    details = rewind.show(mine.seq)
    assert [change.key for change in details.changes] == ["mine.txt", "unclear.txt"]
    assert details.diagnostics == (
        ShowCode.CHANGED_BY_OTHERS(names="theirs.txt"),
        ShowCode.CHANGED_BY_BOTH(names="unclear.txt"),
    )


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbfa;b\r\n1;2", bytes(range(256))])
def test_read_bytes_returns_the_exact_bytes_from_before_the_turn(rewind, root, data):
    (root / "a:b.csv").write_bytes(data)
    seq = write_in_turn(rewind, root / "a:b.csv", "new")
    assert rewind.read_bytes(seq, "a:b.csv") == rewind.read_bytes("last", root / "a:b.csv") == data


def test_a_large_file_is_read_in_bounded_pages(rewind, root, monkeypatch):
    monkeypatch.setattr(contents, "PAGE_BYTES", 100_000)
    (root / "large.bin").write_bytes(data := random.Random(0).randbytes(1 << 20))
    seq = write_in_turn(rewind, root / "large.bin", "")
    page = rewind._run(CatRequest(seq, "large.bin"))
    assert len(page.data) < page.size / 2 == len(data) / 2
    assert rewind.read_bytes(seq, "large.bin") == data
    for cursor in (-1, 10**6, 1 << 63):
        with raises_code(ContentCode.CURSOR_INVALID, UsageError):
            rewind._run(CatRequest(seq, "large.bin", cursor))


def test_cat_streams_the_exact_bytes_of_several_pages_to_a_pipe(rewind, root):
    data = random.Random(0).randbytes(contents.PAGE_BYTES + (2 << 20))
    (root / "large.bin").write_bytes(data)
    write_in_turn(rewind, root / "large.bin", "")
    command = [sys.executable, "-m", "jupyter_rewind.client.cli", "cat", "last", "large.bin"]
    assert subprocess.check_output(command, cwd=root) == data


def test_read_bytes_selects_a_cell_and_follows_links_and_later_renames(rewind, root):
    (root / "data").mkdir()
    (root / "data/old.txt").write_text("stored text")
    (root / "data/link").symlink_to("../shortcut/old.txt")
    (root / "shortcut").symlink_to("data")
    notebooks.write_notebook(root / "n.ipynb", ["a", notebooks.create_cell("x = 1\ny", "b")])
    with rewind.turn("Rename") as turn:
        (root / "data/old.txt").rename(root / "data/new.txt")
    with Rewind(root / "data") as nested:
        for path in ("old.txt", "new.txt", "link"):
            assert nested.read_bytes(turn.seq, path) == b"stored text"
        assert nested.read_bytes(turn.seq, "../n.ipynb:2") == b"x = 1\ny"
    assert rewind.read_bytes(turn.seq, "n.ipynb:a") == b"a"
    assert rewind.read_bytes(turn.seq, "n.ipynb") == (root / "n.ipynb").read_bytes()


@pytest.mark.parametrize(
    ("path", "code"),
    [
        (".env", SkipCode.CREDENTIAL),
        ("env-link", SkipCode.CREDENTIAL),
        ("ignored/a.txt", SkipCode.IGNORED),
        ("outside-link", ContentCode.PATH_NOT_STORED),
        ("../outside.txt", EngineCode.PATH_OUTSIDE_WORKSPACE),
        ("loop", ContentCode.LINK_LOOP),
        ("created.txt", ContentCode.PATH_NOT_FOUND),
        (".", ContentCode.IS_DIRECTORY),
        ("n.ipynb:9", HistoryCode.CELL_NOT_FOUND),
        ("broken.ipynb:1", ContentCode.NOT_A_NOTEBOOK),
    ],
)
def test_read_bytes_refuses_what_is_not_stored(rewind, root, path, code):
    (root / "ignored").mkdir()
    for name in (".env", "ignored/a.txt", "../outside.txt", "broken.ipynb"):
        (root / name).write_text("TOKEN=dummy")
    (root / ".rewindignore").write_text("ignored/")
    for name, target in {
        "env-link": ".env",
        "outside-link": "../outside.txt",
        "loop": "loop",
    }.items():
        os.symlink(target, root / name)
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    seq = write_in_turn(rewind, root / "created.txt", "new")
    with raises_code(code):
        rewind.read_bytes(seq, path)


def test_blame_names_the_turn_the_user_and_what_precedes_history(rewind, root):
    (file := root / "a.py").write_bytes(b"\xef\xbb\xbfold\r\nkept\r\n")
    with rewind.turn("Add a line\nplease") as turn:
        file.write_bytes(b"\xef\xbb\xbfold\r\nagent\r\nkept\r\n")
    file.write_bytes(file.read_bytes() + b"user")
    lines = rewind.blame("a.py")
    assert [(line.text, line.seq, line.prompt, line.origin) for line in lines] == [
        ("old", None, None, Origin.INITIAL),
        ("agent", turn.seq, "Add a line", Origin.TURN),
        ("kept", None, None, Origin.INITIAL),
        ("user", None, None, Origin.USER),
    ]


def test_blame_follows_renames_restores_and_undo(rewind, root):
    first = write_in_turn(rewind, root / "a.py", "one\ntwo\nthree\n")
    (root / "a.py").rename(root / "b.py")
    second = write_in_turn(rewind, root / "b.py", "one\n2\nthree\n")
    with rewind.turn("Move") as move:
        (root / "b.py").rename(root / "c.py")
    edited = [("one", first), ("2", second), ("three", first)]
    assert list_authors(rewind, "c.py") == edited
    rewind.restore(move.seq)
    assert list_authors(rewind, "b.py") == edited
    rewind.restore(second)
    assert list_authors(rewind, "b.py") == [("one", first), ("two", first), ("three", first)]
    rewind.undo()
    assert list_authors(rewind, "b.py") == edited


@pytest.mark.parametrize("minor", [4, 5])
def test_blame_follows_a_cell_that_moved_in_a_renamed_notebook(rewind, root, minor):
    notebooks.write_notebook(path := root / "n.ipynb", ["import_it", "total"], minor)
    with rewind.turn("Extend") as turn:
        notebooks.set_source(path, 1, "total\nagent")
    notebooks.update_cells(path, list.reverse)
    rewind.save()
    path.rename(root / "m.ipynb")
    expected = [("total", Origin.INITIAL), ("agent", turn.seq)]
    assert list_authors(rewind, "m.ipynb", 1) == list_authors(rewind, "m.ipynb:1") == expected
    assert [(line.cell_number, line.line_number) for line in rewind.blame("m.ipynb")] == [
        (1, 1),
        (1, 2),
        (2, 1),
    ]


def test_blame_keeps_authors_through_a_revert_and_names_a_cherry_picked_turn(rewind, root):
    first = write_in_turn(rewind, root / "a.py", "one\ntwo\nthree\nfour\n")
    second = write_in_turn(rewind, root / "a.py", "1\ntwo\nthree\nfour\n")
    third = write_in_turn(rewind, root / "a.py", "1\ntwo\nthree\n4\n")
    rewind.revert(second)
    assert [line.seq for line in rewind.blame("a.py")] == [first, first, first, third]
    rewind.restore(second)
    rewind.cherry_pick(third)
    assert list_authors(rewind, "a.py")[::3] == [("one", first), ("4", third)]


def test_blame_of_a_forgotten_turn_names_no_prompt(rewind, root):
    seq = write_in_turn(rewind, root / "a.txt", "line", "A private prompt")
    write_in_turn(rewind, root / "b.txt", "other")
    rewind._run(ForgetRequest(seq))
    assert [(line.seq, line.prompt) for line in rewind.blame("a.txt")] == [(None, None)]


def test_blame_refuses_what_has_no_lines(rewind, root):
    (root / "image.png").write_bytes(b"\x89PNG\0\0")
    (root / ".env").write_text("TOKEN=dummy")
    with raises_code(BlameCode.NO_HISTORY):
        rewind.blame("image.png")
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    rewind.save()
    codes = {
        "n.ipynb:b": BlameCode.UNIT_NOT_FOUND,
        "image.png": BlameCode.NOT_TEXT,
        ".env": SkipCode.CREDENTIAL,
        "absent.py": BlameCode.TARGET_NOT_FOUND,
        "df": BlameCode.TARGET_NOT_FOUND,
    }
    for target, code in codes.items():
        with raises_code(code):
            rewind.blame(target)


def test_trace_and_load_say_that_no_variables_were_captured(rewind, root):
    with raises_code(VariableCode.NO_TURNS):
        rewind.trace("x")
    seq = write_in_turn(rewind, root / "a.txt", "")
    with raises_code(VariableCode.NO_VARIABLES):
        rewind.trace("x")
    with raises_code(VariableCode.NOT_FOUND):
        rewind.load_variable(seq, "x")
    with raises_code(VariableCode.NOT_CAPTURED):
        rewind.load_variable(seq, "x", "n.ipynb")


@pytest.mark.parametrize("expression", ["", "x = 1", "x\0", "(" * 5000, "-" * 9000 + "1", "\ud800"])
def test_trace_refuses_what_is_not_an_expression(rewind, expression):
    with raises_code(VariableCode.EXPRESSION_INVALID, UsageError):
        rewind.trace(expression)


def test_search_finds_replies_and_the_outputs_that_a_turn_produced(rewind, root):
    notebooks.write_notebook(path := root / "n.ipynb", ["a", "b"])
    with rewind.turn("Train") as train:
        notebooks.set_output(path, 0, "epoch 1\n\x1b[1mAccuracy\x1b[0m: 0.93\n")
        train.reply("The model overfits.")
    with rewind.turn("Plot") as plot:
        image = {"output_type": "display_data", "metadata": {}, "data": {"image/png": "zebra"}}
        error = {"output_type": "error", "ename": "KeyError", "evalue": "'fare'", "traceback": []}
        notebooks.update_cells(path, lambda cells: cells[1].update(outputs=[image, error]))
    with rewind.turn("Clear"):
        notebooks.write_notebook(path, ["a", "b"])
    assert list_matches(rewind, "ACCURACY: 0") == {train.seq: ("output", "Accuracy: 0.93")}
    assert list_matches(rewind, "overfit") == {train.seq: ("reply", "The model overfits.")}
    assert list_matches(rewind, "keyerror") == {plot.seq: ("output", "KeyError: 'fare'")}
    assert list_matches(rewind, "zebra") == {}
    rewind._run(ForgetRequest(path="n.ipynb"))
    assert list_matches(rewind, "accuracy") == {}
    rewind._run(ForgetRequest(train.seq))
    assert list_matches(rewind, "overfit") == {}
