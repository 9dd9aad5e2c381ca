"""The memory of Jupyternaut and of an ACP agent, in a chat that is a shared document."""

import pytest

from tests.support.browser import MODES
from tests.support.chat import ChatServer
from tests.support.model import Say
from tests.support.server import wait_until
from tests.support.shared_chat import SharedChat

MARKERS = ("alpha", "bravo", "gist")


@pytest.fixture(scope="module", params=MODES[1:])
def shared_server(request, tmp_path_factory):
    with ChatServer(tmp_path_factory.mktemp("shared"), request.param) as started:
        yield started


@pytest.mark.parametrize("agent", ["Jupyternaut", "Honest"])
def test_memory_follows_a_restore_during_a_stream_and_a_summary(shared_server, agent):
    def assert_remembers(expected):
        wait_until(lambda: [text for text in chat.bodies if text in MARKERS] == expected)
        text = chat.send_probe().text
        assert [word for word in MARKERS if word in text] == expected

    chat = shared_server.open_chat(agent, chat_type=SharedChat)
    first = chat.run_prompt("alpha")
    shared_server.model.on("bravo", Say("So far", hang=True))
    chat.send("bravo")
    wait_until(lambda: "So far" in chat.bodies)

    shared_server.post_request("restore", seq="last", thread=chat.path)

    assert_remembers(["alpha"])
    shared_server.model.on("Summarize", Say("gist"), tools=False)

    shared_server.post_request("summarize", seq=first["seq"], direction="from")

    assert_remembers(["gist"])
