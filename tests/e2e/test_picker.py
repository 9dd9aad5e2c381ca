"""The Rewind panel and its previews."""

import re

from nbformat.v4 import new_code_cell, new_output
from playwright.sync_api import expect

from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.operations import ConversationCode
from tests.support.browser import compile_template, post_request


def test_restore_with_the_keyboard_and_undo_from_the_notification(project, picker):
    notebook = project.create_notebook("a = 1", "b = 1")
    with project.run_turn("Change a") as first:
        notebook.set_cell_as_agent(1, "a = 2")
    with project.run_turn("Change b") as second:
        notebook.set_cell_as_agent(2, "b = 2")

    notebook.focus_cell(2)
    picker.keyboard.press("Escape")
    picker.keyboard.press("b")  # A single Esc is not delayed.
    notebook.expect_sources("a = 2", "b = 2", "")
    picker.tab.press_double_escape()
    expect(picker.tree).to_be_focused()
    expect(picker.panel.get_by_role("heading")).to_have_text(f"Rewind only {project.name}")
    expect(picker.selected).to_contain_text(f"{second}Change b")
    picker.keyboard.press("ArrowUp")
    picker.keyboard.press("Enter")
    picker.wait_until_ready()
    picker.keyboard.press("Escape")
    expect(picker.tree).to_be_focused()
    expect(picker.selected).to_contain_text(f"{first}Change a")

    picker.keyboard.press("Enter")
    picker.wait_until_ready()
    picker.keyboard.press("ArrowDown")
    picker.keyboard.press("ArrowDown")
    expect(picker.dialog.get_by_role("radio", name="Restore code", exact=True)).to_be_checked()
    picker.wait_until_ready()
    picker.keyboard.press("Enter")
    notebook.expect_sources("a = 1", "b = 1", "")
    expect(picker.panel).to_be_hidden()
    assert len(post_request(project.server, "messages", thread=project.name)) == 4

    picker.click_notification_action(RestoreCode.RESTORED, "Undo", seq=first)
    notebook.expect_sources("a = 2", "b = 2", "")


def test_preview_handles_exclusions_conflicts_and_a_stale_plan(project, picker):
    notebook = project.create_notebook("a = 1", "b = 1", "print('old')")
    notebook.run_cell(3)
    data_path = project.directory / "data.txt"
    data_path.write_text("n\n1\n")
    with project.run_turn() as seq:
        for number, source in enumerate(("a = 2", "b = 2", "kept = 5; print('new')"), 1):
            notebook.set_cell_as_agent(number, source)
        notebook.run_cell_as_agent(3)
        data_path.write_text("n\n2\n")
        call = {"name": "shell", "arguments": "pip install x", "outside": True}
        post_request(project.server, "step", thread=project.name, call=call)
    notebook.type_text(1, " # mine")

    picker.open_preview(project.name, seq)
    expect(picker.get_change("cell 3").locator(".rw-Outputs")).to_have_text(["new", "old"])
    expect(picker.get_change("data.txt").locator(".cm-changedLine")).to_have_text(["2", "1"])
    expect(picker.dialog).to_contain_text("pip install x")
    picker.check_accessibility("preview")
    picker.dialog.get_by_role("radio", name="Fork").check()
    picker.dialog.get_by_role("radio", name="rewound to here").check()
    expect(picker.get_change("data.txt").locator(".cm-changedLine")).to_have_text(["2", "1"])
    picker.check_accessibility("fork")
    picker.dialog.get_by_role("radio", name="Restore code and conversation").check()
    picker.get_change("cell 2").get_by_role("checkbox").uncheck()
    picker.submit_dialog("Restore")
    keep_mine = picker.dialog.get_by_role("radio", name="Keep mine")
    expect(keep_mine).to_be_focused()
    keep_mine.check()

    data_path.write_text("n\n3\n")
    picker.submit_dialog("Restore")
    expect(picker.dialog.get_by_role("alert")).to_contain_text("nothing was restored")
    expect(picker.get_change("data.txt").locator(".rw-Hunk .cm-changedLine")).to_have_text(
        ["3", "1"]
    )
    assert data_path.read_text() == "n\n3\n"
    assert notebook.sources[2] == "kept = 5; print('new')"

    picker.get_change("cell 1").get_by_role("radio", name="Keep mine").check()
    picker.get_change("data.txt").get_by_role("radio", name="Overwrite").check()
    picker.submit_dialog("Restore")
    notebook.expect_sources("a = 2 # mine", "b = 2", "print('old')")
    assert data_path.read_text() == "n\n1\n"


def test_preview_and_result_list_the_outcome_of_each_variable(project, picker):
    notebook = project.create_notebook(
        "same, rows = 1, [1]; log = open('log', 'w')", "", "mine = 1"
    )
    notebook.run_cell(1)
    with project.run_turn() as seq:
        notebook.set_cell_as_agent(2, "rows.clear()")
        notebook.run_cell_as_agent(2)
    notebook.run_cell(3)

    def expect_unrestored_variables():
        for title, name in (("Unchanged", "same"), ("stay as", "mine"), ("Not restored", "log")):
            section = picker.dialog.locator(".rw-Details", has_text=title)
            expect(section.locator("code")).to_have_text(re.compile(f"(^| ){name}$"))

    picker.open_preview(project.name, seq)
    expect(picker.get_change("rows")).to_be_visible()
    expect_unrestored_variables()
    picker.check_accessibility("variables")
    picker.submit_dialog("Restore")
    picker.click_notification_action(RestoreCode.RESTORED, "Details", seq=seq)
    expect_unrestored_variables()


def test_no_script_runs_from_an_output_or_a_prompt(project, picker):
    html = "<b>ta\nble</b><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
    outputs = [
        new_output("display_data", {"text/html": html}),
        new_output("display_data", {"application/javascript": "window.ran = 1"}),
    ]
    notebook = project.create_notebook(new_code_cell("old = 1", outputs=outputs))
    prompt = "<img src=x onerror='window.ran = 1'>"
    with project.run_turn(prompt) as seq:
        notebook.set_cell_as_agent(1, "new = 1")
        notebook.run_cell_as_agent(1)

    picker.open_preview(project.name, seq)
    expect(picker.get_row(seq)).to_contain_text(prompt)
    expect(picker.dialog).to_contain_text(prompt)
    expect(picker.dialog.locator(".rw-Outputs b")).to_have_text("ta ble")
    picker.submit_dialog("Restore")
    expect(notebook.get_output(1).locator("b")).to_have_text("ta ble")
    assert picker.page.evaluate("window.ran") is None


def test_tree_updates_and_supports_branches_steps_search_pins_and_labels(project, picker):
    script = project.directory / "model.py"
    with project.run_turn("Load the data") as first:
        script.write_text("load()")
    with project.run_turn("Fit a line") as line:
        script.write_text("fit(straight)")
    tip = project.restore(line)["tip"]
    picker.open(project.name)
    with project.run_turn("Fit a curve") as curve:
        script.write_text("fit(quadratic)")
        call = {"name": "write", "arguments": "model.py"}
        step = post_request(project.server, "step", thread=project.name, call=call)["seq"]
        expect(picker.get_row(curve)).to_contain_text("running")
    expect(picker.get_row(curve)).to_contain_text("1 file")
    expect(picker.get_row(line)).to_contain_text("abandoned")
    for seq, level in ((first, "1"), (line, "2"), (tip, "2"), (curve, "1")):
        expect(picker.get_row(seq)).to_have_attribute("aria-level", level)
    expect(picker.get_row(step)).to_have_count(0)
    picker.keyboard.press("ArrowRight")
    expect(picker.get_row(step)).to_have_attribute("aria-level", "2")

    picker.panel.get_by_role("button", name="Pin").click()
    expect(picker.get_row(curve)).to_have_accessible_name(re.compile("pinned"))
    picker.panel.get_by_role("button", name="Label").click()
    picker.dialog.get_by_label("Label", exact=True).fill("Best so far")
    picker.check_accessibility("label")
    picker.keyboard.press("Escape")
    picker.tree.press("F2")
    expect(picker.dialog.get_by_label("Label", exact=True)).to_be_focused()
    picker.keyboard.press("Enter")
    expect(picker.get_row(curve)).to_contain_text("Best so far")
    picker.check_accessibility("tree")

    picker.tree.focus()
    picker.keyboard.type("straight")
    expect(picker.tree.get_by_role("treeitem")).to_contain_text(["Fit a line"])
    expect(picker.get_row(curve)).to_have_count(0)
    picker.keyboard.press("Escape")

    expect(picker.get_row(tip)).to_contain_text('After "Fit a line"')
    picker.get_row(curve).click()
    picker.panel.get_by_role("button", name="Compare").dblclick()
    changed = picker.dialog.locator(".cm-changedLine")
    expect(changed).to_have_text(["fit(straight)", "fit(quadratic)"])
    expect(picker.dialog.locator(".rw-SideLabels > *")).to_contain_text(
        ["Fit a line", "Fit a curve"]
    )
    picker.check_accessibility("compare")
    (select := picker.dialog.get_by_role("combobox", name="With")).hover()
    select.select_option(str(line))
    expect(changed).to_have_text(["fit(straight)", "load()"])
    picker.dialog.get_by_role("button", name="Keep: After “Fit a line”").click()
    picker.submit_dialog("Restore")
    expect(picker.dialog).to_have_count(0)
    assert script.read_text() == "fit(straight)"

    picker.panel.get_by_label("All threads").check()
    expect(picker.panel.get_by_role("heading")).to_have_text("Rewind all threads")


def test_compare_lists_a_long_history_once_its_select_is_operated(project, picker):
    seqs = []
    for number in range(110):
        with project.run_turn(f"Prompt {number}") as seq:
            seqs.append(seq)
    picker.open(project.name)
    picker.panel.get_by_role("button", name="Compare").dispatch_event("click")
    select = picker.dialog.get_by_role("combobox", name="Compare")
    expect(select).to_be_focused()
    expect(select.locator("option")).to_have_text([f"{seqs[-1]} Before “Prompt 109”"])
    picker.keyboard.press("ArrowUp")
    expect(select).to_have_value(f"after-{seqs[-2]}")
    expect(select.locator(f"optgroup[label={project.name}] option")).to_have_count(219)


def test_an_abandoned_branch_ends_at_its_newest_checkpoint(project, picker):
    seqs = []
    for prompt in ("One", "Two", "Three"):
        with project.run_turn(prompt) as seq:
            seqs.append(seq)
    project.restore(seqs[2])
    with project.run_turn("Four") as newest:
        pass
    branch_tip = project.restore(seqs[1])["tip"]
    picker.open(project.name)
    for seq, level in ((seqs[2], "3"), (newest, "2"), (branch_tip, "2")):
        expect(picker.get_row(seq)).to_have_attribute("aria-level", level)


def test_a_summary_and_a_lesson_can_be_edited(project, picker):
    with project.run_turn("First"):
        pass
    with project.run_turn("Second") as seq:
        pass
    picker.open_preview(project.name, seq)
    expect(picker.dialog.get_by_role("radio", name="Restore code")).to_have_count(0)
    picker.dialog.get_by_role("radio", name="Summarize up to here").check()
    picker.submit_dialog("Write the summary")
    summary = picker.dialog.get_by_role("textbox", name="Summary")
    expect(summary).to_have_value(re.compile("Asked: First"))
    expect(summary).to_be_focused()
    picker.check_accessibility("summary")
    summary.fill("We said hello. " * 9)
    expect(picker.outcome).to_contain_text(compile_template(ConversationCode.LONG_SUMMARY_PREVIEW))
    summary.fill("We said")
    picker.dialog.get_by_label("Focus").fill("greetings")
    picker.keyboard.press("Enter")
    picker.dialog.get_by_role("radio", name="Fork").check()
    picker.keyboard.press("Escape")
    picker.open_preview(project.name, seq)
    picker.dialog.get_by_role("radio", name="Summarize up to here").check()
    summary.press("Control+End")
    picker.keyboard.type("\nhello.")
    picker.submit_dialog("Use this summary")
    expect(picker.dialog).to_have_count(0)
    contents = [
        message["content"]
        for message in post_request(project.server, "messages", thread=project.name)
    ]
    assert "We said\nhello." in contents[0]
    assert contents[1:] == ["Second", "Done."]
    picker.open_preview(project.name, seq)
    expect(picker.outcome).to_contain_text(compile_template(RestoreCode.SUMMARY_REMOVED))
    picker.keyboard.press("Escape")

    with project.run_turn("Third") as seq:
        pass
    picker.open_preview(project.name, seq)
    picker.dialog.get_by_label("Carry a lesson").check()
    picker.submit_dialog("Draft the lesson")
    lesson = picker.dialog.get_by_role("textbox", name="Lesson")
    expect(lesson).to_have_value(re.compile("Asked: Third"))
    lesson.fill("Thirds do not work.")
    picker.dialog.get_by_label("Carry a lesson").uncheck()
    picker.dialog.get_by_label("Carry a lesson").check()
    picker.submit_dialog("Restore")
    expect(picker.dialog).to_have_count(0)
    next_turn = post_request(project.server, "begin", thread=project.name, prompt="Fourth")
    post_request(project.server, "end", thread=project.name)
    assert "Thirds do not work." in next_turn["notice"]


def test_cell_history_restores_one_version(project, picker):
    notebook = project.create_notebook("a = 1", "b = 1", "")
    for value in (2, 3, 4):
        with project.run_turn(f"Make it {value}"):
            notebook.set_cell_as_agent(1, f"a = {value}")
            notebook.set_cell_as_agent(2, f"b = {value}")

    notebook.type_text(3, "import time; print('begun', flush=True); time.sleep(3600)")
    picker.keyboard.press("Control+Enter")
    expect(notebook.get_output(3)).to_have_text("begun")
    notebook.get_cell(1).locator(".cm-line").click(button="right")
    picker.page.get_by_role("menuitem", name="Cell History").click()
    expect(picker.dialog.locator(".cm-changedLine")).to_have_text(["a = 4", "a = 3"])
    picker.dialog.get_by_role("radio", name="Make it 2").check()
    expect(picker.dialog.locator(".cm-changedLine")).to_have_text(["a = 4", "a = 2"])
    picker.check_accessibility("cell-history")
    picker.submit_dialog("Restore this version")
    expect(picker.dialog.get_by_role("alert")).to_contain_text("still running")
    assert notebook.sources[0] == "a = 4"
    picker.submit_dialog("Interrupt and go on")
    picker.tab.wait_until(lambda: notebook.sources[:2] == ["a = 2", "b = 4"])
