"""The real Claude and Codex adapters, isolated, on the fake model."""

import pytest

from jupyter_rewind.diagnostics.agents import MemoryCode
from tests.support.chat import ChatServer
from tests.support.clients import create_isolated_env, install_clients, write_launcher
from tests.support.model import Call, Say
from tests.support.server import wait_until

PINNED_PACKAGES = (
    "@agentclientprotocol/claude-agent-acp@0.119.2",
    "@agentclientprotocol/codex-acp@2.18.0",
)
SHELL_CALLS = {
    "Claude": Call("Bash", {"command": "uname"}),
    "Codex": Call("exec_command", {"cmd": "uname"}),
}
WORDS = ("alpha", "bravo", "charlie", "gist")


@pytest.fixture(scope="module")
def chat_server(tmp_path_factory):
    directory, programs = tmp_path_factory.mktemp("adapters"), install_clients(*PINNED_PACKAGES)
    chat_server = ChatServer(directory)
    env = create_isolated_env(directory / "isolated", chat_server.model)
    for name in ("claude-agent-acp", "codex-acp"):
        write_launcher(chat_server.bin / name, programs / name, env)
    with chat_server:
        yield chat_server


def probe_memory(chat):
    """Return the marker words in the model's context, and whether no transcript was resent."""
    text = chat.send_probe().text
    return [word for word in WORDS if f"marker-{word}" in text], "<conversation>" not in text


@pytest.mark.parametrize("agent", ["Claude", "Codex"])
def test_memory_is_restored_by_native_forks(chat_server, agent):
    chat = chat_server.open_chat(agent)
    chat_server.model.on("marker-alpha", SHELL_CALLS[agent], Say("Listed."))
    first = chat.run_prompt("marker-alpha")["seq"]
    (command,) = chat_server.post_request("restore", seq=first, dry_run=True)["commands"]
    assert "uname" in command
    seq = chat.run_prompt("marker-bravo")["seq"]

    result = chat_server.post_request("restore", seq=seq)
    assert result["notes"] == [str(MemoryCode.SESSION_RESTORED(persona=agent))]
    chat.run_prompt("marker-charlie")

    chat_server.restart()
    chat.open()
    assert probe_memory(chat) == (["alpha", "charlie"], True)
    chat_server.post_request("restore", seq=result["tip"])
    assert probe_memory(chat) == (["alpha", "bravo"], True)
    assert [text for text in chat.bodies if "marker" in text] == ["marker-alpha", "marker-bravo"]
    assert "".join(chat.bodies).count("Listed.") == 1

    fork = chat_server.open_chat(agent, chat_server.post_request("fork", seq=seq)["thread"])
    assert probe_memory(fork) == (["alpha"], True)
    fork.close()

    # Claude asks for a title too, and Codex cannot be run without tools.
    chat_server.model.on("Summarize the", *[Say("marker-gist")] * 2, tools=agent == "Codex")
    assert (
        chat_server.post_request("summarize", seq=seq, direction="up-to")["text"] == "marker-gist"
    )
    assert probe_memory(chat) == (["bravo", "gist"], False)

    chat_server.model.on("marker-charlie", Say("So far", hang=True))
    prompt_id = chat.send("marker-charlie")
    wait_until(lambda: "So far" in chat.bodies[-1])
    chat.stop()
    assert chat.wait_for_turn(prompt_id)["outcome"] == "stopped"

    chat_server.post_request("clear", thread=chat.path)
    assert probe_memory(chat) == ([], True)
    chat.close()
