"""Reading the status, content and identity of files, and renaming and deleting them."""

import errno
import io
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
lazy import ctypes
lazy import fcntl

from jupyter_rewind.platform import IS_LINUX, IS_WINDOWS

type Location = str | os.PathLike[str]

NEW_DIRECTORY_MODE = 0o777 if IS_WINDOWS else 0o700
"""For a directory that gets its mode later. On Windows, 0o700 would drop the inherited ACL."""
UNSUPPORTED_ERRNOS = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM}
"""Some container runtimes return EPERM for an unknown system call."""
_AT_FDCWD = -100
_FS_IOC_GETVERSION = 0x80087601
# The higher bits of an NTFS file id count how often its index was reused.
_NTFS_INDEX_BITS = 48
# RENAME_NOREPLACE and RENAME_EXCHANGE on Linux, RENAME_EXCL and RENAME_SWAP on macOS.
_LINUX_FLAGS = {"exclusive": 1, "exchange": 2}
_MACOS_FLAGS = {"exclusive": 4, "exchange": 2}

if sys.platform == "win32":
    from jupyter_rewind.platform import windows

    read_status, read_descriptor_status = windows.read_status, windows.read_descriptor_status
    open_for_reading, delete_file = windows.open_for_reading, windows.delete_file
else:
    # Aliases, since a scan calls the first for every file.
    read_status, read_descriptor_status, delete_file = os.lstat, os.fstat, os.unlink

    def open_for_reading(location: Location) -> int:
        """Return a descriptor. Refuse a symlink, and do not wait for a FIFO's writer."""
        return os.open(location, os.O_NOFOLLOW | os.O_NONBLOCK)


def read_at_offset(descriptor: int, buffer: memoryview, offset: int) -> int:
    """Fill `buffer` from `offset`, and return the byte count. Only Windows moves the position."""
    if sys.platform == "win32":
        os.lseek(descriptor, offset, os.SEEK_SET)
        return io.FileIO(descriptor, closefd=False).readinto(buffer) or 0
    return os.preadv(descriptor, [buffer], offset)


def read_generation(location: Location, status: os.stat_result) -> str | None:
    """Return what distinguishes the file from earlier ones with its inode number, or None."""
    if IS_WINDOWS and status.st_ino >> _NTFS_INDEX_BITS:
        # A file that takes a just deleted name inherits its creation time, so that is no identity.
        return str(status.st_ino >> _NTFS_INDEX_BITS)
    if not IS_LINUX:
        return str(getattr(status, "st_birthtime", status.st_ctime))
    if not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
        return None
    descriptor = os.open(location, os.O_RDONLY)
    try:
        return fcntl.ioctl(descriptor, _FS_IOC_GETVERSION, bytes(8)).hex()
    finally:
        os.close(descriptor)


def copy_owner(source: Location, descriptor: int) -> None:
    """Give an open file the owner and group of `source`, where that is permitted."""
    if sys.platform != "win32":
        with suppress(OSError):
            status = os.lstat(source)
            os.fchown(descriptor, status.st_uid, status.st_gid)


def supports_file_locks(directory: Path) -> bool:
    """Return whether files in `directory` can be locked. Some network file systems refuse."""
    if sys.platform != "win32":
        try:
            with open(directory / "probe", "ab+") as file:
                fcntl.lockf(file, fcntl.LOCK_SH)
                fcntl.flock(file, fcntl.LOCK_SH)
        except OSError as error:
            if error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                return False
            raise
    return True


def rename_with_flag(source: Location, destination: Location, flag: str) -> bool:
    """Rename as `"exclusive"` or `"exchange"`. Return False where `flag` is not supported."""
    if IS_WINDOWS and flag == "exclusive":
        os.rename(source, destination)  # Never replaces on Windows.
        return True
    if not (rename := _load_native_rename()):
        return False
    sys.audit("os.rename", source, destination, -1, -1)
    if rename(os.fsencode(source), os.fsencode(destination), flag) == 0:
        return True
    if (code := ctypes.get_errno()) in UNSUPPORTED_ERRNOS:
        return False
    raise OSError(code, os.strerror(code), str(source), None, str(destination))


@cache
def _load_native_rename() -> Callable[[bytes, bytes, str], int] | None:
    if IS_WINDOWS:
        return None
    libc = ctypes.CDLL(None, use_errno=True)
    if hasattr(libc, "renameat2"):
        return lambda old, new, flag: libc.renameat2(
            _AT_FDCWD, old, _AT_FDCWD, new, _LINUX_FLAGS[flag]
        )
    if hasattr(libc, "renamex_np"):
        return lambda old, new, flag: libc.renamex_np(old, new, _MACOS_FLAGS[flag])
    return None
