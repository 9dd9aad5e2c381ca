"""Checkpoints and restores of notebooks that are open in a tab."""

import json
from hashlib import sha256

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from playwright.sync_api import expect

from jupyter_rewind.diagnostics.server import TabCode
from tests.support.browser import Notebook, Tab, post_request, read_saved_sources
from tests.support.server import wait_until

PIXEL_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501
WIDGET_STATE_MIME_TYPE = "application/vnd.jupyter.widget-state+json"


def create_html_cell(source, html):
    return new_code_cell(source, outputs=[new_output("display_data", {"text/html": html})])


def test_restore_updates_cells_in_place_and_survives_a_save(project, tab):
    sources = [f"x = {n}\n" * 3 for n in range(40)]
    notebook = project.create_notebook(*sources)
    with project.run_turn() as seq:
        notebook.set_cell_as_agent(21, "print('agent')")
        notebook.run_cell_as_agent(21)
        notebook.add_cell_as_agent(21, "added = 1")
    notebook.focus_cell(19)
    expect(notebook.get_output(21)).to_have_text("agent")
    top = "panel.content.widgets[18].node.getBoundingClientRect().top"
    position = notebook.evaluate_js(top)
    notebook.evaluate_js("void (window.before = [...panel.content.widgets])")

    result = project.restore(seq)

    notebook.expect_sources(*sources)
    assert result["diagnostics"] == []
    expect(notebook.get_output(21)).to_be_empty()
    rebuilt = notebook.evaluate_js(
        "panel.content.widgets.flatMap((w, i) => before.includes(w) ? [] : i + 1)"
    )
    assert set(rebuilt) <= {21}
    assert notebook.evaluate_js(top) == pytest.approx(position, abs=2)
    assert project.server.shared or not notebook.evaluate_js("panel.model.dirty")
    assert tab.wait_until(lambda: read_saved_sources(project.file)) == sources

    notebook.type_text(19, "mine = 1")
    notebook.save()
    if project.server.mode == "jupyter-collaboration":
        tab.wait_until(
            lambda: (
                notebook.evaluate_js("panel.context.contentsModel.hash")
                == sha256(project.file.read_bytes()).hexdigest()
            )
        )
    notebook.press_save()
    sources[18] += "mine = 1"
    notebook.expect_sources(*sources)


def test_user_edits_and_executions_during_a_turn_are_kept(project):
    blocking_code = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)"
    notebook = project.create_notebook("a = 1", "b = 2", "mine = 'mine'; print(mine)", "c = 3")
    with project.run_turn() as seq:
        notebook.run_cell(3)
        notebook.set_cell_as_agent(1, blocking_code)
        notebook.run_cell_as_agent(1, wait=False)
        expect(notebook.get_cell(1).locator(".jp-InputPrompt")).to_contain_text("*")
        notebook.type_text(2, " # typed")
        (project.directory / "go").touch()
        notebook.set_cell_as_agent(4, "c = 'agent'")

    result = project.restore(seq, exclude=[f"{project.name}/go"])

    notebook.expect_sources("a = 1", "b = 2 # typed", "mine = 'mine'; print(mine)", "c = 3")
    variables = {change["name"] for change in result["changes"] if change["kind"] == "variable"}
    assert "time" in variables
    assert "mine" not in variables
    expect(notebook.get_output(3)).to_have_text("mine")


def test_keep_mine_recovers_a_user_edit_between_two_agent_edits(project):
    notebook = project.create_notebook("a = 1")
    with project.run_turn() as seq:
        notebook.set_cell_as_agent(1, "a = 2")
        notebook.type_text(1, " # mine")
        notebook.set_cell_as_agent(1, "a = 3")
    assert project.get_conflict_names(seq) == ["cell 1"]
    project.restore(seq, conflicts="keep-mine")
    notebook.expect_sources("a = 2 # mine")


def test_reexecution_and_save_cause_no_conflict(project):
    notebook = project.create_notebook("print('first')")
    notebook.run_cell(1)
    with project.run_turn() as seq:
        notebook.set_cell_as_agent(1, "print('second')")
        notebook.run_cell_as_agent(1)
    notebook.run_cell(1)
    notebook.save()

    project.restore(seq)

    notebook.expect_sources("print('first')")
    expect(notebook.get_output(1)).to_have_text("first")
    assert project.server.shared or not notebook.evaluate_js("panel.model.cells.get(0).isDirty")


def test_cell_ids_assigned_on_open_are_not_changes(project, tab):
    duplicate_cells = ("same = 1", "same = 1", new_markdown_cell("# Title"))
    notebook = project.create_notebook(*duplicate_cells, minor=4)
    notebook.evaluate_js("panel.dispose()")
    closed_seq = post_request(project.server, "save", folder=project.name)["seq"]
    notebook = tab.open_notebook(notebook.path)
    changes = post_request(project.server, "diff", seq=closed_seq)["changes"]
    assert [change for change in changes if change["kind"] in ("cell", "file")] == []

    with project.run_turn() as seq:
        notebook.set_cell_as_agent(2, "same = 2")
    ids = [cell["id"] for cell in notebook.cells]
    project.restore(seq)

    notebook.expect_sources("same = 1", "same = 1", "# Title")
    assert [cell["id"] for cell in notebook.cells] == ids


def test_stripped_outputs_are_restored_without_execution(project, tab):
    plot_cell = new_code_cell(
        "open('ran', 'w')",
        execution_count=7,
        outputs=[
            new_output("stream", text="one\ntwo\n"),
            new_output("display_data", {"image/png": PIXEL_PNG}),
        ],
    )
    image_cell = new_markdown_cell(
        "![](attachment:p.png)", attachments={"p.png": {"image/png": PIXEL_PNG}}
    )
    notebook = project.create_notebook(plot_cell, image_cell)
    state = {WIDGET_STATE_MIME_TYPE: {"state": {}, "version_major": 2, "version_minor": 0}}
    notebook.evaluate_js(f"panel.model.setMetadata('widgets', {json.dumps(state)})")
    notebook.save()
    tab.wait_until(
        lambda: (
            WIDGET_STATE_MIME_TYPE in project.file.read_text() and read_saved_sources(project.file)
        )
    )

    def get_cells_without_metadata():
        return [cell | {"metadata": None} for cell in notebook.cells]

    before = get_cells_without_metadata()

    with project.run_turn("Strip the outputs") as seq:
        stripped = nbformat.read(project.file, 4)
        stripped.cells[0].update(outputs=[], execution_count=None)
        del stripped.cells[1]["attachments"], stripped.metadata["widgets"]
        nbformat.write(stripped, project.file)
    expect(notebook.get_output(1)).to_be_empty()
    project.restore(seq)

    expect(notebook.get_output(1).locator("img")).to_be_visible()
    expect(notebook.get_cell(2).locator("img")).to_have_attribute(
        "src", f"data:image/png;base64,{PIXEL_PNG}"
    )
    assert get_cells_without_metadata() == before
    assert notebook.evaluate_js("panel.model.getMetadata('widgets')") == state
    assert not (project.directory / "ran").exists()


def test_restore_preserves_trust(project, tab):
    script = "<b>shown</b><script>window.ran = true</script>"
    notebook = project.create_notebook(create_html_cell("'old'", script))
    with project.run_turn() as seq:
        notebook.set_cell_as_agent(1, "'new'")
        notebook.run_cell_as_agent(1)
    project.restore(seq)
    expect(notebook.get_output(1).locator("b")).to_have_text("shown")
    assert notebook.evaluate_js("panel.model.cells.get(0).sharedModel.outputs.length") == 1
    assert tab.page.evaluate("window.ran") is None
    assert not is_trusted_on_load(project, notebook)

    notebook.type_text(1, "; from IPython.display import HTML; HTML('<i>own</i>')")
    notebook.run_cell(1)
    notebook.evaluate_js("void (panel.model.cells.get(0).trusted = true)")
    with project.run_turn() as seq:
        notebook.set_cell_as_agent(1, "'newer'")
        notebook.run_cell_as_agent(1)
    project.restore(seq)
    expect(notebook.get_output(1).locator("i")).to_have_text("own")
    assert is_trusted_on_load(project, notebook)


def is_trusted_on_load(project, notebook):
    model = project.server.request("GET", f"api/contents/{notebook.path}")
    return model["content"]["cells"][0]["metadata"]["trusted"]


def test_run_all_over_a_used_rewind_cell_restores_nothing(project, tab):
    notebook = project.create_notebook("a = 1", "", "print('end')")
    with project.run_turn() as seq:
        notebook.set_cell_as_agent(1, "a = 2")
    notebook.type_text(2, f"%rewind {seq}")
    notebook.run_cell(2)
    tab.wait_until(lambda: notebook.sources[0] == "a = 1" and notebook.sources[1].startswith("#"))

    with project.run_turn():
        notebook.set_cell_as_agent(1, "a = 3")
    tab.execute_command("notebook:run-all-cells")
    expect(notebook.get_output(3)).to_have_text("end")
    assert notebook.sources[0] == "a = 3"


def test_restore_reloads_open_files_and_closes_a_removed_notebook(project, tab):
    text = project.directory / "notes.txt"
    text.write_text("before")
    with project.run_turn() as seq:
        text.write_text("after")
        notebook = project.create_notebook("made = 'by the agent'")
    tab.execute_command("docmanager:open", path=f"{project.name}/notes.txt")
    editor = tab.page.locator(".jp-FileEditor .cm-content")
    expect(editor).to_have_text("after")

    project.restore(seq, conflicts="overwrite")

    expect(editor).to_have_text("before")
    expect(notebook.node).to_have_count(0)
    assert not project.file.exists()


def test_variables_are_restored_into_the_kernel_of_the_open_notebook(project, tab):
    notebook = project.create_notebook("rows = [1]", "")
    notebook.run_cell(1)
    with project.run_turn() as seq:
        notebook.set_cell_as_agent(2, "rows.clear()")
        notebook.run_cell_as_agent(2)
    wait_until(lambda: "1 variable" in post_request(project.server, "checkpoints")[-1]["changed"])
    notebook.evaluate_js("panel.sessionContext.shutdown()")

    project.restore(seq)

    assert notebook.evaluate_js("Boolean(panel.sessionContext.session?.kernel)")
    assert len(project.server.request("GET", "api/sessions")) == 1
    assert Notebook(tab, notebook.path).evaluate_python("rows") == "[1]"


def test_undo_after_a_server_restart_updates_both_tabs(project, tab, browser):
    server = project.server
    notebook = project.create_notebook("a = 1", "b = 2")
    notebook.save()
    with Tab(browser, server, "lab/workspaces/second") as second_tab:
        other_notebook = second_tab.open_notebook(notebook.path)
        with project.run_turn() as seq:
            notebook.set_cell_as_agent(1, "print('agent')")
            tab.execute_agent_command("notebook:run-cell")
            expect(notebook.get_output(1)).to_have_text("agent")
            notebook.add_cell_as_agent(1, "added = 1")
            (project.directory / "out.csv").write_text("1,2")
        notebook.type_text(3, " # unsaved")

        project.restore(seq)

        for view in (notebook, other_notebook):
            view.expect_sources("a = 1", "b = 2 # unsaved")
        assert not (project.directory / "out.csv").exists()
        assert post_request(server, "messages", thread=project.name) == []

        server.stop()
        tab.execute_command("rewind:open")
        offline_alert = tab.page.locator(".rw-Panel").get_by_role("alert")
        expect(offline_alert).to_contain_text("not answering")
        server.start()
        for open_tab in (tab, second_tab):
            open_tab.reconnect("api/rewind/tab", *["json:notebook"] * server.shared)
        expect(offline_alert).to_be_empty()
        post_request(server, "undo", thread=project.name)

        for view in (notebook, other_notebook):
            view.expect_sources("print('agent')", "added = 1", "b = 2 # unsaved")
            expect(view.get_output(1)).to_have_text("agent")
        assert (project.directory / "out.csv").read_text() == "1,2"
        assert len(post_request(server, "messages", thread=project.name)) == 2


def test_a_second_tab_keeps_its_unsaved_edits(project, tab, browser):
    notebook = project.create_notebook("a = 1", "b = 2")
    notebook.save()
    with Tab(browser, project.server, "lab/workspaces/third") as second_tab:
        other_notebook = second_tab.open_notebook(notebook.path)
        other_notebook.type_text(2, " # mine")
        with project.run_turn() as seq:
            notebook.set_cell_as_agent(1, "a = 'agent'")

        result = project.restore(seq)

        other_notebook.expect_sources("a = 1", "b = 2 # mine")
        tab.wait_until(lambda: notebook.sources[0] == "a = 1")
        codes = [diagnostic["code"] for diagnostic in result["diagnostics"]]
        assert (TabCode.OTHER_TAB_KEPT.id in codes) != project.server.shared
