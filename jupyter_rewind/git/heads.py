"""Read-only tracking of each repository's HEAD."""

import os
from collections.abc import Iterable
from pathlib import Path

from jupyter_rewind.git.repository import Repository
from jupyter_rewind.platform.files import read_status
from jupyter_rewind.storage.stat_key import compute_stat_key

# Every command that moves HEAD writes at least one of these.
_HEAD_FILES = ("HEAD", "logs/HEAD", "index", "reftable/tables.list")


class HeadTracker:
    """Caches HEAD by repository directory, and runs git only when a `_HEAD_FILES` file changes."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._is_inside_repository = any((parent / ".git").exists() for parent in root.parents)
        self._head_files: dict[str, list[str]] = {}
        self._cached_heads: dict[str, tuple[object, str]] = {}

    def read_heads(self, repositories: Iterable[str]) -> dict[str, str]:
        """Return the HEAD commit of each of `repositories`, and of one that encloses the root."""
        directories = {*repositories, *([""] if self._is_inside_repository else [])}
        return {path: head for path in sorted(directories) if (head := self._read_head(path))}

    def _read_head(self, directory: str) -> str:
        repository = Repository(self._root / directory)
        if directory not in self._head_files:
            git_directory = repository.find_git_directory()
            self._head_files[directory] = [f"{git_directory}/{name}" for name in _HEAD_FILES]
        files = self._head_files[directory]
        stat_keys = [
            compute_stat_key(read_status(file)) for file in files if os.access(file, os.F_OK)
        ]
        if self._cached_heads.get(directory, (None,))[0] != stat_keys:
            head = repository.try_run("rev-parse", "--verify", "--quiet", "HEAD")
            self._cached_heads[directory] = stat_keys, head
        return self._cached_heads[directory][1]
