import errno
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest

from jupyter_rewind import Rewind, RewindError
from jupyter_rewind.api.requests import ForgetRequest, ForkRequest, SaveRequest
from jupyter_rewind.client.cli import main
from jupyter_rewind.diagnostics.history import HistoryCode
from jupyter_rewind.diagnostics.operations import ForgetCode
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.operations import gc
from jupyter_rewind.history.run_records import Run
from jupyter_rewind.history.stale_marks import StaleMark
from tests.support import notebooks
from tests.support.interleaving import crash_during_restore
from tests.support.store import store_contains

TOKEN = "tok-9f8e7d6c5b4a39281706"


@pytest.fixture(autouse=True)
def enter_root(root, monkeypatch):
    monkeypatch.chdir(root)


def run_forget(root, **fields):
    with closing(Engine.open(root)) as engine:
        return engine.run(ForgetRequest(**fields)).diagnostics


@pytest.mark.parametrize("target", [["2"], ["--thread", "agent"]])
def test_forget_erases_prompt_and_output_bytes(root, rewind, tmp_path, target):
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    with rewind.turn("Before"):
        pass
    with rewind.turn(f"Use {TOKEN}") as turn:
        notebooks.set_output(root / "n.ipynb", 0, TOKEN)
        turn.step("bash", f"curl -H {TOKEN}", outside=True)
        turn.reply(f"Used {TOKEN}")
    notebooks.set_output(root / "n.ipynb", 0, "cleared")
    with rewind.turn("After"):
        pass
    assert store_contains(tmp_path, TOKEN)
    assert main(["forget", *target]) == 0
    assert not store_contains(tmp_path, TOKEN)
    assert [m["content"] for m in rewind.messages()] == (
        ["Before", "After"] if target == ["2"] else []
    )
    with pytest.raises(RewindError) as raised:
        rewind.restore(2)
    assert raised.value.diagnostic == HistoryCode.CHECKPOINT_REMOVED(seq=2)
    assert rewind.save().seq == 5
    assert rewind.verify().problems == ()


def test_forgotten_path_is_erased_and_skipped_by_restore(root, rewind, tmp_path):
    kept = os.urandom(3_000_000)
    (root / "kept").write_bytes(kept)
    (root / "dump").write_bytes(os.urandom(3_000_000) + TOKEN.encode())
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    with rewind.turn("Print it") as turn:
        notebooks.write_notebook(
            root / "n.ipynb", [notebooks.create_cell(f"key = {TOKEN!r}", "a", [TOKEN])]
        )
    saved = rewind.save()
    for name in ("dump", "n.ipynb"):
        assert store_contains(tmp_path, TOKEN)
        assert main(["forget", "--path", name]) == 0
    assert not store_contains(tmp_path, TOKEN)
    (root / "kept").unlink()
    assert {item.path for item in rewind.restore(saved.seq).skipped} == {"dump", "n.ipynb"}
    rewind.restore(turn.seq)
    assert ((root / "kept").read_bytes(), (root / "n.ipynb").exists()) == (kept, True)


def test_gc_completes_failed_forget(root, rewind, tmp_path, monkeypatch):
    # The key is too small a fraction of its pack for an ordinary collection to repack it.
    for name in "az":
        (root / name).write_bytes(os.urandom(2_000_000))
    (root / "key").write_bytes(TOKEN.encode() + os.urandom(1000))
    rewind.save()
    assert store_contains(tmp_path, TOKEN)
    with monkeypatch.context() as patch:
        patch.setattr(gc, "reclaim_space", Mock(side_effect=OSError(errno.ENOSPC, "disk full")))
        assert main(["forget", "--path", "key"]) == 1
    rewind.gc()
    assert not store_contains(tmp_path, TOKEN)


def test_forget_erases_summaries_and_lessons(root, rewind, tmp_path):
    with rewind.turn(f"Use {TOKEN}") as turn:
        pass
    rewind.summarize(turn.seq, "from")
    rewind.restore(turn.seq, lesson="")
    main(["forget", str(turn.seq)])
    assert not store_contains(tmp_path, TOKEN)


def test_forgotten_path_is_erased_under_other_names_and_in_forks(root, rewind, tmp_path):
    lines = "".join(f"setting {number}\n" for number in range(10))
    (root / "draft").write_text(f"{lines}{TOKEN} first\n")
    with rewind.turn("Rename, edit and copy") as turn:
        (root / "draft").unlink()
        for name in ("final", "copy"):
            (root / name).write_text(f"{lines}{TOKEN} first\n" if name == "final" else "")
        turn.step("edit")
        for name in ("final", "copy"):
            (root / name).write_text(f"{lines}{TOKEN} second\n")
    fork = tmp_path / "elsewhere"
    rewind.fork(rewind.save().seq, fork)
    with Rewind(fork) as forked:
        forked.save()
    (root / "draft").write_text("Another file under the old name")
    (root / "copy").write_text("Edited")
    seq = rewind.save().seq

    assert run_forget(root, path=str(root / "final")) == (
        ForgetCode.PATH_FORGOTTEN(path="final"),
        ForgetCode.OTHER_NAMES_INCLUDED(paths="copy, draft"),
        ForgetCode.WORKSPACE_ERASED(root=fork),
        ForgetCode.COPY_AT_PATHS(paths="copy"),
    )
    assert not store_contains(tmp_path, TOKEN)
    assert rewind.read_bytes(seq, "draft") == b"Another file under the old name"


def test_forgotten_edited_copy_leaves_the_history_of_its_source(root, rewind, tmp_path):
    (root / "analysis.py").write_text(source := "import pandas\n", newline="")
    seq = rewind.save().seq
    for text in (source, f"{source}key = {TOKEN!r}\n"):
        (root / "scratch.py").write_text(text, newline="")
        rewind.save()
    assert run_forget(root, path="scratch.py") == (
        ForgetCode.PATH_FORGOTTEN(path="scratch.py"),
        ForgetCode.COPY_AT_PATHS(paths="analysis.py"),
    )
    assert rewind.read_bytes(seq, "analysis.py") == source.encode()
    assert not store_contains(tmp_path, TOKEN)


def test_forgotten_notebook_does_not_take_others_that_were_blank(root, rewind):
    for name in ("a.ipynb", "b.ipynb"):
        notebooks.write_notebook(root / name, [""])
    seq = rewind.save().seq
    assert run_forget(root, path="a.ipynb") == (ForgetCode.PATH_FORGOTTEN(path="a.ipynb"),)
    assert rewind.read_bytes(seq, "b.ipynb") == (root / "b.ipynb").read_bytes()


def test_forget_erases_reply_after_save_during_turn(root, rewind, tmp_path):
    with rewind.turn("Show it") as turn:
        rewind.save()
        turn.reply(TOKEN)
    assert main(["forget", str(turn.seq)]) == 0
    assert (store_contains(tmp_path, TOKEN), rewind.messages()) == (False, [])


def test_forget_of_running_turn_requires_confirm(root, rewind, tmp_path):
    with rewind.turn(f"Use {TOKEN}") as turn:
        assert [main(["forget", str(turn.seq), *flags]) for flags in ([], ["--confirm"])] == [1, 0]
    assert not store_contains(tmp_path, TOKEN)


def test_forget_erases_summary_in_fork(root, rewind, tmp_path):
    with rewind.turn(f"Use {TOKEN}") as secret_turn:
        pass
    with Rewind(root, rewind.fork(rewind.save().seq).thread) as fork:
        with fork.turn("Go on") as turn:
            pass
        assert f"Asked: Use {TOKEN}" in fork.summarize(turn.seq, "up-to").text
        assert main(["forget", str(secret_turn.seq)]) == 0
        assert [message["content"] for message in fork.messages()] == ["Go on"]
    assert not store_contains(tmp_path, TOKEN)


def test_forget_rewrites_chat_of_fork(root, tmp_path):
    message = {"id": "m", "body": TOKEN, "sender": "me", "time": 1, "type": "msg"}
    with closing(Engine.open(root)) as engine:
        turn = engine.begin_turn("a.chat", TOKEN, prompt_id="m")
        (root / "a.chat").write_text(json.dumps({"messages": [message]}))
        engine.end_turn("a.chat")
        fork = root / engine.run(ForkRequest(engine.run(SaveRequest()).seq)).thread
        assert TOKEN in fork.read_text()
        engine.run(ForgetRequest(turn.seq))
    assert (TOKEN in fork.read_text(), store_contains(tmp_path, TOKEN)) == (False, False)


def test_forget_follows_external_fork_and_renamed_path_and_reports_sent_lesson(
    root, rewind, tmp_path
):
    notebooks.write_notebook(root / "Untitled.ipynb", ["a", "b", "c"])
    with rewind.turn(f"Use {TOKEN}") as turn:
        pass
    name = rewind.fork(rewind.save().seq, tmp_path / "elsewhere").thread
    rewind.restore(turn.seq, lesson="")
    (root / "Untitled.ipynb").rename(root / "sales.ipynb")
    notebooks.set_source(root / "sales.ipynb", 0, "edited")
    with rewind.turn("Again"):
        pass
    assert run_forget(root, seq=turn.seq) == (
        ForgetCode.WORKSPACE_ERASED(root=tmp_path / "elsewhere"),
        ForgetCode.COPY_IN_LESSON(),
    )
    with Rewind(tmp_path / "elsewhere", name) as fork:
        assert fork.messages() == []
    assert run_forget(root, path="sales.ipynb") == (
        ForgetCode.PATH_FORGOTTEN(path="sales.ipynb"),
        ForgetCode.OTHER_NAMES_INCLUDED(paths="Untitled.ipynb"),
        ForgetCode.WORKSPACE_ERASED(root=tmp_path / "elsewhere"),
    )


def test_forgotten_thread_is_erased_from_the_checkpoints_of_a_fork(root, rewind, tmp_path):
    with rewind.turn(f"Use {TOKEN}"):
        pass
    with Rewind(root, rewind.fork(rewind.save().seq).thread) as fork:
        fork.clear()
    assert run_forget(root, thread="agent") == ()
    assert not store_contains(tmp_path, TOKEN)


def test_forgotten_fork_leaves_the_messages_of_its_source(root, rewind):
    with rewind.turn("Shared"):
        pass
    with Rewind(root, rewind.fork(rewind.save().seq).thread) as fork, fork.turn("Own"):
        pass
    assert run_forget(root, thread=fork.thread) == (ForgetCode.COPY_IN_THREADS(threads="agent"),)
    assert [message["content"] for message in rewind.messages()] == ["Shared"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ForgetCode.ONE_TARGET_REQUIRED()),
        ({"seq": 1, "thread": "agent"}, ForgetCode.ONE_TARGET_REQUIRED()),
        ({"thread": "typo"}, ForgetCode.UNKNOWN_THREAD(thread="typo")),
        ({"path": "."}, ForgetCode.PATH_IS_ROOT()),
        ({"path": "typo"}, ForgetCode.PATH_NOT_STORED(path="typo")),
    ],
)
def test_forget_rejects_invalid_target(root, rewind, fields, expected):
    rewind.save()
    with pytest.raises(RewindError) as raised:
        run_forget(root, **fields)
    assert (raised.value.diagnostic, len(rewind.checkpoints())) == (expected, 1)


def test_forget_first_recovers_killed_restore_in_nested_workspace(root):
    (nested := root / "nested").mkdir()
    paths = [nested / name for name in "abc"]
    for path in paths:
        path.write_text("before")
    with Rewind(nested, "agent") as rewind, rewind.turn("Overwrite"):
        for path in paths:
            path.write_text("overwritten")
    with Rewind(root, "parent") as rewind:
        seq = rewind.save().seq
    crash_during_restore(nested)
    assert (paths[0].read_text(), paths[2].read_text()) == ("before", "overwritten")

    with closing(Engine.open(root)) as engine:
        engine.run(ForgetRequest(seq))
        tree_ref = engine.records.snapshots.get_last().files
        recorded = {
            path: engine.objects.contents.get(entry.ref)
            for path, entry in engine.objects.trees.walk(tree_ref)
            if path != "nested"
        }
    assert {path.name: path.read_text() for path in nested.iterdir()} == dict.fromkeys(
        "abc", "before"
    )
    assert recorded == {f"nested/{name}": b"before" for name in "abc"}


def test_unreadable_nested_store_does_not_prevent_erasing_parent(root):
    (nested := root / "nested").mkdir()
    with Rewind(nested) as rewind:
        rewind.save()
        index_path = Path(rewind.status().store, "index.sqlite")
    with Rewind(root, "agent") as rewind, rewind.turn(f"Use {TOKEN}") as turn:
        store_directory = rewind.status().store
    with closing(sqlite3.connect(index_path)) as database:
        database.execute("PRAGMA user_version = 1000")
    with pytest.raises(RewindError):
        run_forget(root, seq=turn.seq)
    assert not store_contains(store_directory, TOKEN)


@pytest.mark.parametrize(
    "fields", [{"seq": "last~1", "thread": "agent"}, {"thread": "agent"}, {"path": "dump"}]
)
def test_a_dry_run_predicts_the_result_and_removes_nothing(root, rewind, tmp_path, fields):
    with rewind.turn(f"Use {TOKEN}") as turn:
        (root / "dump").write_bytes(os.urandom(2_000_000))
        turn.step("bash", "make")
    (root / "dump").unlink()
    with rewind.turn("After"):
        pass
    checkpoints, messages = rewind.checkpoints(), rewind.messages()
    with closing(Engine.open(root)) as engine:
        preview = engine.run(ForgetRequest(**fields, dry_run=True))
        assert (rewind.checkpoints(), rewind.messages()) == (checkpoints, messages)
        assert rewind.verify().problems == ()
        result = engine.run(ForgetRequest(**fields))
    assert (preview.dry_run, preview.seqs) == (True, result.seqs)
    assert preview.bytes == pytest.approx(2_000_000, rel=0.05)
    assert preview.bytes == pytest.approx(result.bytes, rel=0.1)


@pytest.mark.parametrize("fields", [{"seq": 1}, {"thread": "agent"}, {"path": "n.ipynb"}])
def test_a_later_cell_run_does_not_keep_what_is_forgotten(root, rewind, tmp_path, fields):
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    with rewind.turn("Print it"):
        notebooks.set_output(root / "n.ipynb", 0, TOKEN)
    with closing(Engine.open(root)) as engine:
        with engine.lock() as locked:
            before = locked.recorder.capture_snapshot().id
            notebooks.set_output(root / "n.ipynb", 0, "cleared")
            end = locked.recorder.capture_snapshot().id
            locked.records.runs.put(1, Run(1, 0, "n.ipynb", "process", (), before, before, end, 1))
            locked.records.stale_marks.put("n.ipynb", (StaleMark("a", "", "", None, ""),))
        engine.run(ForgetRequest(**fields))
        assert engine.records.runs.get_all() == {}
        assert bool(engine.records.stale_marks.get_all()) == ("path" not in fields)
    assert not store_contains(tmp_path, TOKEN)
