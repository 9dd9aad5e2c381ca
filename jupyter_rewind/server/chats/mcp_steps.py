"""Steps for personas whose tool calls are visible only on Jupyter's MCP server."""

from collections.abc import Callable, Iterable
from typing import Any

lazy from fastmcp.server.dependencies import get_http_headers

from jupyter_rewind.history.tool_calls import classify_persona_call
from jupyter_rewind.server.chats.chat_session import ChatSession


class McpStepRecorder:
    """A FastMCP middleware that records a step after each tool call."""

    def __init__(self, list_sessions: Callable[[], Iterable[ChatSession]]) -> None:
        self._list_sessions = list_sessions

    async def __call__(self, context: Any, call_next: Callable[[Any], Any]) -> Any:
        try:
            return await call_next(context)
        finally:
            if context.method == "tools/call":
                await self._record_step(context.message.name, context.message.arguments or {})

    async def _record_step(self, name: str, arguments: dict[str, Any]) -> None:
        headers = get_http_headers()
        caller = headers.get("x-jupyter-chat-id"), headers.get("x-jupyterai-persona-id")
        for session in self._list_sessions():
            turn = session.turn
            if turn is None or caller != (session.chat.model.get_id(), turn.agent):
                continue
            if not session.memories.get_adapter(turn.agent).reports_steps:
                await turn.record_step(classify_persona_call(name, arguments))
