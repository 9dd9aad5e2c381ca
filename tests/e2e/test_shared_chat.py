"""Restores of a chat that is a shared document, which has its own write path."""

import json
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from jupyter_rewind.diagnostics.engine import OperationCode, RestoreCode
from tests.support.browser import MODES, Chat, Tab, get_mode_python, post_request
from tests.support.server import Server, wait_until

_IS_CHAT_SAVED = """[...jupyterapp.shell.widgets('main')].some(
  ({ context }) =>
    context?.path === 'demo.chat' && context.isReady && !context.model.sharedModel.dirty
)"""


@pytest.mark.parametrize("mode", MODES[1:])
def test_restoring_messages_does_not_trigger_a_prompt(mode, browser, minimal_options, tmp_path):
    server = Server(
        tmp_path / "demo", tmp_path, minimal_options, app="demo", python=get_mode_python(mode)
    )

    def get_turns():
        return [entry for entry in post_request(server, "checkpoints") if entry["kind"] == "turn"]

    def read_chat_file():
        """Return None during a save, which a room does in place."""
        with suppress(ValueError):
            return json.loads((server.root / "demo.chat").read_text())

    def read_saved_prompts():
        messages = wait_until(read_chat_file)["messages"]
        return [
            message["body"] for message in messages if "to_persona" in message.get("metadata", {})
        ]

    def connect_chat(tab):
        chat = Chat(tab)
        expect(chat.node.get_by_role("button", name="Scripted agent")).to_be_visible(timeout=60_000)
        # Jupyter AI ignores messages while the document is dirty, which it is initially.
        tab.page.wait_for_function(_IS_CHAT_SAVED)
        return chat

    with server:
        with Tab(browser, server) as tab:
            chat = connect_chat(tab)
            chat.run_prompt("alpha")
            chat.run_prompt("bravo")

            tip = post_request(server, "restore", seq=get_turns()[1]["seq"])["tip"]

            assert read_saved_prompts() == ["alpha"]
            expect(chat.messages).to_have_count(3)
            expect(chat.input).to_have_value("bravo")
            chat.run_prompt("charlie")
            post_request(server, "restore", seq=tip)
            assert read_saved_prompts() == ["alpha", "bravo"]
            post_request(server, "clear", thread="demo.chat")
            expect(chat.messages).to_have_count(0)
            chat.send("/rewind undo")
            # A reply is wrapped, and a string matches with its whitespace normalized.
            headline = RestoreCode.UNDONE(
                operation=OperationCode.CLEAR_OPERATION(),
                thread="demo.chat",
                changes=RestoreCode.CONVERSATION_ONLY(),
            )
            expect(chat.messages.last).to_contain_text(str(headline))
            expect(chat.messages.nth(3)).to_have_text("bravo")
            assert [turn["prompt"] for turn in get_turns()] == ["alpha", "bravo", "charlie"]

        server.restart()
        post_request(server, "restore", seq=get_turns()[1]["seq"])

        with Tab(browser, server) as tab:
            chat = connect_chat(tab)
            expect(chat.messages).to_have_count(3)
            expect(chat.input).to_have_value("bravo")
            chat.run_prompt("delta")
            expect(chat.messages).to_have_count(5)
            assert post_request(server, "status")["failures"] == []
