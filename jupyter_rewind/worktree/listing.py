"""A directory's names and statuses, packed so that one comparison covers all of them."""

import os
import struct
import sys
import time
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from itertools import starmap
from operator import attrgetter

from jupyter_rewind.platform.directories import open_directory
from jupyter_rewind.storage.stat_key import (
    STAT_KEY,
    STAT_KEY_FIELDS,
    compute_stat_key,
    is_past_tick,
)

type NameList = tuple[str, bytes]
"""The names joined by slashes, and the directory's stat key if a change of them would change it."""
type Listing = tuple[NameList, bytes]
"""The names, and for each its stat key, mode and link count."""

_RECORD = struct.Struct(f"<{STAT_KEY.size}sII")
_pack_fields = struct.Struct(f"{STAT_KEY.format}II").pack
_get_fields = attrgetter(*STAT_KEY_FIELDS, "st_mode", "st_nlink")
LISTING_FORMAT = f"1 {_RECORD.format} {sys.getfilesystemencoding()}"
"""Two processes can compare their listings only if this is the same."""


def read_listing(
    location: str, previous: NameList | None = None, timestamping_devices: Container[int] = ()
) -> Listing:
    """List a directory. An entry whose status cannot be read has a mode of 0.

    On one of `timestamping_devices`, an unchanged directory still has the `previous` names.
    """
    with open_directory(location) as (read_names, read_status):
        key, is_timestamped, start_ns = b"", False, time.time_ns()
        with suppress(OSError):
            if is_past_tick(status := read_status("."), start_ns):
                key = compute_stat_key(status)
                is_timestamped = status.st_dev in timestamping_devices
        if previous and is_timestamped and previous[1] == key:
            names = _split_names(joined_names := previous[0])
        else:
            joined_names = "/".join(names := read_names())
        try:
            records = b"".join(starmap(_pack_fields, map(_get_fields, map(read_status, names))))
        except OSError, struct.error:
            records = b"".join(_read_record(read_status, name) for name in names)
    return (joined_names, key), records


def list_names(listing: Listing) -> list[str]:
    """Return the names of `listing`."""
    return _split_names(listing[0][0])


def has_name(listing: Listing, name: str) -> bool:
    """Return whether `name` is one of the names of `listing`."""
    return f"/{name}/" in f"/{listing[0][0]}/"


def iter_records(listing: Listing) -> Iterator[tuple[bytes, int, int]]:
    """Yield the stat key, mode and link count of each name of `listing`."""
    return _RECORD.iter_unpack(listing[1])


def _split_names(joined_names: str) -> list[str]:
    return joined_names.split("/") if joined_names else []


def _read_record(read_status: Callable[[str], os.stat_result], name: str) -> bytes:
    try:
        status = read_status(name)
    except OSError:
        return bytes(_RECORD.size)
    return _RECORD.pack(compute_stat_key(status), status.st_mode, min(status.st_nlink, 2))
