"""Prompts through `api/ai/message`."""

from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import pytest

from tests.support.model import Call, Fail, Say
from tests.support.server import wait_until


def send_message(chat_server, persona, text):
    body = {"message": text}
    return chat_server.server.request("POST", f"api/ai/message/{persona}", body)["response"]


def wait_for_turn(chat_server, prompt):
    def find_turn():
        turns = [c for c in chat_server.post_request("checkpoints") if c["prompt"] == prompt]
        return next((turn for turn in turns if not turn["running"]), None)

    return wait_until(find_turn)


def test_prompt_has_a_checkpoint_and_gets_its_notice_once(chat_server):
    file, model = chat_server.root / "by-api.txt", chat_server.model
    model.on("api-write", Call("bash", {"command": f"echo made > {file}"}), Say("Written."))

    assert "Written." in send_message(chat_server, "Honest", "api-write")

    turn = wait_for_turn(chat_server, "api-write")
    assert (turn["thread"], turn["outcome"]) == ("ai-message:Honest", "finished")
    assert model.request_for("api-write").body["recorded"] == "1"
    chat_server.post_request("restore", seq=turn["seq"], lesson="use no shell")
    assert not file.exists()
    for prompt, expected_count in (("api-second", 1), ("api-third", 0)):
        send_message(chat_server, "Honest", prompt)
        wait_for_turn(chat_server, prompt)
        text = model.request_for(prompt).text
        assert (text.count("use no shell"), text.count("api-")) == (expected_count, 1)


def test_concurrent_prompts_have_a_turn_each(chat_server):
    chat_server.model.on("slow-api", Say("Slow.", hang=True))
    chat_server.model.on("failing-api", Fail())
    with ThreadPoolExecutor(1) as executor:
        slow = executor.submit(send_message, chat_server, "Plain", "slow-api")
        try:
            wait_until(lambda: any("slow-api" in r.prompt for r in chat_server.model.requests))
            send_message(chat_server, "Plain", "failing-api")
        finally:
            chat_server.model.release()
        assert "Slow." in slow.result()

    turns = [wait_for_turn(chat_server, prompt) for prompt in ("slow-api", "failing-api")]
    assert [(turn["thread"], turn["outcome"]) for turn in turns] == [
        ("ai-message:Plain", "finished"),
        ("ai-message:Plain-2", "failed"),
    ]


def test_unknown_persona_has_no_checkpoint(chat_server):
    with pytest.raises(HTTPError, match="404"):
        send_message(chat_server, "Nobody", "to-nobody")
    assert chat_server.post_request("checkpoints", text="to-nobody") == []
