"""Manual checkpoints, which belong to a directory or notebook as well as to a thread."""

from contextlib import closing

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.api.requests import (
    BeginTurnRequest,
    CheckpointsRequest,
    EndTurnRequest,
    RestoreRequest,
    SaveRequest,
    UndoRequest,
)
from jupyter_rewind.commands.runner import run_line
from jupyter_rewind.diagnostics.revisions import RevisionCode
from jupyter_rewind.diagnostics.scope import ScopeCode
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.errors import RewindError
from tests.support import notebooks


@pytest.fixture
def agent(root):
    """Works in `sales`, and has the most recent thread."""
    for name in ("sales/notes/file", "sales/file", "thesis/file"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    with Rewind(root) as root_api:
        root_api.save()
    with Rewind(root / "sales", "agent") as rewind:
        with rewind.turn("One"):
            pass
        yield rewind


def save_then_edit(root, agent, directory):
    with Rewind(root / directory) as user_api:
        seq = user_api.save().seq
    (root / directory / "file").write_text("mine")
    with agent.turn("Two"):
        (root / "sales/file").write_text("the agent's")
    return seq


def test_checkpoint_of_another_project_keeps_the_conversation_and_forks_that_project(root, agent):
    seq = save_then_edit(root, agent, "thesis")
    agent.restore(seq)
    assert (root / "thesis/file").read_text() == "thesis/file"
    assert [message["content"] for message in agent.messages()] == ["One", "Two"]
    agent.fork(seq, root / "copy")
    assert (root / "copy/file").read_text() == "thesis/file"


def test_notice_lists_thread_changes_outside_the_restored_directory(root, agent):
    agent.restore(save_then_edit(root, agent, "sales/notes"))
    assert [message["content"] for message in agent.messages()] == ["One"]
    with agent.turn("Three") as turn:
        assert "sales/file" in turn.notice


def test_notebook_checkpoint_covers_the_threads_files_and_names_the_others(root):
    def read_files():
        return {path.name: path.read_text() for path in root.rglob("*.csv")}

    notebooks.write_notebook(root / "a.ipynb", ["a"])
    for name in ("agent.csv", "rival.csv", "user.csv"):
        (root / name).write_text("old")
    with closing(Engine.open(root)) as engine:
        seq = engine.run(SaveRequest(thread="agent", notebook="a.ipynb")).seq
        for thread in ("agent", "rival"):
            engine.run(BeginTurnRequest(thread, "Write"))
            (root / f"{thread}.csv").write_text("new")
            if thread == "agent":
                (root / "output").mkdir()
                (root / "output/added.csv").write_text("new")
            engine.run(EndTurnRequest(thread))
        (root / "user.csv").write_text("new")
        edited = read_files()

        result = engine.run(RestoreRequest(seq))
        assert read_files() == {"agent.csv": "old", "rival.csv": "new", "user.csv": "new"}
        assert not (root / "output").exists()
        assert {item.path: item.diagnostic for item in result.skipped} == dict.fromkeys(
            ["rival.csv", "user.csv"], ScopeCode.OTHER_AUTHOR()
        )
        assert result.complete

        engine.run(RestoreRequest(seq, only=("user.csv",)))
        assert read_files() == {"agent.csv": "old", "rival.csv": "new", "user.csv": "old"}
        for _ in range(2):
            engine.run(UndoRequest("agent"))
        assert read_files() == edited


def test_checkpoint_follows_a_renamed_notebook(root):
    notebooks.write_notebook(root / "Untitled.ipynb", ["a", "b", "c"])
    with closing(Engine.open(root)) as engine:
        seq = engine.run(SaveRequest(notebook="Untitled.ipynb")).seq
        notebooks.set_source(root / "Untitled.ipynb", 0, "edited")
        (root / "Untitled.ipynb").rename(root / "sales.ipynb")
        engine.run(RestoreRequest(seq))
    assert [path.name for path in root.iterdir()] == ["sales.ipynb"]
    assert notebooks.read_sources(root / "sales.ipynb") == ["a", "b", "c"]


def test_notice_omits_a_change_restored_under_a_new_name(root):
    notebooks.write_notebook(root / "Untitled.ipynb", ["a", "b", "c"])
    with closing(Engine.open(root)) as engine:
        seq = engine.run(SaveRequest(thread="agent", notebook="Untitled.ipynb")).seq
        (root / "Untitled.ipynb").rename(root / "sales.ipynb")
        engine.run(BeginTurnRequest("agent", "One"))
        notebooks.set_source(root / "sales.ipynb", 0, "edited")
        (root / "other.txt").touch()
        engine.run(EndTurnRequest("agent"))
        engine.run(RestoreRequest(seq, exclude=("other.txt",)))
        notice = engine.run(BeginTurnRequest("agent", "Two")).notice
    assert notebooks.read_sources(root / "sales.ipynb") == ["a", "b", "c"]
    assert "other.txt" in notice
    assert "sales.ipynb" not in notice


@pytest.mark.parametrize("other", [["a", "b", "x", "y", "z"], None])
def test_restore_keeps_a_notebook_that_is_only_similar_or_reuses_the_new_name(root, other):
    notebooks.write_notebook(root / "one.ipynb", ["a", "b", "c"])
    with closing(Engine.open(root)) as engine:
        seq = engine.run(SaveRequest(notebook="one.ipynb")).seq
        (root / "one.ipynb").rename(root / "two.ipynb")
        if not other:
            engine.run(SaveRequest())
            (root / "two.ipynb").unlink()
            engine.run(SaveRequest())
        notebooks.write_notebook(root / "two.ipynb", other or ["new"])
        engine.run(RestoreRequest(seq))
    assert notebooks.read_sources(root / "one.ipynb") == ["a", "b", "c"]
    assert notebooks.read_sources(root / "two.ipynb") == (other or ["new"])


def test_notebooks_restore_their_own_last_save_and_abandon_no_other(root):
    def run_magic(notebook, line):
        return run_line(engine, line, notebook=notebook).text

    with closing(Engine.open(root)) as engine:
        for name in ("a.ipynb", "b.ipynb"):
            notebooks.write_notebook(root / name, ["saved"])
            run_magic(name, "save")
        for name in ("a.ipynb", "b.ipynb"):
            notebooks.set_source(root / name, 0, "edited")
        reply = run_magic("a.ipynb", "last-save")
        with pytest.raises(RewindError) as error:
            run_magic("c.ipynb", "last-save")
        saves = [(c.notebook, c.active) for c in engine.run(CheckpointsRequest())[:2]]
    assert error.value.diagnostic == RevisionCode.NO_SAVED_CHECKPOINT(scope="c.ipynb")
    assert [notebooks.read_sources(root / name) for name, _ in saves] == [["saved"], ["edited"]]
    assert saves == [("a.ipynb", True), ("b.ipynb", True)]
    assert "conversation" not in reply


def test_last_save_follows_the_renames_of_its_notebook(root):
    with closing(Engine.open(root)) as engine:
        for name in ("a.ipynb", "other.ipynb"):
            notebooks.write_notebook(root / name, [f"# {name}", f"load('{name}')", "saved"])
            run_line(engine, "save", notebook=name)
        for old_name, name in (("a.ipynb", "b.ipynb"), ("b.ipynb", "c.ipynb")):
            (root / old_name).rename(root / name)
            notebooks.set_source(root / name, 2, "edited")
            run_line(engine, "last-save", notebook=name)
            assert notebooks.read_sources(root / name) == ["# a.ipynb", "load('a.ipynb')", "saved"]
            assert not (root / old_name).exists()


def test_deleted_notebook_returns_with_only_its_used_magic_line_commented_out(root):
    notebooks.write_notebook(root / "used.ipynb", ["x = 1", "%rewind save", "%rewind undo"])
    notebooks.write_notebook(root / "unused.ipynb", ["%rewind undo"])
    unused_path = root / "unused.ipynb"
    unused_path.write_bytes(expected_bytes := unused_path.read_bytes() + b"\n\n")
    with closing(Engine.open(root)) as engine:
        run_line(engine, "save", notebook="used.ipynb")
        (root / "used.ipynb").unlink()
        unused_path.unlink()
        engine.run(RestoreRequest(1, everything=True))
    expected = ["x = 1", "# %rewind save", "%rewind undo"]
    assert notebooks.read_sources(root / "used.ipynb") == expected
    assert unused_path.read_bytes() == expected_bytes


def test_used_magic_line_comes_back_commented_out(root):
    sources = ["if x:\n    %rewind save  # note", "%rewind undo", "%rewind save"]
    cells = [notebooks.create_cell(source, f"c{index}") for index, source in enumerate(sources)]
    cells[2] = {"cell_type": "markdown", "id": "c2", "metadata": {}, "source": sources[2]}
    notebooks.write_notebook(root / "n.ipynb", cells)
    with closing(Engine.open(root)) as engine:
        run_line(engine, "save", notebook="n.ipynb", cell="c0")
        notebooks.write_notebook(root / "n.ipynb", [])
        changes = engine.run(RestoreRequest(1)).changes
    expected = ["if x:\n    pass  # %rewind save  # note", *sources[1:]]
    assert notebooks.read_sources(root / "n.ipynb") == expected
    assert [change.new for change in changes] == expected
