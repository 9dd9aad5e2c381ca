"""Finding the reply to a turn's prompt in the stored conversations."""

from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.history.records import Checkpoint, CheckpointKind
from jupyter_rewind.storage.chunk_store import Ref


class ReplyFinder:
    """Reads as few conversations as possible if it is asked for the newest turns first."""

    def __init__(self, history: HistoryReader) -> None:
        self._history = history
        self._replies: dict[tuple[str, str], str] = {}
        """By thread and prompt id."""

    def find_reply(self, turn: Checkpoint) -> str:
        """Return the agent's messages between the prompt of `turn` and the next one."""
        if not turn.prompt_id:
            return ""
        if (key := (turn.thread, turn.prompt_id)) not in self._replies:
            self._index_conversation(turn.thread, self._find_conversation_after(turn))
        return self._replies.setdefault(key, "")

    def _find_conversation_after(self, turn: Checkpoint) -> Ref | None:
        """Return the first conversation after `turn`, before a restore or a summary changed it."""
        records = self._history.records
        for later in records.checkpoints.iter_after(turn.seq) if turn.end else ():
            # A manual checkpoint can lie inside the turn.
            is_after = later.kind != CheckpointKind.STEP and later.snapshot >= (turn.end or 0)
            if is_after and later.thread == turn.thread:
                return later.conversation
        thread = records.threads.get(turn.thread)
        return thread.conversation if thread else None

    def _index_conversation(self, thread: str, ref: Ref | None) -> None:
        texts_by_prompt: dict[str, list[str]] = {}
        texts: list[str] = []
        for message in self._history.objects.get_conversation(ref).messages:
            if message.role == "user" or message.summary:
                texts = texts_by_prompt[message.id] = []
            elif message.role == "assistant" and message.content.strip():
                texts.append(message.content)
        for prompt_id, texts in texts_by_prompt.items():
            self._replies.setdefault((thread, prompt_id), "\n\n".join(texts))
