"""Writing a project, as it was at a checkpoint, to a new directory."""

import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.operations import ForkCode
from jupyter_rewind.engine.git_branches import find_fork_commit, generate_branch_name
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.git.repository import GitError, Repository
from jupyter_rewind.history.journal import FileWrite
from jupyter_rewind.history.records import Checkpoint, Snapshot
from jupyter_rewind.history.skipped_entries import (
    SKIP_REASONS,
    UNREPORTED_REASONS,
    get_skip_reason,
    is_skipped_path,
)
from jupyter_rewind.merge.changes import Skipped
from jupyter_rewind.notebook.composition import serialize_notebook_file
from jupyter_rewind.storage.tree import EntryKind, is_within, join_path
from jupyter_rewind.worktree.writer import WorktreeWriter, format_staged_name


def export_project(
    locked: LockedWorkspace, checkpoint: Checkpoint, project: str, directory: Path
) -> tuple[Path, list[Skipped], list[Diagnostic]]:
    """Create a git worktree, else a copy. Return the project's new path, omissions and notes."""
    snapshot, commit, notes = locked.records.get_snapshot(checkpoint), None, []
    if repository := Repository.find_enclosing(locked.root / project):
        try:
            branch = generate_branch_name("fork", directory.name, repository.list_branches())
            commit = find_fork_commit(locked, checkpoint, repository)
            notes = [] if commit else [ForkCode.COPIED_NO_COMMIT()]
        except GitError as error:
            notes = [ForkCode.COPIED_GIT_FAILED(error=error)]
    if not (repository and commit):
        return directory, _copy_project(locked, snapshot, project, directory), notes
    # The project may be a subdirectory of the repository.
    prefix = "/".join((locked.root / project).relative_to(repository.root).parts)

    def is_missing_from_snapshot(git_path: str) -> bool:
        if not is_within(git_path, prefix):
            return True
        path = join_path(project, git_path[len(prefix) :].lstrip("/"))
        return is_skipped_path(locked.objects.trees, snapshot.files, path)

    with repository.create_worktree(directory, branch, commit) as worktree:
        skipped = _copy_project(locked, snapshot, project, directory / prefix)
    worktree.check_out_files(is_missing_from_snapshot)
    return directory / prefix, skipped, [ForkCode.WORKTREE_CREATED(branch=branch)]


def _copy_project(
    locked: LockedWorkspace, snapshot: Snapshot, project: str, directory: Path
) -> list[Skipped]:
    objects, writes, skipped = locked.objects, [], []
    root = objects.trees.find_entry(snapshot.files, project)
    entries = objects.trees.walk(root.ref) if root and root.kind == EntryKind.DIRECTORY else ()
    copies = (thread.copy_directory for thread in locked.records.threads.get_all().values())
    inner_copies = {copy for copy in copies if copy and not is_within(project, copy)}
    for path, entry in entries:
        if inner_copies and any(is_within(join_path(project, path), c) for c in inner_copies):
            if join_path(project, path) in inner_copies:
                skipped.append(Skipped(join_path(project, path), ForkCode.OTHER_FORK()))
            continue
        if reason := get_skip_reason(entry):
            if reason not in UNREPORTED_REASONS:
                skipped.append(Skipped(join_path(project, path), SKIP_REASONS[reason]))
            continue
        if tab_ref := snapshot.tabs.get(join_path(project, path)):
            content = serialize_notebook_file(objects.read_notebook(tab_ref))
            entry = entry._replace(ref=objects.contents.put(content, notebook=True))
        writes.append(FileWrite(path, None, entry))
    # The copy is staged and then renamed, so that a failure leaves no partial one.
    token = uuid.uuid4().hex[:12]
    staging_directory = directory.with_name(format_staged_name(token))
    staging_directory.mkdir(0o700, parents=True)
    try:
        writer = WorktreeWriter(staging_directory, objects.contents, writes, token)
        writer.stage()
        writer.commit()
        with suppress(FileNotFoundError):
            shutil.copymode(locked.root / project, staging_directory)
        staging_directory.replace(directory)
    except BaseException:
        shutil.rmtree(staging_directory)
        raise
    return skipped
