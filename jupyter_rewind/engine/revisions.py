"""Resolving a revision to its checkpoint."""

import re

from jupyter_rewind.api.requests import Revision
from jupyter_rewind.diagnostics.formatting import format_count, get_first_line
from jupyter_rewind.diagnostics.revisions import RevisionCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.threads import find_thread
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.records import Checkpoint, CheckpointKind
from jupyter_rewind.history.renames import follow_notebook_rename
from jupyter_rewind.history.tree_editor import ScratchObjects
from jupyter_rewind.notebook.outline import is_notebook

LAST_SAVE = "last-save"
_REVISION = re.compile(r"(?P<seq>[0-9]{1,19})|last(?P<tilde>~(?P<offset>[0-9]{0,19}))?")


def resolve_revision(
    history: HistoryReader,
    revision: Revision,
    thread: str | None = None,
    notebook: str | None = None,
) -> Checkpoint:
    """Return the checkpoint that `revision` names, or raise `RewindError`.

    `last~N` counts the turns on the active branch of `thread`, else of the default thread of
    `notebook`. As in git, `last~` is `last~1`. A seq may belong to any thread.
    """
    if isinstance(revision, int):
        return history.records.get_checkpoint(revision)
    if revision.strip() == LAST_SAVE:
        return _find_last_save(history, thread, notebook)
    if not (match := _REVISION.fullmatch(revision.strip())):
        raise UsageError(RevisionCode.MALFORMED(revision=get_first_line(revision)))
    if match["seq"]:
        return history.records.get_checkpoint(int(match["seq"]))
    offset = int(match["offset"] or bool(match["tilde"]))
    record, turn_count = find_thread(history, thread, notebook), 0
    for checkpoint in history.records.iter_ancestors(record.head):
        if checkpoint.kind.is_turn:
            if turn_count == offset:
                return checkpoint
            turn_count += 1
    if not turn_count:
        raise RewindError(RevisionCode.NO_TURNS(thread=record.name))
    count = format_count(turn_count, "turn")
    raise RewindError(RevisionCode.TOO_FAR_BACK(revision=revision, thread=record.name, count=count))


def _find_last_save(history: HistoryReader, thread: str | None, notebook: str | None) -> Checkpoint:
    """Return the newest manual checkpoint, of `thread` and of `notebook` where those are given.

    A checkpoint from before `notebook` was renamed counts, once a snapshot has recorded the rename.
    """
    for checkpoint in history.records.checkpoints.iter_descending():
        if checkpoint.kind != CheckpointKind.MANUAL or thread not in (None, checkpoint.thread):
            continue
        if notebook in (None, checkpoint.scope) or notebook == _follow_scope(history, checkpoint):
            return checkpoint
    scope = notebook or thread or history.root.name
    raise RewindError(RevisionCode.NO_SAVED_CHECKPOINT(scope=scope))


def _follow_scope(history: HistoryReader, checkpoint: Checkpoint) -> str | None:
    """Return the path of the checkpoint's scope in the last snapshot."""
    scope, last = checkpoint.scope, history.records.snapshots.get_last()
    if checkpoint.failed or not (scope and last and is_notebook(scope)):
        return scope
    if history.objects.trees.find_entry(last.files, scope):
        return scope
    snapshots = history.records.snapshots.get_range(checkpoint.snapshot, last.id)
    return follow_notebook_rename(ScratchObjects(history.objects), snapshots, scope)[1]
