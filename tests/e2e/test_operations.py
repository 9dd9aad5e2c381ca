"""Hunks, revert, cherry-pick, the undo stack, stale cells and cell runs in the tab."""

import re

import pytest
from playwright.sync_api import expect

from jupyter_rewind.diagnostics.engine import RestoreCode
from tests.support.browser import post_request

default_mode_only = pytest.mark.parametrize("server", ["default"], indirect=True)

LINES = [f"value_{number} = {number}" for number in range(1, 21)]


def format_lines(**values):
    """Return `LINES` as a text, with another value for each name in `values`."""
    assignments = (line.partition(" = ") for line in LINES)
    return "".join(f"{name} = {values.get(name, value)}\n" for name, _, value in assignments)


@default_mode_only
def test_each_hunk_is_chosen_or_edited_and_the_preview_follows(project, picker):
    script = project.directory / "model.py"
    script.write_text(format_lines())
    with project.run_turn("Tune the model") as seq:
        script.write_text(format_lines(value_2=0, value_10=0, value_18=0))
    script.write_text(format_lines(value_2=-1, value_10=0, value_14=-1, value_18=-1))

    picker.open_preview(project.name, seq)
    change = picker.get_change("model.py")
    first, second = (change.get_by_role("radiogroup", name=f"line {n}") for n in (2, 18))
    expect(change.locator(".rw-Hunk").first.locator(".cm-changedLine")).to_have_text(
        ["value_2 = -1", "value_2 = 2"]
    )
    picker.check_accessibility("hunks")
    first.get_by_label("Keep mine").check()
    picker.submit_dialog("Restore")
    expect(second.get_by_label("Keep mine")).to_be_focused()
    second.get_by_label("Edit").check()
    editor = change.get_by_role("textbox", name="Your text")
    expect(editor).to_have_value("value_18 = -1")
    editor.press("Control+End")
    editor.press_sequentially("8\nextra = 1")
    second.get_by_label("Overwrite").check()
    second.get_by_label("Edit").check()
    expect(change.locator(".rw-Change-diff .cm-merge-b .cm-changedLine")).to_have_text(
        ["value_10 = 10", "value_18 = -18", "extra = 1"]
    )
    picker.check_accessibility("hunks-resolved")
    picker.submit_dialog("Restore")
    expect(picker.dialog).to_have_count(0)
    assert script.read_text() == format_lines(value_2=-1, value_14=-1, value_18="-18\nextra = 1")


@default_mode_only
def test_revert_marks_stale_cells_and_undo_and_redo_name_it(project, picker):
    notebook = project.create_notebook("rate = 1", "", "", "")
    notebook.run_cell(1)
    with project.run_turn("Double the rate") as seq:
        notebook.set_cell_as_agent(2, "rate = 2")
        notebook.run_cell_as_agent(2)
    with project.run_turn("Print it"):
        for number, source in ((3, "print(rate)"), (4, "print(rate * 10)")):
            notebook.set_cell_as_agent(number, source)
            notebook.run_cell_as_agent(number)
    stale_cells = notebook.node.locator(".jp-Cell[data-rw-stale]")

    picker.open(project.name)
    expect(picker.get_button("Nothing to undo")).to_be_disabled()
    expect(picker.selected).to_contain_text("Print it")
    picker.keyboard.press("ArrowUp")
    picker.keyboard.press("Delete")
    expect(picker.dialog.locator(".rw-Details", has_text="Stale cells")).to_contain_text("cell 4")
    picker.check_accessibility("revert")
    picker.dialog.get_by_label(re.compile(r"All \d+ changes")).uncheck()
    expect(picker.get_change("rate")).to_contain_text("stays as it is")
    expect(picker.dialog.locator("[type=submit]")).to_be_disabled()
    picker.dialog.get_by_label(re.compile(r"All \d+ changes")).check()
    picker.submit_dialog("Revert")
    notebook.expect_sources("rate = 1", "", "print(rate)", "print(rate * 10)")
    expect(picker.get_row(seq)).to_contain_text("reverted")
    expect(stale_cells).to_have_count(2)
    picker.check_accessibility("stale")

    picker.click_notification_action(RestoreCode.REVERTED, "Undo", seq=seq)
    expect(stale_cells).to_have_count(0)
    picker.get_button(re.compile("^Redo .*Double the rate")).dblclick()
    expect(picker.get_button(re.compile("^Undo .*Double the rate"))).to_be_enabled()
    expect(stale_cells).to_have_count(2)

    notebook.run_cell(3)
    expect(stale_cells).to_have_count(1)
    notebook.node.get_by_role("button", name="Run stale cells").click()
    expect(notebook.get_output(4)).to_have_text("10")
    expect(stale_cells).to_have_count(0)
    expect(notebook.node.locator(".rw-Banner")).to_be_hidden()


def test_stale_cells_of_another_front_end_are_marked_and_run(project):
    notebook = project.create_notebook("rate = 1", "", "print(rate)", "%rewind run-stale")
    notebook.run_cell(1)
    with project.run_turn() as seq:
        notebook.set_cell_as_agent(2, "rate = 2")
        notebook.run_cell_as_agent(2)
    notebook.run_cell(3)
    post_request(project.server, "revert", seq=seq)
    expect(notebook.get_cell(3)).to_have_attribute("data-rw-stale", re.compile("rate"))

    notebook.run_cell(4)
    expect(notebook.get_output(3)).to_have_text("1")
    expect(notebook.node.locator("[data-rw-stale]")).to_have_count(0)


@default_mode_only
def test_cherry_pick_and_an_undo_that_conflicts(project, picker):
    script = project.directory / "model.py"
    script.write_text("fit(line)\n")
    with project.run_turn("Fit a curve") as seq:
        script.write_text("fit(curve)\n")
    project.restore(seq)

    picker.open(project.name)
    picker.get_row(seq).click()
    actions = picker.panel.locator(".rw-Picker-actions")
    expect(actions.get_by_role("button", name="Revert this turn")).to_be_disabled()
    actions.get_by_role("button", name="Cherry-pick").click()
    picker.submit_dialog("Cherry-pick")
    expect(picker.get_button(re.compile("^Undo .*cherry-pick"))).to_be_enabled()
    assert script.read_text() == "fit(curve)\n"

    script.write_text("fit(spline)\n")
    picker.tab.execute_command("apputils:activate-command-palette")
    picker.keyboard.type("Undo the cherry-pick")
    picker.page.locator(".lm-CommandPalette-item", has_text="Fit a curve").click()
    picker.dialog.get_by_role("radio", name="Overwrite").check()
    picker.submit_dialog("Undo")
    expect(picker.get_button(re.compile("^Redo .*cherry-pick"))).to_be_enabled()
    assert script.read_text() == "fit(line)\n"


@default_mode_only
def test_an_incomplete_result_is_a_warning(project, picker):
    log = project.directory / "run.log"
    log.write_text("old\n")
    notebook = project.create_notebook("a = 1", "log = open('run.log', 'a')")
    with project.run_turn("Start the job") as seq:
        notebook.set_cell_as_agent(1, "a = 2")
        log.write_text("new\n")
    notebook.run_cell(2)

    picker.open_preview(project.name, seq)
    expect(picker.dialog.locator(".rw-Warning")).to_be_visible()
    picker.submit_dialog("Restore")
    expect(picker.page.locator(".jp-Notification-Toast-warning")).to_contain_text("Done in part")
    picker.click_notification_action(RestoreCode.RESTORED, "Details", seq=seq)
    expect(picker.dialog.locator(".rw-Details", has_text="Not restored")).to_contain_text("run.log")
    picker.check_accessibility("incomplete")


# Under jupyter-server-documents, JupyterLab shows no dialog for a kernel that died.
@pytest.mark.parametrize("server", ["default", "jupyter-collaboration"], indirect=True)
def test_a_run_is_undone_from_its_cell_and_variables_return_after_a_crash(project, picker):
    notebook = project.create_notebook("rows = [1, 2]", "rows.clear(); print('cleared')")
    path = notebook.path
    with project.run_turn():
        pass
    for number in (1, 2):
        notebook.run_cell(number)
        picker.tab.wait_until(
            lambda n=number: len(post_request(project.server, "runs", notebook=path)) == n
        )

    picker.keyboard.press("Alt+Shift+Z")
    expect(picker.get_change("rows")).to_be_visible()
    picker.keyboard.press("Escape")
    notebook.get_cell(2).locator("[data-command='rewind:undo-run']").click()
    expect(picker.get_change("rows")).to_be_visible()
    picker.check_accessibility("undo-run")
    picker.submit_dialog("Undo the run")
    expect(picker.dialog).to_have_count(0)
    expect(notebook.get_output(2)).to_have_text("")
    expect(notebook.get_cell(2).locator("[data-command='rewind:undo-run']")).to_be_hidden()
    assert notebook.evaluate_python("rows") == "[1, 2]"
    assert notebook.sources[1] == "rows.clear(); print('cleared')"

    picker.open(project.name)
    expect(picker.tree).to_contain_text(re.compile(f"2 cell runs.*{re.escape(path)}"))
    picker.keyboard.press("End")
    expect(picker.selected).to_contain_text("2 cell runs")
    picker.keyboard.press("ArrowRight")
    picker.keyboard.press("End")
    expect(picker.selected).to_have_accessible_name(re.compile(r"rows\.clear.*undone"))
    picker.check_accessibility("runs")

    notebook.kill_kernel()
    offer = picker.page.get_by_role("alert").filter(has_text="a.ipynb restarted")
    expect(offer).to_contain_text("1 variable")
    picker.check_accessibility("resume-offer")
    offer.get_by_role("button", name="Bring variables back").dispatch_event("click")
    picker.submit_dialog("Load them")
    expect(picker.dialog).to_have_count(0)
    assert notebook.evaluate_python("rows") == "[1, 2]"
