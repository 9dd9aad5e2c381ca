"""`jupyter rewind demo`, end to end."""

import pytest
from playwright.sync_api import expect

from jupyter_rewind.diagnostics.client import WidgetCode
from tests.support.browser import Chat, Notebook, Tab, post_request
from tests.support.replica import assert_consistent, get_content, parse_cells
from tests.support.server import Server

PROMPTS = (
    "Summarize the rides by weather",
    "Add a weekly average to the plot",
    "Remove the outliers",
)
RETRY_PROMPT = "Mark the outliers instead"


@pytest.fixture
def demo(browser, tmp_path, minimal_options):
    server = Server(
        tmp_path / "home/rewind-demo", tmp_path, minimal_options, app="demo", base_url="/user/a/"
    )
    with server, Tab(browser, server) as tab:
        chat = Chat(tab)
        expect(chat.messages).to_contain_text(["scripted"])
        yield tab, chat, Notebook(tab, "analysis.ipynb")


def get_sources_and_outputs(cells):
    return [(cell["source"], cell.get("outputs")) for cell in cells]


def block_kernel(notebook):
    """Start a cell that runs until the returned function is called."""
    directory = notebook.tab.server.root.parent
    code = (
        "import os, time; open('../blocked', 'w').close()\\n"
        "while not os.path.exists('../go'): time.sleep(0.01)"
    )
    notebook.evaluate_js(
        f'void panel.sessionContext.session.kernel.requestExecute({{ code: "{code}" }})'
    )
    notebook.tab.wait_until((directory / "blocked").exists)
    return (directory / "go").touch


def attach_file(chat, path):
    chat.tab.page.evaluate(
        """value => [...jupyterapp.shell.widgets('main')]
          .find(({ context }) => context?.path === 'demo.chat')
          .context.model.input.addAttachment({ type: 'file', value })""",
        path,
    )


def test_widget_restores_a_turn_and_then_its_tip(demo):
    tab, chat, notebook = demo
    csv_path = tab.server.root / "rides.csv"
    chat.run_prompt(PROMPTS[0])
    chat.run_prompt(PROMPTS[1])
    good_state = (
        get_sources_and_outputs(notebook.cells),
        csv_path.read_bytes(),
        notebook.evaluate_python("len(rides)"),
    )
    chat.run_prompt(PROMPTS[2])
    bad_state = (
        get_sources_and_outputs(notebook.cells),
        csv_path.read_bytes(),
        notebook.evaluate_python("len(rides)"),
    )
    assert all(before != after for before, after in zip(good_state, bad_state, strict=True))
    expect(chat.messages).to_have_count(7)

    def expect_state(state):
        cells, csv_bytes, row_count = state
        tab.wait_until(lambda: get_sources_and_outputs(notebook.cells)[:-1] == cells, "the cells")
        assert csv_path.read_bytes() == csv_bytes
        assert notebook.evaluate_python("len(rides)") == row_count

    cell_number = len(notebook.cells) + 1
    notebook.focus_cell(cell_number - 1)
    tab.execute_command("notebook:insert-cell-below")
    notebook.type_text(cell_number, "%rewind")
    notebook.run_cell(cell_number)
    widget = notebook.node.locator(".rewind-picker")

    def restore_in_widget(row):
        widget.locator("select").select_option(widget.locator("option", has_text=row).inner_text())
        restore_button = widget.get_by_role("button", name="Restore code and conversation")
        expect(restore_button).to_be_visible()
        if row == "outliers":
            tab.check_accessibility("demo-widget")
        restore_button.dblclick()
        expect(restore_button).to_have_count(0)

    restore_in_widget("outliers")
    expect_state(good_state)
    expect(chat.messages).to_have_count(5)
    expect(chat.input).to_have_value(PROMPTS[2])
    assert notebook.evaluate_python("'z' in globals()") == "False"
    tab.check_accessibility("demo-restored")

    chat.run_prompt(RETRY_PROMPT)
    expect(chat.messages.last).to_contain_text("No row was dropped")
    assert csv_path.read_bytes() == good_state[1]

    notebook.run_cell(len(notebook.cells))
    restore_in_widget("backup")
    expect_state(bad_state)
    expect(chat.messages).to_have_count(7)
    expect(chat.messages.last).to_contain_text("That went wrong")

    # By keyboard, and behind a running cell.
    checkpoints = widget.get_by_role("listbox", name="Checkpoints")
    widget.get_by_label("Search").fill("weekly average to")
    expect(checkpoints.get_by_role("option").last).to_contain_text("weekly")
    expect(checkpoints).not_to_contain_text("weather")
    checkpoints.press("End")
    widget.get_by_role("radio", name="Summarize from here").press("Space")
    editor = widget.get_by_role("textbox", name="Summary")
    editor.fill("The")
    summarize_button = widget.get_by_role("button", name="Summarize from here")
    expect(summarize_button).to_be_enabled()
    tab.check_narrow_layout("demo-widget-summary")
    release_kernel = block_kernel(notebook)
    editor.press_sequentially(" whole summary")
    summarize_button.press("Enter")
    expect(widget.get_by_text(str(WidgetCode.WAITING()))).to_be_visible()
    release_kernel()
    expect(chat.messages.last).to_have_text("The whole summary")
    expect(checkpoints).to_be_focused()


def test_rewinds_around_a_reload_keep_the_file_valid_and_equal_to_the_tab(demo):
    tab, chat, notebook = demo

    def send_prompts(*prompts):
        for prompt in prompts:
            before = get_content(notebook.cells)
            chat.run_prompt(prompt)
        return before

    def rewind_last_turn(expected):
        chat.prompts.last.get_by_role("button", name="Rewind to here").click()
        tab.page.get_by_role("dialog").get_by_role("button", name="Restore", exact=True).click()
        expect(chat.input).not_to_have_value("")
        notebook.wait_for_content(expected, get_content)
        assert_consistent(notebook)
        assert get_content(parse_cells((tab.server.root / notebook.path).read_bytes())) == expected

    expected = send_prompts(*PROMPTS)
    notebook.save()
    notebook = notebook.reload()
    rewind_last_turn(expected)
    rewind_last_turn(send_prompts(RETRY_PROMPT, PROMPTS[2]))


def test_chat_buttons_and_keyboard_shortcuts(demo):
    tab, chat, notebook = demo
    page, dialog = tab.page, tab.page.get_by_role("dialog")
    tree = page.get_by_role("tree", name="Checkpoints")
    attachments = chat.node.locator(".jp-chat-input-container .jp-chat-attachment")
    chat.run_prompt(PROMPTS[0])
    attach_file(chat, "rides.csv")
    chat.run_prompt(PROMPTS[2])
    expect(chat.prompts.first).to_contain_text("1 file")

    chat.input.fill("half a thought")
    chat.input.click()
    tab.press_double_escape()
    expect(chat.input).to_have_value("")
    page.keyboard.press("ArrowUp")
    expect(chat.input).to_have_value("half a thought")

    chat.input.fill("")
    chat.input.press_sequentially("/rew")
    expect(page.get_by_role("option", name="/rewind")).to_be_visible()
    chat.input.fill("")
    expect(page.get_by_role("option", name="/rewind")).to_have_count(0)
    expect(chat.input).to_have_value("")
    tab.press_double_escape()
    expect(tree).to_be_focused()
    page.keyboard.press("Escape")
    expect(chat.input).to_be_focused()
    chat.send("/rewind")
    expect(tree).to_be_focused()
    page.keyboard.press("Escape")

    chat.prompts.last.get_by_role("button", name="Rewind to here").click()
    expect(dialog.locator(".rw-Outputs img")).to_have_count(2)
    tab.check_accessibility("demo-preview")
    page.keyboard.press("Escape")

    chat.prompts.last.get_by_role("button", name="Revert this turn").click()
    dialog.get_by_role("button", name="Revert", exact=True).click()
    expect(chat.prompts.last).to_contain_text("reverted")
    tab.check_accessibility("demo-reverted")

    chat.prompts.last.get_by_role("button", name="Edit and resend").click()
    prompt_field = dialog.get_by_label("Prompt to send instead")
    expect(prompt_field).to_have_value(PROMPTS[2])
    prompt_field.fill(RETRY_PROMPT)
    prompt_field.press("Enter")
    expect(chat.messages.last).to_contain_text("No row was dropped")
    expect(chat.messages.filter(has_text="That went wrong")).to_have_count(0)
    expect(chat.input).to_have_value("")
    expect(chat.prompts.last.locator(".jp-chat-attachment")).to_have_text("rides.csv")
    expect(attachments).to_have_count(0)

    # The agent's cell is queued behind the user's, so the next prompts queue.
    release_kernel = block_kernel(notebook)
    chat.send(PROMPTS[1])
    attach_file(chat, "summary.csv")
    chat.send("never mind this one")
    queued = chat.prompts.filter(has_text="Queued")
    expect(queued).to_contain_text("never mind this one")
    queued.get_by_role("button", name="Withdraw").dblclick()
    expect(queued).to_have_count(0)
    expect(chat.input).to_have_value("never mind this one")
    expect(attachments).to_have_text(["summary.csv"])
    release_kernel()
    expect(chat.messages.last).to_contain_text("seven-day average")
    assert "never mind this one" not in [
        checkpoint["prompt"] for checkpoint in post_request(tab.server, "checkpoints")
    ]

    # No keys follow the reload, since the focus can still move while the page loads.
    tab.wait_until(
        lambda: (
            not any(checkpoint["running"] for checkpoint in post_request(tab.server, "checkpoints"))
        )
    )
    chat.input.fill("half a thought")
    notebook.save()
    page.reload()
    tab.wait_until_ready()
    expect(chat.input).to_have_value("half a thought")
    expect(attachments).to_have_text(["summary.csv"])

    chat.prompts.last.get_by_role("button", name="Fork").click()
    expect(dialog.get_by_role("radio", name="Both threads will share them").first).to_be_checked()
    dialog.get_by_role("button", name="Fork").click()
    expect(chat.node).to_have_count(2)

    # The fork inherited its prompts, and rewinding one leaves the source chat alone.
    source_messages = post_request(tab.server, "messages", thread="demo.chat")
    fork = page.get_by_role("tabpanel", name="demo-fork.chat")
    fork_input = fork.locator(".jp-chat-input-textfield textarea").first
    expect(fork_input).to_have_value(PROMPTS[1])
    fork.get_by_role("button", name="Rewind to here").last.click()
    dialog.get_by_role("button", name="Restore", exact=True).click()
    expect(fork_input).to_have_value(f"{RETRY_PROMPT}\n\n{PROMPTS[1]}")
    expect(fork.locator(".jp-chat-input-container .jp-chat-attachment")).to_have_count(1)
    assert post_request(tab.server, "messages", thread="demo.chat") == source_messages


def test_an_edit_just_before_send_is_captured_while_the_main_thread_is_blocked(demo):
    tab, chat, notebook = demo
    chat.input.fill("Hello")
    url = f"{tab.server.url}api/rewind/checkpoints?token={tab.server.token}"
    notebook.evaluate_js(
        f"""new Promise(resolve => {{
          panel.model.cells.get(1).sharedModel.setSource('last_moment = 1');
          document.querySelector('.jp-chat-input-textfield textarea')
            .dispatchEvent(new KeyboardEvent('keydown', {{ key: 'Enter', bubbles: true }}));
          setTimeout(() => {{
            const request = new XMLHttpRequest();
            for (let count = 0; count < 5000 && !request.response.includes('Hello'); count++) {{
              request.open('POST', {url!r}, false);
              request.send('{{}}');
            }}
            resolve();
          }});
        }})"""
    )
    (prompt,) = [
        checkpoint
        for checkpoint in post_request(tab.server, "checkpoints")
        if checkpoint["kind"] == "turn"
    ]
    changes = post_request(tab.server, "diff", seq=prompt["seq"])["changes"]
    assert [change for change in changes if change["kind"] == "cell"] == []
    assert notebook.sources[1] == "last_moment = 1"


def test_a_queued_prompt_stays_in_the_input_when_a_restored_prompt_is_replaced(demo):
    tab, chat, notebook = demo
    chat.run_prompt("first")
    chat.run_prompt("second")
    first, second = (
        checkpoint["seq"]
        for checkpoint in post_request(tab.server, "checkpoints")
        if checkpoint["kind"] == "turn"
    )
    post_request(tab.server, "restore", seq=second)
    expect(chat.input).to_have_value("second")
    post_request(tab.server, "undo")
    expect(chat.input).to_have_value("")

    # The agent's cell is queued behind the user's, so the next prompt queues.
    notebook.type_text(2, "\nimport time; print('begun', flush=True); time.sleep(3600)")
    tab.page.keyboard.press("Control+Enter")
    expect(notebook.get_output(2)).to_contain_text("begun")
    chat.send(PROMPTS[0])
    chat.send("queued")
    expect(chat.prompts.filter(has_text="Queued")).to_have_count(1)
    post_request(tab.server, "restore", seq=second, code=False, confirm=True)
    expect(chat.input).to_have_value("second\n\nqueued")
    post_request(tab.server, "restore", seq=first, code=False, confirm=True)
    expect(chat.input).to_have_value("first\n\nsecond\n\nqueued")

    chat.run_prompt("third")
    chat.run_prompt("fourth")
    post_request(
        tab.server,
        "summarize",
        seq=post_request(tab.server, "checkpoints")[-1]["seq"],
        direction="up-to",
    )
    expect(chat.prompts.locator(".rw-Badge")).to_have_text(["Summary"])
