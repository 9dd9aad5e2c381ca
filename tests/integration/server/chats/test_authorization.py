"""`/rewind` needs the permissions of the same request over REST."""

import pytest

from jupyter_rewind.diagnostics.server import ChatTurnCode, ServerCode


def run_command(chat, line):
    return " ".join(chat.run_command(line).split())


@pytest.mark.parametrize(
    ("deny", "reason", "may_list"),
    [
        ("write:rewind", ServerCode.PERMISSION_DENIED(action="write", resource="rewind"), True),
        ("read:contents", ServerCode.PERMISSION_DENIED(action="read", resource="contents"), False),
        ("error", ChatTurnCode.AUTHORIZER_FAILED(error="no directory service"), False),
    ],
)
def test_command_is_authorized_for_its_own_socket(chat_server, deny, reason, may_list):
    owner = chat_server.open_chat("Plain")
    seq = owner.run_prompt("alpha")["seq"]
    guest = chat_server.open_chat("Plain", owner.path, deny)

    assert str(reason) in run_command(guest, f"/rewind {seq}")
    assert ("alpha" in run_command(guest, "/rewind list")) == may_list
    assert "alpha" in guest.bodies

    owner = chat_server.open_chat("Plain", owner.path)
    assert str(reason) not in run_command(owner, f"/rewind {seq}")
    assert chat_server.post_request("messages", thread=owner.path) == []
