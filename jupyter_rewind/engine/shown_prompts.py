"""A prompt as its chat last showed it, which an edit makes differ from what the agent received."""

from collections.abc import Iterator

from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.threads import find_thread
from jupyter_rewind.history.conversation import Conversation
from jupyter_rewind.history.records import Checkpoint, CheckpointKind
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind


def read_shown_prompt(history: HistoryReader, checkpoint: Checkpoint) -> str | None:
    """Return the text to put back into the input box, or None if `checkpoint` has no prompt.

    A prompt that was deleted from the chat has the text that was sent.
    """
    if checkpoint.prompt_id and get_thread_kind(checkpoint.thread) == ThreadKind.CHAT:
        for conversation in _iter_later_conversations(history, checkpoint):
            for message in conversation.messages:
                if message.id == checkpoint.prompt_id:
                    return message.content or history.read_prompt(checkpoint) or ""
    return history.read_prompt(checkpoint)


def _iter_later_conversations(
    history: HistoryReader, checkpoint: Checkpoint
) -> Iterator[Conversation]:
    """Yield the thread's conversation, and then those that operations replaced, newest first."""
    yield history.read_conversation(find_thread(history, checkpoint.thread))
    for later in history.records.checkpoints.iter_descending():
        if later.seq <= checkpoint.seq:
            return
        if later.kind == CheckpointKind.TIP and later.thread == checkpoint.thread:
            yield history.objects.get_conversation(later.conversation)
