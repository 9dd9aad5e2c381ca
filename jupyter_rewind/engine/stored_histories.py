"""The backend of `%%ai` and Notebook Intelligence, whose messages only the store holds."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Protocol

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.prompts import PromptCode
from jupyter_rewind.history.conversation import Conversation, Message
from jupyter_rewind.history.history_window import (
    MEMORY_KEY,
    HistoryEntry,
    get_memory,
    list_entries,
)
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind


class LiveHistory(Protocol):
    """The history that one agent holds. Two objects are equal if they reach the same one."""

    def write_entries(self, entries: list[HistoryEntry]) -> bool:
        """Replace the history. Return False if that has to wait for the next prompt."""


@dataclass
class HistoryLink:
    """The agent that got a thread's latest prompt."""

    history: LiveHistory
    seq: int
    conversation: Conversation | None
    """The stored conversation when `history` last matched it, or None if it no longer does."""


class StoredHistories:
    """A `ChatBackend`. The workspace lock guards its state."""

    def __init__(self) -> None:
        self.links: dict[str, HistoryLink] = {}
        self.claim_detected_turn: Callable[[str], int | None] = lambda _run_id: None
        """`TurnDetector.claim_magic_turn`, if the engine has a detector."""

    def read_messages(self, threads: Collection[str]) -> Mapping[str, tuple[Message, ...]]:
        """Return no messages, since the stored ones are current."""
        return {}

    def suspend_threads(self, threads: Collection[str]) -> AbstractContextManager[list[str]]:
        """Do nothing, since these agents have no queue and cannot be stopped."""
        return nullcontext([])

    def write_conversation(
        self, thread: str, conversation: Conversation, prompt: str | None
    ) -> list[Diagnostic]:
        """Give the thread's agent the memory in `conversation`, now or at its next prompt."""
        kind, link = get_thread_kind(thread), self.links.get(thread)
        if link and link.history.write_entries(list_entries(get_memory(conversation))):
            link.conversation, code = conversation, PromptCode.MEMORY_RESTORED
        elif MEMORY_KEY in conversation.memory:
            code = PromptCode.MEMORY_DEFERRED
        else:
            # No prompt of the thread was intercepted, so the next one may not be either.
            remedy = (
                RestoreCode.RESET_AI_MAGIC
                if kind == ThreadKind.AI_MAGIC
                else RestoreCode.START_NEW_CHAT
            )
            return [RestoreCode.MEMORY_NOT_RESTORED(thread=thread, remedy=remedy())]
        has_sidebar = kind == ThreadKind.NOTEBOOK_INTELLIGENCE
        return [code(thread=thread), *([PromptCode.SIDEBAR_UNCHANGED()] if has_sidebar else [])]

    def fork_conversation(
        self, thread: str, new: str, conversation: Conversation, prompt: str | None
    ) -> list[Diagnostic]:
        """Do nothing, since the fork exists only in the store."""
        return []

    def ask_agent(self, thread: str, request: str) -> str | None:
        """Return None, since these agents cannot answer outside their history."""
        return None
