"""Converting a thread's turns and restores to git commits."""

from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from itertools import pairwise

from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.git.commit_writer import SYMLINK_MODE, Blob, CommitWriter, open_commit_writer
from jupyter_rewind.git.repository import Repository
from jupyter_rewind.history.attribution import get_edit_author
from jupyter_rewind.history.branch_records import BranchPosition, BranchRecord
from jupyter_rewind.history.records import Checkpoint, CheckpointKind, OperationKind, Snapshot
from jupyter_rewind.history.redaction import is_binary, mask_bytes
from jupyter_rewind.history.skipped_entries import is_skipped_path
from jupyter_rewind.history.state import find_changed_paths
from jupyter_rewind.notebook.composition import serialize_notebook_file
from jupyter_rewind.storage.tree import EntryKind, list_ancestors

_RESTORE_MESSAGE = "Keep what a rewind left in place"
_OMITTED_FILE_TEXT = b"Rewind left out the content of this file, since it holds a secret.\n"
_OPERATION_MESSAGES = {
    OperationKind.REVERT: "Revert a turn",
    OperationKind.RECOVER_CELLS: "Recover unsaved cells",
    OperationKind.CHERRY_PICK: "Apply a turn of another branch",
    OperationKind.UNDO: "Undo an earlier rewind",
    OperationKind.REDO: "Redo an earlier rewind",
}


def format_commit_message(turn: Checkpoint, full_prompt: str | None) -> str:
    """Return the first that is not empty of the prompt, the turn's title and its number."""
    return full_prompt or turn.prompt or f"Turn {turn.seq}"


def extend_branch(
    locked: LockedWorkspace,
    thread: str,
    repository: Repository,
    record: BranchRecord,
    ignored_tip: int | None = None,
) -> BranchRecord:
    """Add a position for each new turn and restore. That of `ignored_tip` rewrites nothing."""
    with open_commit_writer(repository) as writer:
        return _CommitBuilder(locked, thread, repository, writer).add_positions(record, ignored_tip)


@dataclass(frozen=True)
class _CommitBuilder:
    """Creates the commit objects of one thread, and moves no ref."""

    history: LockedWorkspace
    thread: str
    repository: Repository
    writer: CommitWriter

    def add_positions(self, record: BranchRecord, ignored_tip: int | None) -> BranchRecord:
        records = self.history.records
        last_end = record.positions[-1].end if record.positions else 0
        checkpoints = (c for c in records.checkpoints.get_all().values() if c.thread == self.thread)
        pending = (c for c in checkpoints if (c.end or 0) > last_end and not c.failed)
        if ordered := sorted(pending, key=lambda checkpoint: checkpoint.end or 0):
            # A scan reads the secrets, and this process may not have run one.
            self.history.recorder.scan_files()
        for checkpoint in ordered:
            snapshots = records.snapshots.get_range(checkpoint.snapshot, checkpoint.end or 0)
            if len(snapshots) < 2:
                continue
            commit: str | None = record.tip
            paths: set[str] = set()
            if checkpoint.kind != CheckpointKind.TIP:
                commit, paths = self._commit_turn(record, checkpoint, snapshots)
            elif checkpoint.seq != ignored_tip:
                commit, paths = self._commit_restore(record, checkpoint, snapshots[-1])
            start, end = snapshots[0].id, snapshots[-1].id
            position = BranchPosition(start, end, commit, tuple(sorted(paths)))
            record = replace(record, positions=(*record.positions, position))
        return record

    def _commit_turn(
        self, record: BranchRecord, turn: Checkpoint, snapshots: Sequence[Snapshot]
    ) -> tuple[str | None, set[str]]:
        paths = {path for pair in pairwise(snapshots) for path in self._iter_thread_changes(*pair)}
        message = format_commit_message(turn, self.history.read_prompt(turn))
        return self._commit_paths(record.tip, paths, snapshots[-1], message, turn.time), paths

    def _commit_restore(
        self, record: BranchRecord, tip: Checkpoint, after: Snapshot
    ) -> tuple[str | None, set[str]]:
        """Reset to the restore's target, and commit the changes of dropped turns that remain.

        An operation that keeps later turns, such as a revert, is committed on top of them.
        """
        restore = after.attribution.restore
        if not (restore and restore.written and (restore.thread == self.thread or tip.everything)):
            return record.tip, set()
        if restore.keeps_later_turns:
            message = _OPERATION_MESSAGES.get(restore.kind, "Take back earlier changes")
            written = set(restore.written)
            return self._commit_paths(record.tip, written, after, message, tip.time), written
        dropped = [position for position in record.positions if position.end > restore.target]
        paths = {path for position in dropped for path in position.paths}
        base_id = min([restore.target, *(position.start for position in dropped)])
        base = self.history.records.snapshots.get(base_id)
        changed = find_changed_paths(self.history.objects, base, after) if base else paths
        remaining = paths.intersection(changed)
        parent = record.get_commit_at(restore.target)
        return self._commit_paths(parent, remaining, after, _RESTORE_MESSAGE, tip.time), paths

    def _iter_thread_changes(self, before: Snapshot, after: Snapshot) -> Iterator[str]:
        attribution, find_entry = after.attribution, self.history.objects.trees.find_entry
        agent_edited = {event.path for event in attribution.edit_events if not event.by_user}
        user_edited = {event.path for event in attribution.edit_events} - agent_edited
        for path in find_changed_paths(self.history.objects, before, after):
            author = get_edit_author(attribution, path, in_tab=path in agent_edited)
            if author.threads == (self.thread,) and not author.ambiguity:
                is_written = find_entry(before.files, path) != find_entry(after.files, path)
                # Opening or closing a tab is not an edit.
                stayed_open = path in before.tabs and path in after.tabs
                if is_written or path in agent_edited or (stayed_open and path not in user_edited):
                    yield path

    def _commit_paths(
        self, parent: str | None, paths: set[str], snapshot: Snapshot, message: str, time: float
    ) -> str | None:
        """Commit `paths` as in `snapshot`. Return the commit, or `parent` if nothing differs."""
        git_root, trees, blobs = self.repository.root, self.history.objects.trees, {}
        secrets = self.history.recorder.secrets
        for path in sorted(paths):
            if secrets.mask_secrets(path) != path:
                continue
            file = self.history.root / path
            if not file.is_relative_to(git_root) or is_skipped_path(trees, snapshot.files, path):
                continue
            git_path = file.relative_to(git_root).as_posix()
            # A nested repository's files belong to that repository.
            directories = filter(None, (git_path, *list_ancestors(git_path)))
            if not any((git_root / directory / ".git").exists() for directory in directories):
                blobs[git_path] = self._create_blob(snapshot, path)
        message = secrets.mask_secrets(message)
        return self.writer.create_commit(parent, blobs, message, time) or parent

    def _create_blob(self, snapshot: Snapshot, path: str) -> Blob | None:
        objects = self.history.objects
        entry = objects.trees.find_entry(snapshot.files, path)
        if not entry or entry.kind == EntryKind.DIRECTORY:
            return None
        file_mode = "100755" if entry.mode & 0o100 else "100644"
        mode = SYMLINK_MODE if entry.kind == EntryKind.SYMLINK else file_mode
        if tab_ref := snapshot.tabs.get(path):
            tab, saved = objects.get_outline(tab_ref), objects.get_outline(entry.ref)
            if tab and (not saved or tab.get_content_key() != saved.get_content_key()):
                return mode, lambda: self._mask_file(
                    serialize_notebook_file(objects.read_notebook(tab_ref))
                )
        return mode, lambda: self._mask_file(objects.contents.get(entry.ref))

    def _mask_file(self, data: bytes) -> bytes:
        """Return `data` without known secrets. Only a note replaces binary data that has one."""
        # Without NULs, a secret is also found in UTF-16.
        text = data.replace(b"\0", b"")
        masked = mask_bytes(text, self.history.recorder.secrets.find_patterns(text))
        if masked == text:
            return data
        return _OMITTED_FILE_TEXT if is_binary(data) else masked
