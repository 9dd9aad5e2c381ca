"""The memory of an agent that keeps only its last few messages, as `%%ai` does.

The store keeps the older ones too, so that a message's id is stable and a summary can cover it.
"""

import uuid
from collections.abc import Sequence
from typing import Any

from jupyter_rewind.history.conversation import Conversation, Memory, Message, as_told

type HistoryEntry = dict[str, Any]
"""A message with a `role` and a `content`, as in a chat completion request."""

MEMORY_KEY = "model"
"""The stored key of the only memory in such an agent's conversation."""
_LENGTH_KEY = "window"


def get_memory(conversation: Conversation) -> Memory:
    """Return the agent's memory in `conversation`."""
    return conversation.memory.get(MEMORY_KEY, Memory())


def extend_memory(memory: Memory, entries: Sequence[HistoryEntry]) -> Memory:
    """Return `memory` with those of the agent's current `entries` that it does not end with."""
    if not entries:
        return Memory()
    known = [_to_entry(message) for message in memory.messages[-len(entries) :]]
    overlap = next(
        count
        for count in range(len(known), -1, -1)
        if known[len(known) - count :] == list(entries[:count])
    )
    added = (_to_message(entry) for entry in entries[overlap:])
    return Memory((*memory.messages, *added), {_LENGTH_KEY: len(entries)})


def list_entries(memory: Memory) -> list[HistoryEntry]:
    """Return the entries that the agent held when `memory` was recorded, or all after a summary."""
    length = (memory.session or {}).get(_LENGTH_KEY, len(memory.messages))
    return [_to_entry(message) for message in memory.messages[-length:]]


def _to_entry(message: Message) -> HistoryEntry:
    return dict(message.native or {"role": message.role, "content": as_told(message)})


def _to_message(entry: HistoryEntry) -> Message:
    content = entry.get("content") or ""
    if not isinstance(content, str):
        content = "\n".join(part["text"] for part in content if "text" in part)
    role: Any = "assistant" if entry["role"] == "assistant" else "user"
    return Message(uuid.uuid4().hex, role, content, native=dict(entry))
