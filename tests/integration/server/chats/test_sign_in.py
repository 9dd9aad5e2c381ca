"""ACP personas that send a prompt of their own after a sign-in."""

import pytest

from jupyter_rewind.diagnostics.server import ChatTurnCode
from tests.support.model import Call, Say
from tests.support.server import wait_until

LESSON = "avoid the median"


def open_chat_with_notice(chat_server, agent):
    chat = chat_server.open_chat(agent)
    chat_server.post_request("restore", seq=chat.run_prompt("zulu", "Plain")["seq"], lesson=LESSON)
    return chat


def test_resumed_prompt_has_a_checkpoint_and_the_notice(chat_server):
    chat = open_chat_with_notice(chat_server, "Polling")
    failures = chat_server.post_request("status")["failures"]
    assert chat.run_prompt("unanswered")["outcome"] == "failed"
    assert chat.run_command("/rewind list")
    prompt = str(ChatTurnCode.SIGNED_IN_PROMPT())
    command = f"echo made > {chat.directory}/made.txt"
    chat_server.model.on(prompt, Call("bash", {"command": command}), Say("Done."))

    (chat.directory / ".signed-in").touch()

    def find_turn():
        turns = [item for item in chat.list_checkpoints() if item["prompt"] == prompt]
        return next((turn for turn in turns if not turn["running"]), None)

    turn = wait_until(find_turn)
    assert (turn["outcome"], (chat.directory / "made.txt").exists()) == ("finished", True)
    text = chat.send_probe().text
    assert [text.count(word) for word in (LESSON, "unanswered", "/rewind list")] == [1, 1, 0]
    chat_server.post_request("restore", seq=turn["seq"])
    assert not (chat.directory / "made.txt").exists()
    assert prompt not in chat.send_probe().text
    assert chat_server.post_request("status")["failures"] == failures


@pytest.mark.parametrize("agent", ["Waiting", "Refusing"])
def test_prompt_after_a_sign_in_has_the_notice_and_the_unanswered_prompt(chat_server, agent):
    chat = open_chat_with_notice(chat_server, agent)
    assert chat.run_prompt("refused")["outcome"] == "failed"
    (chat.directory / ".signed-in").touch()

    first, second = chat.send_probe(), chat.send_probe()

    assert LESSON in first.prompt
    assert [second.text.count(word) for word in (LESSON, "refused")] == [1, 1]
    assert str(ChatTurnCode.SIGNED_IN_PROMPT()) not in chat.bodies
