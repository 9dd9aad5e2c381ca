import asyncio
import json

import pytest

from jupyter_rewind.server.documents.tab_socket import TabSocket

SYNC_NOTICE = json.dumps({"type": "synced"})


class UnconnectedSocket(TabSocket):
    def __init__(self):
        self.initialize(None)
        self.sent = asyncio.Queue()

    def send_message(self, message, update=b""):
        self.sent.put_nowait(message)


@pytest.mark.parametrize("at_send", [True, False])
async def test_late_notice_ends_the_wait_only_at_send(at_send):
    socket = UnconnectedSocket()
    sync = asyncio.ensure_future(socket.request_sync(600, at_send=at_send))
    request = await socket.sent.get()
    await socket.on_message(SYNC_NOTICE)
    if not at_send:
        assert not (await asyncio.wait([sync], timeout=0))[0]
        await socket.on_message(json.dumps({"type": "done", "question": request["question"]}))
    assert await sync is None
