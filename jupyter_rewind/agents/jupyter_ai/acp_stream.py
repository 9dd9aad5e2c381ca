"""The JSON-RPC messages of one ACP session, which hold data that Jupyter AI's client drops."""

from collections.abc import Callable
from typing import Any

from jupyter_rewind.history.conversation import ToolCall
from jupyter_rewind.history.tool_calls import classify_acp_call
from jupyter_rewind.history.turn_outcome import TurnOutcome

# A response with no stop reason is an error.
_OUTCOME_BY_STOP_REASON: dict[str | None, TurnOutcome] = {
    "cancelled": TurnOutcome.STOPPED,
    "max_turn_requests": TurnOutcome.LOOP,
    None: TurnOutcome.FAILED,
}


class SessionStream:
    """Accumulates a session's messages, during a prompt or while the agent replays its history."""

    def __init__(self, session_id: str, on_call: Callable[[ToolCall], None] | None = None) -> None:
        self.session_id = session_id
        self.sent_prompts: list[str] = []
        self.replayed_prompts: list[str] = []
        """The prompts that the agent replayed. Consecutive user chunks form one prompt."""
        self.reply = ""
        """The agent's last message. Warnings and preambles are earlier messages."""
        self.last_message_id: str | None = None
        """The id of `reply`, or None if a tool call followed it."""
        self.used_tools = False
        self.abnormal_outcome: TurnOutcome | None = None
        self._on_call = on_call
        self._request_id: object = None
        self._in_user_message = False
        self._pending_calls: dict[str, dict[str, Any]] = {}

    def handle_message(self, event: Any) -> None:
        """Process one incoming or outgoing message of the connection."""
        message = event.message
        method, params = message.get("method"), message.get("params") or {}
        if method is None:
            if event.direction == "incoming" and message.get("id") == self._request_id:
                reason = (message.get("result") or {}).get("stopReason")
                self.abnormal_outcome = _OUTCOME_BY_STOP_REASON.get(reason or None)
        elif params.get("sessionId") != self.session_id:
            return
        elif method == "session/prompt":
            self._request_id = message["id"]
            self.sent_prompts.append("".join(block.get("text", "") for block in params["prompt"]))
        elif method == "session/update":
            self._handle_update(params["update"])

    def list_unfinished_calls(self) -> list[ToolCall]:
        """Return the tool calls that have neither completed nor failed."""
        return [_to_tool_call(call) for call in self._pending_calls.values()]

    def _handle_update(self, update: dict[str, Any]) -> None:
        kind = update["sessionUpdate"]
        if kind == "user_message_chunk":
            if not self._in_user_message:
                self.replayed_prompts.append("")
            self._in_user_message = True
            self.replayed_prompts[-1] += update["content"].get("text", "")
        elif kind == "agent_message_chunk":
            self._in_user_message = False
            prefix = self.reply if update.get("messageId") == self.last_message_id else ""
            self.reply = prefix + update["content"].get("text", "")
            self.last_message_id = update.get("messageId")
        elif kind == "agent_thought_chunk":
            self._in_user_message = False
        elif kind in ("tool_call", "tool_call_update"):
            self._in_user_message, self.used_tools = False, True
            if kind == "tool_call":
                self.last_message_id = None
                self._pending_calls.setdefault(update["toolCallId"], {})
            self._update_call(update)

    def _update_call(self, update: dict[str, Any]) -> None:
        call = self._pending_calls.get(update["toolCallId"])
        if call is None:
            return
        call.update({key: value for key, value in update.items() if value})
        if call.get("status") in ("completed", "failed"):
            del self._pending_calls[update["toolCallId"]]
            if self._on_call:
                self._on_call(_to_tool_call(call))


def _to_tool_call(call: dict[str, Any]) -> ToolCall:
    paths = [location["path"] for location in call.get("locations", ())]
    return classify_acp_call(call.get("title", ""), call.get("kind"), call.get("rawInput"), paths)
