"""Distinguishing an agent's write to an open notebook from the user's save."""

from contextlib import closing
from copy import deepcopy
from dataclasses import replace

import pytest

from jupyter_rewind.api.requests import CheckpointsRequest
from jupyter_rewind.engine.backends import OpenNotebook
from jupyter_rewind.engine.capture.turn_detector import TurnDetector
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.offline_backends import OfflineTabs, create_offline_backends
from jupyter_rewind.history.edit_log import CellPart, EditEvent, EditLog
from tests.support import notebooks
from tests.support.shell import run_shell

EDIT = "sed -i s/first_/edited_/ n.ipynb"


class ImmediatelySavingTab(OfflineTabs):
    """A tab whose user starts a save the moment that it shows a change."""

    def __init__(self, file):
        self.document = OpenNotebook(notebooks.read_notebook(file), file.read_bytes())

    def read_notebooks(self, *, at_send=False):
        return {"n.ipynb": self.document}, EditLog()

    def write_notebook(self, path, before, after, disk):
        self.document = OpenNotebook(after, disk)
        self.detector.save_deadline = float("inf")
        return []


def test_a_save_right_after_a_merged_disk_write_does_not_hide_the_turn(root):
    notebooks.write_notebook(file := root / "n.ipynb", ["a", "b"])
    tab = ImmediatelySavingTab(file)
    with closing(Engine.open(root, replace(create_offline_backends(root), tabs=tab))) as engine:
        detector = tab.detector = TurnDetector(engine, lambda _: False, lambda: None)
        with engine.lock() as locked:
            detector.install_hooks(locked)
            detector.inspect_workspace(locked)
        notebooks.set_source(file, 0, "agent")
        with engine.lock() as locked:
            detector.inspect_workspace(locked)
        assert [(c.kind, c.changed) for c in engine.run(CheckpointsRequest())] == [
            ("auto", "1 cell")
        ]


class SharedTab(OfflineTabs):
    """A tab on a shared document, which reports `events` at the next read."""

    def __init__(self, file):
        self.content, self.events = notebooks.read_notebook(file), ()

    def read_notebooks(self, *, at_send=False):
        events, self.events = self.events, ()
        return {"n.ipynb": OpenNotebook(deepcopy(self.content), None)}, EditLog(events)


@pytest.mark.parametrize(
    ("foreign_part", "is_turn"), [(CellPart.POSITION, False), (CellPart.SOURCE, True)]
)
def test_a_late_report_of_a_reconnection_is_no_turn(root, foreign_part, is_turn):
    notebooks.write_notebook(file := root / "n.ipynb", [notebooks.create_cell("a = 1", "c")])
    tab = SharedTab(file)
    with closing(Engine.open(root, replace(create_offline_backends(root), tabs=tab))) as engine:
        detector = TurnDetector(engine, lambda _: False, lambda: None)
        with engine.lock() as locked:
            detector.install_hooks(locked)
            detector.inspect_workspace(locked)
        tab.content["cells"][0]["source"] = "a = 10"
        tab.events = (
            EditEvent("n.ipynb", "c", foreign_part, False),
            EditEvent("n.ipynb", "c", CellPart.SOURCE, True),
        )
        with engine.lock() as locked:
            detector.inspect_workspace(locked)
        assert [c.kind for c in engine.run(CheckpointsRequest())] == ["auto"] * is_turn


@pytest.mark.parametrize(
    ("setup", "command", "is_turn"),
    [
        ("true", "git checkout -q other", False),
        ("true", "git merge -q other", False),
        ("true", "git checkout other -- n.ipynb", False),
        ("true", "git rm -q n.ipynb", False),
        (EDIT, "git stash -q", False),
        (EDIT, "git reset -q --hard", False),
        (EDIT, "git restore n.ipynb", False),
        (EDIT, "git mv n.ipynb moved.ipynb", False),
        (f"{EDIT}; git stash -q", "git stash pop -q", False),
        ("true", f"{EDIT}; git status", True),
        ("true", "rm n.ipynb; git status", True),
    ],
)
def test_a_git_command_is_not_an_agent_turn(root, setup, command, is_turn):
    notebooks.write_notebook(root / "n.ipynb", ["first_source"])
    run_shell(root, "git init -qb main; git add .; git commit -qm one; git checkout -qb other")
    run_shell(root, "sed -i s/first_/other_/ n.ipynb; git commit -qam two; git checkout -q main")
    run_shell(root, setup)
    with closing(Engine.open(root)) as engine:
        detector = TurnDetector(engine, lambda _: False, lambda: None)
        with engine.lock() as locked:
            detector.install_hooks(locked)
            detector.inspect_workspace(locked)
        run_shell(root, command)
        with engine.lock() as locked:
            detector.inspect_workspace(locked)
        assert [c.kind for c in engine.run(CheckpointsRequest())] == ["auto"] * is_turn
