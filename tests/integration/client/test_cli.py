import json
import random
import re
import subprocess
import sys

import pytest

from jupyter_rewind import __version__
from jupyter_rewind.client.cli import main
from jupyter_rewind.engine.capture.change_summary import MAX_PATH_COUNT
from tests.support import notebooks
from tests.support.interleaving import intercept_calls


@pytest.fixture
def run_main(root, monkeypatch, capsys):
    monkeypatch.chdir(root)

    def run_command(*arguments):
        code, captured = main([str(argument) for argument in arguments]), capsys.readouterr()
        return code, captured.out, captured.err

    return run_command


def test_installed_command_saves_lists_and_restores(root):
    def run_command(*arguments):
        command = [sys.executable, "-m", "jupyter", "rewind", *arguments, "--json"]
        return json.loads(subprocess.check_output(command, cwd=root))

    (root / "a").write_text("old")
    seq = run_command("save", "first", "try")["seq"]
    (root / "a").write_text("new")
    (listed,) = run_command("list")
    expected = {"seq": seq, "kind": "manual", "parent": None, "prompt": "first try", "active": True}
    assert listed.items() >= expected.items()
    assert {"time", "thread"} <= listed.keys()
    assert run_command(str(seq))["done"]
    assert (root / "a").read_text() == "old"


def test_diff_and_dry_run_show_lines_and_change_nothing(root, rewind, run_main):
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    with rewind.turn("Edit") as turn:
        notebooks.set_source(root / "n.ipynb", 0, "agent")
        (root / "new.txt").write_text("text")
    _, out, _ = run_main("diff", turn.seq)
    assert " ".join(out.split()) == (
        "1 cell, 1 file changed from checkpoint 1 to now. "
        "~ n.ipynb cell 1 source @@ -1 +1 @@ -a +agent + new.txt @@ -0,0 +1 @@ +text"
    )
    assert "-agent" in run_main(turn.seq, "--dry-run")[1]
    assert notebooks.read_sources(root / "n.ipynb") == ["agent"]


def test_paths_are_relative_to_the_working_directory(root, rewind, run_main, monkeypatch):
    (root / "sub").mkdir()
    with rewind.turn("Write") as turn:
        for name in ("sub/a", "a"):
            (root / name).write_text("x")
    monkeypatch.chdir(root / "sub")
    assert run_main(turn.seq, "--only", "a")[0] == 0
    assert [path.exists() for path in (root / "sub/a", root / "a")] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "code", "hint"),
    [
        (["99"], 1, "`jupyter rewind list`"),
        (["diff", "9" * 18], 1, "`jupyter rewind list`"),
        (["1", "--bogus"], 2, "`jupyter rewind restore --help`"),
        (["undo"], 1, "`jupyter rewind last`"),
        (["1", "--only", "nothing"], 1, "`jupyter rewind diff"),
        (["1"], 1, "--keep-mine"),
    ],
)
def test_invalid_command_prints_error_and_hint_and_changes_nothing(
    root, rewind, run_main, arguments, code, hint
):
    with rewind.turn("Write"):
        (root / "a").write_text("agent")
    (root / "a").write_text("user")
    actual_code, out, err = run_main(*arguments)
    error_line, *_, hint_line = err.splitlines()
    assert (actual_code, out, error_line[:7], hint_line[:6]) == (code, "", "error: ", "hint: ")
    assert hint in hint_line
    assert ((root / "a").read_text(), len(rewind.checkpoints())) == ("user", 1)
    assert json.loads(run_main(*arguments, "--json")[1])["message"].startswith(error_line[7:])


def test_diff_reports_a_notebook_that_does_not_parse(root, run_main):
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    run_main("save")
    (root / "n.ipynb").write_text('{"cells": [')
    _, out, _ = run_main("diff", 1)
    assert "n.ipynb does not parse as a notebook (Expecting value: line 1" in out
    assert "`jupyter rewind 1 --only n.ipynb`" in out
    run_main(1, "--only", "n.ipynb")
    assert notebooks.read_sources(root / "n.ipynb") == ["a"]


def test_prompts_and_names_cannot_control_the_terminal(root, rewind, run_main):
    with rewind.turn("\x1b]0;title\x07 \u202e") as turn:
        (root / "\x1b[2J\n\udce9").write_text("\x1b[31m")
    out = "".join(
        run_main(*arguments)[1] for arguments in (["list"], ["diff", turn.seq], [turn.seq])
    )
    assert not set(out) & set("\x1b\x07\u202e")
    assert r"\x1b[2J\n\udce9" in out


def test_status_lists_exclusions_and_verify_succeeds(root, run_main):
    (root / ".env").write_text("KEY=1")
    run_main("save")
    assert ".env: it holds credentials" in run_main("status")[1]
    code, out, _ = run_main("verify")
    assert (code, "intact" in out) == (0, True)


def test_no_match_suggestion_version_help_and_diff_of_one_path(root, rewind, run_main):
    rows = [f"{index},old\n" for index in range(1, 21)]
    (root / "data.csv").write_text("".join(rows))
    with rewind.turn("Edit"):
        rows[11] = "12,new\n"
        (root / "data.csv").write_text("".join(rows))
        (root / "other.txt").write_text("text")
    assert run_main("list", "zzz") == (0, "No match for zzz\n", "")
    assert run_main("lsit") == (
        2,
        "",
        "error: unknown command 'lsit'\nhint: did you mean 'list'?\n",
    )
    assert run_main("--version") == (0, f"jupyter-rewind {__version__}\n", "")
    code, out, _ = run_main("diff", "--help")
    assert (code, "jupyter rewind diff last data.csv" in out.partition("examples:")[2]) == (0, True)
    code, out, _ = run_main("diff", "last", "data.csv")
    assert (code, "other.txt" in out, "\x1b" in out) == (0, False, False)
    assert "@@ -10,5 +10,5 @@ 10,old 11,old -12,old +12,new" in " ".join(out.split())


def test_list_path_finds_turns_with_many_changes_and_json_keeps_steps(root, rewind, run_main):
    (root / "sub").mkdir()
    with rewind.turn("Many") as many:
        for index in range(MAX_PATH_COUNT + 1):
            (root / f"sub/{index:03}").write_text("x")
    with rewind.turn("One") as one:
        (root / "a").write_text("x")
        step = one.step("write_file", "a")

    def list_seqs(*arguments):
        return [item["seq"] for item in json.loads(run_main("list", *arguments, "--json")[1])]

    for path in (f"sub/{MAX_PATH_COUNT:03}", "sub/", root / "sub", "sub/0*"):
        assert list_seqs("--path", path) == [many.seq]
    assert list_seqs() == [many.seq, one.seq, step.seq]
    assert list_seqs("-n", 1) == [one.seq, step.seq]


def test_revert_cherry_pick_undo_and_redo(root, rewind, run_main):
    for name in "abc":
        with rewind.turn(f"Write {name}"):
            (root / name).write_text("x")
    states = []
    for line in ("revert last~2", "revert last", "undo", "undo", "redo", "cherry-pick 1"):
        assert run_main(*line.split())[0] == 0
        states.append("".join(sorted(path.name for path in root.iterdir())))
    assert states == ["bc", "b", "bc", "abc", "bc", "abc"]


def test_dry_runs_of_gc_and_forget_remove_nothing(root, rewind, run_main):
    for name in "ab":
        with rewind.turn(f"Write {name}"):
            (root / name).write_text("x")
    for line in ("forget last", "forget --path a", "gc --older-than 0s"):
        assert run_main(*line.split(), "--dry-run")[1].startswith("Would remove")
    assert len(rewind.checkpoints()) == 2


def test_status_names_the_largest_file(root, run_main):
    (root / "large.bin").write_bytes(random.Random(0).randbytes(200_000))
    (root / "small.txt").write_text("x")
    run_main("save")
    assert re.search(r"^Largest +20\d\.\d kB  large\.bin$", run_main("status")[1], re.M)


def test_restore_that_leaves_a_file_exits_with_3(root, rewind, run_main):
    (root / "a").write_text("old")
    with rewind.turn("Edit"):
        (root / "a").write_text("agent")
    pending_texts = ["saved during the restore"]

    def save_before_rename(event, paths):
        if event in ("os.rename", "os.link", "os.remove") and pending_texts:
            (root / "a").write_text(pending_texts.pop())

    with intercept_calls(root, save_before_rename):
        code, out, _ = run_main("last")
    assert (code, (root / "a").read_text()) == (3, "saved during the restore")
    assert "Not covered:\n  a: " in out
