"""Excluding a file by its content, before any of that is stored."""

import os
from collections.abc import Callable
from functools import partial

from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.storage.content_store import Readable
from jupyter_rewind.worktree.exclusions import Exclusions
from jupyter_rewind.worktree.known_secrets import KnownSecrets

type ContentScreen = Callable[[Readable], Readable]
"""Wraps a file, so that reading it raises `ExcludedContentError` if it must not be stored."""


class ExcludedContentError(Exception):
    """A file's content must not be stored."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
        """The skip reason of the file's tree entry."""


def create_screen(
    secrets: KnownSecrets, rules: Exclusions, path: str, status: os.stat_result
) -> ContentScreen:
    """Return the screen of the file `path`, which passes it through if no check applies."""
    is_small = 0 < status.st_size <= secrets.max_copy_bytes
    may_be_copy = (is_small and not is_notebook(path)) or secrets.is_known_copy(path, status)
    if not (may_be_copy or secrets.forgotten) or (
        rules.specs and rules.is_explicitly_included(path, is_directory=False)
    ):
        return lambda file: file
    return partial(_ScreenedFile, secrets, (path, status) if may_be_copy else None)


class _ScreenedFile:
    def __init__(
        self, secrets: KnownSecrets, candidate: tuple[str, os.stat_result] | None, file: Readable
    ) -> None:
        """`candidate` is the path and status of `file`, if that may be a copy."""
        self._secrets, self._candidate, self._file = secrets, candidate, file
        self._overlap = b""
        """The end of the data that was read, since a text can span two reads."""

    def readinto(self, buffer: memoryview) -> int:
        count = self._file.readinto(buffer) or 0
        data, secrets = self._overlap + buffer[:count], self._secrets
        # The first read decides, since every buffer is larger than a file that may be a copy.
        candidate, self._candidate = self._candidate, None
        if candidate and secrets.detect_copy(*candidate, data):
            raise ExcludedContentError("credential")
        if overlap_length := secrets.forgotten.max_length:
            if secrets.forgotten.contains_match(data):
                raise ExcludedContentError("forgotten")
            self._overlap = data[-overlap_length:]
        return count
