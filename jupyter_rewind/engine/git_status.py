"""Telling the user where a restore has left files that differ from git's HEAD or index."""

from collections.abc import Iterator
from contextlib import suppress

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.diagnostics.git import GitCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.git.blobs import diff_commits, diff_index, hash_files
from jupyter_rewind.git.repository import GitError, Repository
from jupyter_rewind.history.records import Checkpoint
from jupyter_rewind.storage.tree import is_within, join_path


def iter_git_notes(history: HistoryReader, tip: Checkpoint) -> Iterator[Diagnostic]:
    """Yield notes on the files that the operation after `tip` wrote, as they now are on disk.

    Only files that were committed or staged since the operation's target are compared.
    """
    after = history.records.snapshots.get(tip.end or 0)
    restore = after.attribution.restore if after else None
    target = history.records.snapshots.get(restore.target) if restore else None
    if not (after and restore and target):
        return
    modified_paths, staged_paths = [], []
    for directory, head in after.heads.items():
        if not any(is_within(path, directory) for path in restore.written):
            continue
        repository, old_head = Repository(history.root / directory), target.heads.get(directory)
        committed = diff_commits(repository, old_head, head) if old_head != head else {}
        staged = diff_index(repository)
        head_ids = {name: change.new for name, change in committed.items()}
        head_ids |= {name: change.old for name, change in staged.items()}
        paths = {n: path for n in head_ids if (path := join_path(directory, n)) in restore.written}
        with suppress(GitError, OSError):
            ids = hash_files(repository, paths)
            modified_paths += [paths[n] for n in paths if ids.get(n) != head_ids[n]]
            staged_paths += [paths[n] for n in paths if n in staged and ids.get(n) != staged[n].new]
    if modified_paths:
        yield GitCode.DIFFERS_FROM_HEAD(paths=format_list(sorted(modified_paths)))
    if staged_paths:
        yield GitCode.INDEX_OUTDATED(paths=format_list(sorted(staged_paths)))
