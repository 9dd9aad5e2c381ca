"""Byte strings of any size, split into chunks so that an edit stores few new bytes.

Reading concatenates the chunks, so any boundaries give the right bytes. But histories compare refs,
so a notebook that release 0.1.0 stored with other boundaries keeps that ref.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import zip_longest
from typing import Protocol

from jupyter_rewind.errors import DamagedError
from jupyter_rewind.storage.chunk_store import DATA_KIND, BytesLike, ChunkStore, Ref, compute_ref
from jupyter_rewind.storage.chunkers import LIST_KIND as LIST_KIND
from jupyter_rewind.storage.chunkers import (
    MIN_CHUNK_BYTES,
    GenericChunker,
    PutChunk,
    put_lists,
)
from jupyter_rewind.storage.notebook_chunker import (
    NotebookChunker,
    SegmentCache,
    WholeSegmentChunker,
)

_BUFFER_BYTES = 2 << 20


class Readable(Protocol):
    """A binary stream that reads into a buffer."""

    def readinto(self, buffer: memoryview, /) -> int | None: ...


class _LegacyRefReader:
    """Passes a notebook through, and computes the ref that release 0.1.0 gave its bytes."""

    def __init__(self, file: Readable, cache: SegmentCache) -> None:
        self._file, self._pending = file, bytearray()
        self._chunker = WholeSegmentChunker(compute_ref, cache)

    def readinto(self, buffer: memoryview, /) -> int | None:
        count = self._file.readinto(buffer)
        self._pending += buffer[: count or 0]
        if (size := len(self._pending)) >= _BUFFER_BYTES:
            consumed = self._chunker.put_chunks(self._pending, size, is_last=False)
            self._pending = self._pending[consumed:]
        return count

    def compute_root(self) -> Ref:
        self._chunker.put_chunks(self._pending, len(self._pending), is_last=True)
        return self._chunker.put_root()


class ContentStore:
    """Stores a byte string as one chunk, or as a tree of list nodes over chunks."""

    def __init__(self, store: ChunkStore) -> None:
        self.store = store
        self._put: PutChunk = store.put
        self._segments, self._legacy_segments = SegmentCache(), SegmentCache()
        self._epoch = store.epoch

    @cached_property
    def _buffer(self) -> bytearray:
        # Shared, since only the thread that holds the store's transaction writes.
        return bytearray(_BUFFER_BYTES)

    def put(self, data: bytes, *, notebook: bool = False) -> Ref:
        """Store `data` and return its ref. With `notebook`, split it around cell outputs."""
        if len(data) <= MIN_CHUNK_BYTES and not notebook:
            return self._put(data)
        with self.store.transaction(), self.store.batch_writes():
            return self.put_file(io.BytesIO(data), notebook=notebook)

    def put_file(self, file: Readable, *, notebook: bool = False) -> Ref:
        """Store the rest of `file` in constant memory. Requires a transaction."""
        if self._epoch != self.store.epoch or self._segments.is_full:
            self._segments, self._epoch = SegmentCache(), self.store.epoch
        if not notebook:
            return self._cut_file(file, GenericChunker(self._put))
        chunker = NotebookChunker(self._put, self._segments)
        if not self.store.may_have_legacy_cuts():
            return self._cut_file(file, chunker)
        if self._legacy_segments.is_full:
            self._legacy_segments = SegmentCache()
        reader = _LegacyRefReader(file, self._legacy_segments)
        ref, legacy_ref = self._cut_file(reader, chunker), reader.compute_root()
        return legacy_ref if legacy_ref != ref and self._is_complete(legacy_ref) else ref

    def fits_within(self, file: Readable, free_bytes: int, *, notebook: bool = False) -> bool:
        """Return whether the new chunks of `file` total at most `free_bytes`. Writes nothing."""

        def count_chunk(data: BytesLike, kind: str = DATA_KIND) -> Ref:
            nonlocal free_bytes
            ref = compute_ref(data, kind)
            free_bytes -= len(data) * len(self.store.find_missing([ref]))
            if free_bytes < 0:
                raise OverflowError
            return ref

        dry_run = ContentStore(self.store)
        dry_run._put = count_chunk
        with suppress(OverflowError):
            return bool(dry_run.put_file(file, notebook=notebook))
        return False

    def concatenate_refs(self, refs: Sequence[Ref]) -> Ref:
        """Return the ref of the concatenation of the contents `refs`."""
        return put_lists(self._put, refs)

    def get_children(self, ref: Ref) -> list[Ref]:
        """Return the refs in the list node `ref`, or none if it is a data chunk."""
        return self.store.get(ref).decode().split() if ref[0] == LIST_KIND else []

    def iter_leaves(self, ref: Ref) -> Iterator[Ref]:
        """Yield the refs of the data chunks of `ref`, in order."""
        if ref[0] != LIST_KIND:
            yield ref
        for child in self.get_children(ref):
            yield from self.iter_leaves(child)

    def iter_chunks(self, ref: Ref) -> Iterator[bytes]:
        """Yield the content `ref` chunk by chunk."""
        return self.store.iter_chunks(list(self.iter_leaves(ref)))

    def get(self, ref: Ref) -> bytes:
        """Return the whole content `ref`."""
        return b"".join(self.iter_chunks(ref))

    def has_same_bytes(self, first: Ref, second: Ref) -> bool:
        """Return whether two contents are equal, however they were cut. A damaged one differs."""
        if first == second:
            return True
        with suppress(DamagedError):
            blocks = zip_longest(self._iter_blocks(first), self._iter_blocks(second))
            return all(first_block == second_block for first_block, second_block in blocks)
        return False

    def _iter_blocks(self, ref: Ref) -> Iterator[bytearray]:
        """Yield the content `ref` in blocks whose sizes do not depend on its chunks."""
        pending = bytearray()
        for chunk in self.iter_chunks(ref):
            pending += chunk
            while len(pending) >= MIN_CHUNK_BYTES:
                yield pending[:MIN_CHUNK_BYTES]
                del pending[:MIN_CHUNK_BYTES]
        yield pending

    def _cut_file(self, file: Readable, chunker: GenericChunker | NotebookChunker) -> Ref:
        view, size = memoryview(self._buffer), 0
        while True:
            while size < _BUFFER_BYTES and (count := file.readinto(view[size:])):
                size += count
            consumed = chunker.put_chunks(self._buffer, size, is_last=size < _BUFFER_BYTES)
            if size < _BUFFER_BYTES:
                return chunker.put_root()
            view[: size - consumed] = view[consumed:size]
            size -= consumed

    def _is_complete(self, ref: Ref) -> bool:
        with suppress(DamagedError):
            find_missing = self.store.find_missing
            return not (find_missing([ref]) or find_missing(self.iter_leaves(ref)))
        return False
