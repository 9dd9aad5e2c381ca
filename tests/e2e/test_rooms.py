"""Shared documents, whose rooms poll their files."""

import json
import shutil
import subprocess
from contextlib import suppress

import pytest
from nbformat.v4 import new_code_cell, new_output
from playwright.sync_api import expect

from tests.support import notebooks
from tests.support.browser import (
    Notebook,
    Tab,
    get_mode_python,
    post_request,
    read_saved_sources,
    run_turn,
    write_notebook,
)
from tests.support.server import Server

# These make a room poll its file between any two steps of a restore.
FAST_POLL_OPTIONS = {
    "jupyter-collaboration": ["--YDocExtension.file_poll_interval=0.001"],
    "jupyter-server-documents": [
        "--YRoomFileAPI.min_poll_interval=0.001",
        "--YRoomFileAPI.poll_interval_multiplier=0.001",
    ],
}


@pytest.mark.parametrize("mode", FAST_POLL_OPTIONS)
def test_a_room_does_not_reload_a_restored_file(browser, root, tmp_path, minimal_options, mode):
    """A reload would add the outputs to the existing cell, where they inherit its trust."""
    output = new_output("display_data", {"text/html": "<b>old</b><script>window.ran = 1</script>"})
    write_notebook(file := root / "a.ipynb", new_code_cell("old = 1", outputs=[output]))
    server = Server(
        root, tmp_path, [*minimal_options, *FAST_POLL_OPTIONS[mode]], python=get_mode_python(mode)
    )
    with server, Tab(browser, server) as tab:
        notebook = tab.open_notebook("a.ipynb")
        with run_turn(server, "agent", "Change it") as seq:
            notebook.set_cell_as_agent(1, "new = 1")
            notebook.run_cell_as_agent(1)
        assert notebook.evaluate_js("panel.model.cells.get(0).trusted")

        post_request(server, "restore", seq=seq)
        expect(notebook.get_output(1).locator("b")).to_have_text("old")
        assert tab.page.evaluate("window.ran") is None
        assert "Out-of-band" not in server.log.read_text()
        notebook.type_text(1, "0")
        tab.wait_until(lambda: read_saved_sources(file) == ["old = 10"])
        assert post_request(server, "status")["failures"] == []


@pytest.mark.parametrize("mode", FAST_POLL_OPTIONS)
def test_a_turn_captures_a_write_that_the_room_is_still_loading(
    browser, root, tmp_path, minimal_options, mode
):
    write_notebook(file := root / "a.ipynb", *(f"x = {number}" for number in range(300)))
    server = Server(
        root, tmp_path, [*minimal_options, *FAST_POLL_OPTIONS[mode]], python=get_mode_python(mode)
    )
    with server, Tab(browser, server) as tab:
        tab.open_notebook("a.ipynb")
        for number in range(5):
            with run_turn(server, "agent", "Change it") as seq:
                edited = notebooks.read_notebook(file)
                edited["cells"][-1]["source"] = f"edit = {number}"
                (tmp_path / "new").write_text(json.dumps(edited))
                (tmp_path / "new").replace(file)
            changes = post_request(server, "restore", seq=seq, dry_run=True)["changes"]
            assert [change["old"] for change in changes] == [f"edit = {number}"]


@pytest.mark.parametrize("mode", FAST_POLL_OPTIONS)
def test_a_text_room_is_updated_without_polling(browser, root, tmp_path, minimal_options, mode):
    (file := root / "notes.txt").write_text("before")
    slow_poll_options = [
        "--YDocExtension.file_poll_interval=3600",
        "--YRoomFileAPI.min_poll_interval=3600",
    ]
    server = Server(
        root, tmp_path, [*minimal_options, *slow_poll_options], python=get_mode_python(mode)
    )
    with server, Tab(browser, server) as tab:
        with run_turn(server, "agent", "Change it") as seq:
            file.write_text("after")
        tab.execute_command("docmanager:open", path="notes.txt")
        editor = tab.page.locator(".jp-FileEditor .cm-content")
        expect(editor).to_have_text("after")
        post_request(server, "restore", seq=seq)
        expect(editor).to_have_text("before")


def restore_without_server(server, seq):
    command = [server.command[0], "-m", "jupyter_rewind.client.cli", str(seq)]
    result = subprocess.run(command, cwd=server.root, env=server.env, capture_output=True)
    # With no kernel, the restore is partial.
    assert result.returncode in (0, 3), result.stderr


def append_text(notebook, text):
    """Edit the last cell's model, since a dialog about the connection may cover its editor."""
    cell = "panel.model.sharedModel.cells.at(-1)"
    notebook.evaluate_js(f"{cell}.setSource({cell}.source + {text!r})")


def list_checkpoint_kinds(server):
    return {checkpoint["kind"] for checkpoint in post_request(server, "checkpoints")}


def test_separate_outputs_are_restored_also_across_a_restart(
    browser, root, tmp_path, minimal_options
):
    output = new_output("stream", name="stdout", text="old\n")
    write_notebook(file := root / "a.ipynb", new_code_cell("a = 1", outputs=[output]), "b = 2")
    options = [*minimal_options, "--OutputProcessor.use_outputs_service=True"]
    server = Server(root, tmp_path, options, python=get_mode_python("jupyter-server-documents"))

    def expect_output(source, text):
        """Check the tab, and the file that the room saves after a later edit."""
        expect(notebook.get_cell(1).locator(".cm-content")).to_have_text(source)
        expect(notebook.get_output(1)).to_have_text(text)
        append_text(notebook, "0")
        tab.wait_until(lambda: read_saved_sources(file) == notebook.sources)
        assert tab.wait_until(read_saved_outputs) == [[f"{text}\n"]]

    def read_saved_outputs():
        with suppress(ValueError):  # A room saves in place.
            return [item["text"] for item in json.loads(file.read_text())["cells"][0]["outputs"]]

    with server, Tab(browser, server) as tab:
        notebook = tab.open_notebook("a.ipynb")
        with run_turn(server, "agent", "Change it") as seq:
            notebook.set_cell_as_agent(1, "print('new')")
            tab.execute_agent_command("notebook:run-cell")
            expect(notebook.get_output(1)).to_have_text("new")
        post_request(server, "restore", seq=seq)
        expect_output("a = 1", "old")
        post_request(server, "undo", thread="agent")
        expect_output("print('new')", "new")

        server.stop()
        restore_without_server(server, seq)
        server.start()
        tab.reconnect("api/rewind/tab", "json:notebook")
        expect_output("a = 1", "old")
        post_request(server, "undo", thread="agent")
        expect_output("print('new')", "new")
        assert "auto" not in list_checkpoint_kinds(server)
        assert post_request(server, "status")["failures"] == []


def test_a_tab_that_cannot_rejoin_its_room_is_reopened(browser, root, tmp_path, minimal_options):
    write_notebook(file := root / "a.ipynb", "a = 1", "b = 2")
    server = Server(
        root, tmp_path, minimal_options, python=get_mode_python("jupyter-collaboration")
    )

    def restart_and_expect(*sources):
        panel_id = notebook.evaluate_js("panel.id")
        server.start()
        tab.reconnect("api/rewind/tab")
        tab.wait_until(lambda: notebook.evaluate_js("panel?.id") not in (None, panel_id))
        tab.wait_until(lambda: read_saved_sources(file) == list(sources))
        reopened = Notebook(tab, "a.ipynb")
        reopened.expect_sources(*sources)
        return reopened

    with server, Tab(browser, server) as tab:
        notebook = tab.open_notebook("a.ipynb")
        with run_turn(server, "agent", "Change it") as seq:
            notebook.set_cell_as_agent(1, "agent = 1")
        tab.wait_until(lambda: not notebook.evaluate_js("panel.model.dirty"))

        server.stop()
        for store in root.glob(".jupyter_ystore.db*"):
            store.unlink()
        restore_without_server(server, seq)
        append_text(notebook, " # one")
        notebook = restart_and_expect("a = 1", "b = 2 # one")

        server.stop()
        shutil.rmtree(root / ".jupyter")  # It has the sessions that may reconnect.
        append_text(notebook, " two")
        notebook = restart_and_expect("a = 1", "b = 2 # one two")

        post_request(server, "undo", thread="agent")
        notebook.expect_sources("agent = 1", "b = 2 # one two")
        assert "auto" not in list_checkpoint_kinds(server)
        assert post_request(server, "status")["failures"] == []
