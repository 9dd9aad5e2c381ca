"""Replacing a range of a conversation by a summary."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Literal

from jupyter_rewind.history.conversation import Conversation, Memory, Message

type SummaryDirection = Literal["from", "up-to"]
_CHARACTERS_PER_TOKEN = 4


def find_summary_range(
    current: Sequence[Message], earlier: Sequence[Message], direction: SummaryDirection
) -> slice:
    """Return the part of `current` that follows the messages of `earlier`, or ends with them."""
    earlier_ids = {message.id for message in earlier}
    start = len(list(takewhile(lambda message: message.role == "system", current)))
    split = max((n for n, message in enumerate(current, 1) if message.id in earlier_ids), default=0)
    if split <= start:
        # A previous summary may have replaced all of `earlier`.
        split = start + len(list(takewhile(lambda message: message.summary, current[start:])))
    return slice(split, len(current)) if direction == "from" else slice(start, split)


def apply_summary(
    current: Conversation, earlier: Conversation, direction: SummaryDirection, summary: Message
) -> Conversation:
    """Return `current` with `summary` in place of that range, in the chat and in each memory."""

    def splice_summary(
        messages: tuple[Message, ...], old: Sequence[Message]
    ) -> tuple[Message, ...]:
        range_ = find_summary_range(messages, old, direction)
        if not messages[range_]:
            return messages
        return (*messages[: range_.start], summary, *messages[range_.stop :])

    memories = {}
    for agent, memory in current.memory.items():
        messages = splice_summary(memory.messages, earlier.memory.get(agent, Memory()).messages)
        memories[agent] = memory if messages is memory.messages else Memory(messages)
    return Conversation(splice_summary(current.messages, earlier.messages), memories)


def estimate_token_count(conversation: Conversation) -> int:
    """Return the approximate size of the chat or of the largest memory, whichever is larger."""
    contexts = [conversation.messages, *(m.messages for m in conversation.memory.values())]
    max_length = max(sum(len(message.content) for message in context) for context in contexts)
    return max_length // _CHARACTERS_PER_TOKEN
