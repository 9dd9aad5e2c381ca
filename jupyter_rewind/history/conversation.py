"""A thread's messages, in the chat and in the memory of each of its agents."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Message:
    """One message of a chat, or of an agent's memory."""

    id: str
    """Stable while the message is in the conversation, across restores too."""
    role: Literal["user", "assistant", "tool", "system"]
    content: str
    """Plain text, without images."""
    summary: bool = False
    """Whether it replaces a range of messages."""
    native: dict[str, Any] | None = None
    """The chat's or agent's own record, as JSON. None for a message that Rewind wrote."""


@dataclass(frozen=True)
class Memory:
    """What one agent sends to its model."""

    messages: tuple[Message, ...] = ()
    session: dict[str, Any] | None = None
    """This position in an agent's own history. A summary clears it."""


@dataclass(frozen=True)
class Conversation:
    """The messages of a chat, and the memory of each agent."""

    messages: tuple[Message, ...] = ()
    memory: dict[str, Memory] = field(default_factory=dict)
    """By agent. An agent that is not listed has had no recorded turn."""

    def get_message_ids(self) -> set[str]:
        """Return the ids of the messages in the chat or in any memory."""
        lists = [self.messages, *(memory.messages for memory in self.memory.values())]
        return {message.id for messages in lists for message in messages}


@dataclass(frozen=True)
class ToolCall:
    """One call of a tool by an agent."""

    name: str
    arguments: str
    """As text. A workspace path that occurs in it counts as named by the call."""
    outside: bool = False
    """Whether its effects can reach beyond the workspace, as a shell command's can."""


def as_told(message: Message) -> str:
    """Return the text for a model, with a summary labeled so that it is not read as a prompt."""
    if message.summary:
        return f"Summary of part of this conversation:\n{message.content}"
    return message.content
