import errno
import io
import json
import sqlite3
from contextlib import closing
from copy import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from jupyter_rewind import Rewind, RewindError
from jupyter_rewind.api.requests import ForgetTextRequest, RestoreRequest, SaveRequest
from jupyter_rewind.client.cli import main
from jupyter_rewind.diagnostics.forgetting import ForgetTextCode
from jupyter_rewind.engine.backends import OpenNotebook
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.offline_backends import OfflineTabs, create_offline_backends
from jupyter_rewind.engine.operations import gc
from jupyter_rewind.engine.operations.text_eraser import TextEraser
from jupyter_rewind.history.edit_log import CellPart, EditEvent, EditLog
from jupyter_rewind.history.redaction import MASK
from tests.support import notebooks
from tests.support.store import store_contains

TOKEN = "tok-9f8e7d6c5b4a39281706"


def get_arguments(result, code):
    return [item.arguments for item in result.diagnostics if item.code == code.id]


def test_token_in_prompt_output_two_files_and_forks_is_gone(root, rewind, tmp_path):
    notebooks.write_notebook(root / "n.ipynb", ["print(key)"])
    with rewind.turn(f"{'Use it. ' * 8}{TOKEN}") as turn:
        notebooks.set_output(root / "n.ipynb", 0, f"key {TOKEN}")
        for name in ("a.txt", "b.txt", f"{TOKEN}.log"):
            (root / name).write_text(f"first\nkey = {TOKEN}\nlast\n")
        turn.step("bash", f"echo {'-' * 278} {TOKEN}", outside=True)
        turn.reply(f"Used {TOKEN}")
    saved = rewind.save(f"With {TOKEN}")
    rewind.fork(saved.seq)
    rewind.fork(saved.seq, tmp_path / "elsewhere")
    with Rewind(tmp_path / "elsewhere") as fork:
        fork.save()
    rewind.summarize(turn.seq, "from")
    rewind.revert(turn.seq)
    spool = Path(rewind.status().store, "spool")
    spool.mkdir(exist_ok=True)
    (spool / "left.pack").write_text(TOKEN)

    preview = rewind.forget_text(TOKEN, dry_run=True)
    assert TOKEN.encode() in rewind.read_bytes(saved.seq, "a.txt")
    result = rewind.forget_text(TOKEN)

    assert not store_contains(tmp_path, TOKEN[:12]) and TOKEN[:12] not in repr(result)
    removed = get_arguments(result, ForgetTextCode.REMOVED)
    assert removed == get_arguments(preview, ForgetTextCode.TO_REMOVE)
    assert [item["root"] for item in removed] == [str(root), str(tmp_path / "elsewhere")]
    assert get_arguments(result, ForgetTextCode.STILL_PRESENT) == [
        {"root": str(tmp_path / "elsewhere"), "names": f"{MASK}.log, a.txt, b.txt, n.ipynb"}
    ]
    for checkpoint in rewind.checkpoints(all_threads=True):
        assert rewind.restore(checkpoint.seq, everything=True).complete
    rewind.restore(saved.seq)
    assert (root / "b.txt").read_text() == f"first\nkey = {MASK}\nlast\n"
    assert f"key {MASK}" in str(json.loads((root / "n.ipynb").read_text())["cells"][0]["outputs"])
    assert rewind.messages()[-1]["content"] == f"Used {MASK}"
    assert rewind.verify().problems == ()


def test_live_file_with_the_text_is_neither_stored_nor_overwritten(root, tmp_path):
    (root / "config").write_text(original := f"key = {TOKEN}\n")
    (root / "link").symlink_to(TOKEN)
    with Rewind(root, "agent") as rewind:
        with rewind.turn("Write") as first:
            (root / "result").write_text("1")
        rewind.forget_text(TOKEN)
    with Rewind(root, "agent") as rewind:
        result = rewind.restore(first.seq)
        assert (result.complete, (root / "result").exists()) == (True, False)
        assert {item.path for item in result.skipped} == {"config", "link"}
        with rewind.turn("Edit") as second:
            (root / "config").write_text(edited := f"{original}debug = 1\n")
            (root / "large").write_bytes(bytes((2 << 20) - 10) + TOKEN.encode())
            (root / TOKEN).write_text("Named after it")
        assert not rewind.restore(second.seq).complete
        rewind.restore(first.seq, everything=True)
        assert (root / "config").read_text() == edited
        assert (root / "large").exists() and (root / TOKEN).exists()
        (root / "config").write_text("key = new\n")
        assert rewind.read_bytes(rewind.save().seq, "config") == b"key = new\n"
    assert not store_contains(tmp_path, TOKEN)


def test_restore_names_the_files_that_get_the_mask(root, rewind):
    for name, text in {"config": TOKEN, "other": "old"}.items():
        (root / name).write_text(text)
    with rewind.turn("Rotate") as turn:
        for name in ("config", "other"):
            (root / name).write_text("new")
    rewind.forget_text(TOKEN)
    note = ForgetTextCode.MASK_WRITTEN(mask=MASK, paths="config")
    assert note in rewind.restore(turn.seq).diagnostics
    rewind.undo()
    assert (root / "config").read_text() == "new"


def test_unsaved_tab_with_the_text_is_neither_stored_nor_overwritten(root, tmp_path):
    notebooks.write_notebook(root / "n.ipynb", ["before"])
    tabs = Mock(wraps=OfflineTabs())

    def show_source(source):
        notebook = notebooks.read_notebook(root / "n.ipynb")
        notebook["cells"][0]["source"] = source
        event = EditEvent("n.ipynb", notebook["cells"][0]["id"], CellPart.SOURCE, True, source)
        documents = {"n.ipynb": OpenNotebook(notebook, None)}
        tabs.read_notebooks.return_value = documents, EditLog((event,))

    with closing(Engine.open(root, replace(create_offline_backends(root), tabs=tabs))) as engine:
        seq = engine.begin_turn("agent", "Edit").seq
        show_source(f"key = {TOKEN!r}")
        engine.run(SaveRequest())
        engine.run(ForgetTextRequest(TOKEN))
        engine.end_turn("agent")
        assert not engine.run(RestoreRequest(seq, everything=True)).complete
        tabs.write_notebook.assert_not_called()
        assert not store_contains(tmp_path, TOKEN)
        show_source("key = None")
        assert engine.run(RestoreRequest(seq, everything=True)).complete
        assert tabs.write_notebook.call_args.args[2]["cells"][0]["source"] == "before"


def test_text_with_escapes_and_several_lines_is_erased(root, rewind, tmp_path):
    text = 'zulu "quoted" wörd\nalpha\\second/line'
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    with rewind.turn(text):
        cell = notebooks.create_cell(f"key = '''{text}'''".splitlines(keepends=True), "a")
        notebooks.write_notebook(root / "n.ipynb", [cell])
        (root / "crlf.txt").write_bytes(text.replace("\n", "\r\n").encode())
        (root / "data.json").write_text(json.dumps({"key": text}))
    seq = rewind.save().seq
    rewind.forget_text(text)
    rewind.save()
    assert not (store_contains(tmp_path, "zulu") or store_contains(tmp_path, "alpha"))
    assert json.loads(rewind.read_bytes(seq, "data.json")) == {"key": MASK}
    assert json.loads(rewind.read_bytes(seq, "n.ipynb"))["cells"][0]["source"] == [
        f"key = '''{MASK}'''"
    ]


def test_binary_version_is_dropped_and_others_stay(root, rewind, tmp_path):
    with closing(sqlite3.connect(root / "data.db", autocommit=True)) as database:
        database.execute("CREATE TABLE keys (value)")
        clean = rewind.save().seq
        database.execute("INSERT INTO keys VALUES (?)", [TOKEN])
    dirty = rewind.save().seq
    result = rewind.forget_text(TOKEN)
    assert get_arguments(result, ForgetTextCode.VERSIONS_DROPPED) == [{"names": "data.db"}]
    assert rewind.read_bytes(clean, "data.db").startswith(b"SQLite")
    with pytest.raises(RewindError):
        rewind.read_bytes(dirty, "data.db")
    assert not store_contains(tmp_path, TOKEN)


def test_chat_is_masked_too(root, tmp_path):
    message = {"id": "m", "body": f"Use {TOKEN}", "sender": "me", "time": 1, "type": "msg"}
    with closing(Engine.open(root)) as engine:
        engine.begin_turn("a.chat", message["body"], prompt_id="m")
        (root / "a.chat").write_text(json.dumps({"messages": [message]}))
        engine.end_turn("a.chat")
        engine.run(ForgetTextRequest(TOKEN))
        engine.begin_turn("a.chat", "Next")
    assert json.loads((root / "a.chat").read_text())["messages"][0]["body"] == f"Use {MASK}"
    assert not store_contains(tmp_path, TOKEN)


@pytest.mark.parametrize("text", ["assistant", "snapshot", "finished"])
def test_text_that_names_a_field_leaves_records_readable(rewind, text):
    with rewind.turn(f"The {text} is here") as turn:
        turn.reply("Done")
    rewind.forget_text(text)
    assert rewind.messages() == [
        {"role": "user", "content": f"The {MASK} is here"},
        {"role": "assistant", "content": "Done"},
    ]
    assert rewind.verify().problems == ()


@pytest.mark.parametrize(
    ("owner", "name", "is_erased"),
    [(TextEraser, "_mask_tables", False), (gc, "reclaim_space", True)],
)
def test_failure_erases_nothing_or_is_completed_by_gc(
    root, rewind, tmp_path, monkeypatch, owner, name, is_erased
):
    (root / "a").write_text(TOKEN)
    with rewind.turn(TOKEN):
        pass
    with monkeypatch.context() as patch, pytest.raises(RewindError):
        patch.setattr(owner, name, Mock(side_effect=OSError(errno.ENOSPC, "disk full")))
        rewind.forget_text(TOKEN)
    rewind.save()
    rewind.gc()
    assert rewind.messages()[0]["content"] == (MASK if is_erased else TOKEN)
    assert (store_contains(tmp_path, TOKEN), rewind.verify().problems) == (not is_erased, ())


@pytest.mark.parametrize(
    ("arguments", "data", "exit_code"),
    [
        ([], b"\xef\xbb\xbf%b\r\n" % TOKEN.encode(), 0),
        (["1"], TOKEN.encode(), 2),
        ([], b"\n", 2),
        ([], b"x" * 10_001, 2),
        ([], TOKEN.encode("utf-16"), 2),
    ],
    ids=["bom-crlf", "revision", "empty", "long", "utf-16"],
)
def test_command_reads_standard_input(
    root, rewind, tmp_path, monkeypatch, capsys, arguments, data, exit_code
):
    rewind.save(TOKEN)
    monkeypatch.chdir(root)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert main(["forget", "--text", *arguments]) == exit_code
    assert store_contains(tmp_path, TOKEN) == bool(exit_code)
    assert TOKEN not in str(capsys.readouterr())
