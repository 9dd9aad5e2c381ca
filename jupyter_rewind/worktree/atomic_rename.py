"""Renames that never discard the file at the destination."""

import errno
import os

from jupyter_rewind.platform.files import UNSUPPORTED_ERRNOS, Location, rename_with_flag


def exchange_paths(first: Location, second: Location) -> bool:
    """Swap two paths atomically. Return False, with no change, where that is not supported."""
    return rename_with_flag(first, second, "exchange")


def rename_exclusive(source: Location, destination: Location) -> None:
    """Rename `source`. Raise `FileExistsError`, with no change, if `destination` exists."""
    if rename_with_flag(source, destination, "exclusive"):
        return
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError as error:
        if error.errno not in {*UNSUPPORTED_ERRNOS, errno.EMLINK}:
            raise
        # `source` is a directory, whose rename replaces no data, or there are no hard links.
        if os.path.lexists(destination):
            raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), str(destination)) from None
        os.rename(source, destination)
    else:
        os.unlink(source)
