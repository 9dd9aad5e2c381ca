"""Finding threads, adding checkpoints to them, and following renamed chats."""

import posixpath
import time
from copy import replace
from pathlib import Path
from typing import Any

from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.formatting import get_first_line
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.snapshots.rewriter import rewrite_attributions
from jupyter_rewind.errors import UsageError
from jupyter_rewind.history.conversation import Memory
from jupyter_rewind.history.records import Checkpoint, CheckpointKind, Thread
from jupyter_rewind.history.renames import rename_threads
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.platform.paths import is_anchored, make_relative, normalize_separators
from jupyter_rewind.storage.tree import is_within, list_ancestors

DEFAULT_THREAD = "default"
_MAX_NAME_LENGTH = 1000


def find_default_thread(history: HistoryReader, notebook: str | None) -> str:
    """Return the thread that last changed `notebook`, else the most recently updated one."""
    if notebook:
        for checkpoint in history.records.checkpoints.iter_descending(containing=notebook):
            if notebook in checkpoint.paths or notebook == checkpoint.scope:
                return checkpoint.thread
    threads = history.records.threads.get_all().values()
    latest = max(threads, key=lambda thread: thread.updated, default=None)
    return latest.name if latest else DEFAULT_THREAD


def find_thread(history: HistoryReader, name: str | None, notebook: str | None = None) -> Thread:
    """Return the named or default thread. One without history is created, and not stored."""
    name = find_default_thread(history, notebook) if name is None else name
    if not 0 < len(name) <= _MAX_NAME_LENGTH:
        raise UsageError(EngineCode.THREAD_NAME_INVALID(limit=f"{_MAX_NAME_LENGTH:,}"))
    return history.records.threads.get(name) or Thread(name, "")


def normalize_path(path: str, root: Path | None = None) -> str:
    """Return a request's `path` in canonical form, in which the root is empty.

    With the workspace's `root`, `path` may also be absolute.
    """
    relative_path = make_relative(path, root) if root else normalize_separators(path)
    normalized = posixpath.normpath(relative_path)
    if "\0" in path or is_anchored(normalized) or normalized.split("/")[0] == "..":
        raise UsageError(EngineCode.PATH_OUTSIDE_WORKSPACE(path=path))
    return "" if normalized == "." else normalized


def find_project(history: HistoryReader, directory: str) -> str:
    """Return the git repository that contains `directory`, else `directory` itself."""
    root = history.root
    for candidate in (directory, *list_ancestors(directory)):
        if (root / candidate / ".git").exists():
            return candidate
    return "" if any((path / ".git").exists() for path in (root, *root.parents)) else directory


def find_scope_project(history: HistoryReader, scope: str) -> str:
    """Return the project of a manual checkpoint's `scope`, a directory or notebook."""
    is_file = is_notebook(scope) or (history.root / scope).is_file()
    return find_project(history, posixpath.dirname(scope) if is_file else scope)


def is_outside_project(checkpoint: Checkpoint, thread: Thread) -> bool:
    """Return whether a manual checkpoint's scope and its thread's project are disjoint."""
    scope = checkpoint.scope or ""
    return not (is_within(scope, thread.project) or is_within(thread.project, scope))


def list_abandoned_turns(history: HistoryReader, checkpoint: Checkpoint) -> list[Checkpoint]:
    """Return the turns that a restore of `checkpoint` abandons, oldest first."""
    start = checkpoint.parent if checkpoint.kind.is_turn else checkpoint.seq
    head = find_thread(history, checkpoint.thread).head
    branch = history.records.iter_branch_difference(head, start)
    return [turn for turn in branch if turn.kind.is_turn][::-1]


def get_thread_at(locked: LockedWorkspace, thread: Thread, checkpoint: Checkpoint) -> Thread:
    """Return `thread` with its head, conversation and notice as at `checkpoint`."""
    ref = checkpoint.conversation
    target, current = map(locked.objects.get_conversation, (ref, thread.conversation))
    # An agent that had no turn yet gets an empty memory, since a missing entry means unknown.
    memory = dict.fromkeys(current.memory, Memory()) | target.memory
    if memory != target.memory:
        ref = locked.objects.put(replace(target, memory=memory))
    head = checkpoint.parent if checkpoint.kind == CheckpointKind.TURN else checkpoint.seq
    return replace(thread, head=head, conversation=ref, notice=checkpoint.notice)


def add_checkpoint(
    locked: LockedWorkspace,
    thread: Thread,
    kind: CheckpointKind,
    prompt: str,
    snapshot_id: int,
    **fields: Any,
) -> Checkpoint:
    """Store a checkpoint of `thread` as a child of its head, without moving the head."""
    checkpoint = Checkpoint(
        locked.records.get_next_seq(),
        time.time(),
        kind,
        thread.name,
        thread.head,
        get_first_line(prompt),
        snapshot_id,
        thread.conversation,
        thread.notice,
        reverted_turns=thread.reverted_turns,
        **fields,
    )
    locked.records.checkpoints.put(checkpoint.seq, checkpoint)
    return checkpoint


def put_thread(locked: LockedWorkspace, thread: Thread) -> None:
    """Store `thread` as the most recently updated one."""
    locked.records.threads.put(thread.name, replace(thread, updated=time.time()))


def follow_renamed_chats(locked: LockedWorkspace, new_name: str | None = None) -> None:
    """Rename each thread whose chat file is gone after the new chat that has its messages.

    `new_name` restricts the search to that chat.
    """
    threads = locked.records.threads.get_all()
    if new_name is not None and (
        new_name in threads or get_thread_kind(new_name) != ThreadKind.CHAT
    ):
        return
    orphans = [
        thread
        for name, thread in threads.items()
        if get_thread_kind(name) == ThreadKind.CHAT and not (locked.root / name).exists()
    ]
    if not orphans:
        return
    if not new_name:
        locked.recorder.scan_files()
    names = [new_name] if new_name else sorted(locked.recorder.scanner.chats - threads.keys())
    ids_by_chat = {
        name: {message.id for message in messages}
        for name, messages in locked.backends.chats.read_messages(names).items()
    }
    for thread in orphans:
        ids = {m.id for m in locked.objects.get_conversation(thread.conversation).messages}
        matches = [name for name, chat_ids in ids_by_chat.items() if ids & chat_ids]
        if len(matches) == 1:
            _rename_thread(locked, thread, matches[0])
            del ids_by_chat[matches[0]]


def _rename_thread(locked: LockedWorkspace, thread: Thread, name: str) -> None:
    records = locked.records
    with locked.store.transaction():
        for checkpoint in records.checkpoints.get_all().values():
            if checkpoint.thread == thread.name:
                records.update_checkpoint(checkpoint.seq, thread=name)
        rewrite_attributions(
            records,
            records.snapshots.get_all().values(),
            lambda attribution: rename_threads(
                attribution, lambda old: name if old == thread.name else old
            ),
        )
        if turn := records.running_turns.get(thread.name):
            records.running_turns.delete(thread.name)
            records.running_turns.put(name, replace(turn, thread=name))
        if branch := records.branches.get(thread.name):
            records.branches.delete(thread.name)
            records.branches.put(name, branch)
        records.threads.delete(thread.name)
        project = find_project(locked, posixpath.dirname(name))
        records.threads.put(name, replace(thread, name=name, project=project))
