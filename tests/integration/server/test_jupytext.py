"""Paired notebooks, in a server with jupytext's contents manager."""

import os
import time
from urllib.error import HTTPError

import nbformat
import pytest

from jupyter_rewind.diagnostics.pairs import PairCode
from tests.support import notebooks
from tests.support.browser import get_mode_python, post_request, run_turn
from tests.support.server import Server

FORMATS = "ipynb,py:percent"
SOURCES = ["a = 1", "b = 2", "c = 3"]
# The name and text of a configuration file, and the path of the paired text file.
PAIRINGS = {
    "metadata": (None, None, "a.py"),
    "jupytext.toml": ("jupytext.toml", 'formats = "ipynb,md"', "a.md"),
    "pyproject.toml": ("pyproject.toml", '[tool.jupytext]\nformats = "ipynb,src//py"', "src/a.py"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    tmp = tmp_path_factory.mktemp("jupytext")
    (tmp / "root").mkdir()
    options = ["--RewindSettings.auto_turns=False"]
    with Server(
        tmp / "root", tmp, options, app="server", python=get_mode_python("jupytext")
    ) as each:
        yield each


class PairedNotebook:
    """A pair in a directory of its own, with one thread."""

    def __init__(self, server, name, pairing):
        self.server, self.name, self.directory = server, name, server.root / name
        self.directory.mkdir()
        config_name, config_text, text_path = PAIRINGS[pairing]
        self.file, self.text_file = self.directory / "a.ipynb", self.directory / text_path
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, SOURCES)))
        notebook.metadata.kernelspec = {
            "name": "python3",
            "display_name": "P",
            "language": "python",
        }
        if config_name:
            (self.directory / config_name).write_text(config_text)
        else:
            notebook.metadata.jupytext = {"formats": FORMATS}
        self.save(notebook)

    def open(self):
        return self.server.request("GET", f"api/contents/{self.name}/a.ipynb")["content"]

    def save(self, notebook):
        model = {"type": "notebook", "content": notebook}
        self.server.request("PUT", f"api/contents/{self.name}/a.ipynb", model)

    def edit(self, editor, old, new):
        """Replace text in Jupyter, which writes both files, or in one file alone."""
        if editor == "jupyter":
            notebook = self.open()
            for cell in notebook["cells"]:
                cell["source"] = cell["source"].replace(old, new)
            self.save(notebook)
        else:
            file = self.text_file if editor == "text" else self.file
            file.write_text(file.read_text().replace(old, new))

    def add_cell(self, source):
        notebook = self.open()
        notebook["cells"].append(nbformat.v4.new_code_cell(source))
        self.save(notebook)

    def run_turn(self):
        return run_turn(self.server, self.name, "Edit", folder=self.name)

    def run_operation(self, endpoint, **fields):
        # With older files, jupytext's check of modification times applies to what is written.
        for file in (self.file, self.text_file):
            os.utime(file, (time.time() - 60,) * 2)
        return post_request(self.server, endpoint, **fields)

    def assert_sources(self, *expected):
        """Assert that the notebook opens, which reads the text file, and that both files agree."""
        assert [cell["source"] for cell in self.open()["cells"]] == list(expected)
        assert notebooks.read_sources(self.file) == list(expected)
        nbformat.validate(notebooks.read_notebook(self.file))


@pytest.fixture
def pair(server, request, tmp_path):
    return PairedNotebook(server, tmp_path.name, getattr(request, "param", "metadata"))


@pytest.mark.parametrize("pair", PAIRINGS, indirect=True)
@pytest.mark.parametrize("conflicts", ["stop", "keep-mine", "overwrite"])
def test_user_cell_stays_in_both_files(pair, conflicts):
    with pair.run_turn() as seq:
        pair.edit("jupyter", "c = 3", "c = 30")
    pair.add_cell("mine = 4")
    pair.run_operation("restore", seq=seq, conflicts=conflicts)
    pair.assert_sources(*SOURCES, "mine = 4")
    pair.run_operation("undo", thread=pair.name)
    pair.assert_sources(*SOURCES[:2], "c = 30", "mine = 4")


@pytest.mark.parametrize("agent_editor", ["jupyter", "text", "notebook"])
@pytest.mark.parametrize("user_editor", ["text", "notebook"])
def test_edit_to_either_file_merges(pair, agent_editor, user_editor):
    with pair.run_turn() as seq:
        pair.edit(agent_editor, "a = 1", "a = 10")
    pair.edit(user_editor, "b = 2", "b = 20")
    pair.run_operation("restore", seq=seq)
    pair.assert_sources("a = 1", "b = 20", "c = 3")


def test_edit_to_the_text_file_stays_the_turn_s_after_the_user_saves(pair):
    with pair.run_turn() as seq:
        pair.edit("text", "a = 1", "a = 10")
    pair.add_cell("mine = 4")
    pair.run_operation("restore", seq=seq)
    pair.assert_sources(*SOURCES, "mine = 4")


@pytest.mark.parametrize("user_editor", ["jupyter", "text"])
@pytest.mark.parametrize(
    ("conflicts", "expected"), [("keep-mine", "a = 100"), ("overwrite", "a = 1")]
)
def test_conflict_is_asked_once_and_decides_both_files(pair, user_editor, conflicts, expected):
    with pair.run_turn() as seq:
        pair.edit("jupyter", "a = 1", "a = 10")
        pair.edit("jupyter", "c = 3", "c = 30")
    pair.edit(user_editor, "a = 10", "a = 100")
    preview = pair.run_operation("restore", seq=seq, dry_run=True)
    assert [change["name"] for change in preview["conflicts"]] == ["cell 1"]
    with pytest.raises(HTTPError):
        pair.run_operation("restore", seq=seq)
    pair.run_operation("restore", seq=seq, conflicts=conflicts, token=preview["token"])
    pair.assert_sources(expected, *SOURCES[1:])


def test_unshared_pair_returns_byte_for_byte(pair):
    pair.text_file.write_bytes(pair.text_file.read_bytes().replace(b"\n", b"\r\n"))
    before = pair.file.read_bytes(), pair.text_file.read_bytes()
    with pair.run_turn() as seq:
        pair.edit("jupyter", "a = 1", "a = 10")
    pair.run_operation("restore", seq=seq)
    assert (pair.file.read_bytes(), pair.text_file.read_bytes()) == before
    pair.assert_sources(*SOURCES)


def test_edit_that_only_the_notebook_had_at_the_checkpoint_stays(pair):
    with pair.run_turn():
        pair.edit("notebook", "a = 1", "a = 10")
    with pair.run_turn() as seq:
        pair.edit("notebook", "b = 2", "b = 20")
    pair.run_operation("restore", seq=seq)
    pair.assert_sources("a = 10", *SOURCES[1:])


@pytest.mark.parametrize("name", ["a.py", "a.ipynb"])
def test_only_selects_the_pair_by_either_name(pair, name):
    with pair.run_turn() as seq:
        pair.edit("jupyter", "a = 1", "a = 10")
    pair.run_operation("restore", seq=seq, only=[f"{pair.name}/{name}"])
    pair.assert_sources(*SOURCES)


def test_revert_and_cherry_pick_write_both_files(pair):
    with pair.run_turn() as seq:
        pair.edit("text", "a = 1", "a = 10")
    with pair.run_turn():
        pair.edit("jupyter", "b = 2", "b = 20")
    pair.run_operation("revert", seq=seq)
    pair.assert_sources("a = 1", "b = 20", "c = 3")
    pair.run_operation("restore", seq=seq)
    pair.add_cell("mine = 4")
    pair.run_operation("cherry-pick", seq=seq, thread=pair.name)
    pair.assert_sources("a = 10", *SOURCES[1:], "mine = 4")


def test_renamed_pair_moves_back(pair):
    with pair.run_turn() as seq:
        pair.server.request(
            "PATCH", f"api/contents/{pair.name}/a.ipynb", {"path": f"{pair.name}/b.ipynb"}
        )
    text_file = pair.directory / "b.py"
    text_file.write_text(text_file.read_text().replace("b = 2", "b = 20"))
    post_request(pair.server, "restore", seq=seq)
    assert sorted(path.name for path in pair.directory.glob("[!.]*")) == ["a.ipynb", "a.py"]
    pair.assert_sources("a = 1", "b = 20", "c = 3")


def test_deleted_notebook_returns_with_the_later_edits_of_its_text_file(pair):
    with pair.run_turn() as seq:
        pair.file.unlink()
    pair.edit("text", "b = 2", "b = 20")
    post_request(pair.server, "restore", seq=seq)
    pair.assert_sources("a = 1", "b = 20", "c = 3")


def test_deleted_text_file_returns_with_the_later_edits_of_its_notebook(pair):
    with pair.run_turn() as seq:
        pair.text_file.unlink()
    pair.edit("notebook", "b = 2", "b = 20")
    post_request(pair.server, "restore", seq=seq)
    pair.assert_sources("a = 1", "b = 20", "c = 3")


def test_files_with_conflicting_edits_are_merged_separately_and_still_open(pair):
    with pair.run_turn() as seq:
        pair.edit("notebook", "a = 1", "a = 10")
    pair.edit("text", "a = 1", "a = 100")
    result = pair.run_operation("restore", seq=seq)
    assert PairCode.DIVERGED.id in [note["code"] for note in result["diagnostics"]]
    assert pair.open()["cells"][0]["source"] == "a = 100"


@pytest.mark.parametrize("scope", ["notebook", "directory"])
def test_manual_checkpoint_restores_both_files(pair, scope):
    location = (
        {"notebook": f"{pair.name}/a.ipynb"} if scope == "notebook" else {"folder": pair.name}
    )
    seq = post_request(pair.server, "save", thread=pair.name, **location)["seq"]
    pair.edit("jupyter", "a = 1", "a = 10")
    pair.run_operation("restore", seq=seq)
    pair.assert_sources(*SOURCES)
    pair.run_operation("undo", thread=pair.name)
    pair.assert_sources("a = 10", *SOURCES[1:])


@pytest.mark.parametrize("pair", PAIRINGS, indirect=True)
def test_notebook_opens_after_only_its_outputs_went_back(pair):
    with pair.run_turn() as seq:
        notebooks.set_output(pair.file, 0, "agent")
    pair.run_operation("restore", seq=seq)
    pair.assert_sources(*SOURCES)
    assert pair.open()["cells"][0]["outputs"] == []
