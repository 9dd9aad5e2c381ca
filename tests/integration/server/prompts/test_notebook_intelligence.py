"""The model's next request shows what Notebook Intelligence remembers."""

import json
import uuid
from contextlib import closing

import pytest
import websocket

from jupyter_rewind.diagnostics.prompts import PromptCode
from tests.support.browser import post_request
from tests.support.model import Say
from tests.support.server import wait_until

MARKERS = ("alpha", "bravo", "charlie", "gist", "lesson-text")


class Sidebar:
    def __init__(self, server, model):
        self.server, self.model, self.chat_id = server, model, uuid.uuid4().hex
        self.thread = f"notebook-intelligence:{self.chat_id[:8]}"
        url = f"ws{server.url[4:]}notebook-intelligence/copilot?token={server.token}"
        self._socket = websocket.create_connection(url, timeout=180, http_no_proxy=["127.0.0.1"])

    def close(self):
        self._socket.close()

    def run_prompt(self, prompt):
        """Send `prompt`, wait for its turn to end, and return the turn's seq."""
        data = {"chatId": self.chat_id, "prompt": prompt, "language": "python", "filename": ""}
        self._socket.send(json.dumps({"id": prompt, "type": "chat-request", "data": data}))
        while json.loads(self._socket.recv()).get("type") != "stream-end":
            pass

        def find_seq():
            turns = post_request(self.server, "checkpoints", thread=self.thread)
            return next((t["seq"] for t in turns if t["prompt"] == prompt and t["outcome"]), None)

        return wait_until(find_seq)

    def run_marked_prompt(self, marker):
        """The reply has the marker, since Notebook Intelligence drops a chat's first prompt."""
        self.model.on(prompt := uuid.uuid4().hex, Say(marker), tools=None)
        return self.run_prompt(prompt)

    def list_markers(self):
        """Send another prompt, and return the markers in the model's request."""
        self.run_prompt(prompt := uuid.uuid4().hex)
        request = next(item for item in self.model.requests if prompt in item.prompt)
        return [marker for marker in MARKERS for _ in range(request.text.count(marker))]


@pytest.fixture(params=["chat model", "agent session"])
def sidebar(request, server, model):
    settings = {"acp_settings": {"enabled": request.param == "agent session"}}
    server.request("POST", "notebook-intelligence/config", settings)
    with closing(Sidebar(server, model)) as opened:
        opened.has_agent_session = settings["acp_settings"]["enabled"]
        yield opened
    assert post_request(server, "status")["failures"] == []


def test_history_follows_restore_undo_and_summary(server, sidebar):
    sidebar.run_marked_prompt("alpha")
    seq = sidebar.run_marked_prompt("bravo")

    result = post_request(server, "restore", seq=seq)

    code = PromptCode.MEMORY_DEFERRED if sidebar.has_agent_session else PromptCode.MEMORY_RESTORED
    assert str(code(thread=sidebar.thread)) in result["notes"]
    post_request(server, "undo", thread=sidebar.thread)
    assert sidebar.list_markers() == ["alpha", "bravo"]
    tip = post_request(server, "restore", seq=seq, lesson="lesson-text")["tip"]
    assert sidebar.list_markers() == ["alpha", "lesson-text"]
    # Only an agent's session keeps the text that was added to a prompt.
    assert sidebar.list_markers() == ["alpha", *["lesson-text"] * sidebar.has_agent_session]
    post_request(server, "restore", seq=tip)
    assert sidebar.list_markers() == ["alpha", "bravo"]
    post_request(server, "summarize", seq=seq, direction="from", text="gist")
    assert sidebar.list_markers() == ["alpha", "gist"]
