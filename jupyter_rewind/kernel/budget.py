"""The chunks that one scan produces, and the scan's size and time limits."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from .chunks import CHUNK_BYTES, BytesLike, compute_ref
from .credentials import CredentialDetector
from .errors import CpuLimitExceeded, CredentialError, LimitExceededError
from .preemption import check_preemption

TextEncoding = Literal["no", "narrow", "wide"]
"""Whether data can hold strings, and if so with one or four bytes per character."""

# A credential can span a chunk boundary.
_OVERLAP_BYTES = 1024
_CHECK_INTERVAL_SECONDS = 0.002


def format_size(size: float) -> str:
    """Return `size` in bytes as text with a decimal unit, such as `2.15 GB`."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5 or unit == "GB":
            break
        size /= 1000
    return f"{size:.3g} {unit}"


class Budget:
    """Collects the chunks of one scan, and enforces `max_bytes` and `max_seconds`."""

    def __init__(
        self,
        limits: dict[str, Any],
        stored_refs: set[str],
        credentials: CredentialDetector,
        cpu_seconds: float | None = None,
    ) -> None:
        self.new_chunks: dict[str, BytesLike] = {}
        """Chunks that the store does not have, by ref. They are views, not copies."""
        self.cache: dict[object, Any] = {}
        """Results for objects that were already read, reused if another variable has them."""
        self.used_bytes = 0
        self.has_exceeded_size = False
        self.max_bytes: float = limits["max_bytes"]
        self.max_seconds: float = limits["max_seconds"]
        self.deadline = time.monotonic() + self.max_seconds
        self.next_check_time = 0.0
        """From this time on, a pickler that writes no chunk must call `check_limits`."""
        self._cpu_deadline = None if cpu_seconds is None else time.thread_time() + cpu_seconds
        self._stored_refs, self._credentials = stored_refs, credentials

    def remove_limits(self) -> None:
        """Disable both limits, to pickle again what has already met them."""
        self.max_bytes = self.deadline = float("inf")

    @contextmanager
    def transaction(self, *, commit: bool = True) -> Iterator[None]:
        """Roll back the block's chunks and cache entries if it raises or `commit` is false."""
        tables: list[dict[Any, Any]] = [self.new_chunks, self.cache]
        used_bytes, lengths, committed = self.used_bytes, [len(table) for table in tables], False
        try:
            yield
            committed = commit
        finally:
            if not committed:
                self.used_bytes = used_bytes
                for table, length in zip(tables, lengths):
                    while len(table) > length:
                        table.popitem()

    def check_limits(self, size: int = 0) -> None:
        """Raise `LimitExceededError` after the deadline, or if `size` more bytes do not fit."""
        check_preemption()
        self.next_check_time = min(time.monotonic() + _CHECK_INTERVAL_SECONDS, self.deadline)
        if self.used_bytes + size > self.max_bytes:
            self.has_exceeded_size, limit = True, format_size(self.max_bytes)
            raise LimitExceededError(f"it does not fit in {limit} (RewindKernels.max_bytes)")
        if time.monotonic() > self.deadline:
            limit = f"{self.max_seconds:g} s"
            raise LimitExceededError(
                f"it could not be read within {limit} (RewindKernels.max_seconds)"
            )

    def add_data(
        self, data: memoryview, refs: dict[str, None], encoding: TextEncoding
    ) -> list[str]:
        """Split `data` into chunks, add them to `refs`, and return the parts of its extent."""
        self.check_limits(len(data))
        self.used_bytes += len(data)
        parts = []
        for start in range(0, len(data), CHUNK_BYTES):
            self.check_limits()
            if self._cpu_deadline is not None and time.thread_time() > self._cpu_deadline:
                raise CpuLimitExceeded
            chunk = data[start : start + CHUNK_BYTES]
            ref = compute_ref(chunk)
            if ref not in self._stored_refs and ref not in self.new_chunks:
                if encoding != "no":
                    self.check_credentials(
                        bytes(data[start : start + CHUNK_BYTES + _OVERLAP_BYTES]), encoding
                    )
                self.new_chunks[ref] = chunk
            refs[ref] = None
            parts.append(f"{ref}:{len(chunk)}")
        return parts

    def add_chunk(self, data: bytes) -> str:
        """Add `data` as a single chunk of any size, and return its ref."""
        ref = compute_ref(data)
        if ref not in self._stored_refs:
            self.new_chunks[ref] = data
        return ref

    def check_credentials(self, data: bytes, encoding: TextEncoding) -> None:
        """Raise `CredentialError` if `data` contains a known credential."""
        if encoding != "no" and self._credentials.contains_credential(
            data, wide=encoding == "wide"
        ):
            raise CredentialError
