"""Choices in a preview, keys that precede their rows, forks, and what survives a reload."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import post_request

pytestmark = pytest.mark.parametrize("server", ["default"], indirect=True)

LONG_PROMPT = "Read the rides of the last year from the shared drive, and clean them as usual, "


def test_enter_waits_for_the_search_and_long_prompts_are_readable(project, picker):
    seqs = []
    for ending in ("then plot the fares", "then plot the tips", "then stop"):
        with project.run_turn(f"{LONG_PROMPT}{ending}") as seq:
            seqs.append(seq)
    post_request(project.server, "pin", seq=seqs[1], pinned=True)

    picker.open(project.name)
    expect(picker.panel.get_by_role("group", name="Selected")).to_contain_text("then stop")
    picker.keyboard.type("the fares\n")
    expect(picker.dialog).to_contain_text(f"{LONG_PROMPT}then plot the fares")
    expect(picker.dialog.get_by_role("radio", name="Summarize from here")).to_be_visible()
    expect(picker.dialog.get_by_role("radio", name="Summarize up to here")).to_have_count(0)
    picker.keyboard.press("Escape")
    expect(picker.selected.locator("mark")).to_have_text("the fares")
    picker.check_accessibility("search-long")
    picker.tab.check_narrow_layout("search-long")
    picker.panel.get_by_role("searchbox").fill("pinned")
    expect(picker.tree.get_by_role("treeitem")).to_contain_text([f"{seqs[1]}Read"])
    picker.panel.get_by_role("searchbox").fill(str(seqs[2]))
    picker.keyboard.press("Enter")
    expect(picker.dialog).to_contain_text("then stop")


def test_a_manual_checkpoint_follows_the_ticks_and_takes_other_files(project, picker):
    notebook = project.create_notebook("a = 1", "b = 1")
    files = [project.directory / name for name in ("kept.txt", "taken.txt")]
    for file in files:
        file.write_text("old")
    seq = post_request(project.server, "save", thread=project.name, notebook=notebook.path)["seq"]
    for number, file in enumerate(files, 1):
        file.write_text("new")
        notebook.type_text(number, "0")

    picker.open_preview(project.name, seq)
    expect(picker.dialog.get_by_role("radio", name="conversation")).to_have_count(0)
    first, second = (picker.get_change(f"cell {number}") for number in (1, 2))
    expect(first.locator(".cm-merge-b .cm-line")).to_have_text("a = 1")
    expect(picker.outcome).to_contain_text("2 cells")
    first.get_by_role("checkbox").uncheck()
    expect(first.locator(".cm-merge-b .cm-line")).to_have_text("a = 10")
    expect(picker.outcome).to_contain_text("1 cell.")
    second.get_by_role("checkbox").uncheck()
    expect(second).to_contain_text("stays as it is")
    expect(picker.dialog.locator("[type=submit]")).to_be_disabled()
    picker.dialog.locator(".rw-OtherFiles").get_by_label("taken.txt").check()
    expect(picker.outcome).to_contain_text("1 file")
    picker.check_accessibility("manual")
    picker.submit_dialog("Restore")
    expect(picker.dialog).to_have_count(0)
    assert [file.read_text() for file in files] == ["new", "old"]
    assert notebook.sources == ["a = 10", "b = 10"]


def test_a_fork_to_a_folder_shows_the_copy_of_the_notebook(project, picker):
    notebook = project.create_notebook("a = 1")
    with project.run_turn() as seq:
        notebook.set_cell_as_agent(1, "a = 2")
    picker.open_preview(project.name, seq)
    picker.dialog.get_by_role("radio", name="Fork").check()
    picker.dialog.get_by_role("radio", name="its own copy").check()
    picker.check_accessibility("fork-copy")
    picker.submit_dialog("Fork")
    expect(picker.dialog).to_have_count(0)
    expect(picker.page.locator(".jp-Notebook:visible .cm-line")).to_have_text("a = 1")
    assert (project.server.root / f"fork-{seq}/a.ipynb").exists()


def test_a_reload_keeps_drafts_and_offers_the_unsaved_cells_of_turns(project, picker):
    notebook = project.create_notebook("a = 1")
    notebook.save()
    with project.run_turn("Change a"):
        notebook.set_cell_as_agent(1, "a = 2")
    with project.run_turn("Print it") as seq:
        notebook.set_cell_as_agent(1, "a = 3")
        notebook.add_cell_as_agent(1, "print('done')")
        notebook.run_cell_as_agent(2)
    picker.open_preview(project.name, seq)
    picker.dialog.get_by_label("Carry a lesson").check()
    picker.dialog.get_by_role("textbox", name="Lesson").fill("Do not print.")

    notebook = notebook.reload()

    notebook.expect_sources("a = 1")
    offer = picker.page.get_by_role("alert").filter(has_text="a.ipynb was not saved")
    offer.get_by_role("button", name="Bring cells back").dispatch_event("click")
    expect(picker.outcome).to_contain_text("2 cells")
    picker.check_accessibility("recovery")
    picker.submit_dialog("Bring them back")
    notebook.expect_sources("a = 3", "print('done')")
    expect(notebook.get_output(2)).to_have_text("done")
    expect(picker.dialog).to_have_count(0)
    picker.open_preview(project.name, seq)
    expect(picker.dialog.get_by_role("textbox", name="Lesson")).to_have_value("Do not print.")
    picker.submit_dialog("Restore")
    notebook.expect_sources("a = 2")
