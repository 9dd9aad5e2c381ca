"""File writes that survive a crash."""

import mmap
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from stat import S_IMODE

from jupyter_rewind.platform import IS_WINDOWS

open_private = partial(os.open, mode=0o600)
"""An `opener` that creates files which only their owner can read."""

_SYNC_STEP_BYTES = 16 << 20


def sync_large_file(path: Path) -> None:
    """Sync `path` in steps, between which the disk serves other programs.

    A cell cannot start while IPython syncs its history, which would wait for one large sync.
    """
    with open(path, "rb+") as file:
        if (size := os.fstat(file.fileno()).st_size) > _SYNC_STEP_BYTES:
            with mmap.mmap(file.fileno(), size) as mapping:
                for offset in range(0, size, _SYNC_STEP_BYTES):
                    mapping.flush(offset, min(_SYNC_STEP_BYTES, size - offset))
        os.fsync(file.fileno())


def replace_file(
    path: Path, data: bytes, *, mode_source: Path | None = None, durable: bool = True
) -> None:
    """Replace `path` atomically, following symlinks, with its mode or that of `mode_source`.

    `durable=False` is for files that can be regenerated: it skips the syncs, and allows several
    processes to write at once.
    """
    path = path.resolve()
    staged = path.with_name(f".~{path.name}.{'rewind' if durable else os.getpid()}")
    try:
        with staged.open("wb") as file:
            with suppress(FileNotFoundError):
                staged.chmod(S_IMODE((mode_source or path).stat().st_mode))
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        staged.replace(path)
    except OSError:
        with suppress(OSError):
            staged.unlink()
        raise
    if durable:
        sync_directory(path.parent)


def sync_directory(directory: str | Path) -> None:
    """Make the entries of `directory` durable. Windows has no such call, and needs none."""
    if not IS_WINDOWS:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
