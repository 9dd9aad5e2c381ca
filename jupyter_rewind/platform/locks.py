"""Taking an uncontended `flock`, which is the lock that filelock takes on POSIX systems."""

import os
import sys
from contextlib import suppress
from pathlib import Path
lazy import fcntl

_held_descriptors: set[int] = set()


def try_lock_file(path: Path) -> int | None:
    """Lock the existing file `path` exclusively, and return its descriptor.

    Returns None at once if that fails for any reason, and always on Windows.
    """
    if sys.platform != "win32":
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                _held_descriptors.add(descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # A lock on a file that has just been deleted would exclude nobody.
                if not os.fstat(descriptor).st_nlink:
                    raise FileNotFoundError(path)
            except BaseException:
                unlock_file(descriptor)
                raise
            return descriptor
    return None


def unlock_file(descriptor: int) -> None:
    """Release and close a descriptor from `try_lock_file`. In a forked child, do nothing."""
    if sys.platform != "win32" and descriptor in _held_descriptors:
        _held_descriptors.remove(descriptor)
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _close_inherited_descriptors() -> None:
    # Otherwise a child would keep the lock of a parent that is killed.
    while _held_descriptors:
        os.close(_held_descriptors.pop())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_inherited_descriptors)
