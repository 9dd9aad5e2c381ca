"""Stop, the queue, outcomes, steps and commands."""

import json
import sys
from itertools import dropwhile
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote

import psutil
import pytest

from jupyter_rewind.diagnostics.server import ChatTurnCode
from jupyter_rewind.storage.locks import ProcessLock
from tests.support.model import Call, Fail, Say
from tests.support.server import wait_until

for_both_agents = pytest.mark.parametrize("agent", ["Jupyternaut", "Honest"])


def start_hanging_turn(chat, word):
    """Start a turn that streams some text and then waits for `model.release()`."""
    chat.chat_server.model.on(word, Say(f"So far on {word}", hang=True))
    prompt_id = chat.send(word)
    wait_until(lambda: f"So far on {word}" in chat.bodies)
    return prompt_id


def start_writer(chat):
    """Start a turn whose shell command writes until killed. Return its id and that process."""
    script = chat.directory / "write.sh"
    script.write_text(
        f"cd {chat.directory}; echo $$ > pid.tmp; mv pid.tmp pid\n"
        "while true; do echo more >> late.txt; sleep 0.01; done"
    )
    chat.chat_server.model.on("bravo", Call("bash", {"command": f"sh {script}"}, "Starting."))
    prompt_id = chat.send("bravo")
    wait_until((chat.directory / "late.txt").exists)
    return prompt_id, psutil.Process(int((chat.directory / "pid").read_text()))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@for_both_agents
def test_stop_ends_the_stream_and_keeps_its_text_in_memory(chat_server, agent):
    chat = chat_server.open_chat(agent)
    prompt_id = start_hanging_turn(chat, "alpha")

    chat.stop()

    assert chat.wait_for_turn(prompt_id)["outcome"] == "stopped"
    request = chat.send_probe()
    assert request.text.count("So far on alpha") == 1
    assert [message["role"] for message in request.messages][-3:] == ["user", "assistant", "user"]


def test_the_waiting_status_is_shown_until_the_checkpoint_is_recorded(chat_server):
    chat, frames = chat_server.open_chat("Honest"), []
    chat_server.open_socket(f"api/chat/ws/{quote(chat.path, safe='')}", frames.append)
    wait_until(lambda: frames)
    status = str(ChatTurnCode.WAITING_STATUS())

    def list_later_frames():
        """Return the frames of the persona's status, from the one that shows `status`."""
        writing = [frame for frame in list(frames) if frame["action"] == "writing"]
        return list(dropwhile(lambda frame: status not in json.dumps(frame), writing))

    with ProcessLock(Path(chat_server.post_request("status")["store"], "lock"), soft=False).hold():
        prompt_id = chat.send("delta")
        wait_until(list_later_frames)

    assert chat.wait_for_turn(prompt_id)["outcome"] == "finished"
    wait_until(lambda: list_later_frames()[1:])
    assert list_later_frames()[1]["state"] is False


def test_stop_kills_a_pending_tool_call_and_adds_its_result(chat_server):
    chat = chat_server.open_chat("Jupyternaut")
    _, writer = start_writer(chat)

    chat.stop()

    assert has_ended(writer)
    assert (chat.directory / "late.txt").exists()
    *_, call, result, _ = chat.send_probe().messages
    assert result["tool_call_id"] == call["tool_calls"][0]["id"]
    assert "stopped" in result["content"]


@for_both_agents
def test_restore_stops_the_turn_and_returns_queued_prompts(chat_server, agent):
    chat, broadcasts = chat_server.open_chat(agent), chat_server.collect_broadcasts()
    chat.run_prompt("alpha")
    prompt_id, writer = start_writer(chat)
    queued = chat.send("charlie")
    wait_until(lambda: chat.get_tag(queued) == "queued")
    seq = next(item["seq"] for item in chat.list_checkpoints() if item["prompt_id"] == prompt_id)

    result = chat_server.post_request("restore", seq=seq)

    assert has_ended(writer)
    assert sorted(path.name for path in chat.directory.iterdir()) == ["talk.chat", "write.sh"]
    assert result["queued"] == ["charlie"]
    offer = {"type": "prompt", "thread": chat.path, "text": "bravo\n\ncharlie", "stored": False}
    wait_until(lambda: offer in broadcasts)
    wait_until(lambda: chat.bodies == ["alpha", "Noted."])
    sent = chat.send_probe().text
    assert ["alpha" in sent, "bravo" in sent, "charlie" in sent] == [True, False, False]


def test_agent_that_ignores_stop_requires_confirmation(chat_server):
    chat = chat_server.open_chat("Forkless")
    chat_server.model.on("alpha", Say("Not listening", hang=True))
    chat.send("alpha")
    wait_until(lambda: "Not listening" in chat.bodies)
    seq = chat.list_checkpoints()[0]["seq"]

    with pytest.raises(HTTPError) as error:
        chat_server.post_request("restore", seq=seq)

    response = json.loads(error.value.body)
    assert response["error"] == "BusyError"
    assert response["diagnostic"]["code"] == ChatTurnCode.TURN_NOT_STOPPED.id
    assert chat.bodies == ["alpha", "Not listening"]
    chat_server.post_request("restore", seq=seq, confirm=True)
    assert "alpha" not in chat.send_probe().text


def start_cell(chat, code):
    """Have the agent start a cell through its shell, and reply without waiting for it."""
    session = {"path": f"{chat.directory.name}/a.ipynb", "type": "notebook", "kernel": {}}
    kernel = chat.chat_server.server.request("POST", "api/sessions", session)["kernel"]["id"]
    (chat.directory / "start.py").write_text(
        "from jupyter_client import BlockingKernelClient, find_connection_file\n"
        "client = BlockingKernelClient()\n"
        f"client.load_connection_file(find_connection_file('kernel-{kernel}.json'))\n"
        "client.start_channels(hb=False); client.wait_for_ready()\n"
        f"client.execute({code!r})\n"
        "while client.get_iopub_msg()['msg_type'] != 'stream': pass\n"
    )
    command = f"{sys.executable} {chat.directory}/start.py"
    chat.chat_server.model.on("alpha", Call("bash", {"command": command}), Say("Started."))
    prompt_id = chat.send("alpha")
    wait_until(lambda: "Started." in chat.bodies)
    return prompt_id, kernel


WAITING_CELL = """
import pathlib, time
print("begun", flush=True)
while not pathlib.Path("../../go").exists():
    time.sleep(0.01)
pathlib.Path("out.csv").write_text("late")
"""


def test_turn_waits_for_its_cells_and_stop_interrupts_them(chat_server):
    stopped = chat_server.open_chat("Jupyternaut")
    prompt_id, first = start_cell(stopped, WAITING_CELL)
    wait_until(lambda: stopped.stop()["cancelled"])
    assert stopped.wait_for_turn(prompt_id)["outcome"] == "stopped"
    chat = chat_server.open_chat("Jupyternaut")
    prompt_id, second = start_cell(chat, WAITING_CELL)
    assert chat.list_checkpoints()[0]["running"]

    (chat_server.root.parent / "go").touch()

    seq = chat.wait_for_turn(prompt_id)["seq"]
    assert (chat.directory / "out.csv").exists()
    chat_server.post_request("restore", seq=seq)
    assert not (chat.directory / "out.csv").exists()
    assert not (stopped.directory / "out.csv").exists()
    for kernel in (first, second):
        chat_server.server.request("DELETE", f"api/kernels/{kernel}")


def test_preview_token_of_a_running_turn_stays_valid_after_the_stop(chat_server):
    chat = chat_server.open_chat("Jupyternaut")
    _, kernel = start_cell(chat, f"made = 1{WAITING_CELL.replace('../../go', 'never')}")
    seq = chat.list_checkpoints()[0]["seq"]
    preview = chat_server.post_request("restore", seq=seq, dry_run=True)
    assert "made" not in [change["name"] for change in preview["changes"]]
    (chat.directory / "later.txt").touch()

    result = chat_server.post_request("restore", seq=seq, token=preview["token"])

    assert "made" in [change["name"] for change in result["changes"]]
    assert not (chat.directory / "later.txt").exists()
    chat_server.server.request("DELETE", f"api/kernels/{kernel}")


def test_queued_prompts_run_in_order_with_one_checkpoint_each(chat_server):
    chat = chat_server.open_chat("Jupyternaut")
    start_hanging_turn(chat, "alpha")
    second, withdrawn, third = [chat.send(word) for word in ("bravo", "charlie", "dleta")]
    chat.edit(withdrawn, body="", deleted=True)
    chat.edit(third, body="delta")
    wait_until(lambda: "delta" in chat.bodies)
    assert [chat.get_tag(second), chat.get_tag(third)] == ["queued", "queued"]
    assert len(chat.list_checkpoints()) == 1

    chat_server.model.release()

    seq = chat.wait_for_turn(third)["seq"]
    assert [item["prompt"] for item in chat.list_checkpoints()] == ["alpha", "bravo", "delta"]
    expected = ["alpha", "So far on alpha", "bravo", "Noted.", "delta", "Noted."]
    wait_until(lambda: chat.bodies == expected)
    chat_server.post_request("restore", seq=seq)
    wait_until(lambda: chat.bodies == expected[:4])


@pytest.mark.parametrize("agent", ["Jupyternaut", "Honest", "Plain"])
def test_model_error_records_a_failed_outcome(chat_server, agent):
    chat = chat_server.open_chat(agent)
    chat_server.model.on("alpha", Fail())

    assert chat.run_prompt("alpha")["outcome"] == "failed"
    assert "alpha" in chat.send_probe().text


def test_step_limit_records_a_loop_outcome(chat_server):
    chat = chat_server.open_chat("Honest")
    chat_server.model.on("alpha", *[Call("bash", {"command": "true"})] * 3)

    assert chat.run_prompt("alpha")["outcome"] == "loop"
    assert chat_server.model.requests[-1].body["recorded"] == "1"


def test_step_checkpoint_restores_files_to_the_middle_of_a_turn(chat_server):
    chat = chat_server.open_chat("Jupyternaut")
    commands = [f"touch {chat.directory}/first", "ls", f"touch {chat.directory}/second"]
    chat_server.model.on("alpha", *(Call("bash", {"command": item}) for item in commands))
    turn = chat.run_prompt("alpha")
    steps = [item for item in chat.list_checkpoints() if item["kind"] == "step"]
    assert len(steps) == 2

    chat_server.post_request("restore", seq=steps[0]["seq"])

    assert sorted(path.name for path in chat.directory.iterdir()) == ["first", "talk.chat"]
    preview = chat_server.post_request("restore", seq=turn["seq"], dry_run=True)
    assert preview["commands"] == [f"bash: {item}" for item in commands]


@pytest.mark.parametrize("agent", ["Honest", "Plain"])
def test_tool_calls_over_acp_and_mcp_record_steps(chat_server, agent):
    chat = chat_server.open_chat(agent)
    calls = {
        "Honest": Call("bash", {"command": f"touch {chat.directory}/new"}),
        "Plain": Call("make_directory", {"path": f"{chat.directory}/new"}, "Made."),
    }
    chat_server.model.on("alpha", calls[agent])

    chat.run_prompt("alpha")

    assert [item["kind"] for item in chat.list_checkpoints()] == ["turn", "step"]


def test_slash_commands_never_reach_the_agent(chat_server):
    chat, broadcasts = chat_server.open_chat("Jupyternaut"), chat_server.collect_broadcasts()
    chat.run_prompt("alpha ```<b>")
    seq = chat.run_prompt("bravo")["seq"]
    requests = len(chat_server.model.requests)

    listing = chat.run_command("/checkpoint list")
    assert listing.startswith("````text\n")
    assert "bravo" in listing
    assert "99999" in chat.run_command("/rewind 99999")
    reply = chat.run_command(f"/rewind {seq}")
    assert "restored the conversation" in reply
    assert "`/rewind undo`" in reply
    assert "bravo" not in chat.bodies
    assert "Undo of" in chat.run_command("/undo undo")
    chat.send("/rewind", web_client_id="a tab")
    wait_until(lambda: {"type": "picker", "thread": chat.path} in broadcasts)

    assert len(chat_server.model.requests) == requests
    sent = chat.send_probe().message_texts[:-1]
    assert sent == ["alpha ```<b>", "Noted.", "bravo", "Noted."]


def test_message_without_a_persona_reaches_the_configured_manager(chat_server):
    chat = chat_server.open_chat("Exact")

    chat.send("a note", "No one")

    wait_until(lambda: chat.bodies == ["a note", "Nobody took: a note"])
    assert chat.list_checkpoints() == []


def test_prompt_is_delivered_when_its_checkpoint_fails(chat_server):
    chat, broadcasts = chat_server.open_chat("Exact"), chat_server.collect_broadcasts()
    chat.run_prompt("alpha")

    # The engine refuses a prompt of this length.
    chat.send("bravo " + "x" * 5_000_000)

    wait_until(lambda: chat.bodies.count("Noted.") == 2)
    wait_until(
        lambda: any(
            item.get("diagnostic", {}).get("code") == ChatTurnCode.BEGIN_FAILED.id
            for item in broadcasts
        )
    )
    sent = [text[:5] for text in chat.send_probe().message_texts[:-1]]
    assert sent == ["alpha", "Noted", "bravo", "Noted"]
    chat.close()


def test_server_crash_loses_no_message(chat_server):
    chats = [chat_server.open_chat(agent) for agent in ("Jupyternaut", "Honest")]
    for chat in chats:
        chat.run_prompt("alpha")
        start_hanging_turn(chat, "bravo")
        queued = chat.send("charlie")
        wait_until(lambda chat=chat, queued=queued: chat.get_tag(queued) == "queued")

    chat_server.restart(kill=True)

    broadcasts = chat_server.collect_broadcasts()
    for chat in chats:
        chat.open()
        offer = {"type": "prompt", "thread": chat.path, "text": "charlie", "stored": False}
        wait_until(lambda chat=chat, offer=offer: offer in broadcasts and "charlie" in chat.asides)
        sent = chat.send_probe().text
        assert [sent.count(text) for text in ("alpha", "So far on bravo", "charlie")] == [1, 1, 0]
