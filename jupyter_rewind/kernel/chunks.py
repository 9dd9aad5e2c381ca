"""Content-addressed chunks, as the store holds them.

An extent is a sequence of chunks, written as `ref:length,ref:length`.
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Callable, Union

from .errors import UnreadableChunkError

BytesLike = Union[bytes, bytearray, memoryview]
CHUNK_BYTES = 1 << 20

HASHES: dict[str, Callable[[BytesLike], str]] = {"s": lambda data: hashlib.sha256(data).hexdigest()}
try:
    import xxhash
except ImportError:  # It is optional in a kernel's environment.
    _HASH_PREFIX = "s"
else:
    _HASH_PREFIX, HASHES["x"] = "x", xxhash.xxh3_128_hexdigest

_READER_COUNT = min(4, os.cpu_count() or 1)
_MIN_PARALLEL_BYTES = 16 << 20


def compute_ref(data: BytesLike) -> str:
    """Return the ref of `data`: a letter for the hash function, then the digest."""
    return _HASH_PREFIX + HASHES[_HASH_PREFIX](data)


def parse_extent(extent: str) -> list[tuple[str, int]]:
    """Return the ref and length of each chunk in `extent`."""
    pairs = (chunk.split(":") for chunk in extent.split(",") if chunk)
    return [(ref, int(length)) for ref, length in pairs]


def get_extent_length(extent: str) -> int:
    """Return the number of bytes in `extent`."""
    return sum(length for _, length in parse_extent(extent))


class ChunkSource:
    """Reads the chunks that the server provided, and verifies the hash of each."""

    def __init__(self, locations: Mapping[str, Sequence[Any]], received: Mapping[str, str]) -> None:
        """By ref, `locations` has a path, offset and length, and `received` base64 data."""
        self._locations, self._received = locations, received

    def __contains__(self, ref: str) -> bool:
        return ref in self._locations or ref in self._received

    def get_size(self) -> int:
        """Return the approximate size of all chunks in bytes."""
        lengths = (length for _, _, length in self._locations.values())
        return int(sum(lengths) + sum(map(len, self._received.values())) * 3 // 4)

    def read_chunk(self, ref: str) -> bytes:
        """Return the content of the chunk `ref`."""
        if ref in self._received:
            return base64.b64decode(self._received[ref])
        if ref not in self._locations:
            raise UnreadableChunkError
        return self.open_extent(f"{ref}:{self._locations[ref][2]}").getvalue()

    def open_extent(self, extent: str) -> io.BytesIO:
        """Return the content of `extent` as an in-memory file."""
        file = io.BytesIO(bytes(get_extent_length(extent)))
        self.read_into(file.getbuffer()[:], extent)
        return file

    def read_into(self, target: memoryview, extent: str) -> None:
        """Read `extent` into `target`, which must have the same length."""
        parts, start = [], 0
        for ref, length in parse_extent(extent):
            parts.append((ref, target[start : start + length]))
            start += length
        if start != len(target):
            raise UnreadableChunkError
        if start < _MIN_PARALLEL_BYTES:
            self._read_chunks(parts)
            return
        # Page faults dominate the time, and several cores can handle them in parallel.
        step = -(-len(parts) // _READER_COUNT)
        with ThreadPoolExecutor(_READER_COUNT) as pool:
            list(
                pool.map(
                    self._read_chunks, [parts[i : i + step] for i in range(0, len(parts), step)]
                )
            )

    def _read_chunks(self, parts: Sequence[tuple[str, memoryview]]) -> None:
        with ExitStack() as stack:
            file = None
            for ref, target in parts:
                if ref in self._received:
                    target[:] = self.read_chunk(ref)
                elif ref in self._locations:
                    path, offset, _ = self._locations[ref]
                    if file is None or file.name != path:
                        stack.close()
                        file = stack.enter_context(open(path, "rb"))
                    file.seek(offset)
                    file.readinto(target)
                else:
                    raise UnreadableChunkError
                # If the kernel lacks the hash function, the server has verified the chunk.
                if ref[0] in HASHES and HASHES[ref[0]](target) != ref[1:]:
                    raise UnreadableChunkError
