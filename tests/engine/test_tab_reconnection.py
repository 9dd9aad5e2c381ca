"""Unsaved edits keep their author when a tab's socket drops and reconnects during a turn."""

from contextlib import closing
from dataclasses import replace

import pytest

from jupyter_rewind.api.requests import RestoreRequest, StepRequest
from jupyter_rewind.engine.backends import OpenNotebook
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.offline_backends import OfflineTabs, create_offline_backends
from jupyter_rewind.history.conversation import ToolCall
from jupyter_rewind.history.edit_log import CellPart, EditEvent, EditLog
from tests.support import notebooks

SAVED = {"a": "a = 1", "b": "b = 2", "c": "c = 3"}
UNSAVED = {"a": "a = 1 # edited", "new": "added = 1", "c": "c = 3"}


def create_cells(sources):
    return [notebooks.create_cell(source, cell_id) for cell_id, source in sources.items()]


class ReconnectingTab(OfflineTabs):
    def __init__(self, file):
        self.document = OpenNotebook(notebooks.read_notebook(file), file.read_bytes())
        self.is_connected, self.events = True, ()

    def edit_cells(self, *, by_user):
        notebook = self.document.notebook | {"cells": create_cells(UNSAVED)}
        self.document = replace(self.document, notebook=notebook)
        self.events = tuple(
            EditEvent("n.ipynb", cell_id, CellPart.SOURCE, by_user) for cell_id in ("a", "b", "new")
        )

    def read_notebooks(self, *, at_send=False):
        events, self.events = self.events, ()
        return {"n.ipynb": self.document} if self.is_connected else {}, EditLog(events)

    def write_notebook(self, path, before, after, disk):
        self.document = OpenNotebook(after, disk)
        return []

    def get_sources(self):
        return {cell["id"]: "".join(cell["source"]) for cell in self.document.notebook["cells"]}


@pytest.fixture
def tab(root):
    notebooks.write_notebook(root / "n.ipynb", create_cells(SAVED))
    return ReconnectingTab(root / "n.ipynb")


@pytest.fixture
def engine(root, tab):
    with closing(Engine.open(root, replace(create_offline_backends(root), tabs=tab))) as engine:
        yield engine


def record_step(engine):
    engine.run(StepRequest("agent", ToolCall("bash", "ls", outside=True)))


@pytest.mark.parametrize(("by_user", "expected"), [(True, UNSAVED), (False, SAVED)])
def test_edits_before_a_disconnection_keep_their_author(engine, tab, by_user, expected):
    seq = engine.begin_turn("agent", "Work").seq
    tab.edit_cells(by_user=by_user)
    record_step(engine)
    tab.is_connected = False
    record_step(engine)
    tab.is_connected = True
    engine.end_turn("agent")
    engine.run(RestoreRequest(seq))
    assert tab.get_sources() == expected


def test_edits_in_a_tab_that_was_disconnected_at_the_prompt_stay(engine, tab):
    tab.edit_cells(by_user=True)
    tab.is_connected = False
    seq = engine.begin_turn("agent", "Work").seq
    tab.is_connected = True
    engine.end_turn("agent")
    engine.run(RestoreRequest(seq))
    assert tab.get_sources() == UNSAVED


def test_a_disk_write_before_the_tab_connects_is_still_the_turns(engine, tab, root):
    tab.is_connected = False
    seq = engine.begin_turn("agent", "Work").seq
    notebooks.write_notebook(file := root / "n.ipynb", create_cells({"a": "a = 1", "c": "c = 0"}))
    cells = create_cells({"a": "a = 1 # mine", "c": "c = 0"})
    tab.document = OpenNotebook(notebooks.read_notebook(file) | {"cells": cells}, file.read_bytes())
    tab.is_connected = True
    engine.end_turn("agent")
    engine.run(RestoreRequest(seq))
    assert tab.get_sources() == SAVED | {"a": "a = 1 # mine"}
