"""Sequences in which a restore could lose what the user wrote or ran in an open notebook."""

import pytest
from playwright.sync_api import expect

from tests.support import notebooks
from tests.support.browser import Tab, post_request, run_turn, write_notebook
from tests.support.replica import RESYNC_LOG_TEXT, assert_consistent
from tests.support.server import Server

# Runs `window.beforePatch` when the server's patch arrives, before Rewind's handler sees it.
_BEFORE_PATCH = """{
  const { ydoc } = panel.model.sharedModel;
  const { get, set } = Object.getOwnPropertyDescriptor(MessageEvent.prototype, 'data');
  Object.defineProperty(MessageEvent.prototype, 'data', { configurable: true, get() {
    const data = get.call(this);
    if (data instanceof ArrayBuffer && new TextDecoder().decode(data).includes('rewind')
        && /rewind\\/tab|json:notebook/.test(this.target.url)) {
      Object.defineProperty(MessageEvent.prototype, 'data', { configurable: true, get, set });
      window.beforePatch();
    }
    return data;
  } });
}"""
# The next frame of a report loses its Yjs update, as if the replica had failed to integrate it.
_DROP_UPDATE = """{
  const { send } = WebSocket.prototype;
  WebSocket.prototype.send = function (frame) {
    if (this.url.includes('rewind/tab') && frame instanceof Uint8Array) {
      WebSocket.prototype.send = send;
      frame = new Uint8Array([...frame.subarray(0, frame.indexOf(10) + 1), 0, 0]);
    }
    send.call(this, frame);
  };
}"""


def write_cell(project, notebook, index, source):
    """Write a cell's source and an output to the file in a turn, and return the turn's seq."""
    with project.run_turn() as seq:
        fields = notebooks.create_cell(source, outputs=["written\n"], execution_count=9)
        notebooks.update_cells(project.file, lambda cells: cells[index].update(fields))
    project.tab.wait_until(lambda: notebook.sources[index] == source)
    return seq


@pytest.mark.parametrize("restored_first", [False, True])
def test_a_cell_added_after_a_patch_survives_a_rewind(project, restored_first):
    notebook = project.create_notebook("a = 1", "b = 2")
    notebook.run_cell(1)
    notebook.save()
    first = write_cell(project, notebook, 0, "a = 'agent'")
    if restored_first:
        project.restore(first)
    expected_source = "a = 1" if restored_first else "a = 'agent'"
    notebook.expect_sources(expected_source, "b = 2")
    assert_consistent(notebook)
    notebook.add_cell_below(2, "mine = 42")
    notebook.run_cell(3)
    notebook.save()
    second = write_cell(project, notebook, 1, "b = 'agent'")

    project.restore(second)

    notebook.expect_sources(expected_source, "b = 2", "mine = 42")
    assert_consistent(notebook)
    assert notebooks.read_sources(project.file) == [expected_source, "b = 2", "mine = 42"]


def test_outputs_are_captured_after_two_cell_restores_and_an_undo(project):
    notebook = project.create_notebook("print('first')", "print('other')")
    for word in ("second", "third"):
        write_cell(project, notebook, 0, f"print('{word}')")
    post_request(project.server, "save", thread=project.name)
    _, *older_versions = post_request(project.server, "cell", path=notebook.path, cell="c1")
    for version in older_versions:
        project.restore(version["seq"], everything=True, only=[version["key"]])
    post_request(project.server, "undo", thread=project.name)
    notebook.expect_sources("print('second')", "print('other')")

    notebook.run_cell(2)

    expect(notebook.get_output(2)).to_have_text("other")
    assert_consistent(notebook)


def test_text_typed_while_a_patch_is_in_transit_stays(project):
    notebook = project.create_notebook("a = 1", "b = 2")
    with project.run_turn() as seq:
        notebook.set_cell_as_agent(1, "a = 'agent'")
        notebook.set_cell_as_agent(2, "b = 'agent'")
        notebook.add_cell_as_agent(2, "added = 1")
    notebook.evaluate_js(
        """void (window.beforePatch = () => [0, 2].forEach(index => {
          const { ysource } = panel.model.sharedModel.cells[index];
          ysource.insert(ysource.length, ' # typed');
        }))"""
    )
    notebook.evaluate_js(_BEFORE_PATCH)

    project.restore(seq)

    notebook.expect_sources("a = 'agent' # typed", "b = 2", "added = 1 # typed")
    assert project.server.shared or notebook.evaluate_js("panel.model.dirty")
    assert_consistent(notebook)


@pytest.mark.parametrize("server", ["default"], indirect=True)
@pytest.mark.parametrize("edit", ["insert(0, 'mine; ')", "delete(0, 2)"])
def test_a_replica_that_missed_an_update_is_resynchronized(project, edit):
    notebook = project.create_notebook("a = 1")
    assert_consistent(notebook)
    notebook.evaluate_js(_DROP_UPDATE)
    notebook.evaluate_js(f"panel.model.sharedModel.cells[0].ysource.{edit}")
    assert_consistent(notebook)
    assert RESYNC_LOG_TEXT in project.read_log().lower()


@pytest.mark.parametrize("server", ["default"], indirect=True)
@pytest.mark.parametrize("typed_first", [False, True])
def test_text_discarded_during_a_turn_is_not_written_back(project, tab, typed_first):
    notebook = project.create_notebook("a = 1", "b = 2")
    notebook.save()
    saved = project.file.read_bytes()

    def type_text():
        notebook.type_text(1, " # discarded")
        notebook.add_cell_below(2, "discarded = 1")

    if typed_first:
        type_text()
    with project.run_turn() as seq:
        if not typed_first:
            type_text()
        (project.directory / "out.csv").write_text("1,2")
        post_request(
            project.server, "step", thread=project.name, call={"name": "bash", "arguments": "ls"}
        )
        notebook.evaluate_js("void panel.close()")
        tab.page.get_by_role("button", name="Discard").click()
        expect(notebook.node).to_have_count(0)

    result = project.restore(seq)

    assert [change["path"] for change in result["changes"]] == [f"{project.name}/out.csv"]
    assert project.file.read_bytes() == saved


def test_removing_a_notebook_keeps_a_tab_whose_text_is_in_no_checkpoint(
    browser, root, tmp_path, minimal_options
):
    with Server(root, tmp_path, minimal_options) as server:
        with run_turn(server, "agent", "Create it") as seq:
            write_notebook(root / "a.ipynb", "a = 1")
        with Tab(browser, server) as first, Tab(browser, server, "lab/workspaces/b") as second:
            uncaptured, captured = (tab.open_notebook("a.ipynb") for tab in (first, second))
            uncaptured.type_text(1, " # first tab")
            post_request(server, "diff", seq=seq)
            captured.type_text(1, " # second")

            post_request(server, "restore", seq=seq, conflicts="overwrite")

            expect(captured.node).to_have_count(0)
            assert uncaptured.sources == ["a = 1 # first tab"]
            assert uncaptured.evaluate_js("panel.model.dirty")
