"""What the front ends' previews and offers rely on: summaries, forks and unsaved turns."""

import json
from contextlib import closing
from copy import replace

import pytest

from jupyter_rewind.api import requests
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.operations import ConversationCode, ForkCode
from jupyter_rewind.engine.backends import OpenNotebook
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.offline_backends import OfflineTabs, create_offline_backends
from jupyter_rewind.errors import RewindError, StalePlanError
from jupyter_rewind.history.edit_log import EditLog
from jupyter_rewind.merge.changes import Skipped
from tests.support import notebooks


class ReloadableTab(OfflineTabs):
    def __init__(self, file):
        self.file, self.opened = file, []
        self.reload_page()

    def reload_page(self):
        self.document = OpenNotebook(notebooks.read_notebook(self.file), self.file.read_bytes())

    def add_cell(self, source):
        cells = [*self.document.notebook["cells"], notebooks.create_cell(source, source)]
        self.document = replace(self.document, notebook=self.document.notebook | {"cells": cells})

    def read_notebooks(self, *, at_send=False):
        return {"n.ipynb": self.document}, EditLog()

    def write_notebook(self, path, before, after, disk):
        self.document = OpenNotebook(after, disk)
        return []

    def open_notebook(self, path, beside):
        self.opened.append((path, beside))


@pytest.fixture
def tab(root):
    notebooks.write_notebook(root / "n.ipynb", ["saved"])
    return ReloadableTab(root / "n.ipynb")


@pytest.fixture
def engine(root, tab):
    with closing(Engine.open(root, replace(create_offline_backends(root), tabs=tab))) as engine:
        yield engine


def run_turn(engine, prompt, edit=lambda: None):
    seq = engine.begin_turn("agent", prompt).seq
    edit()
    engine.run(requests.EndTurnRequest("agent", replies=("Done.",)))
    return seq


def run_chat_turn(engine, root, chat, prompt):
    """Run a turn that writes a file named after `prompt`, which is also its message's id."""
    path = root / chat
    document = json.loads(path.read_text()) if path.exists() else {"messages": []}
    seq = engine.begin_turn(chat, prompt, prompt_id=prompt, folder=chat.rpartition("/")[0]).seq
    document["messages"].append({"id": prompt, "body": prompt, "sender": "me", "time": seq})
    path.write_text(json.dumps(document))
    path.with_name(prompt).write_text(prompt)
    engine.end_turn(chat)
    return seq


def list_prompts(engine, thread):
    return [message.content for message in engine.run(requests.MessagesRequest(thread))]


def test_details_have_the_whole_prompt_and_the_directions_that_apply(engine):
    prompt = "x" * 100 + "\nsecond line"
    first, second, third = (run_turn(engine, text) for text in (prompt, "Two", "Three"))

    def list_directions():
        details = map(requests.CheckpointDetailsRequest, (first, second, third))
        return [engine.run(request).summary_directions for request in details]

    assert engine.run(requests.CheckpointDetailsRequest(first)).prompt == prompt
    assert list_directions() == [("from",), ("from", "up-to"), ("from", "up-to")]
    engine.run(requests.RestoreRequest(third))
    engine.run(requests.SummarizeRequest(second, "up-to", text="One"))
    assert list_directions() == [(), ("from", "up-to"), ()]


def test_rewind_of_a_kept_prompt_says_that_the_summary_goes(engine):
    *_, third, fourth = (run_turn(engine, f"Prompt {number}") for number in range(4))
    engine.run(requests.SummarizeRequest(third, "up-to", text="Two prompts"))
    fifth = run_turn(engine, "Prompt 5")

    def preview(seq, **fields):
        return engine.run(requests.RestoreRequest(seq, dry_run=True, **fields))

    assert preview(fourth).changes_conversation
    assert preview(fourth).diagnostics == (RestoreCode.SUMMARY_REMOVED(),)
    assert not preview(fourth, conversation=False).changes_conversation
    assert preview(fourth, conversation=False).diagnostics == preview(fifth).diagnostics == ()


@pytest.mark.parametrize(
    ("dry_run", "code"),
    [(True, ConversationCode.LONG_SUMMARY_PREVIEW), (False, ConversationCode.LONG_SUMMARY_APPLIED)],
)
def test_summary_that_is_no_shorter_is_no_saving(engine, dry_run, code):
    seq = run_turn(engine, "Hi")
    result = engine.run(requests.SummarizeRequest(seq, "from", text="long " * 9, dry_run=dry_run))
    assert (result.headline.code, result.freed) == (code.id, 0)


def test_second_fork_omits_the_first_and_each_shows_its_notebook(engine, root, tab):
    first = run_turn(engine, "One")
    engine.run(requests.ForkRequest(first, folder="fork-1"))
    assert engine.run(requests.CheckpointDetailsRequest(first)).fork_directory == "fork-1-2"

    result = engine.run(requests.ForkRequest(run_turn(engine, "Two"), folder="second"))

    assert [path.name for path in (root / "second").iterdir()] == ["n.ipynb"]
    assert result.skipped == (Skipped("fork-1", ForkCode.OTHER_FORK()),)
    assert tab.opened == [("fork-1/n.ipynb", "n.ipynb"), ("second/n.ipynb", "n.ipynb")]


def test_fork_that_rewinds_files_refuses_an_outdated_preview(engine, root):
    seq = run_turn(engine, "One", lambda: (root / "a").write_text("agent"))
    token = engine.run(requests.RestoreRequest(seq, dry_run=True)).token
    (root / "a").write_text("mine")
    with pytest.raises(StalePlanError):
        engine.run(requests.ForkRequest(seq, code=True, conflicts="overwrite", token=token))
    assert (root / "a").read_text() == "mine"


@pytest.mark.parametrize("directory", [None, "copy"])
def test_rewind_to_an_inherited_prompt_changes_only_the_fork(engine, root, directory):
    _, two, three = (run_chat_turn(engine, root, "a.chat", name) for name in ("p1", "p2", "p3"))
    fork = engine.run(requests.ForkRequest(three, folder=directory)).thread
    run_chat_turn(engine, root, fork, "own")
    with pytest.raises(RewindError) as raised:
        engine.run(requests.RestoreRequest(three, thread=fork))
    assert raised.value.diagnostic.code == RestoreCode.WRONG_THREAD.id

    result = engine.run(requests.RestoreRequest(two, thread=fork))

    assert (result.thread, result.prompt) == (fork, "p2")
    assert RestoreCode.INHERITED_WORK_STAYS(seq=two) in result.diagnostics
    assert (list_prompts(engine, fork), list_prompts(engine, "a.chat")) == (
        ["p1"],
        ["p1", "p2", "p3"],
    )
    assert [change.path.rpartition("/")[2] for change in result.changes] == ["own"]
    engine.run(requests.UndoRequest(thread=fork))
    assert list_prompts(engine, fork) == ["p1", "p2", "own"]
    engine.run(requests.RedoRequest(thread=fork))
    assert ("./copy" in engine.begin_turn(fork, "next").notice) == bool(directory)


def test_manual_checkpoint_restores_the_other_files_that_are_included(engine, root):
    for name in "ab":
        (root / name).write_text("old")
    seq = engine.run(requests.SaveRequest(notebook="n.ipynb")).seq
    for name in "ab":
        (root / name).write_text("new")
    result = engine.run(requests.RestoreRequest(seq, include=("a",)))
    assert [(root / name).read_text() for name in "ab"] == ["old", "new"]
    assert [item.path for item in result.skipped] == ["b"]


def recover_cells(engine, **fields):
    return engine.run(requests.RecoverCellsRequest("n.ipynb", **fields))


def test_cells_of_unsaved_turns_return_after_a_reload_and_keep_their_turns(engine, root, tab):
    first, last = (run_turn(engine, "Add", lambda s=source: tab.add_cell(s)) for source in "ab")
    assert not recover_cells(engine, dry_run=True).changes
    tab.reload_page()
    tab.add_cell("mine")

    result = recover_cells(engine, token=recover_cells(engine, dry_run=True).token)

    assert (result.headline.code, result.turn_count) == (RestoreCode.CELLS_RECOVERED.id, 2)
    assert notebooks.read_sources(root / "n.ipynb") == ["saved", "a", "b", "mine"]
    assert not recover_cells(engine).done
    engine.run(requests.UndoRequest())
    assert notebooks.read_sources(root / "n.ipynb") == ["saved", "mine"]
    engine.run(requests.RedoRequest())
    engine.run(requests.RestoreRequest(last))
    assert notebooks.read_sources(root / "n.ipynb") == ["saved", "a", "mine"]
    engine.run(requests.RestoreRequest(first))
    assert notebooks.read_sources(root / "n.ipynb") == ["saved", "mine"]


def test_no_cell_is_offered_after_a_save_or_a_restore_of_its_turn(engine, root, tab):
    seq = run_turn(engine, "Add", lambda: tab.add_cell("a"))
    engine.run(requests.RestoreRequest(seq, conversation=False))
    assert not recover_cells(engine, dry_run=True).changes
    run_turn(engine, "Add", lambda: tab.add_cell("b"))
    tab.reload_page()
    assert [change.new for change in recover_cells(engine, dry_run=True).changes] == ["b"]
    notebooks.set_source(root / "n.ipynb", 0, "edited")
    assert not recover_cells(engine, dry_run=True, unless_saved=True).changes
    assert recover_cells(engine).done
    assert notebooks.read_sources(root / "n.ipynb") == ["edited", "b"]
