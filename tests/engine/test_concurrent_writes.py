"""Writes by other programs while a restore, its rollback or its recovery replaces files."""

import errno
import itertools
import mmap
import os
import shutil
from contextlib import ExitStack, contextmanager, suppress

import pytest

from jupyter_rewind import Rewind, RewindError
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.worktree import WorktreeCode
from jupyter_rewind.merge.changes import Skipped
from tests.support import notebooks
from tests.support.interleaving import intercept_calls

BEFORE = {"a": "old a", "created": "old c", "replaced": "old r", "becomes_directory/x": "old x"}
AFTER = {
    "a": "agent",
    "replaced": "agent",
    "deleted": "agent",
    "removed_directory/x": "agent",
    "becomes_directory": "agent",
}
TARGETS = ["created", "replaced", "deleted", "removed_directory/x", "becomes_directory"]


class Crash(BaseException):
    """Escapes every `except Exception`, and so leaves the journal entry pending."""


@pytest.fixture(params=["exchange", "hard links"])
def rename_support(request, monkeypatch):
    """`hard links` is a file system without rename flags, such as NFS."""
    if request.param == "hard links":
        monkeypatch.setattr("jupyter_rewind.platform.files._load_native_rename", lambda: None)


def write_files(root, files):
    for path in root.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)


def read_files(root):
    return {p.relative_to(root).as_posix(): p.read_text() for p in root.rglob("*") if p.is_file()}


def record_turn(rewind, root, before=BEFORE, after=AFTER):
    write_files(root, before)
    with rewind.turn("Change the files") as turn:
        write_files(root, after)
    return turn.seq


@contextmanager
def create_workspace(tmp_path, name):
    (root := tmp_path.resolve() / str(name)).mkdir()
    with Rewind(root, thread="agent") as rewind:
        yield root, rewind, record_turn(rewind, root)


def save_atomically(path, text, stack=None):
    path.with_name(".~editor").write_text(text)
    path.with_name(".~editor").replace(path)


def append_text(path, text, stack=None):
    with path.open("a") as file:
        file.write(text)


def overwrite_in_place(path, text, stack=None):
    """With the five characters of `text`, neither the size nor the mtime changes."""
    status = path.stat() if path.exists() else None
    path.write_text(text)
    if status:
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def append_after_restore(path, text, stack):
    stack.callback(stack.enter_context(path.open("a")).write, text)


def write_targets(root, write, stack=None, prefix="user"):
    """Return the texts that were written. A path that is currently a directory is skipped."""
    texts = []
    for index, name in enumerate(TARGETS):
        with suppress(FileNotFoundError, IsADirectoryError):
            write(root / name, f"{prefix}{index}", stack)
            texts.append(f"{prefix}{index}")
    return texts


def assert_texts_kept(root, texts):
    files = read_files(root)
    assert [text for text in texts if not any(text in content for content in files.values())] == []
    assert [name for name in files if ".rewind-" in name] == []


def before_first_rename(action):
    """Return a callback that runs `action` after the restore's last scan."""
    pending = [action]

    def callback(event, paths):
        if event in ("os.rename", "os.link", "os.remove") and pending:
            pending.pop()()

    return callback


def run_at_each_call(tmp_path, first_action, action, check):
    """Restore once for each call from the first rename on, with `action` just before that call."""

    def run_once(index):
        with create_workspace(tmp_path, index) as (root, rewind, seq):
            calls, texts = [], []

            def callback(event, paths):
                if not calls and event not in ("os.rename", "os.remove"):
                    return
                calls.append(event)
                if len(calls) == 1:
                    texts.extend(first_action(root))
                if len(calls) == index:
                    texts.extend(action(root, stack))

            with ExitStack() as stack, intercept_calls(root, callback):
                try:
                    outcome = rewind.restore(seq)
                except (RewindError, Crash) as error:
                    outcome = error
            assert rewind.verify().problems == ()
            rewind.save()
            assert_texts_kept(root, texts)
            check(root, outcome)
            return len(calls) >= index

    assert sum(itertools.takewhile(bool, map(run_once, itertools.count(1)))) > 10


@pytest.mark.parametrize(
    "write", [save_atomically, append_text, overwrite_in_place, append_after_restore]
)
def test_a_write_before_any_system_call_is_kept(tmp_path, rename_support, write):
    def check(root, result):
        files, skipped = read_files(root), {item.path for item in result.skipped}
        assert files["a"] == "old a"
        assert not skipped & {change.path for change in result.changes}
        assert {name for name in files if "agent" in files[name] and "conflict" not in name} <= (
            skipped
        )

    run_at_each_call(tmp_path, lambda _: [], lambda r, s: write_targets(r, write, s), check)


def test_a_second_write_while_the_first_is_moved_back_is_kept_too(tmp_path, rename_support):
    def write_first(root):
        overwrite_in_place(root / "replaced", "first")
        overwrite_in_place(root / "deleted", "1st d")
        return ["first", "1st d"]

    def check(root, result):
        reasons = {item.path: item.diagnostic for item in result.skipped}
        for copy in root.glob("*.conflict"):
            assert reasons[copy.stem].code == WorktreeCode.CONFLICT_COPY_KEPT.id
            assert reasons[copy.stem].arguments["name"] == copy.name
            copies.add(copy.name)

    copies = set()
    run_at_each_call(tmp_path, write_first, lambda r, _: write_targets(r, append_text), check)
    assert {"replaced.conflict", "deleted.conflict"} <= copies


@pytest.mark.parametrize("error", [Crash(), OSError(errno.EIO, "I/O error")], ids=repr)
def test_a_write_survives_an_interruption_at_any_call(tmp_path, rename_support, error):
    def interrupt(root, stack):
        raise error

    def check(root, outcome):
        files = read_files(root)
        assert [files[name] for name in TARGETS] == [f"user{index}" for index in range(5)]
        rolled_back = isinstance(outcome, RewindError) and outcome.diagnostic.code in (
            RestoreCode.ROLLED_BACK.id,
            RestoreCode.ROLLED_BACK_EXCEPT.id,
        )
        assert files["a"] == ("agent" if rolled_back else "old a")
        if rolled_back:
            assert all(f"{name}: " in outcome.diagnostic.arguments["paths"] for name in TARGETS)

    run_at_each_call(
        tmp_path, lambda root: write_targets(root, overwrite_in_place), interrupt, check
    )


@pytest.mark.parametrize("error", [Crash(), OSError(errno.EIO, "I/O error")], ids=repr)
def test_a_write_during_rollback_or_recovery_is_kept(root, rewind, error):
    names = ["a", "b", "c", "d"]
    seq = record_turn(rewind, root, dict.fromkeys(names, "old 1"), dict.fromkeys(names, "agent"))
    # A rollback rewrites `a` and `b`. Recovery writes `c` and `d`.
    target = root / ("d" if isinstance(error, Crash) else "b")
    steps = [root / "c", target]

    def callback(event, paths):
        if event == "os.rename" and steps and steps[0] in paths:
            if steps.pop(0) != target:
                raise error
            overwrite_in_place(target, "saved")

    with intercept_calls(root, callback):
        with pytest.raises((Crash, RewindError)) as raised:
            rewind.restore(seq)
        rewind.save()
    crashed = isinstance(error, Crash)
    expected = dict.fromkeys(names, "old 1" if crashed else "agent") | {target.name: "saved"}
    assert read_files(root) == expected
    skipped = Skipped(target.name, WorktreeCode.CHANGED())
    if crashed:
        assert (
            rewind.status().failures[0].endswith(str(RestoreCode.RECOVERY_SKIPPED(paths=skipped)))
        )
    else:
        assert raised.value.diagnostic == RestoreCode.ROLLED_BACK_EXCEPT(paths=skipped, error=error)


def test_the_result_names_the_files_written_among_3000(root, rewind):
    names = [f"{index:04}.txt" for index in range(3000)]
    seq = record_turn(rewind, root, dict.fromkeys(names, "old"), dict.fromkeys(names, "agent"))

    def write():
        save_atomically(root / "2000.txt", "saved")
        append_text(root / "2999.txt", " appended")

    with intercept_calls(root, before_first_rename(write)):
        result = rewind.restore(seq)
    kept = {"2000.txt": "saved", "2999.txt": "agent appended"}
    assert read_files(root) == dict.fromkeys(names, "old") | kept
    changes = RestoreCode.CHANGES_AND_CONVERSATION(changes="2,998 files")
    assert result.headline.arguments["changes"] == RestoreCode.PARTIAL(
        changes=changes, count="2 items"
    )
    assert not result.complete
    assert result.skipped == tuple(Skipped(name, WorktreeCode.CHANGED()) for name in kept)
    # The writes are the user's, so an undo leaves them and another restore stops at them.
    rewind.undo()
    assert read_files(root) == dict.fromkeys(names, "agent") | kept
    assert [change.path for change in rewind.restore(seq, dry_run=True).conflicts] == list(kept)


def test_a_saved_notebook_lists_no_restored_cells_and_the_agent_is_notified(root, rewind):
    notebooks.write_notebook(root / "n.ipynb", ["a", "b"])
    with rewind.turn("Edit") as turn:
        notebooks.set_source(root / "n.ipynb", 0, "agent")
    save = before_first_rename(lambda: notebooks.set_source(root / "n.ipynb", 1, "mine"))
    with intercept_calls(root, save):
        result = rewind.restore(turn.seq)
    assert notebooks.read_sources(root / "n.ipynb") == ["agent", "mine"]
    assert (result.changes, [item.path for item in result.skipped]) == ((), ["n.ipynb"])
    changes = RestoreCode.CHANGES_AND_CONVERSATION(changes="0 cells")
    assert result.headline.arguments["changes"] == RestoreCode.PARTIAL(
        changes=changes, count="1 item"
    )
    assert not result.complete
    with rewind.turn("Next") as turn:
        assert "n.ipynb" in turn.notice


def test_a_database_that_is_written_keeps_its_journal(root, rewind):
    after = {"x.db": "agent", "x.db-wal": "frames"}
    seq = record_turn(rewind, root, {"x.db": "old", "x.db-shm": "index"}, after)
    write = before_first_rename(lambda: overwrite_in_place(root / "x.db", "saved"))
    with intercept_calls(root, write):
        result = rewind.restore(seq)
    assert read_files(root) == after | {"x.db": "saved"}
    assert [item.path for item in result.skipped] == ["x.db", "x.db-shm", "x.db-wal"]


@pytest.mark.parametrize("mapped", [False, True])
def test_a_large_file_that_is_written_at_the_last_moment_is_kept(root, rewind, mapped):
    path = root / "large"
    seq = record_turn(rewind, root, {}, {"large": "x" * (3 << 20)})
    views = []

    def callback(event, paths):
        if event in ("os.rename", "os.remove") and path in paths and not views:
            with path.open("r+b") as file:
                views.append(mmap.mmap(file.fileno(), 0) if mapped else file.write(b"mine"))

    with intercept_calls(root, callback):
        result = rewind.restore(seq)
    if mapped:
        with views[0] as view:
            view[:4] = b"mine"
    assert path.read_bytes()[:5] == b"minex"
    assert [item.path for item in result.skipped] == ["large"]


def test_a_move_back_does_not_replace_a_new_file(root, rewind, rename_support):
    (root / ".env").write_text("SECRET=1")
    with rewind.turn("Move") as turn:
        (root / ".env").rename(root / "moved.env")
    with intercept_calls(root, before_first_rename(lambda: (root / ".env").write_text("new"))):
        result = rewind.restore(turn.seq)
    assert read_files(root) == {".env": "new", "moved.env": "SECRET=1"}
    assert result.skipped[0] == Skipped(".env", WorktreeCode.CHANGED())
