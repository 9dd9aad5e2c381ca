"""Removing messages from every conversation of a store."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import replace
from functools import cache
from itertools import pairwise

from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.notices import remove_lessons
from jupyter_rewind.engine.operations import gc
from jupyter_rewind.history.conversation import Conversation, Memory, Message
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.records import Checkpoint, CheckpointKind, Thread
from jupyter_rewind.storage.chunk_store import Ref


def map_messages(
    conversation: Conversation, transform: Callable[[Iterable[Message]], Iterable[Message]]
) -> Conversation:
    """Apply `transform` to the chat and to each memory. A changed memory loses its session."""
    memories = {}
    for agent, memory in conversation.memory.items():
        messages = tuple(transform(memory.messages))
        memories[agent] = memory if messages == memory.messages else Memory(messages)
    return Conversation(tuple(transform(conversation.messages)), memories)


def remove_messages(conversation: Conversation, ids: Collection[str]) -> Conversation:
    """Return `conversation` without the messages in `ids`."""
    return map_messages(conversation, lambda messages: (m for m in messages if m.id not in ids))


def include_summary_ids(ids: set[str], conversations: Iterable[Conversation]) -> set[str]:
    """Return `ids` and those of the summaries that replace one in successive `conversations`."""
    for old, new in pairwise(conversations):
        old_ids = old.get_message_ids()
        if ids & (old_ids - new.get_message_ids()):
            ids = ids | ({message.id for message in new.messages if message.summary} - old_ids)
    return ids


def refresh_threads(locked: LockedWorkspace, names: Collection[str]) -> dict[str, Thread]:
    """Return every thread, and those in `names` with the current messages of their chat."""
    threads = locked.records.threads.get_all()
    return threads | {
        name: locked.refresh_thread(threads[name]) for name in names if name in threads
    }


def list_threads_with_messages(history: HistoryReader, ids: Collection[str | None]) -> list[str]:
    """Return the threads whose current conversation has one of the messages `ids`."""
    get_conversation = history.objects.get_conversation
    return [
        name
        for name, thread in history.records.threads.get_all().items()
        if not get_conversation(thread.conversation).get_message_ids().isdisjoint(ids)
    ]


def find_turn_message_ids(history: HistoryReader, turn: Checkpoint, thread: Thread) -> set[str]:
    """Return the ids of the messages that `turn` added to `thread`."""
    after_ref = _list_conversations(history, turn.seq + 1, [thread])[thread.name][0]
    before, after = map(history.objects.get_conversation, (turn.conversation, after_ref))
    return after.get_message_ids() - before.get_message_ids()


def find_own_message_ids(history: HistoryReader, name: str) -> set[str]:
    """Return the ids of the messages of thread `name`, except those it had at its start.

    A fork starts with the messages of its source, which are not the fork's to remove.
    """
    refs = [
        c.conversation for c in history.records.checkpoints.get_all().values() if c.thread == name
    ]
    refs.append(getattr(history.records.threads.get(name), "conversation", None))
    conversations = map(history.objects.get_conversation, dict.fromkeys(refs))
    initial_ids = next(conversations).get_message_ids()
    return {
        i for conversation in conversations for i in conversation.get_message_ids()
    } - initial_ids


def add_summary_ids(
    history: HistoryReader, ids: set[str], threads: Mapping[str, Thread], source: str | None
) -> set[str]:
    """Return `ids`, and those of the summaries in `threads` that may quote one of them."""
    refs = _list_conversations(history, 0, threads.values())
    # The thread `source` is first, since a fork can summarize one of its summaries.
    for name in sorted(refs, key=lambda name: name != source):
        ids = include_summary_ids(ids, map(history.objects.get_conversation, refs[name]))
    return ids


@contextmanager
def erase_messages(
    locked: LockedWorkspace,
    threads: Mapping[str, Thread],
    ids: set[str],
    turn: Checkpoint | None = None,
) -> Iterator[None]:
    """Remove the messages `ids` from `threads`, their chats and their checkpoints.

    The block runs in the same transaction. The lessons that may quote `turn` are removed too.
    """
    records, objects = locked.records, locked.objects

    @cache
    def redact_conversation(ref: Ref | None) -> Ref | None:
        old = objects.get_conversation(ref)
        return objects.put(remove_messages(old, ids)) if ids & old.get_message_ids() else ref

    def redact_record[Record: (Checkpoint, Thread)](
        record: Record, thread: str, seq: int
    ) -> Record:
        has_lessons = turn and thread == turn.thread and seq > turn.seq
        notice = remove_lessons(record.notice) if has_lessons else record.notice
        return replace(record, conversation=redact_conversation(record.conversation), notice=notice)

    for name, thread in threads.items():
        ref = redact_conversation(thread.conversation) if ids else thread.conversation
        if ref != thread.conversation and (backend := locked.get_chat_backend(name)):
            backend.write_conversation(name, objects.get_conversation(ref), None)
    # The last snapshot is never dropped, so it must be one of the current state.
    with locked.recorder.capture() if locked.root.is_dir() else locked.store.transaction():
        records.counters.put(gc.WIPE_PENDING_COUNTER, 1)
        for name, thread in threads.items():
            records.threads.put(name, redact_record(thread, name, MAX_KEY))
        for seq, old in records.checkpoints.get_all().items() if ids or turn else ():
            if old.thread in threads and (new := redact_record(old, old.thread, seq)) != old:
                records.checkpoints.put(seq, new)
        yield


def _list_conversations(
    history: HistoryReader, first_seq: int, threads: Iterable[Thread]
) -> dict[str, list[Ref | None]]:
    """Return the conversations of each thread from `first_seq` on, ending with its current one."""
    # A step or a manual checkpoint can lie inside a turn, and so hold only part of it.
    partial_kinds = CheckpointKind.STEP, CheckpointKind.MANUAL
    checkpoints = history.records.checkpoints.get_range(first_seq, MAX_KEY)
    checkpoints = [c for c in checkpoints if c.kind not in partial_kinds]
    return {
        t.name: [*(c.conversation for c in checkpoints if c.thread == t.name), t.conversation]
        for t in threads
    }
