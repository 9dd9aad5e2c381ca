"""Blame, a turn's details, old versions, trace, search and bundles in the tab."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import post_request

pytestmark = pytest.mark.parametrize("server", ["default"], indirect=True)

CSV_TEXT = "city,price\nOslo,1\nBern,\nRome,3\n"


def test_blame_names_each_prompt_and_opens_its_turn(project, picker):
    notebook = project.create_notebook("a = 1", "b = 1")
    with project.run_turn("Add <b>c</b>") as seq:
        notebook.set_cell_as_agent(1, "a = 1\nc = 2\nd = 3")
    notebook.type_text(1, "\nmine = 4")
    notebook.focus_cell(2)

    notebook.get_cell(1).locator(".cm-line").first.click(button="right")
    picker.page.locator(".lm-Menu-item", has_text="Show Blame").click()
    labels = notebook.get_cell(1).locator(".rw-Blame-line")
    # The server may take the test's write of the notebook for an agent's.
    initial = re.compile("Before the history|An agent changed")
    expect(labels).to_have_text([initial, f"{seq} Add <b>c</b>", "", "You"])
    picker.check_accessibility("blame")
    labels.nth(2).click()
    expect(picker.dialog.get_by_role("group", name="Prompt", exact=True)).to_have_text(
        "Add <b>c</b>"
    )
    picker.keyboard.press("Escape")

    notebook.focus_cell(1)
    picker.keyboard.press("Control+Home")
    picker.keyboard.type("# ")
    expect(labels.first).to_have_text("You")
    picker.keyboard.press("ArrowDown")
    picker.tab.execute_command("rewind:show-line-turn")
    expect(picker.dialog.get_by_role("heading", name=f"Turn {seq}")).to_be_visible()
    picker.keyboard.press("Escape")
    picker.keyboard.press("Alt+Shift+B")
    expect(labels).to_have_count(0)


def test_a_turn_is_found_by_its_output_and_shows_its_data(project, picker):
    (project.directory / "prices.csv").write_text(CSV_TEXT)
    notebook = project.create_notebook(
        "import pandas as pd; df = pd.read_csv('prices.csv')", "", ""
    )
    notebook.run_cell(1)
    with project.run_turn("Look at the data"):
        pass
    with project.run_turn("Clean the prices") as seq:
        source = "df = df.fillna(0).head(2); df.to_csv('prices.csv', index=False); print(6 * 7007)"
        notebook.set_cell_as_agent(2, source)
        notebook.run_cell_as_agent(2)

    picker.open(project.name)
    picker.keyboard.type("42042")
    expect(picker.tree.get_by_role("treeitem")).to_contain_text(["Output: 42042"])
    picker.check_accessibility("search")
    picker.keyboard.press("Shift+Enter")
    expect(picker.dialog.get_by_role("group", name="Reply")).to_have_text("Done.")
    for name in ("prices.csv", "df"):
        expect(picker.get_change(name).locator(".rw-DataDiff")).to_contain_text("1 row removed")
    picker.get_change("df").get_by_role("button", name="Load beside").click()
    expect(picker.get_change("df").get_by_role("status")).to_have_text(f"Loaded as df_{seq}")
    assert notebook.evaluate_python(f"len(df_{seq}), len(df)") == "(3, 2)"
    picker.check_accessibility("turn")
    picker.get_change("prices.csv").get_by_role("button", name="Open this version").click()
    expect(picker.page.locator(".rw-Version .cm-line")).to_have_text(CSV_TEXT.split("\n"))
    picker.check_accessibility("version")

    picker.tab.execute_command("docmanager:open", path=notebook.path)
    picker.get_button("Trace an expression").click()
    expect(picker.dialog.get_by_role("textbox")).to_be_focused()
    picker.keyboard.type("len(df)\n")
    expect(picker.dialog.locator("td[data-changed]")).to_have_text(["3", "2"])
    picker.check_accessibility("trace")
    picker.keyboard.press("Escape")

    notebook.type_text(3, "%rewind trace len(df)")
    notebook.run_cell(3)
    expect(notebook.get_output(3).locator(f"table a[href='#rewind-turn-{seq}']")).to_be_visible()
    notebook.get_output(3).locator("svg circle").last.click()
    expect(picker.dialog.get_by_role("heading", name=f"Turn {seq}")).to_be_visible()
    expect(notebook.get_output(3)).not_to_contain_text("Javascript Error")


def test_a_thread_is_exported_downloaded_and_imported(project, picker):
    with project.run_turn("Write the notes"):
        (project.directory / "notes.md").write_text("notes")
    bundle = project.server.root / f"{project.name}.rewind"
    bundle.write_text("an earlier export")

    picker.open(project.name)
    expect(picker.selected).to_contain_text("Write the notes")
    picker.get_button("Export this thread").click()
    picker.dialog.get_by_role("button", name="Export").dblclick()
    expect(picker.dialog.get_by_role("button", name="Replace it")).to_be_visible()
    assert bundle.read_text() == "an earlier export"
    picker.check_accessibility("export")
    picker.submit_dialog("Replace it")
    with picker.page.expect_download() as download:
        picker.page.get_by_role("alert").get_by_role("button", name="Download").dispatch_event(
            "click"
        )
    assert download.value.path().read_bytes() == bundle.read_bytes()

    picker.get_button("Import a thread").click()
    file_dialog = picker.page.locator(".jp-Dialog")
    file_dialog.get_by_text(bundle.name).click()
    file_dialog.get_by_role("button", name="Select").click()
    expect(picker.dialog.get_by_label("Trust this bundle")).not_to_be_checked()
    picker.check_accessibility("import")
    picker.submit_dialog("Import")
    expect(picker.dialog).to_have_count(0)
    imported = post_request(project.server, "checkpoints", text="Write the notes")[-1]
    assert imported["thread"] != project.name
    expect(picker.selected).to_have_accessible_name(re.compile(f"^{imported['seq']},"))
