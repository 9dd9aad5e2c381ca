"""Attributing to git what a pull, merge, rebase or checkout wrote, even during a turn."""

from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.diagnostics.git import GitCode
from jupyter_rewind.git.blobs import BlobChange, diff_commits, matches_blob, read_blob
from jupyter_rewind.git.reflog import HeadMove, Reflog, list_incoming_runs
from jupyter_rewind.git.repository import GitError, Repository
from jupyter_rewind.history.attribution import EditAuthor
from jupyter_rewind.history.records import Attribution, Snapshot
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.tree_editor import ScratchObjects, TreeEditor
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.storage.tree import EntryKind, TreeEntry, join_path, list_ancestors
from jupyter_rewind.text.clean_merge import merge_bytes

# Each split reads blobs through git. Past these limits a file is a conflict instead.
_MAX_SPLIT_COUNT = 500
_MAX_SPLIT_BYTES = 32 << 20


class _InseparableError(Exception):
    """Git's change to a file cannot be told from a turn's."""


@dataclass
class _IncomingFile:
    """What git did to one file between two snapshots."""

    repository: Repository
    reason: Diagnostic
    is_logged: bool
    """If false, HEAD may as well have moved by a commit."""
    changes: list[BlobChange] = field(default_factory=list)


class GitAttribution:
    """Derives from the moves of HEAD in a timeline the edits that are git's."""

    def __init__(self, root: Path, timeline: Timeline, policy: Policy) -> None:
        self._root, self._real, self._policy = root, timeline, policy
        self._objects = ScratchObjects(timeline.objects)
        self._reflogs: dict[str, Reflog] = {}
        self._authors = dict(timeline.authors)
        self._inserted: dict[int, Snapshot] = {}
        """By the index of the snapshot that it precedes, one that has only git's edits."""
        self._split_count = 0
        self._checked_out_paths: dict[str, set[str]] = {}
        self._old_branches: dict[str, str] = {}
        self.ambiguities: dict[str, Diagnostic] = {}
        """By path, why any change is a conflict."""
        self._notes: list[Diagnostic] = []
        self._kept_paths: set[str] = set()
        """The files that git changed during the turns that are taken back or picked."""
        # Newest first, as `Reflog.take_moves` requires.
        for index, pair in reversed(list(enumerate(pairwise(timeline.snapshots), 1))):
            if pair[0].heads != pair[1].heads and (incoming := self._find_incoming_files(*pair)):
                self._attribute_files(index, incoming)
        if policy.picking is None:
            self._add_branch_conflicts()

    def get_timeline(self) -> Timeline:
        """Return the timeline in which git is the author of its edits."""
        real = self._real
        if not self._inserted:
            return replace(real, authors=self._authors)
        source_ids = {s.id: real.snapshots[index - 1].id for index, s in self._inserted.items()}
        pairs = ((self._inserted.get(i), snapshot) for i, snapshot in enumerate(real.snapshots))
        return replace(
            real,
            objects=self._objects,
            snapshots=[snapshot for pair in pairs for snapshot in pair if snapshot],
            get_namespaces=lambda s: real.get_namespaces(replace(s, id=source_ids.get(s.id, s.id))),
            authors=self._authors,
        )

    def iter_notes(self, plan: Plan) -> Iterator[Diagnostic]:
        """Yield what the result of `plan` has to say about git's edits."""
        yield from self._notes
        overwritten = {change.path for change in plan.changes if change.conflict}
        if paths := sorted(filter(self._policy.is_selected, self._kept_paths - overwritten)):
            yield GitCode.INCOMING_LEFT(paths=format_list(paths))

    def _find_incoming_files(self, before: Snapshot, after: Snapshot) -> dict[str, _IncomingFile]:
        files: dict[str, _IncomingFile] = {}
        moved_heads = {head for path, head in before.heads.items() if path not in after.heads}
        for directory, new in after.heads.items() if before.base == after.base else ():
            old = before.heads.get(directory)
            if old == new or (old is None and new in moved_heads):
                continue
            repository = Repository(self._root / directory)
            if directory not in self._reflogs:
                self._reflogs[directory] = Reflog(repository)
            moves = self._reflogs[directory].take_moves(old, new, after.id / 1e6)
            for run in list_incoming_runs(moves or [HeadMove(old, new, 0, "")]):
                changes = diff_commits(repository, run[0].old, run[-1].new)
                reason = _describe_run(run) if moves else _describe_unlogged_move(old, new)
                for name, change in changes.items():
                    file = _IncomingFile(repository, reason, is_logged=bool(moves))
                    files.setdefault(join_path(directory, name), file).changes.append(change)
                if after.id > self._real.target.id and any(move.branches for move in run):
                    paths = self._checked_out_paths.setdefault(directory, set())
                    paths.update(join_path(directory, name) for name in changes)
            branches = next((move.branches for move in moves or () if move.branches), None)
            if branches and after.id > self._real.target.id:
                self._old_branches[directory] = branches[0]
        return {p: file for p, file in files.items() if file.changes[0].old != file.changes[-1].new}

    def _attribute_files(self, index: int, incoming: dict[str, _IncomingFile]) -> None:
        before, after = self._real.snapshots[index - 1 : index + 1]
        changes = {p: pair for p, *pair in self._objects.trees.diff(before.files, after.files)}
        partial_entries: dict[str, TreeEntry | None] = {}
        for path, file in incoming.items():
            if path not in changes:
                self._check_earlier_write(index, path, file)
                continue
            author = self._real.get_author(after, path)
            if author.restored_from is not None or not (author.threads or file.is_logged):
                continue
            old, new = changes[path]
            try:
                entry = self._replay_changes(path, file, old, new) if author.threads else new
            except _InseparableError, GitError:
                self._add_ambiguity(after, path, file)
                continue
            if entry == old:
                continue
            if self._is_affected(after, path):
                self._kept_paths.add(path)
            git = EditAuthor(reason=file.reason)
            if entry == new:
                # A directory that git added or removed with the file is git's too.
                parents = (p for p in list_ancestors(path) if None in changes.get(p, ()))
                self._authors |= {(after.id, each): git for each in (path, *parents)}
            else:
                partial_entries[path] = entry
                self._authors[after.id - 1, path] = git
        if partial_entries:
            editor = TreeEditor(self._objects, before.files)
            for path, entry in partial_entries.items():
                editor.set_entry(path, entry)
            tabs = {path: ref for path, ref in before.tabs.items() if path not in partial_entries}
            self._inserted[index] = replace(
                before, id=after.id - 1, files=editor.save(), tabs=tabs, attribution=Attribution()
            )

    def _replay_changes(
        self, path: str, file: _IncomingFile, old: TreeEntry | None, new: TreeEntry | None
    ) -> TreeEntry | None:
        """Return `old` with only git's changes, or raise `_InseparableError`."""
        entries = [entry for entry in (old, new) if entry]
        if not file.is_logged or any(
            entry.kind not in (EntryKind.FILE, EntryKind.SYMLINK) or entry.size > _MAX_SPLIT_BYTES
            for entry in entries
        ):
            raise _InseparableError
        contents = self._objects.contents
        data, new_data = (contents.get(entry.ref) if entry else None for entry in (old, new))
        first, *others = file.changes
        if not others and matches_blob(data, first.old) and matches_blob(new_data, first.new):
            return new
        self._split_count += 1
        if self._split_count > _MAX_SPLIT_COUNT:
            raise _InseparableError
        is_crlf = b"\r\n" in (data or new_data or b"")
        for change in file.changes:
            data = _apply_change(file.repository, change, data, is_crlf=is_crlf)
        if data is None or data == new_data:
            return None if data is None else new
        template = entries[-1 if any(change.changes_mode for change in file.changes) else 0]
        return template._replace(size=len(data), ref=contents.put(data, notebook=is_notebook(path)))

    def _check_earlier_write(self, index: int, path: str, file: _IncomingFile) -> None:
        """Guard a file that git wrote before HEAD moved, as in a merge that stopped to ask."""
        find_entry, snapshots = self._objects.trees.find_entry, self._real.snapshots
        entry = find_entry(snapshots[index].files, path)
        for position in range(index - 1, 0, -1) if file.is_logged else ():
            if find_entry(snapshots[position - 1].files, path) != entry:
                self._add_ambiguity(snapshots[position], path, file)
                return

    def _add_ambiguity(self, snapshot: Snapshot, path: str, file: _IncomingFile) -> None:
        if self._is_affected(snapshot, path):
            self.ambiguities[path] = file.reason

    def _is_affected(self, snapshot: Snapshot, path: str) -> bool:
        """Return whether the operation would count the change to `path` as the thread's."""
        policy = self._policy
        end_id = policy.undoing or policy.reverting or policy.picking or snapshot.id
        is_thread = policy.thread in self._real.get_author(snapshot, path).threads
        return is_thread and self._real.target.id < snapshot.id <= end_id

    def _add_branch_conflicts(self) -> None:
        for directory, old in self._old_branches.items():
            new, paths = self._reflogs[directory].branch, self._checked_out_paths.get(directory)
            if paths and new != old:
                self.ambiguities |= dict.fromkeys(paths, GitCode.OTHER_BRANCH(old=old, new=new))
                self._notes.append(GitCode.BRANCH_CHANGED(old=old, new=new))


def _apply_change(
    repository: Repository, change: BlobChange, data: bytes | None, *, is_crlf: bool
) -> bytes | None:
    """Return `data` with `change` merged in. None is an absent file."""

    def read_checkout(blob_id: str) -> bytes:
        blob = read_blob(repository, blob_id)
        is_converted = is_crlf and b"\r" not in blob and b"\0" not in blob
        return blob.replace(b"\n", b"\r\n") if is_converted else blob

    base, theirs = (read_checkout(each) if each else None for each in (change.old, change.new))
    if data in (base, theirs):
        return theirs
    if data is None or base is None or theirs is None:
        raise _InseparableError
    if (merged := merge_bytes(base, data, theirs)) is None:
        raise _InseparableError
    return merged


def _describe_run(run: Sequence[HeadMove]) -> Diagnostic:
    subject = run[-1].subject.replace("commit (", "").replace("initial ", "")
    command = subject.replace(":", " ").replace(")", " ").partition(" ")[0] or "checkout"
    return GitCode.BROUGHT_IN(command=command, commit=run[-1].new[:7])


def _describe_unlogged_move(old: str | None, new: str) -> Diagnostic:
    return (
        GitCode.HEAD_MOVED(old=old[:7], new=new[:7]) if old else GitCode.HEAD_CREATED(new=new[:7])
    )
