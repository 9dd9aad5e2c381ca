"""Tells whether an address is in a mapping of a file. Only Linux has the means."""

from __future__ import annotations

import errno
import struct
import sys
from bisect import bisect_right
from contextlib import suppress
from functools import cached_property

_MAPS_PATH = "/proc/self/maps"
# `PROCMAP_QUERY` of Linux 6.11, whose argument starts with its size, flags and the address.
_QUERY_REQUEST = 0xC0686611
_QUERY = struct.Struct("=QQQ80x")
_FILE_BACKED_FLAG = 0x20


class MemoryMaps:
    """The mappings of this process, for the duration of one scan."""

    def is_file_backed(self, address: int) -> bool:
        """Return whether `address` is in a mapping of a file."""
        if sys.platform != "linux":
            return False
        import fcntl

        try:
            with open(_MAPS_PATH, "rb", buffering=0) as file:
                query = _QUERY.pack(_QUERY.size, _FILE_BACKED_FLAG, address)
                fcntl.ioctl(file, _QUERY_REQUEST, query)
        except OSError as error:
            return error.errno != errno.ENOENT and bisect_right(self._boundaries, address) % 2 == 1
        return True

    @cached_property
    def _boundaries(self) -> list[int]:
        """The sorted start and end addresses. Reading them takes several milliseconds."""
        ranges = []
        with suppress(OSError), open(_MAPS_PATH, "rb") as file:
            ranges = [line.split(None, 1)[0] for line in file if b" /" in line]
        return [int(boundary, 16) for addresses in ranges for boundary in addresses.split(b"-")]
