import asyncio
from unittest.mock import Mock

import pytest

from jupyter_rewind.compat.chat_senders import get_sending_handler
from jupyter_rewind.diagnostics.server import ChatTurnCode
from jupyter_rewind.server.chats.commands import (
    extract_command_line,
    format_reply,
    run_chat_command,
)
from jupyter_rewind.server.chats.thread_blocker import ThreadBlocker


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("/rewind", ""),
        (" /checkpoint  list \n", "list"),
        ("/undo save a\nb", "save a\nb"),
        ("/rewinding", None),
        ("please /rewind 3", None),
    ],
)
def test_command_is_recognized_only_at_the_start_of_a_message(body, line):
    assert extract_command_line(body) == line


def test_reply_fence_is_longer_than_any_backtick_run():
    assert format_reply("a ```` b") == "`````text\na ```` b\n`````"


def test_reply_does_not_rewrite_user_text():
    assert "run `rewind undo`" in format_reply("run `rewind undo`")


def test_thread_stays_blocked_until_its_last_unblock():
    async def check_blocker():
        blocker = ThreadBlocker()
        blocker.block_threads(["a", "b"])
        blocker.block_threads(["a"])
        waiter = asyncio.create_task(blocker.wait_until_unblocked("a"))
        blocker.unblock_threads(["a", "b"])
        await asyncio.wait([waiter], timeout=0)
        assert (waiter.done(), blocker.is_blocked("b")) == (False, False)
        blocker.unblock_threads(["a"])
        await waiter

    asyncio.run(check_blocker())


def test_command_from_no_socket_is_refused():
    host, chat = Mock(), Mock()

    async def run_command():
        await run_chat_command(host, Mock(), chat, Mock(), "1", get_sending_handler())

    asyncio.run(run_command())

    host.run_in_worker.assert_not_called()
    (reply,) = chat.post_notice.call_args.args
    assert str(ChatTurnCode.SENDER_UNKNOWN()).partition(";")[0] in " ".join(reply.split())
