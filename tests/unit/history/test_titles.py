import pytest

from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.api.results import CheckpointInfo
from jupyter_rewind.history.records import Checkpoint, CheckpointKind
from jupyter_rewind.history.thread_kind import TERMINAL_AGENT_NAMES
from jupyter_rewind.history.titles import format_checkpoint_title, format_thread_title


def create_checkpoint(seq, kind, prompt, **fields):
    parent = seq - 1 or None
    return Checkpoint(seq, 0, CheckpointKind(kind), "auto", parent, prompt, seq, None, **fields)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("auto", "Unidentified agent"),
        ("default", "Your checkpoints"),
        ("%%ai:sales/a.ipynb", "%%ai in sales/a.ipynb"),
        ("notebook-intelligence:12ab", "Notebook Intelligence (12ab)"),
        ("claude:notes.chat", "claude:notes.chat"),
        ("claude", "claude"),
    ],
)
def test_thread_title_names_the_agent(name, expected):
    assert format_thread_title(name) == expected


def test_session_title_has_the_title_of_its_terminal_agent():
    for name in TERMINAL_AGENT_NAMES:
        assert format_thread_title(f"{name}:12ab") == f"{get_agent(name).title} (12ab)"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("turn", "Before an agent changed x")], "Before an agent changed x"),
        ([("auto", "Before an agent changed a.ipynb")], "An agent changed a.ipynb"),
        ([("manual", "")], "Saved checkpoint"),
        ([("manual", "Before undo")], "Before undo"),
        ([("tip", "The state at the export")], "The state at the export"),
        ([("manual", "m"), ("tip", "Before undo-run")], "Before undoing a cell run"),
        ([("turn", "Fit"), ("step", "s"), ("tip", "Before undo")], "Before an undo"),
        (
            [("turn", "Fit"), ("manual", "m"), ("tip", "Before restoring to 9")],
            'After "Fit", before a rewind',
        ),
    ],
)
def test_checkpoint_title(rows, expected):
    checkpoints = {seq: create_checkpoint(seq, *row) for seq, row in enumerate(rows, 1)}
    assert format_checkpoint_title(checkpoints[len(rows)], checkpoints.get) == expected


def test_info_keeps_the_stored_names_beside_the_titles():
    checkpoint = create_checkpoint(1, "auto", "Before an agent changed a", paths=("a", "b.ipynb"))
    info = CheckpointInfo.from_checkpoint(checkpoint, active=True)
    assert (info.kind, info.thread, info.prompt) == ("auto", "auto", checkpoint.prompt)
    assert (info.kind_title, info.thread_title) == ("turn", "Unidentified agent")
    assert (info.title, info.notebook) == ("An agent changed a", "b.ipynb")
