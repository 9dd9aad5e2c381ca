"""The tab socket, with a Yjs document in place of the browser."""

import hashlib
import json
from contextlib import closing

import pytest
import websocket
from jupyter_ydoc.ynotebook import YNotebook

from jupyter_rewind.diagnostics.server import TabCode
from jupyter_rewind.server.documents.consistency import compute_checksum
from tests.support.browser import post_request, run_turn, write_notebook
from tests.support.server import Server, wait_until
from tests.support.sockets import FakeTab, connect_tab_socket, create_notebook_report

_READ_ONLY = """
from jupyter_server.auth import Authorizer

class ReadOnly(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return action == "read" or "X-Reader" not in handler.request.headers

c.ServerApp.authorizer_class = ReadOnly
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    tmp = tmp_path_factory.mktemp("socket")
    (tmp / "root").mkdir()
    (tmp / "config.py").write_text(_READ_ONLY)
    args = [f"--config={tmp / 'config.py'}"]
    with Server(tmp / "root", tmp, args, base_url="/base/", app="server") as started:
        yield started


def create_frame(server, name, client, update=None):
    """Return the frame of a tab that has the notebook `name` open, with unsaved text."""
    file = server.root / name
    write_notebook(file, "saved")
    document = YNotebook()
    document.set(json.loads(file.read_text().replace('"saved"', '"unsaved"')))
    header = create_notebook_report(name, client) | {
        "hash": hashlib.sha256(file.read_bytes()).hexdigest()
    }
    header["checksum"] = compute_checksum(document.get()["cells"])
    return json.dumps(header).encode() + b"\n" + (update or document.ydoc.get_update())


@pytest.mark.parametrize("options", [{"token": False}, {"headers": ["X-Reader: 1"]}])
def test_socket_requires_a_token_and_write_permission(server, options):
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        connect_tab_socket(server, **options)


def test_unresponsive_tab_and_corrupt_update_do_not_block_a_checkpoint(server):
    with closing(connect_tab_socket(server)) as socket:  # It acknowledges nothing.
        socket.send_binary(create_frame(server, "good.ipynb", 1))
        socket.send_binary(create_frame(server, "bad.ipynb", 2, update=b"\xff" * 9))
        failure = wait_until(lambda: json.loads(socket.recv()).get("diagnostic"))
        assert failure["code"] == TabCode.NOTEBOOK_NOT_TRACKED.id
        assert failure["arguments"]["path"] == "bad.ipynb"
        seq = post_request(server, "save")["seq"]

    changes = wait_until(lambda: post_request(server, "diff", seq=seq)["changes"])
    assert [(change["path"], change["old"], change["new"]) for change in changes] == [
        ("good.ipynb", "unsaved", "saved")
    ]


def test_invalid_message_untracks_and_notifies_only_its_tab(server):
    with FakeTab(server) as good, FakeTab(server) as bad:
        good.send(create_frame(server, "good.ipynb", 1))
        bad.send(create_frame(server, "bad.ipynb", 2))
        bad.send(b'{"type": "files", "paths": [1]}')
        good.flush()
        bad.flush()
        seq = post_request(server, "save")["seq"]
    assert [message for message in good.messages if message["type"] == "failure"] == []
    (failure,) = [message for message in bad.messages if message["type"] == "failure"]
    assert failure["diagnostic"]["code"] == TabCode.INVALID_MESSAGE.id
    assert "$.paths[0]" in failure["diagnostic"]["arguments"]["error"]
    assert "$.paths[0]" in failure["text"]
    changes = wait_until(lambda: post_request(server, "diff", seq=seq)["changes"])
    assert [change["path"] for change in changes] == ["good.ipynb"]


def test_save_reported_after_a_step_is_attributed_to_the_user(server):
    user_file, agent_file = server.root / "user.txt", server.root / "agent.txt"
    with FakeTab(server) as tab, run_turn(server, "agent", "Work") as seq:
        user_file.write_text("saved in the editor")
        agent_file.write_text("the agent's")
        post_request(server, "step", thread="agent", call={"name": "bash", "arguments": "ls"})
        tab.send(b'{"type": "files", "paths": ["user.txt"]}')
        tab.flush()
    changes = post_request(server, "restore", seq=seq, dry_run=True)["changes"]
    conflicts = {change["path"]: bool(change["conflict"]) for change in changes}
    assert conflicts == {"user.txt": True, "agent.txt": False}


def test_rename_after_a_turn_does_not_make_its_edit_ambiguous(server):
    (old := server.root / "old.txt").write_text("before")
    with FakeTab(server) as tab:
        with run_turn(server, "renamed", "Work") as seq:
            old.write_text("the agent's")
        new = old.rename(server.root / "new.txt")
        tab.send(b'{"type": "files", "paths": ["old.txt", "new.txt"]}')
        tab.flush()
        post_request(server, "restore", seq=seq)
    assert new.read_text() == "before"
