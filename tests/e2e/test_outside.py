"""An open tab, with agents that edit files or run in other extensions."""

import json

import pytest
from playwright.sync_api import expect

from tests.support import notebooks
from tests.support.browser import (
    MODES,
    Tab,
    get_mode_python,
    post_request,
    read_saved_sources,
    write_notebook,
)
from tests.support.model import Call, FakeModel, Say
from tests.support.server import Server
from tests.support.terminal import Hooks

GENERATE_REQUEST_TYPE = 4
"""The type of request that Notebook Intelligence's toolbar button sends."""


def wait_for_ended_turns(tab, kind):
    def get_ended_turns():
        turns = [
            checkpoint
            for checkpoint in post_request(tab.server, "checkpoints")
            if checkpoint["kind"] == kind
        ]
        return all(checkpoint["outcome"] for checkpoint in turns) and turns

    return tab.wait_until(get_ended_turns)


@pytest.mark.parametrize("mode", MODES)
def test_disk_writes_reach_the_tab_and_a_restore_reverts_only_them(browser, root, tmp_path, mode):
    write_notebook(file := root / "a.ipynb", "x = 1", "two", "three")
    server = Server(root, tmp_path, python=get_mode_python(mode))
    with server, Tab(browser, server) as tab:
        notebook, agent = tab.open_notebook("a.ipynb"), Hooks(root, server.env)
        kernel = notebook.evaluate_js("panel.sessionContext.session.kernel.id")
        dialogs = tab.page.locator(".jp-Dialog")

        def wait_for_sources(*sources):
            """Wait for the tab, and for a shared document's autosave, which the agent reads."""
            notebook.expect_sources(*sources)
            tab.wait_until(lambda: mode == "default" or read_saved_sources(file) == list(sources))

        def save_notebook():
            """Save unless shared. The command is not awaited, because a dialog would block it."""
            if mode == "default":
                save_script = (
                    "jupyterapp.commands.execute('docmanager:save').then(() => saved = true)"
                )
                tab.page.evaluate(f"window.saved = false; void {save_script}")
                tab.wait_until(lambda: tab.page.evaluate("saved") or dialogs.count())
            assert dialogs.count() == 0
            tab.wait_until(lambda: read_saved_sources(file) == notebook.sources)

        notebook.run_cell(1)
        save_notebook()
        tab.wait_until(lambda: '"execution_count": 1' in file.read_text())
        agent.prompt("Clean tab")
        notebooks.set_source(file, 2, "THREE")
        notebook.expect_sources("x = 1", "two", "THREE")
        save_notebook()
        agent.stop()
        (turn,) = wait_for_ended_turns(tab, "turn")
        post_request(server, "restore", seq=turn["seq"], conversation=False)
        notebook.type_text(2, " typed")
        wait_for_sources("x = 1", "two typed", "three")

        agent.prompt("Unsaved edit")
        notebooks.set_source(file, 2, "3")
        notebook.expect_sources("x = 1", "two typed", "3")
        agent.stop()
        post_request(
            server, "restore", seq=wait_for_ended_turns(tab, "turn")[-1]["seq"], conversation=False
        )
        notebook.type_text(2, " more")
        wait_for_sources("x = 1", "two typed more", "three")
        assert [
            checkpoint
            for checkpoint in post_request(server, "checkpoints")
            if checkpoint["kind"] == "auto"
        ] == []

        notebooks.set_source(file, 2, "unannounced")
        notebook.expect_sources("x = 1", "two typed more", "unannounced")
        save_notebook()
        (auto,) = wait_for_ended_turns(tab, "auto")
        post_request(server, "restore", seq=auto["seq"])
        notebook.expect_sources("x = 1", "two typed more", "three")
        save_notebook()
        assert notebook.evaluate_js("panel.sessionContext.session.kernel.id") == kernel
        assert post_request(server, "status")["failures"] == []


def test_ai_cells_and_notebook_intelligence_prompts_are_named_turns(browser, root, tmp_path):
    python = get_mode_python("notebook-intelligence")
    ai_cell = "%%ai openai/gpt-4o --format code\nWrite a greeting"
    write_notebook(root / "a.ipynb", "%load_ext jupyter_ai_magic_commands", ai_cell, "last")
    with FakeModel() as model:
        properties = {"api_key": "dummy", "model_id": "fake", "base_url": model.url}
        chat_model = {"provider": "openai-compatible", "model": "openai-compatible-chat-model"}
        chat_model["properties"] = [
            {"id": key, "value": value} for key, value in properties.items()
        ]
        (config := tmp_path / "home/.jupyter/nbi").mkdir(parents=True)
        models = {"chat_model": chat_model, "inline_completion_model": {"provider": "none"}}
        (config / "config.json").write_text(json.dumps(models))
        env = {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": model.url, "HTTPS_PROXY": model.url}
        server = Server(root, tmp_path, env=env, python=python)
        with server, Tab(browser, server) as tab:
            notebook = tab.open_notebook("a.ipynb")
            initial_sources = notebook.sources
            notebook.run_cell(1)
            model.on("greeting", Say("print('hello')"), tools=False)
            notebook.run_cell(2)
            notebook.expect_sources(*initial_sources[:2], "print('hello')", "last")
            (turn,) = wait_for_ended_turns(tab, "turn")
            assert (turn["thread"], turn["prompt"]) == ("%%ai:a.ipynb", "Write a greeting")
            post_request(server, "restore", seq=turn["seq"])
            notebook.expect_sources(*initial_sources)

            model.on("farewell", Call("add_code_cell", {"source": "bye"}), Say("Added."))
            tab.execute_command("tabsmenu:activate-by-id", id="notebook-intelligence-tab")
            expect(tab.page.locator(".sidebar-user-input")).to_be_visible()
            detail = {
                "type": GENERATE_REQUEST_TYPE,
                "content": "Add a farewell",
                "filename": "a.ipynb",
            }
            event = "new CustomEvent('copilotSidebar:runPrompt', {detail})"
            tab.page.evaluate(f"detail => document.dispatchEvent({event})", detail)
            tab.wait_until(lambda: "bye" in notebook.sources)
            turn = tab.wait_until(lambda: wait_for_ended_turns(tab, "turn")[1:])[0]
            assert turn["prompt"] == "Add a farewell"
            post_request(server, "restore", seq=turn["seq"], conversation=False)
            notebook.expect_sources(*initial_sources)
            assert [
                checkpoint
                for checkpoint in post_request(server, "checkpoints")
                if checkpoint["kind"] == "auto"
            ] == []
