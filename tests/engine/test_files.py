import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from jupyter_rewind import ConflictError, Rewind, RewindError
from jupyter_rewind.diagnostics.history import AmbiguityCode, ConflictCode
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.diagnostics.worktree import WorktreeCode
from tests.support.notebooks import read_directory
from tests.support.server import wait_until
from tests.support.shell import run_shell
from tests.support.store import store_contains
from tests.support.systems import IS_WINDOWS, IS_WINE, get_own_process_diagnostic

ALREADY_OPEN = ConflictCode.AMBIGUOUS_AUTHOR(reason=AmbiguityCode.ALREADY_OPEN())
OUTSIDE_PROJECT = ConflictCode.AMBIGUOUS_AUTHOR(reason=AmbiguityCode.OUTSIDE_PROJECT())


def run_without_capabilities(root, script):
    """Run Python as a user for whom permissions apply."""
    setpriv = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    subprocess.run([*setpriv, sys.executable, "-c", script], cwd=root, check=True)


def get_skipped_paths(result):
    return {item.path for item in result.skipped}


def assert_only_conflict(rewind, seq, path, reason):
    """Assert that a restore stops at `path` alone, for `reason`."""
    with pytest.raises(ConflictError) as raised:
        rewind.restore(seq)
    conflicts = [(change.path, change.conflict_diagnostic) for change in raised.value.conflicts]
    assert conflicts == [(path, reason)]


def test_a_shell_command_is_reversed_and_untouched_files_are_not_written(root, rewind):
    run_shell(root, "echo a > a.csv; echo b > b.py; chmod 750 b.py; echo k > keep")
    run_shell(root, "mkdir -p d/e empty; echo f > d/e/f")
    (root / "link").symlink_to("a.csv")
    before, untouched = read_directory(root), (root / "keep").stat()
    with rewind.turn("Tidy up") as turn:
        run_shell(root, "rm a.csv link; echo new > b.py; chmod 644 b.py")
        run_shell(root, "echo c > c.txt; mv d moved; rmdir empty")
    after = read_directory(root)
    rewind.restore(turn.seq)
    assert read_directory(root) == before
    assert (root / "keep").stat().st_mtime_ns == untouched.st_mtime_ns
    rewind.undo()
    assert read_directory(root) == after


def test_a_created_directory_is_kept_if_it_contains_a_user_file(root, rewind):
    with rewind.turn("Make results") as turn:
        run_shell(root, "mkdir -p results/deep; echo a > results/deep/agent")
    (root / "results/mine").write_text("mine")
    rewind.restore(turn.seq)
    assert set(read_directory(root)) == {"results", "results/mine"}


@pytest.mark.parametrize("name", ["数据.csv", " lead", "new\nline", "caf\udce9", "-rf"])
def test_unusual_names_round_trip(root, rewind, name):
    (root / name).mkdir()
    (root / name / name).write_text("old")
    before = read_directory(root)
    with rewind.turn(f"Replace {name}") as turn:
        shutil.rmtree(root / name)
        (root / name).write_text("a file now")
    after = read_directory(root)
    rewind.restore(turn.seq)
    assert read_directory(root) == before
    rewind.undo()
    assert read_directory(root) == after


def test_a_case_only_rename_is_restored(root, rewind):
    (root / "Data.csv").write_text("x")
    with rewind.turn("Rename") as turn:
        (root / "Data.csv").rename(root / "data.csv")
    rewind.restore(turn.seq)
    assert os.listdir(root) == ["Data.csv"]


def test_gitignored_data_is_restored_and_rewindignored_data_is_reported(root, rewind):
    run_shell(root, "echo '*.csv' > .gitignore; echo old > data.csv; mkdir Raw; echo old > Raw/x")
    (root / ".rewindignore").write_bytes(b"\xef\xbb\xbfRaw/\r\n# a comment\r\n")
    with rewind.turn("Overwrite") as turn:
        run_shell(root, "echo new > data.csv; echo new > Raw/x")
    assert get_skipped_paths(rewind.restore(turn.seq)) == {"Raw"}
    assert [(root / name).read_text() for name in ("data.csv", "Raw/x")] == ["old\n", "new\n"]


@pytest.mark.parametrize(
    ("rules", "code"),
    [
        ("data".encode("utf-16"), WorktreeCode.IGNORE_FILE_NOT_UTF8),
        (b"data\n!\n", WorktreeCode.IGNORE_FILE_INVALID),
    ],
)
def test_an_invalid_ignore_file_fails_the_checkpoint(root, rewind, rules, code):
    (root / ".rewindignore").write_bytes(rules)
    with pytest.raises(RewindError) as raised:
        rewind.save()
    diagnostic = raised.value.diagnostic
    assert (diagnostic.code, diagnostic.arguments["path"]) == (code.id, ".rewindignore")
    (root / ".rewindignore").write_text("data")
    assert rewind.save().seq == 1


@pytest.mark.parametrize(("old_rules", "new_rules"), [("", "data/"), ("data/", "")])
def test_files_survive_a_change_of_the_ignore_rules(root, rewind, old_rules, new_rules):
    run_shell(root, f"mkdir data; echo old > data/x; echo '{old_rules}' > .rewindignore")
    with rewind.turn("Change the rules") as turn:
        run_shell(root, f"echo '{new_rules}' > .rewindignore; echo new > data/x")
    assert "data" in get_skipped_paths(rewind.restore(turn.seq))
    assert (root / "data/x").read_text() == "new\n"


@pytest.mark.skipif(IS_WINDOWS and not IS_WINE, reason="needs sparse files of 50 GB")
def test_an_oversized_file_survives_and_moves_back_with_its_directory(root, rewind):
    run_shell(
        root, "mkdir data; echo s > data/small; truncate -s 50G data/huge other; echo s > grows"
    )
    inode = (root / "data/huge").stat().st_ino
    with rewind.turn("Move") as turn:
        run_shell(root, "mv data archive; truncate -s 51G other grows")
    result = rewind.restore(turn.seq)
    assert sorted(os.listdir(root)) == ["data", "grows", "other"]
    assert (root / "data/huge").stat().st_ino == inode
    assert {(root / name).stat().st_size for name in ("other", "grows")} == {51 << 30}
    assert get_skipped_paths(result) == {"other", "grows"}
    rewind.undo()
    assert (root / "archive/huge").stat().st_ino == inode


def test_nothing_is_written_through_a_symlink_to_outside(root, rewind, tmp_path):
    outside = tmp_path / "outside"
    run_shell(root, f"mkdir d {outside}; echo old > d/f; echo theirs > {outside}/f")
    with rewind.turn("Edit") as turn:
        (root / "d/f").write_text("new")
    run_shell(root, f"rm -r d; ln -s {outside} d")
    assert "d/f" in get_skipped_paths(rewind.restore(turn.seq, conflicts="overwrite"))
    with rewind.turn("Link") as second:
        run_shell(root, "rm d; mkdir d; echo x > d/f")
    rewind.restore(second.seq)
    rewind.restore(turn.seq, everything=True)
    assert (root / "d/f").read_text() == "old\n"
    assert os.listdir(outside) == ["f"]
    assert (outside / "f").read_text() == "theirs\n"


def test_a_file_written_periodically_since_before_the_turn_is_a_conflict(root, rewind):
    script = (
        "import time\nwhile True:\n with open('job.log', 'a') as f: f.write('x')\n time.sleep(.02)"
    )
    log = root / "job.log"
    with rewind.turn("First"):
        pass
    with subprocess.Popen([sys.executable, "-c", script], cwd=root) as job:
        watcher = rewind._connection._engine._recorder.scanner.watcher
        wait_until(lambda: len(watcher._write_times.get("job.log", ())) == 3)
        with rewind.turn("Unrelated") as turn:
            size = log.stat().st_size
            wait_until(lambda: log.stat().st_size > size)
            job.kill()
            job.wait()
    assert_only_conflict(rewind, turn.seq, "job.log", ALREADY_OPEN)


def test_a_log_open_since_before_the_turn_is_skipped_and_then_a_conflict(root):
    with open(root / "train.log", "w", buffering=1) as log, Rewind(root, "agent") as rewind:
        with rewind.turn("Unrelated") as turn:
            log.write("epoch 2\n")
        assert get_skipped_paths(rewind.restore(turn.seq, conversation=False)) == {"train.log"}
        log.write("epoch 3\n")
        log.close()
        assert (root / "train.log").read_text() == "epoch 2\nepoch 3\n"
        with pytest.raises(ConflictError):
            rewind.restore(turn.seq)


def test_a_change_in_another_project_is_a_conflict_unless_a_tool_call_named_it(root, rewind):
    run_shell(root, "mkdir mine other; echo old > other/theirs; echo old > other/named")
    rewind.save()
    with Rewind(root / "mine", "project") as project:
        with project.turn("Work") as turn:
            run_shell(root, "echo new > other/named")
            turn.step("write", "../other/named")
            run_shell(root, "echo new > other/theirs; echo new > mine/file")
        assert_only_conflict(project, turn.seq, "other/theirs", OUTSIDE_PROJECT)
        project.restore(turn.seq, conflicts="keep-mine")
    assert run_shell(root, "cat other/named other/theirs; ls mine").split() == ["old", "new"]


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_an_open_database_is_skipped_and_restored_once_closed(root, rewind, mode):
    database = sqlite3.connect(root / "runs.db", isolation_level=None)
    database.executescript(
        f"PRAGMA journal_mode={mode}; CREATE TABLE t(x); INSERT INTO t VALUES (1)"
    )
    with rewind.turn("Insert") as turn:
        database.execute("INSERT INTO t VALUES (2)")
    (skipped,) = rewind.restore(turn.seq, conversation=False).skipped
    assert skipped.path == "runs.db"
    assert skipped.diagnostic == MergeCode.FILE_IN_USE(process=get_own_process_diagnostic())
    database.execute("INSERT INTO t VALUES (3)")
    assert database.execute("SELECT sum(x) FROM t").fetchone() == (6,)
    database.close()
    rewind.restore(turn.seq, conflicts="overwrite")
    database = sqlite3.connect(root / "runs.db")
    assert database.execute("SELECT sum(x) FROM t").fetchone() == (1,)
    database.close()


def test_a_checkpoint_does_not_release_own_database_locks(root, rewind):
    database = sqlite3.connect(root / "runs.db", isolation_level=None)
    database.executescript("CREATE TABLE t(x); BEGIN EXCLUSIVE; INSERT INTO t VALUES (1)")
    rewind.save()
    script = "import sqlite3; sqlite3.connect('runs.db', timeout=0).execute('SELECT * FROM t')"
    other = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True)
    database.close()
    assert b"database is locked" in other.stderr


def test_a_hard_linked_file_is_restored_under_one_name_only(root, rewind, tmp_path):
    (root / "a").write_text("old")
    os.link(root / "a", tmp_path / "elsewhere")
    with rewind.turn("Edit") as turn:
        (root / "a").write_text("new")
    assert MergeCode.HARD_LINKS(path="a") in rewind.restore(turn.seq).diagnostics
    assert [path.read_text() for path in (root / "a", tmp_path / "elsewhere")] == ["old", "new"]


def test_only_restores_the_named_paths_and_keeps_the_conversation(root, rewind):
    with rewind.turn("Write two") as turn:
        run_shell(root, "echo a > a; mkdir d; echo b > d/b")
    rewind.restore(turn.seq, only="d")
    assert os.listdir(root) == ["a"]
    assert len(rewind.messages()) == 1


@pytest.mark.parametrize(
    ("old", "new"), [("raw", "covered"), ("raw", "raw_old"), (".env", "env.bak"), (".git", "old")]
)
def test_a_renamed_skipped_path_is_moved_back(root, rewind, tmp_path, old, new):
    run_shell(root, "mkdir raw .git; echo x > raw/f; echo x > .git/f; echo hunter2 > .env")
    (root / ".rewindignore").write_text("raw/\nraw_old/\n")
    before = read_directory(root)
    with rewind.turn("Rename") as turn:
        (root / old).rename(root / new)
    after = read_directory(root)
    rewind.restore(turn.seq)
    assert read_directory(root) == before
    rewind.undo()
    assert read_directory(root) == after
    with Rewind(root) as reopened:
        reopened.save()
    assert not store_contains(tmp_path, "hunter2")


@pytest.mark.parametrize(
    "user_command",
    [
        "mkdir keep; mv plot.png keep/final.png",
        "rmdir tmp; mkdir results",
        "rm -r exp; mkdir paper; echo other > paper/README.md",
    ],
)
def test_rename_detection_never_discards_a_user_file(root, rewind, user_command):
    run_shell(root, "mkdir exp; echo text > exp/README.md; echo code > exp/model.py")
    with rewind.turn("Work") as turn:
        run_shell(root, "echo plot > plot.png; mkdir tmp; rm exp/model.py")
    after_turn = read_directory(root)
    run_shell(root, user_command)

    def read_user_files():
        return {
            p: c for p, c in read_directory(root).items() if p not in after_turn and p[:4] != "exp/"
        }

    before = read_user_files()
    rewind.restore(turn.seq, conflicts="keep-mine")
    assert read_user_files() == before


@pytest.mark.parametrize(
    ("tool", "text"), [("write", "other/metadata.csv"), ("read_file", "other/data.csv")]
)
def test_a_tool_call_claims_only_the_paths_that_it_writes(root, rewind, tool, text):
    run_shell(root, "mkdir mine other")
    rewind.save()
    with Rewind(root / "mine", "project") as project:
        with project.turn("Work") as turn:
            (root / "other/data.csv").write_text("the user's")
            turn.step(tool, text)
        assert_only_conflict(project, turn.seq, "other/data.csv", OUTSIDE_PROJECT)


def test_a_database_with_a_reader_is_skipped(root, rewind):
    with rewind.turn("Create") as turn:
        sqlite3.connect(root / "a.db").executescript("CREATE TABLE t(x)").connection.close()
        run_shell(root, "echo 1 > lab; echo 1 > lab-journal")
    (root / "lab-journal").write_text("the user's, and no part of lab")
    script = "import sqlite3; c = sqlite3.connect('file:a.db?mode=ro', uri=True); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", script], cwd=root, **pipes) as reader:
        reader.stdout.readline()
        assert get_skipped_paths(rewind.restore(turn.seq, conflicts="keep-mine")) == {"a.db"}
        reader.communicate(b"\n")
    assert sorted(os.listdir(root)) == ["a.db", "lab-journal"]


def test_read_only_directories_are_restored_without_root_capabilities(root):
    script = """
import os, jupyter_rewind
with jupyter_rewind.Rewind() as rewind:
    with rewind.turn("Lock") as turn:
        os.system("echo new > data/f; mkdir made; echo x > made/f; chmod 555 data made")
    rewind.restore(turn.seq)
    assert (os.listdir(), open("data/f").read()) == (["data"], "old\\n")
    rewind.undo()
    assert not os.access("made", os.W_OK)
    rewind.redo()
"""
    run_shell(root, "mkdir data; echo old > data/f")
    before = read_directory(root)
    run_without_capabilities(root, script)
    assert read_directory(root) == before


def test_a_file_possibly_moved_from_an_ignored_directory_is_a_conflict(root, rewind):
    (root / ".rewindignore").write_text("raw/")
    (root / "raw/2020").mkdir(parents=True)
    (root / "raw/2020/a.csv").write_text("only copy")
    (root / "old.txt").write_text("stored")
    for name in ("raw/2020/a.csv", "old.txt"):
        os.utime(root / name, (1e9, 1e9))
    with rewind.turn("Tidy") as turn:
        (root / "raw/2020/a.csv").rename(root / "a.csv")
        (root / "old.txt").rename(root / "renamed.csv")
        (root / "new.csv").write_text("made")
    assert_only_conflict(rewind, turn.seq, "a.csv", MergeCode.POSSIBLY_MOVED(directory="raw"))
    rewind.restore(turn.seq, conflicts="keep-mine")
    assert [path.name for path in root.glob("*.csv")] == ["a.csv"]


def test_a_directory_that_became_a_cache_is_reported(root, rewind):
    (root / "data").mkdir()
    with rewind.turn("Cache it") as turn:
        (root / "data/CACHEDIR.TAG").touch()
    assert [item.path for item in rewind.restore(turn.seq).skipped] == ["data"]


@pytest.mark.parametrize(
    "command",
    [
        "chmod a-w data",
        "echo new > data/deep/f; rm data/g; touch data/h; chmod -R a-w data",
        "mkdir -p made/__pycache__; touch made/__pycache__/a.pyc; chmod -R a-w made",
        "chmod 444 data",
        "chmod 000 data",
    ],
)
def test_a_directory_that_a_turn_made_read_only_gets_its_mode_back(root, command):
    script = f"""
import os, jupyter_rewind
with jupyter_rewind.Rewind() as rewind:
    with rewind.turn("Lock") as turn:
        os.system({command!r})
    rewind.restore(turn.seq)
"""
    run_shell(root, "mkdir -p data/deep; echo old > data/deep/f; echo old > data/g")
    before = read_directory(root), root.stat().st_mode
    run_without_capabilities(root, script)
    assert (read_directory(root), root.stat().st_mode) == before


def test_a_created_package_is_removed_with_its_bytecode(root, rewind):
    with rewind.turn("Create a package") as turn:
        run_shell(root, "mkdir -p package/sub; touch package/__init__.py package/sub/module.py")
        subprocess.run([sys.executable, "-Ec", "import package.sub.module"], cwd=root, check=True)
    assert (root / "package/sub/__pycache__").is_dir()
    assert rewind.restore(turn.seq).complete
    assert os.listdir(root) == []


def test_a_bytecode_directory_with_another_file_stays(root, rewind):
    with rewind.turn("Create a package") as turn:
        run_shell(root, "mkdir -p package/__pycache__; touch package/__pycache__/a.pyc")
    (root / "package/__pycache__/notes.txt").write_text("only copy")
    rewind.restore(turn.seq)
    assert (root / "package/__pycache__/notes.txt").read_text() == "only copy"
