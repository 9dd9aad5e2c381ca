"""The pack files that one transaction creates."""

import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from jupyter_rewind.storage.durable_io import sync_directory
from jupyter_rewind.storage.thread_pool import ThreadPool

# Packs stay small, so that repacking one needs little free space.
_MAX_PACK_BYTES = 64 << 20
_BUFFER_BYTES = 256 << 10


class PackWriter:
    """Appends chunks to new packs, which `sync_packs` makes durable and `discard_packs` deletes."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._file: BinaryIO | None = None
        self._name, self._size = "", 0
        self._new_paths: list[Path] = []
        self._syncs: ThreadPool[None] = ThreadPool(1)

    def allocate_path(self) -> Path:
        """Return the path of a new pack that belongs to the transaction."""
        self._new_paths.append(self._directory / f"{uuid.uuid4().hex}.pack")
        return self._new_paths[-1]

    def append_chunk(self, data: bytes | bytearray | memoryview) -> tuple[str, int]:
        """Write `data`, and return the name of its pack and its offset there."""
        if self._file and self._size > _MAX_PACK_BYTES:
            self._file.flush()
            file, self._file = self._file, None
            self._syncs.submit_task(_sync_and_close, file)
        if not self._file:
            path = self.allocate_path()
            self._file = path.open("xb", buffering=_BUFFER_BYTES)
            self._name, self._size = path.name, 0
        offset = self._size
        self._size += self._file.write(data)
        return self._name, offset

    def flush_buffer(self) -> None:
        """Make every appended chunk readable through another descriptor."""
        if self._file:
            self._file.flush()

    def sync_packs(self) -> None:
        """Make the transaction's packs durable. Raise the error of any sync that failed."""
        if file := self._file:
            self._file = None
            _sync_and_close(file)
        while self._syncs.task_count:
            self._syncs.take_result()
        self._syncs.close()
        if self._new_paths:
            sync_directory(self._directory)
        self._new_paths = []

    def discard_packs(self) -> None:
        """Delete the transaction's packs."""
        file, self._file = self._file, None
        # Windows deletes no open file.
        self._syncs.close()
        if file:
            # Closing flushes, which fails again on a full disk.
            with suppress(OSError):
                file.close()
        for path in self._new_paths:
            path.unlink(missing_ok=True)
        self._new_paths = []


def _sync_and_close(file: BinaryIO) -> None:
    with file:
        file.flush()
        os.fsync(file.fileno())
