"""Transfers new chunks to the store, through a file on a shared disk or in messages."""

from __future__ import annotations

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, Callable

from .chunks import BytesLike, compute_ref
from .errors import CoverageError
from .preemption import check_preemption, is_preemptible, shorten_switch_interval

ChunkSink = Callable[[Mapping[str, BytesLike]], object]

_WRITEBACK_BYTES = 2 << 20
_SYNC_FILE_RANGE_WRITE = 2
_PART_BYTES = 2 << 20


class PackWriter:
    """Writes chunks to the file `path` if it exists, or else passes them to `send`."""

    def __init__(
        self, path: str | None, send: Callable[[bytes], None], *, verify_hashes: bool
    ) -> None:
        """Set `verify_hashes` if a thread may have changed data since it was hashed."""
        self.index: dict[str, tuple[int, int]] = {}
        self._send, self._verify_hashes = send, verify_hashes
        self._unsent = bytearray()
        self._size = self._writeback_start = 0
        self._starts_writeback = False
        self._file = open(path, "r+b") if path and os.path.exists(path) else None  # noqa: SIM115
        self._max_bytes = shutil.disk_usage(path).free // 2 if path and self._file else float("inf")

    def add_chunks(self, chunks: Mapping[str, BytesLike]) -> None:
        """Append `chunks`, and record the offset and length of each in `index`."""
        if self._size + sum(map(len, chunks.values())) > self._max_bytes:
            raise CoverageError("it would take over half of the free disk space")
        for ref, data in chunks.items():
            check_preemption()
            if self._verify_hashes and compute_ref(data := bytes(data)) != ref:
                raise CoverageError("a thread was changing it during the capture")
            if self._file:
                self._file.write(data)
            else:
                self._unsent += data
                if len(self._unsent) >= _PART_BYTES:
                    self._flush()
            self.index[ref] = (self._size, len(data))
            self._size += len(data)
            self._start_writeback()

    @contextmanager
    def write_concurrently(self) -> Iterator[ChunkSink | None]:
        """Yield a function that adds chunks in another thread, or None if that cannot be done.

        The disk then starts to write each part of the file at once, which shortens its sync.
        A preemptible capture does neither, since a cell would have to wait for them.
        """
        if not self._file or self._verify_hashes or is_preemptible():
            yield None
            return
        self._starts_writeback = sys.platform == "linux"
        futures: list[Future[None]] = []
        with shorten_switch_interval(), ThreadPoolExecutor(1, "rewind-pack") as executor:
            yield lambda chunks: futures.append(executor.submit(self._add_if_small, chunks))
        for future in futures:
            future.result()

    def _add_if_small(self, chunks: Mapping[str, BytesLike]) -> None:
        """Leave half of the space to smaller variables, which may be added later."""
        if self._size + sum(map(len, chunks.values())) <= self._max_bytes / 2:
            self.add_chunks(chunks)

    def _start_writeback(self) -> None:
        length = self._size - self._writeback_start
        if self._file and self._starts_writeback and length >= _WRITEBACK_BYTES:
            self._file.flush()
            # A failure is harmless, since the store syncs the file in any case.
            span = ctypes.c_int64(self._writeback_start), ctypes.c_int64(length)
            _load_sync_file_range()(self._file.fileno(), *span, _SYNC_FILE_RANGE_WRITE)
            self._writeback_start = self._size

    def close(self) -> None:
        """Close the file, or send the remaining data."""
        if self._file:
            self._file.close()
        elif self._unsent:
            self._flush()

    def _flush(self) -> None:
        self._send(bytes(self._unsent))
        self._unsent.clear()


@cache
def _load_sync_file_range() -> Any:
    """Return the Linux call that starts a write without waiting. A static build gets a no-op."""
    try:
        return ctypes.CDLL(None).sync_file_range
    except (OSError, AttributeError):
        return lambda *_: None
