"""Reading the status of every entry of a directory."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

lazy from jupyter_rewind.platform.files import read_status
lazy from jupyter_rewind.platform.mounts import find_devices

type DirectoryFunctions = tuple[Callable[[], list[str]], Callable[[str], os.stat_result]]

# FAT, SMB and many FUSE file systems can add a name without changing the directory's times.
_TIMESTAMPING_TYPES = {"ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "apfs"}


@contextmanager
def open_directory(location: str) -> Iterator[DirectoryFunctions]:
    """Yield a function that lists the directory, and one that returns the status of a name."""
    if sys.platform == "win32":
        # The status in a listing has no change time, and is stale for a file that is open.
        yield partial(os.listdir, location), lambda name: read_status(f"{location}/{name}")
    else:
        descriptor = os.open(location, os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield partial(os.listdir, descriptor), partial(os.lstat, dir_fd=descriptor)
        finally:
            os.close(descriptor)


def find_timestamping_devices() -> frozenset[int]:
    """Return the devices on which every change of a directory's names changes its ctime."""
    # Windows has none of the types, and would wait for each disconnected network drive.
    return frozenset() if sys.platform == "win32" else find_devices(_TIMESTAMPING_TYPES)
