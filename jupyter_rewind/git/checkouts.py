"""Recognizing the files that a git command wrote, with or without moving HEAD."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jupyter_rewind.git.repository import GitError, Repository


class FileChange(NamedTuple):
    """The refs of a file's old and new content, where None is an absent file."""

    old: str | None
    new: str | None
    write_time: float


def find_git_writes(
    root: Path, read_content: Callable[[str], bytes], changes: Mapping[str, FileChange]
) -> set[str]:
    """Return the paths in `changes` that git wrote.

    A checkout, reset, stash or merge writes the index after the file, from a blob that git has.
    """
    paths = {
        path
        for path, change in changes.items()
        if change.old != change.new and _is_git_write(root / path, change, read_content)
    }
    moved_refs = {changes[path].new for path in paths} - {None}
    return paths | {path for path, c in changes.items() if not c.new and c.old in moved_refs}


def _is_git_write(file: Path, change: FileChange, read_content: Callable[[str], bytes]) -> bool:
    repository, (old, new, write_time) = Repository.find_enclosing(file.parent), change
    if not repository:
        return False
    path = file.relative_to(repository.root).as_posix()
    with suppress(GitError, OSError):
        index = repository.find_git_directory() / "index"
        # While the command runs, the index may not have the change yet.
        if not index.with_suffix(".lock").exists():
            if os.stat(index).st_mtime < write_time:
                return False
            is_tracked = bool(repository.query("ls-files", "--", f":(literal){path}"))
            if is_tracked and not (old and new):
                # `git mv` also moves content that is not committed.
                return bool(new)
        return _has_blob(repository, path, read_content(new or old or ""))
    return False


def _has_blob(repository: Repository, path: str, data: bytes) -> bool:
    ids = (
        repository.query("hash-object", "--stdin", filters, stdin=data)
        for filters in ("--no-filters", f"--path={path}")
    )
    return any(repository.try_run("cat-file", "-t", blob_id) for blob_id in ids)
