"""Identifying a file or directory across renames. Inode numbers alone are reused."""

import os
import stat
from contextlib import suppress

from jupyter_rewind.platform.files import read_generation


def get_move_identity(location: str, status: os.stat_result) -> str:
    """Return an identity that survives a move, but not a write to a file."""
    if not stat.S_ISDIR(status.st_mode):
        return f"{status.st_ino} {status.st_mtime_ns}"
    return get_persistent_identity(location) or f"{status.st_ino} {os.path.basename(location)}"


def get_persistent_identity(location: str | os.PathLike[str]) -> str | None:
    """Return an identity that survives moves and writes, or None if inode reuse is undetectable."""
    with suppress(OSError):
        status = os.stat(location)
        if generation := read_generation(location, status):
            return f"{status.st_ino} {generation}"
    return None
