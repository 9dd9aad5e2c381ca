"""Making writes durable sooner than an `fsync` after each file does, on Linux."""

import os
import re
import sys
from functools import cache
from typing import Any
lazy import ctypes

from jupyter_rewind.platform.mounts import find_devices

# A network or FUSE file system may implement only `fsync`.
_SUPPORTED_TYPES = {"ext4", "xfs", "btrfs", "overlay"}
# Older kernels omit some write errors from the result of `syncfs`.
_MIN_KERNEL_VERSION = (5, 17)
_SYNC_FILE_RANGE_WRITE = 2


class BulkSync:
    """One `syncfs` for many files, where that is as strong as an `fsync` of each."""

    def __init__(self) -> None:
        self._is_covered: dict[int, bool] = {}
        """By device number."""
        self._descriptors: list[int] = []

    def add_directory(self, directory: str) -> bool:
        """Return whether `sync_filesystems` covers `directory`. If not, the caller must sync.

        Call it before writing, since `syncfs` reports only errors from after that.
        """
        if not _load_syncfs():
            return False
        device = os.stat(directory).st_dev
        if device not in self._is_covered:
            self._is_covered[device] = device in find_devices(_SUPPORTED_TYPES)
            if self._is_covered[device]:
                self._descriptors.append(os.open(directory, os.O_RDONLY))
        return self._is_covered[device]

    def sync_filesystems(self) -> None:
        """Flush the file system of each covered directory, or raise `OSError`."""
        for descriptor in self._descriptors:
            if _load_syncfs()(descriptor):
                code = ctypes.get_errno()
                raise OSError(code, os.strerror(code))
            # With no journal, `syncfs` writes some metadata after its flush of the disk's cache.
            os.fsync(descriptor)

    def close(self) -> None:
        """Close the descriptors."""
        for descriptor in self._descriptors:
            os.close(descriptor)


def start_writeback(descriptor: int) -> None:
    """Start writing a file's dirty pages, so that the disk works before the sync. Only a hint."""
    if sync_file_range := getattr(_load_libc(), "sync_file_range", None):
        offset = length = ctypes.c_int64(0)
        sync_file_range(descriptor, offset, length, _SYNC_FILE_RANGE_WRITE)


@cache
def _load_libc() -> Any:
    return ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None


@cache
def _load_syncfs() -> Any:
    if sys.platform != "linux":
        return None
    version = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return getattr(_load_libc(), "syncfs", None) if version >= _MIN_KERNEL_VERSION else None
