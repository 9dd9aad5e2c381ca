"""File systems: free space, and network mounts, on which others' writes raise no event."""

import os
import select
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
lazy import ctypes
lazy import shutil

lazy import psutil

from jupyter_rewind.platform import IS_LINUX

# Prefixes of type names. Those of FUSE and of virtual machines' shares count too.
_NETWORK_TYPES = (
    *("nfs", "cifs", "smb", "afs", "afpfs", "webdav", "davfs", "ncpfs", "coda"),
    *("lustre", "gpfs", "ceph", "beegfs", "fhgfs", "weka", "panfs", "pvfs", "orangefs"),
    *("gfs", "ocfs", "glusterfs", "acfs", "cvfs"),
    *("fuse", "macfuse", "osxfuse"),
    *("9p", "virtiofs", "vboxsf", "vmhgfs", "prl_fs", "drvfs", "fakeowner"),
)
_MOUNT_TABLE = "/proc/self/mounts"
_DRIVE_REMOTE = 4


def is_network_filesystem(path: Path) -> bool:
    """Return whether `path` is on a network file system, or on an unknown one."""
    if sys.platform == "win32":
        is_unc = path.drive.removeprefix("\\\\?\\")[1:] != ":"
        return is_unc or ctypes.windll.kernel32.GetDriveTypeW(path.anchor) == _DRIVE_REMOTE
    types = _read_mount_types()
    innermost = next((types[p] for p in (path, *path.parents) if p in types), None)
    return innermost is None or innermost.startswith(_NETWORK_TYPES)


def find_devices(type_names: Collection[str]) -> frozenset[int]:
    """Return the device numbers of the mounted file systems whose type is in `type_names`."""
    devices = set()
    with suppress(OSError):
        for path, type_name in _read_mount_types().items():
            if type_name in type_names and os.path.ismount(path):
                devices.add(os.stat(path).st_dev)
    return frozenset(devices)


def get_free_bytes(path: Path) -> int:
    """Return the space that this user may fill on the file system of `path`."""
    if sys.platform == "win32":
        return shutil.disk_usage(path).free
    status = os.statvfs(path)  # Importing shutil would delay every command.
    return status.f_bavail * status.f_frsize


class MountMonitor:
    """Tracks the mounts below `root`, on Linux."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._descriptor = os.open(_MOUNT_TABLE, os.O_RDONLY)
        self._poller = select.poll()
        self._poller.register(self._descriptor, select.POLLPRI)
        self._types: dict[str, str] = {}
        self.network_paths: list[str] = []
        """The mount points of network file systems, relative to `root`."""
        self._read_mounts()

    def poll_changes(self) -> bool:
        """Return whether a mount below `root` has come or gone since the previous call."""
        previous_types = self._types
        if self._poller.poll(0):
            self._read_mounts()
        return self._types != previous_types

    def close(self) -> None:
        """Close the mount table."""
        os.close(self._descriptor)

    def _read_mounts(self) -> None:
        self._types = {
            path.relative_to(self._root).as_posix(): name
            for path, name in _read_mount_types().items()
            if self._root in path.parents
        }
        types = self._types.items()
        self.network_paths = [path for path, name in types if name.startswith(_NETWORK_TYPES)]


def _read_mount_types() -> dict[Path, str]:
    """Of several mounts at one path, as of autofs and then NFS, the last is the visible one."""
    return {Path(path): name for path, name in _list_mounts()}


def _list_mounts() -> list[tuple[str, str]]:
    """Return each mount point with its type. Importing psutil would delay every command."""
    if not IS_LINUX:
        return [(mount.mountpoint, mount.fstype) for mount in psutil.disk_partitions(all=True)]
    with open(_MOUNT_TABLE, "rb") as table:
        rows = [line.split(b" ") for line in table]
    return [(_unescape_field(row[1]), _unescape_field(row[2])) for row in rows]


def _unescape_field(field: bytes) -> str:
    """The table has a backslash and three octal digits for a space, tab, newline or backslash."""
    first, *escaped = field.split(b"\\")
    return os.fsdecode(first + b"".join(bytes([int(part[:3], 8)]) + part[3:] for part in escaped))
