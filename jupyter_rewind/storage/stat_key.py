"""The key by which caches detect that a file has changed."""

import os
import struct
from operator import attrgetter

STAT_KEY = struct.Struct("<QQqqq")
STAT_KEY_FIELDS = "st_dev", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns"
_get_fields = attrgetter(*STAT_KEY_FIELDS)


def compute_stat_key(status: os.stat_result) -> bytes:
    """Pack the device, inode, size, mtime and ctime of `status`."""
    try:
        return STAT_KEY.pack(*_get_fields(status))
    except struct.error:
        # ReFS has 128-bit inode numbers, and a time can be set beyond the year 2262.
        device, inode, size, *times = _get_fields(status)
        wrapped_times = (time % (1 << 63) for time in times)
        return STAT_KEY.pack(device % (1 << 64), inode % (1 << 64), size, *wrapped_times)


def is_past_tick(status: os.stat_result, time_ns: int) -> bool:
    """Return whether a write after `time_ns` changes the key.

    One in the same tick of the file system's clock as the previous write would not.
    """
    tick_ns = 20_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return time_ns - status.st_ctime_ns > tick_ns
