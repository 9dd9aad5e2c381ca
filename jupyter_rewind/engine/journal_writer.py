"""Writing a journal entry to disk and chats atomically, and replaying one after a crash."""

from collections.abc import Mapping
from copy import replace

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.engine import notices
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.threads import add_checkpoint, put_thread
from jupyter_rewind.errors import RewindError, StalePlanError
from jupyter_rewind.history.journal import FileWrite, JournalEntry, JournalPhase
from jupyter_rewind.history.records import CheckpointKind
from jupyter_rewind.history.tree_editor import is_directory
from jupyter_rewind.merge.changes import Skipped
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import EntryKind, TreeEntry
from jupyter_rewind.worktree.displaced import CHANGED
from jupyter_rewind.worktree.writer import WorktreeWriter, invert_write, is_same_entry

JOURNAL_KEY = 0
"""The journal holds at most one entry."""


def write_entry(
    locked: LockedWorkspace, entry: JournalEntry
) -> tuple[JournalEntry, list[Diagnostic], list[Skipped]]:
    """Write the files, chats and threads of a journaled `entry`, or roll all of them back.

    Returns the entry as it was written, notes on agents' memory, and the paths that were skipped
    because another process wrote to them meanwhile.
    """
    writer = _create_writer(locked, entry)
    try:
        writer.stage()
        tree_ref = locked.recorder.scan_files()
        for write in entry.writes:
            if not _is_pending(locked, tree_ref, write):
                raise StalePlanError(RestoreCode.FILE_CHANGED(path=write.path))
        locked.records.journal.put(JOURNAL_KEY, replace(entry, phase=JournalPhase.WRITING))
    except BaseException:
        writer.clean_up()
        _discard_entry(locked, entry)
        raise
    try:
        return *_commit_entry(locked, writer, entry), _list_skipped(writer.conflicts)
    except Exception as error:
        try:
            writer.clean_up()
            conflicts = _roll_back(locked, entry) | writer.conflicts
        except OSError, RewindError:
            raise RewindError(RestoreCode.ROLLBACK_FAILED(error=error)) from error
        if conflicts:
            paths = format_list(_list_skipped(conflicts))
            raise RewindError(RestoreCode.ROLLED_BACK_EXCEPT(paths=paths, error=error)) from error
        raise RewindError(RestoreCode.ROLLED_BACK(error=error)) from error


def complete_entry(locked: LockedWorkspace, entry: JournalEntry) -> None:
    """Record the state after the restore, for `undo`, and remove `entry` from the journal."""
    with locked.recorder.capture(restore=entry.restoring) as snapshot:
        for seq in entry.tips:
            locked.records.update_checkpoint(seq, end=snapshot.id)
        locked.records.journal.delete(JOURNAL_KEY)


def replay_journal(locked: LockedWorkspace) -> None:
    """Discard or finish the entry, if any, of a process that died or failed."""
    entry = locked.records.journal.get(JOURNAL_KEY)
    if not entry:
        return
    writer = _create_writer(locked, entry)
    writer.clean_up()
    if entry.phase == JournalPhase.STAGING:
        _discard_entry(locked, entry)
        return
    if entry.phase == JournalPhase.WRITING:
        entry = _resume_entry(locked, entry, dict(writer.conflicts))
    else:
        # What was edited since the crash is not the restore's work.
        tree_ref = locked.recorder.scan_files(full=True)
        edited = {w.path: CHANGED for w in entry.writes if not _is_applied(locked, tree_ref, w)}
        entry = _exclude_conflicts(entry, edited)
    complete_entry(locked, entry)


def _resume_entry(
    locked: LockedWorkspace, entry: JournalEntry, conflicts: dict[str, Diagnostic]
) -> JournalEntry:
    """`conflicts` has the reason for each backup that was moved back to its path."""
    tree_ref = locked.recorder.scan_files(full=True)
    applied, pending = [], []
    for write in entry.writes:
        if _is_applied(locked, tree_ref, write):
            applied.append(write)
        elif _is_pending(locked, tree_ref, write) and write.path not in conflicts:
            pending.append(write)
        else:
            conflicts.setdefault(write.path, CHANGED)
    # Half of a replacement of a file by a directory, or the reverse, is the restore's work too.
    half_applied = [
        w for w in pending if w.old and not locked.objects.trees.find_entry(tree_ref, w.path)
    ]
    written = frozenset(write.path for write in (*applied, *half_applied))
    thread = locked.refresh_thread(entry.before[0])
    with locked.recorder.capture(restore=replace(entry.restoring, written=written)) as snapshot:
        title = "Before finishing an interrupted restore"
        tip = add_checkpoint(locked, thread, CheckpointKind.TIP, title, snapshot.id)
    # A directory's mode is set last, so one that exists may still need it.
    writes = (*pending, *(replace(w, old=w.new) for w in applied if is_directory(w.new)))
    restoring = replace(entry.restoring, written=frozenset(write.path for write in writes))
    resumed = replace(entry, writes=writes, restoring=restoring)
    locked.records.journal.put(JOURNAL_KEY, resumed)
    writer = _create_writer(locked, resumed)
    writer.conflicts.update(conflicts)
    try:
        writer.stage()
        resumed, _ = _commit_entry(locked, writer, resumed)
    except (OSError, RewindError) as error:
        writer.clean_up()
        locked.report_failure(
            RestoreCode.RECOVERY_FAILED(error=error, before=entry.tips[0], found=tip.seq)
        )
    if writer.conflicts:
        paths = format_list(_list_skipped(writer.conflicts))
        locked.report_failure(RestoreCode.RECOVERY_SKIPPED(paths=paths))
    return _exclude_conflicts(resumed, writer.conflicts)


def _roll_back(locked: LockedWorkspace, entry: JournalEntry) -> dict[str, Diagnostic]:
    """Return the reason for each path that keeps a concurrent write.

    The rollback has a journal entry of its own, so that a crash during it is recovered too.
    """
    tree_ref = locked.recorder.scan_files(full=True)
    writes = []
    conflicts: dict[str, Diagnostic] = {}
    for write in map(invert_write, entry.writes):
        if _is_pending(locked, tree_ref, write):
            writes.append(write)
        elif not _is_applied(locked, tree_ref, write):
            conflicts[write.path] = CHANGED
    rollback = replace(
        entry,
        phase=JournalPhase.WRITING,
        writes=tuple(writes),
        after=entry.before,
        before=entry.after,
        prompt=None,
    )
    locked.records.journal.put(JOURNAL_KEY, rollback)
    writer = _create_writer(locked, rollback)
    writer.stage()
    _commit_entry(locked, writer, rollback, skip_equal_chats=True)
    _discard_entry(locked, entry)
    return conflicts | writer.conflicts


def _commit_entry(
    locked: LockedWorkspace,
    writer: WorktreeWriter,
    entry: JournalEntry,
    *,
    skip_equal_chats: bool = False,
) -> tuple[JournalEntry, list[Diagnostic]]:
    """Rename staged files, and write chats and threads. Return the entry as written, and notes."""
    writer.commit(locked.recorder.reader.stat_cache)
    if writer.conflicts:
        notice = notices.format_changed_notice(_list_skipped(writer.conflicts))
        after = (notices.append_notice(entry.after[0], notice), *entry.after[1:])
        entry = replace(_exclude_conflicts(entry, writer.conflicts), after=after)
    notes: list[Diagnostic] = []
    for old, new in zip(entry.before, entry.after, strict=True):
        prompt = entry.prompt if new is entry.after[0] else None
        backend = locked.get_chat_backend(new.name)
        if backend and (new.conversation != old.conversation or prompt):
            conversation = locked.objects.get_conversation(new.conversation)
            if not (
                skip_equal_chats and locked.read_conversation(new).messages == conversation.messages
            ):
                notes += backend.write_conversation(new.name, conversation, prompt)
    with locked.store.transaction():
        for thread in reversed(entry.after):
            put_thread(locked, thread)
        locked.records.journal.put(JOURNAL_KEY, replace(entry, phase=JournalPhase.WRITTEN))
    return entry, notes


def _discard_entry(locked: LockedWorkspace, entry: JournalEntry) -> None:
    with locked.store.transaction():
        for seq in entry.tips:
            locked.records.delete_checkpoint(seq)
        locked.records.journal.delete(JOURNAL_KEY)


def _create_writer(locked: LockedWorkspace, entry: JournalEntry) -> WorktreeWriter:
    contents, notebooks = locked.objects.contents, locked.objects.notebooks
    return WorktreeWriter(locked.root, contents, entry.writes, entry.token, notebooks)


def _list_skipped(conflicts: Mapping[str, Diagnostic]) -> list[Skipped]:
    return [Skipped(path, conflicts[path]) for path in sorted(conflicts)]


def _exclude_conflicts(entry: JournalEntry, conflicts: Mapping[str, Diagnostic]) -> JournalEntry:
    """Return `entry` without the paths in `conflicts`, whose changes are not the restore's."""
    restoring = entry.restoring
    moves = {old: new for old, new in restoring.moves.items() if new not in conflicts}
    written = restoring.written.difference(conflicts, restoring.moves.keys() - moves.keys())
    return replace(entry, restoring=replace(restoring, written=written, moves=moves))


def _is_applied(locked: LockedWorkspace, tree_ref: Ref, write: FileWrite) -> bool:
    current = locked.objects.trees.find_entry(tree_ref, write.path)
    return bool(current) if write.origin else _is_equivalent(locked, current, write.new)


def _is_pending(locked: LockedWorkspace, tree_ref: Ref, write: FileWrite) -> bool:
    """Return whether the path is as the plan found it, and so holds nothing that is not stored."""
    trees = locked.objects.trees
    current = trees.find_entry(tree_ref, write.path)
    if write.origin and not trees.find_entry(tree_ref, write.origin):
        return False
    is_half_applied = (
        not current and write.new and is_directory(write.old) != is_directory(write.new)
    )
    return _is_equivalent(locked, current, write.old) or bool(is_half_applied)


def _is_equivalent(
    locked: LockedWorkspace, scanned: TreeEntry | None, planned: TreeEntry | None
) -> bool:
    """Like `is_same_entry`, but compares bytes: a scan may cut them differently than the plan."""
    if scanned and planned and scanned.kind == EntryKind.FILE:
        is_same_status = scanned._replace(ref=planned.ref) == planned
        return is_same_status and locked.objects.contents.has_same_bytes(scanned.ref, planned.ref)
    return is_same_entry(scanned, planned)
