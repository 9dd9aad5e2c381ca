"""The git branch of a thread, which is created on request and then follows its restores."""

import re
from collections.abc import Collection
from copy import replace

from jupyter_rewind.api.results import Result
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import iter_numbered_names
from jupyter_rewind.diagnostics.operations import BranchCode
from jupyter_rewind.engine.git_commits import extend_branch
from jupyter_rewind.engine.git_status import iter_git_notes
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.threads import find_thread
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError
from jupyter_rewind.git.repository import GitError, Repository
from jupyter_rewind.history.branch_records import BranchRecord
from jupyter_rewind.history.records import Checkpoint
from jupyter_rewind.history.thread_kind import CHAT_SUFFIX

_BRANCH_PREFIX = "rewind"
_MAX_SLUG_LENGTH = 60


def require_repository(history: HistoryReader, thread: str) -> Repository:
    """Return the repository that contains the project of `thread`, or raise `GitError`."""
    if repository := Repository.find_enclosing(history.root / find_thread(history, thread).project):
        return repository
    raise GitError(BranchCode.NO_REPOSITORY(thread=thread))


def update_branch(locked: LockedWorkspace, thread: str, repository: Repository) -> BranchRecord:
    """Commit the new turns and restores of `thread`, and move its branch to the last commit."""
    record = locked.records.branches.get(thread)
    current = record and repository.resolve_commit(f"refs/heads/{record.branch}")
    # Git eventually prunes the commits of a deleted branch. They are then created again.
    if not record or (not current and record.tip and not repository.resolve_commit(record.tip)):
        record = _create_branch_record(locked, thread, repository)
    record = extend_branch(locked, thread, repository, record)
    if record.tip and record.tip != current and (current or record.tip != record.base):
        if current and current != record.written:
            raise GitError(BranchCode.FOREIGN_COMMITS(branch=record.branch))
        if repository.is_checked_out(record.branch):
            raise GitError(BranchCode.BRANCH_CHECKED_OUT(branch=record.branch))
        repository.update_branch(record.branch, current or None, record.tip)
        current = record.tip
    if current == record.tip:
        record = replace(record, written=current)
    locked.records.branches.put(thread, record)
    return record


def sync_branch_after_turn(workspace: Workspace, name: str) -> None:
    """Update the branch of thread `name`, if the `git_branch` setting is on."""
    if workspace.settings.git_branch:
        thread = find_thread(workspace, name)
        if thread.updated and Repository.find_enclosing(workspace.root / thread.project):
            _sync_branch(workspace, name)


def sync_restored_branches(workspace: Workspace, result: Result) -> Result:
    """Rewrite the branch of each thread that a restore changed, and add the notes on git."""
    branches = workspace.records.branches.get_all() if result.done else {}
    tips = find_thread(workspace, result.thread).undo if branches else ()
    threads = (workspace.records.get_checkpoint(tip).thread for tip in tips)
    notes = (_sync_branch(workspace, thread) for thread in threads if thread in branches)
    tip = workspace.records.checkpoints.get(result.tip) if result.done and result.tip else None
    git_notes = iter_git_notes(workspace, tip) if tip else ()
    return replace(result, diagnostics=(*result.diagnostics, *git_notes, *filter(None, notes)))


def check_not_merged(history: HistoryReader, checkpoint: Checkpoint) -> None:
    """Raise `RewindError` if the default branch has commits that a restore would drop."""
    record = history.records.branches.get(checkpoint.thread)
    if not (record and record.written):
        return
    try:
        repository = require_repository(history, checkpoint.thread)
        commits = list_commits(repository, record.base, record.written)
        merged = repository.find_merged_commits(record.base, commits)
        kept = list_commits(repository, record.base, record.get_commit_at(checkpoint.snapshot))
    except GitError as error:
        history.report_failure(BranchCode.MERGE_CHECK_FAILED(branch=record.branch, error=error))
        return
    if merged and merged[1].difference(kept):
        raise RewindError(BranchCode.TURNS_MERGED(seq=checkpoint.seq, branch=merged[0]))


def find_fork_commit(
    locked: LockedWorkspace, checkpoint: Checkpoint, repository: Repository
) -> str | None:
    """Return the commit of the thread's branch at `checkpoint`, else HEAD at that time."""
    if record := locked.records.branches.get(checkpoint.thread):
        record = extend_branch(locked, checkpoint.thread, repository, record)
        return record.get_commit_at(checkpoint.snapshot)
    return _resolve_head(locked, repository, checkpoint.snapshot)


def create_fork_branch(
    locked: LockedWorkspace, checkpoint: Checkpoint, fork_thread: str, restore_tip: int | None
) -> list[Diagnostic]:
    """Create a branch for `fork_thread` if the checkpoint's thread has one, and return notes.

    `restore_tip` is the tip of the restore that `--code` ran, which the source branch ignores.
    """
    source = locked.records.branches.get(checkpoint.thread)
    if not source:
        return []
    try:
        repository = require_repository(locked, checkpoint.thread)
        source = extend_branch(locked, checkpoint.thread, repository, source, restore_tip)
        base = source.get_commit_at(checkpoint.snapshot) if restore_tip else source.tip
        branch = generate_branch_name(_BRANCH_PREFIX, fork_thread, repository.list_branches())
        if base:
            repository.update_branch(branch, None, base)
    except GitError as error:
        return [BranchCode.FORK_BRANCH_FAILED(error=error)]
    with locked.store.transaction():
        locked.records.branches.put(checkpoint.thread, source)
        locked.records.branches.put(fork_thread, BranchRecord(branch, base, written=base))
    return [BranchCode.FORK_BRANCH_CREATED(branch=branch, source=source.branch)]


def generate_branch_name(prefix: str, title: str, used_names: Collection[str]) -> str:
    """Return a valid branch name `prefix/SLUG` for `title` that is not in `used_names`."""
    slug = re.sub(r"\W+", "-", title.removesuffix(CHAT_SUFFIX)).strip("-")[:_MAX_SLUG_LENGTH]
    names = iter_numbered_names(f"{prefix}/{slug or 'thread'}")
    return next(name for name in names if name not in used_names)


def list_commits(repository: Repository, base: str | None, tip: str | None) -> list[str]:
    """Return the commits after `base` up to `tip`, oldest first."""
    revisions = f"{base}..{tip}" if base else f"{tip}"
    return repository.run("rev-list", "--reverse", revisions).split() if tip else []


def _sync_branch(workspace: Workspace, thread: str) -> Diagnostic | None:
    """Return a note if the branch moved or cannot move. The turn or restore succeeds either way."""
    try:
        with workspace.lock() as locked:
            old = locked.records.branches.get(thread)
            new = update_branch(locked, thread, require_repository(locked, thread))
    except (RewindError, OSError) as error:
        failure = BranchCode.BRANCH_NOT_UPDATED(thread=thread, error=error)
        workspace.report_failure(failure)
        return failure
    has_moved = old and old.written != new.written
    return BranchCode.BRANCH_REWRITTEN(branch=new.branch) if has_moved else None


def _create_branch_record(
    history: HistoryReader, thread: str, repository: Repository
) -> BranchRecord:
    """Return an empty branch that starts where HEAD was at the thread's first checkpoint."""
    checkpoints = history.records.checkpoints.get_all().values()
    snapshot_id = next((c.snapshot for c in checkpoints if c.thread == thread and not c.failed), 0)
    reserved = (record.branch for record in history.records.branches.get_all().values())
    name = generate_branch_name(_BRANCH_PREFIX, thread, {*reserved, *repository.list_branches()})
    return BranchRecord(name, _resolve_head(history, repository, snapshot_id))


def _resolve_head(history: HistoryReader, repository: Repository, snapshot_id: int) -> str | None:
    """Return the commit at HEAD in a snapshot or, if that is unknown or pruned, the current one."""
    snapshot = history.records.snapshots.get(snapshot_id)
    directory = history.get_relative_path(repository.root) or ""
    head = snapshot.heads.get(directory) if snapshot else None
    return (head and repository.resolve_commit(head)) or repository.resolve_commit("HEAD")
