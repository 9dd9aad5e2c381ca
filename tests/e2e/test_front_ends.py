"""Notebook 7, and JupyterLab without a chat."""

import json
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import (
    Notebook,
    Tab,
    build_extensions_option,
    post_request,
    run_turn,
    write_notebook,
)
from tests.support.server import Server


def restore_with_keyboard(tab, notebook):
    tree = tab.page.get_by_role("tree", name="Checkpoints")
    expect(tree).to_be_focused()
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator(".rw-Modal .cm-changedLine")).to_have_text(["a = 12", "a = 1"])
    tab.page.keyboard.press("Enter")
    notebook.expect_sources("a = 1")
    expect(tree).to_have_count(0)


def test_restore_in_notebook_7(browser, root, tmp_path, minimal_options):
    write_notebook(root / "a.ipynb", "a = 1")
    with (
        Server(root, tmp_path, minimal_options, app="notebook") as server,
        Tab(browser, server, "notebooks/a.ipynb") as tab,
    ):
        notebook = Notebook(tab, "a.ipynb")
        with run_turn(server, "agent", "Change it"):
            notebook.set_cell_as_agent(1, "a = 12")
        notebook.node.locator("[data-command='rewind:open']").click()
        expect(tab.page.get_by_role("tree", name="Checkpoints")).to_be_visible()
        tab.check_accessibility("notebook-7")
        restore_with_keyboard(tab, notebook)


def test_restore_without_chat_and_with_double_escape_disabled(
    browser, root, tmp_path, minimal_options
):
    write_notebook(root / "a.ipynb", "a = 1")
    server = Server(
        root, tmp_path, [*minimal_options, build_extensions_option(tmp_path, "jupyter-rewind")]
    )
    config = Path(server.env["JUPYTER_CONFIG_DIR"])
    settings = config / "lab/user-settings/jupyter-rewind/picker.jupyterlab-settings"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"doubleEscape": False}))

    with server, Tab(browser, server) as tab:
        assert not tab.page.evaluate("jupyterapp.commands.hasCommand('jupyterlab-chat:open')")
        notebook = tab.open_notebook("a.ipynb")
        post_request(server, "save", notebook="a.ipynb")
        notebook.type_text(1, "2")
        tab.press_double_escape()
        tab.page.keyboard.press("Enter")
        expect(notebook.get_cell(1).locator(".cm-content")).to_be_focused()
        expect(tab.page.locator(".rw-Panel")).to_be_hidden()
        tab.page.keyboard.press("Alt+Shift+R")
        restore_with_keyboard(tab, notebook)
