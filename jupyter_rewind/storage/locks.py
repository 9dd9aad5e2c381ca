"""Inter-process locks, with a fallback for file systems that do not support locking."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

lazy import filelock

from jupyter_rewind.diagnostics.storage import StorageCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.platform.locks import try_lock_file, unlock_file

LOCK_TIMEOUT_SECONDS = 120


class ProcessLock:
    """A reentrant lock across threads and processes."""

    def __init__(self, path: Path, *, soft: bool) -> None:
        """A `soft` lock is the existence of `path`, and is broken once its process has died."""
        self._path, self._is_soft = path, soft
        self._thread_lock = threading.RLock()
        self._is_held = False

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Hold the lock for the block. Raise `RewindError` after `LOCK_TIMEOUT_SECONDS`."""
        if not self._thread_lock.acquire(timeout=LOCK_TIMEOUT_SECONDS):
            raise _create_timeout_error()
        try:
            if self._is_held:
                yield
                return
            release_file = self._acquire_file()
            try:
                self._is_held = True
                yield
            finally:
                self._is_held = False
                release_file()
        finally:
            self._thread_lock.release()

    @cached_property
    def _file_lock(self) -> filelock.BaseFileLock:
        lock_type = filelock.SoftFileLock if self._is_soft else filelock.FileLock
        return lock_type(self._path, LOCK_TIMEOUT_SECONDS, poll_interval=0.005)

    def _acquire_file(self) -> Callable[[], None]:
        """Lock the file, and return the function that releases it."""
        # Importing filelock takes longer than a checkpoint, so it is left to create and to wait.
        if not self._is_soft and (descriptor := try_lock_file(self._path)) is not None:
            return partial(unlock_file, descriptor)
        try:
            self._file_lock.acquire()
        except filelock.Timeout:
            raise _create_timeout_error() from None
        return self._file_lock.release


def _create_timeout_error() -> RewindError:
    return RewindError(StorageCode.LOCK_TIMEOUT(seconds=LOCK_TIMEOUT_SECONDS))
