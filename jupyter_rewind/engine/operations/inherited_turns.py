"""The prompts that a forked chat inherited, whose checkpoints belong to another thread."""

from copy import replace

from jupyter_rewind.engine import notices
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.history.records import Checkpoint
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind


def find_inherited_checkpoint(
    history: HistoryReader, turn: Checkpoint, thread_name: str | None
) -> Checkpoint | None:
    """Return `turn` as a checkpoint of the chat `thread_name`, if that inherited its prompt.

    It has the conversation of `turn`, and the code from which the chat's own turns started.
    """
    if thread_name in (None, turn.thread) or not turn.prompt_id:
        return None
    records = history.records
    thread = records.threads.get(thread_name or "")
    if not thread or get_thread_kind(thread.name) != ThreadKind.CHAT:
        return None
    own = [c for c in records.checkpoints.get_all().values() if c.thread == thread.name]
    messages = history.objects.get_conversation(thread.conversation).messages
    # An imported thread has the same messages as its original, and its own checkpoints of them.
    if turn.prompt_id not in {m.id for m in messages}.difference(c.prompt_id for c in own):
        return None
    # The fork's first notice says where its copy of the files is.
    start = replace(thread, notice=own[0].notice) if own else thread
    snapshot_ids = (checkpoint.snapshot for checkpoint in own if not checkpoint.failed)
    return replace(
        turn,
        thread=thread.name,
        parent=None,
        snapshot=next(snapshot_ids, records.snapshots.get_last_key() or 0),
        notice=notices.append_notice(start, notices.INHERITED_WORK_NOTICE).notice,
        failed=None,
        reverted_turns=(),
    )
