"""Running `/rewind` commands that are typed in a chat."""

import re
from collections.abc import Callable
from textwrap import TextWrapper
from typing import Any

from jupyter_rewind.agents.jupyter_ai.chat_records import MessageTag
from jupyter_rewind.api.requests import Request
from jupyter_rewind.diagnostics.server import ChatTurnCode, ServerCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.permissions import (
    READ_PERMISSIONS,
    WRITE_PERMISSIONS,
    Permission,
    find_missing_permission,
)
lazy from jupyter_rewind.agents.jupyter_ai.open_chat import OpenChat
lazy from jupyter_rewind.commands.refusals import format_error
lazy from jupyter_rewind.commands.runner import run_line
lazy from jupyter_rewind.commands.text import render_lines
lazy from jupyter_rewind.engine.dispatcher import Engine

type Broadcast = Callable[[dict[str, Any]], None]
"""Sends a message to every tab."""

_COMMAND_PATTERN = re.compile(r"\s*/(?:rewind|checkpoint|undo)(?:\s+(.*))?", re.DOTALL)
# A code block does not wrap, and a chat is narrow.
_WRAPPER = TextWrapper(52, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)


class _AuthorizedRunner:
    """Runs the requests that a sender with read permission may make over REST."""

    def __init__(self, engine: Engine, missing: Permission | None) -> None:
        """`missing` is the first of `WRITE_PERMISSIONS` that the sender lacks."""
        self._engine, self._missing = engine, missing

    def run[Response](self, request: Request[Response]) -> Response:
        if not request.is_read_only:
            _check_permission(self._missing)
        return self._engine.run(request, may_write=not self._missing)


def extract_command_line(body: str) -> str | None:
    """Return the arguments of a slash command, or None if `body` is not one."""
    match = _COMMAND_PATTERN.fullmatch(body)
    return (match[1] or "").strip() if match else None


async def run_chat_command(
    host: EngineHost, broadcast: Broadcast, chat: OpenChat, message: Any, line: str, sender: Any
) -> None:
    """Run the command `line` from `message`, and post its reply or open the picker.

    `sender` is the handler of the socket that sent `message`, or None if that is unknown.
    """
    chat.set_tag(message.id, MessageTag.ASIDE)
    thread = chat.path
    try:
        missing = await _authorize_sender(sender)
        reply = await host.run_in_worker(
            lambda engine: run_line(_AuthorizedRunner(engine, missing), line, thread=thread)
        )
    except RewindError as error:
        chat.post_notice(format_reply(render_lines(format_error(error, "/rewind"))))
        return
    if reply.opens_picker and (message.metadata or {}).get("web_client_id"):
        chat.remove_records([message.id])
        broadcast({"type": "picker", "thread": thread})
    else:
        chat.post_notice(format_reply(reply.text))


def format_reply(text: str) -> str:
    """Return a Markdown code block that no prompt or file name in `text` can escape."""
    fence = "`" * max([3, *(len(backticks) + 1 for backticks in re.findall("`+", text))])
    return "\n".join([f"{fence}text", *map(_WRAPPER.fill, text.splitlines()), fence])


async def _authorize_sender(sender: Any) -> Permission | None:
    """Raise unless `sender` may read. Return the first permission to write that it lacks."""
    if sender is None or not sender.current_user:
        raise RewindError(ChatTurnCode.SENDER_UNKNOWN())
    try:
        missing = await find_missing_permission(sender, WRITE_PERMISSIONS)
    except Exception as error:
        raise RewindError(ChatTurnCode.AUTHORIZER_FAILED(error=error)) from error
    # `WRITE_PERMISSIONS` starts with these.
    if missing in READ_PERMISSIONS:
        _check_permission(missing)
    return missing


def _check_permission(missing: Permission | None) -> None:
    if missing:
        action, resource = missing
        raise RewindError(ServerCode.PERMISSION_DENIED(action=action, resource=resource))
