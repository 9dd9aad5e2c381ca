"""Recording the turns of agents that keep a short history of their own.

The agent's history is authoritative, as after `%ai reset`, unless an operation has changed the
stored conversation since the two last matched.
"""

import uuid
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from jupyter_rewind.api.requests import BeginTurnRequest
from jupyter_rewind.engine.capture.turn_recorder import TurnRecorder
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.notices import append_notice
from jupyter_rewind.engine.stored_histories import HistoryLink, LiveHistory
from jupyter_rewind.engine.threads import find_thread, put_thread
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.history.conversation import Conversation, Message
from jupyter_rewind.history.history_window import (
    MEMORY_KEY,
    HistoryEntry,
    extend_memory,
    get_memory,
    list_entries,
)
from jupyter_rewind.history.records import CheckpointKind, Thread


@dataclass(frozen=True)
class PromptStart:
    """A prompt that has its checkpoint."""

    thread: str
    seq: int
    notice: str | None
    restored: Conversation | None
    """The conversation that the agent must be given first, if a restore has not reached it."""
    is_detected: bool
    """Whether `TurnDetector` ends the turn."""


def begin_prompt(
    workspace: Workspace,
    request: BeginTurnRequest,
    history: LiveHistory,
    entries: Sequence[HistoryEntry],
    run_id: str | None = None,
) -> PromptStart:
    """Record the checkpoint of a prompt to `history`, which holds `entries`.

    `run_id` is the cell that sends the prompt, if one does.
    """
    with workspace.lock() as locked:
        histories = locked.backends.histories
        # A detected turn starts from the cell's previous output, which the tab has since cleared.
        detected_seq = histories.claim_detected_turn(run_id) if run_id else None
        thread, link = find_thread(locked, request.thread), histories.links.get(request.thread)
        stored = locked.objects.get_conversation(thread.conversation)
        if link and link.history == history:
            is_stale = link.conversation != stored
        else:
            is_stale = _was_rewound(locked, thread, detected_seq)
        memory = get_memory(stored) if is_stale else extend_memory(get_memory(stored), entries)
        conversation = replace(stored, memory={MEMORY_KEY: memory})
        with locked.store.transaction():
            thread = replace(thread, conversation=locked.objects.put(conversation))
            put_thread(locked, thread)
            if detected_seq:
                _add_detected_prompt(locked, thread, detected_seq, request.prompt)
        seq = detected_seq or TurnRecorder(workspace).begin_turn(request).seq
        histories.links[thread.name] = HistoryLink(history, seq, _read_stored(locked, thread.name))
    workspace.on_change()
    restored = conversation if is_stale else None
    return PromptStart(thread.name, seq, thread.notice or None, restored, bool(detected_seq))


def record_reply(
    workspace: Workspace,
    start: PromptStart,
    entries: Sequence[HistoryEntry] | None,
    text: str | None,
) -> None:
    """Store the reply `text`, and the agent's history, which is now `entries`.

    `entries` is None if the agent did not take `start.restored`.
    """
    with workspace.lock() as locked, locked.store.transaction():
        thread, link = (
            find_thread(locked, start.thread),
            locked.backends.histories.links[start.thread],
        )
        if link.seq != start.seq:
            return  # The next prompt has read the history.
        link.conversation = None
        if thread.head != start.seq:
            return  # A restore abandoned the turn, and the agent has added to its history since.
        old = locked.objects.get_conversation(thread.conversation)
        memory = get_memory(old) if entries is None else extend_memory(get_memory(old), entries)
        replies = [Message(uuid.uuid4().hex, "assistant", text)] if text else []
        new = Conversation((*old.messages, *replies), {MEMORY_KEY: memory})
        put_thread(locked, replace(thread, conversation=locked.objects.put(new)))
        if entries is not None:
            link.conversation = _read_stored(locked, thread.name)


def create_magic_answer(start: PromptStart) -> dict[str, Any]:
    """Return the answer to the report of a `%%ai` prompt."""
    entries = list_entries(get_memory(start.restored)) if start.restored else None
    return {"notice": start.notice, "entries": entries}


def record_magic_reply(workspace: Workspace, start: PromptStart, report: dict[str, Any]) -> None:
    """Store the `report` of a `%%ai` reply, which is empty if the kernel sent none."""
    has_history = report and (report["is_synchronized"] or not start.restored)
    record_reply(workspace, start, report["entries"] if has_history else None, report.get("reply"))
    if start.notice and not report.get("has_delivered_notice"):
        return_notice(workspace, start.thread, start.seq, start.notice)


def return_notice(workspace: Workspace, thread_name: str, seq: int, notice: str) -> None:
    """Make the `notice` that turn `seq` did not deliver pending again, unless it was abandoned."""
    with workspace.lock() as locked, locked.store.transaction():
        thread = find_thread(locked, thread_name)
        if thread.head == seq:
            put_thread(locked, append_notice(replace(thread, notice=notice), thread.notice))


def _read_stored(locked: LockedWorkspace, thread_name: str) -> Conversation:
    return locked.objects.get_conversation(find_thread(locked, thread_name).conversation)


def _was_rewound(locked: LockedWorkspace, thread: Thread, current_seq: int | None) -> bool:
    """Return whether an operation has changed the conversation since the thread's last turn."""
    checkpoints = locked.records.iter_thread_checkpoints(thread.name)
    earlier = (checkpoint for checkpoint in checkpoints if checkpoint.seq != current_seq)
    later = takewhile(lambda checkpoint: checkpoint.kind != CheckpointKind.TURN, earlier)
    tips = [checkpoint for checkpoint in later if checkpoint.kind == CheckpointKind.TIP]
    return bool(tips) and tips[-1].conversation != thread.conversation


def _add_detected_prompt(locked: LockedWorkspace, thread: Thread, seq: int, prompt: str) -> None:
    """Do for the detected turn `seq` what `begin_turn` does for the conversation and notice."""
    locked.records.update_checkpoint(seq, conversation=thread.conversation)
    prompt_id = locked.records.get_checkpoint(seq).prompt_id
    assert prompt_id
    old = locked.objects.get_conversation(thread.conversation)
    message = Message(prompt_id, "user", "\n\n".join(filter(None, (prompt, thread.notice))))
    new = replace(old, messages=(*old.messages, message))
    put_thread(locked, replace(thread, conversation=locked.objects.put(new), notice=""))
