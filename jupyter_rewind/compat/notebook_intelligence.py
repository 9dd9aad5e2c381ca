"""Internals of Notebook Intelligence, which has no hook before a prompt."""

import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from jupyter_rewind.diagnostics.prompts import PromptCode
from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.history_window import HistoryEntry


@dataclass(frozen=True)
class ChatHistory:
    """One chat's messages, which belong to one tab's socket."""

    response_history: Any
    chat_id: str
    has_agent_session: bool
    """Whether Claude Code or an ACP agent answers, from a session of its own."""

    def read_entries(self) -> list[HistoryEntry]:
        """Return the entries up to the last reply. Those after it belong to a pending prompt."""
        return self.split_entries()[0]

    def write_entries(self, entries: list[HistoryEntry]) -> bool:
        """Replace the entries. Return False for an agent's session, which a prompt replaces."""
        self.set_entries(entries)
        return not self.has_agent_session

    def split_entries(self) -> tuple[list[HistoryEntry], list[HistoryEntry]]:
        """Return the entries up to the last reply, and the rest."""
        entries = list(self.response_history.messages.get(self.chat_id, ()))
        pending = list(takewhile(lambda entry: entry["role"] == "user", reversed(entries)))
        index = len(entries) - len(pending)
        return entries[:index], entries[index:]

    def set_entries(self, entries: list[HistoryEntry]) -> None:
        """Replace the entries, and leave an agent's session as it is."""
        self.response_history.messages[self.chat_id] = list(entries)


class ChatRequest:
    """One intercepted call to `handle_chat_request`."""

    def __init__(
        self, manager: Any, request: Any, response: Any, send: Callable[[], Awaitable[Any]]
    ) -> None:
        self._manager, self._request, self._send = manager, request, send
        self.prompt: str = request.prompt
        self.filename: str = getattr(getattr(request, "rule_context", None), "filename", "")
        """The file that is open in the editor, or an empty string."""
        has_agent_session = manager.is_acp_mode or (
            manager.is_claude_code_mode and request.chat_mode.id != "inline-chat"
        )
        self.history = ChatHistory(response.chat_history, response.chat_id, has_agent_session)
        self._earlier_entries = self.history.read_entries()

    async def send(self, prompt: str) -> Any:
        """Call the original handler with `prompt`."""
        self._request.prompt = prompt
        return await self._send()

    def is_cancelled(self) -> bool:
        """Return whether the user has stopped the response."""
        return getattr(self._request.cancel_token, "is_cancel_requested", False)

    def read_reply(self) -> str:
        """Return the text that the agent has added to the history since the prompt."""
        earlier_ids = set(map(id, self._earlier_entries))
        entries = self.history.read_entries()
        added = [e for e in entries if id(e) not in earlier_ids and e["role"] == "assistant"]
        return "".join(entry["content"] or "" for entry in added)

    def replace_history(self, entries: list[HistoryEntry], transcript: str) -> None:
        """Send this prompt after `entries`, or to a new agent session after `transcript`."""
        request, history = self._request, self.history
        answered, pending = history.split_entries()
        history.set_entries([*entries, *pending])
        self._earlier_entries = entries
        if not history.has_agent_session:
            request.chat_history[: len(answered)] = entries
            return
        if error := self._manager.default_chat_participant.clear_chat_history():
            raise RewindError(PromptCode.SESSION_NOT_CLEARED(error=error))
        if transcript:
            request.chat_history.insert(0, {"role": "user", "content": transcript})


def intercept_chat_requests(
    interceptor: Callable[[ChatRequest], Awaitable[Any]], on_error: Callable[[Any], None]
) -> None:
    """Route each chat request through `interceptor`, if Notebook Intelligence is loaded.

    If a private name is missing, `on_error` gets a diagnostic and the request is sent unrecorded.
    """
    extension = sys.modules.get("notebook_intelligence.extension")
    manager: Any = getattr(extension, "ai_service_manager", None)
    if not (original_handler := getattr(manager, "handle_chat_request", None)):
        return

    async def handle_request(request: Any, response: Any, *args: Any, **options: Any) -> Any:
        def send() -> Awaitable[Any]:
            coroutine: Awaitable[Any] = original_handler(request, response, *args, **options)
            return coroutine

        try:
            chat_request = ChatRequest(manager, request, response, send)
        except AttributeError as error:
            owner, package = type(error.obj).__name__, "notebook-intelligence"
            on_error(ServerCode.UNSUPPORTED_VERSION(package=package, owner=owner, name=error.name))
            return await send()
        return await interceptor(chat_request)

    manager.handle_chat_request = handle_request
