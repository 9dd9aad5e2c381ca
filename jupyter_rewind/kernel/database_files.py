"""Detects writes to a database file without opening it, which would release its POSIX locks."""

from __future__ import annotations

import os
from contextlib import suppress

JOURNAL_SUFFIXES = ("-wal", "-journal", ".wal")
"""Those of the files that can hold a part of a database's content."""


def read_file_version(path: str) -> tuple[str, float]:
    """Return a text that each write to the database `path` changes, and the last write's time."""
    statuses = []
    for suffix in ("", *JOURNAL_SUFFIXES):
        with suppress(OSError):
            # A reader creates an empty log.
            if (status := os.stat(path + suffix)).st_size or not suffix:
                statuses.append(status)
    version = " ".join(f"{s.st_ino}:{s.st_size}:{s.st_mtime_ns}" for s in statuses)
    return version, max((status.st_mtime for status in statuses), default=0.0)
