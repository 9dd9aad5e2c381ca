"""Finding out who has a file open for writing."""

import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
lazy import ctypes
lazy import fcntl

lazy import psutil

from jupyter_rewind.platform import IS_LINUX, IS_WINDOWS
from jupyter_rewind.platform.files import open_for_reading

if sys.platform == "win32":
    from jupyter_rewind.platform import windows

# From macOS's <sys/proc_info.h> and <sys/fcntl.h>.
_PROC_PIDFDVNODEINFO, _FWRITE = 1, 2
_VNODE_INFO_WORD_COUNT = 256


class OpenFile(NamedTuple):
    """A regular file that a process has open."""

    path: str
    pid: int
    process_name: str
    is_writable: bool


def has_writer(descriptor: int) -> bool | None:
    """Return whether any process has the file open or mapped for writing, or None if unknown."""
    if not IS_LINUX:
        return None
    try:
        # Linux grants a read lease only on a file with no writer. Opening a leased file signals
        # the lease holder, so choose a signal that is ignored by default.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return True if isinstance(error, BlockingIOError) else None
    fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False


def is_file_in_use(location: str) -> bool | None:
    """Return whether another descriptor makes replacing the file unsafe, or None if unknown.

    That is a writer or, on Windows, also a reader that keeps the file from being renamed.
    """
    if sys.platform == "win32":
        return windows.is_file_in_use(location)
    try:
        descriptor = open_for_reading(location)
    except OSError:
        return None
    try:
        return has_writer(descriptor)
    finally:
        os.close(descriptor)


def is_sharing_violation(error: OSError) -> bool:
    """Return whether Windows refused a call because a process has the path open."""
    if sys.platform == "win32":
        return error.winerror == windows.SHARING_VIOLATION
    return False


def iter_own_descriptors() -> Iterator[tuple[int, int, os.stat_result]]:
    """Yield each descriptor of this process that may hold POSIX locks, its flags and its status."""
    if sys.platform != "win32":
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                yield descriptor, fcntl.fcntl(descriptor, fcntl.F_GETFL), os.fstat(descriptor)


def iter_open_files() -> Iterator[OpenFile]:
    """Yield the open files of all processes, except on Windows, where that can block."""
    for process in () if IS_WINDOWS else psutil.process_iter(["name", "open_files"]):
        for file in process.info["open_files"] or ():
            is_writable = file.mode != "r" if IS_LINUX else _is_macos_writer(process.pid, file.fd)
            yield OpenFile(file.path, process.pid, process.info["name"], is_writable)


def find_mapped_inodes() -> set[int]:
    """Return the inodes that are mapped shared and writable. Only Linux reports them."""
    inodes = set()
    for maps in Path("/proc").glob("[0-9]*/maps") if IS_LINUX else ():
        with suppress(OSError):
            inodes |= set(re.findall(rb" rw.s \S+ \S+ (\d+)", maps.read_bytes()))
    return set(map(int, inodes))


def _is_macos_writer(pid: int, descriptor: int) -> bool:
    """psutil omits the mode on macOS. A descriptor that cannot be queried counts as a writer."""
    query = _load_descriptor_query()
    # The first field of `struct vnode_fdinfo` is `fi_openflags`.
    words = (ctypes.c_uint32 * _VNODE_INFO_WORD_COUNT)()
    if not query or query(pid, descriptor, _PROC_PIDFDVNODEINFO, words, ctypes.sizeof(words)) <= 0:
        return True
    return bool(words[0] & _FWRITE)


@cache
def _load_descriptor_query() -> Any:
    return getattr(ctypes.CDLL(None), "proc_pidfdinfo", None)
