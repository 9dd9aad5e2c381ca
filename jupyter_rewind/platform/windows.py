"""The Win32 counterparts of POSIX calls. Only Windows can import this module."""

import errno
import ntpath
import os
import stat
import sys
lazy import _winapi
lazy import msvcrt

assert sys.platform == "win32"

type Location = str | os.PathLike[str]

SHARING_VIOLATION = 32
_INVALID_NAME = 123
_MAX_PATH_LENGTH = 259
_DELETE, _READ_ATTRIBUTES = 0x10000, 0x80
_SHARE_READ, _SHARE_WRITE, _SHARE_DELETE = 1, 2, 4
_SHARE_ALL = _SHARE_READ | _SHARE_WRITE | _SHARE_DELETE
_OPEN_DIRECTORY, _NO_FOLLOW = 0x02000000, 0x00200000
# Set in the tag of a link or junction, and not in that of a OneDrive or deduplicated file.
_NAME_SURROGATE = 0x20000000


def read_status(location: Location) -> os.stat_result:
    """Return `os.lstat` with the POSIX meaning of `st_ctime` and `st_mode`.

    For a path, Python reports the creation time as `st_ctime`, and derives execute bits from the
    suffix. For a descriptor it does neither. A junction gets no file type, so nothing follows it.
    """
    try:
        descriptor = _open_descriptor(location, _READ_ATTRIBUTES, _OPEN_DIRECTORY | _NO_FOLLOW)
    except OSError as error:
        if error.winerror == _INVALID_NAME or _exceeds_path_limit(location):
            raise OSError(errno.ENAMETOOLONG, error.strerror, os.fspath(location)) from None
        # `lstat` can also take the status from the parent's listing.
        return _read_link_status(location) or os.lstat(location)
    try:
        status = read_descriptor_status(descriptor)
    finally:
        os.close(descriptor)
    if status.st_file_attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT:
        return _read_link_status(location) or status
    return status


def read_descriptor_status(descriptor: int) -> os.stat_result:
    """Return `os.fstat`, with the mtime as ctime where the file system has none, as on FAT."""
    status = os.fstat(descriptor)
    if status.st_ctime_ns > 0:
        return status
    return _replace_fields(status, st_ctime=status.st_mtime, st_ctime_ns=status.st_mtime_ns)


def open_for_reading(location: Location) -> int:
    """Return a descriptor that does not keep other processes from renaming or deleting the file."""
    return _open_descriptor(location, _winapi.GENERIC_READ, 0)


def is_file_in_use(location: Location) -> bool:
    """Return whether a handle on the file can write to it, or keeps it from being renamed."""
    access, sharing = _winapi.GENERIC_READ | _DELETE, _SHARE_READ | _SHARE_DELETE
    try:
        _winapi.CloseHandle(_create_handle(location, access, sharing, _NO_FOLLOW))
    except OSError as error:
        return error.winerror == SHARING_VIOLATION
    return False


def delete_file(location: Location) -> None:
    """Delete a file, also one with the read-only attribute."""
    try:
        os.unlink(location)
    except PermissionError:
        os.chmod(location, stat.S_IWRITE, follow_symlinks=False)
        os.unlink(location)


def _read_link_status(location: Location) -> os.stat_result | None:
    status = os.lstat(location)
    if stat.S_ISLNK(status.st_mode):
        return status
    if status.st_reparse_tag & _NAME_SURROGATE:
        return _replace_fields(status, st_mode=stat.S_IMODE(status.st_mode))
    return None


def _replace_fields(status: os.stat_result, **fields: float) -> os.stat_result:
    """`copy.replace` refuses a `stat_result`."""
    _, ((mode, *values), named) = status.__reduce__()  # type: ignore[misc]
    return os.stat_result((fields.pop("st_mode", mode), *values), named | fields)


def _exceeds_path_limit(location: Location) -> bool:
    """Return whether `location` exists, but is too long for Windows without long paths."""
    path = ntpath.abspath(location)
    extended = rf"\\?\UNC{path[1:]}" if path.startswith("\\\\") else rf"\\?\{path}"
    return len(path) > _MAX_PATH_LENGTH and os.path.lexists(extended)


def _open_descriptor(location: Location, access: int, flags: int) -> int:
    handle = _create_handle(location, access, _SHARE_ALL, flags)
    return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)


def _create_handle(location: Location, access: int, sharing: int, flags: int) -> int:
    path = os.fspath(location)
    try:
        return _winapi.CreateFile(path, access, sharing, 0, _winapi.OPEN_EXISTING, flags, 0)
    except OSError as error:
        error.filename = path
        raise
