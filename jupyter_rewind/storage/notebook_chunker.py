"""Cutting a notebook around its outputs, without parsing it and for any order of its keys.

A *segment* ends after an output marker, and is one chunk unless it is large. The extent of a
segment, and of a list of segments, depends only on its own bytes. So if the one that last followed
the previous segment is there again, it needs neither a search nor a cryptographic hash.
"""

import re
from itertools import pairwise
from typing import NamedTuple

lazy from xxhash import xxh3_128_intdigest

from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.chunkers import (
    MAX_CHUNK_BYTES,
    PutChunk,
    is_list_complete,
    iter_defined_chunks,
    put_list,
    put_lists,
)

# Matches both "outputs" and "output_type".
_OUTPUT_MARKER = b'"output'
# In a large segment, these separate a plot, text or attachment from what an edit changes.
_CELL_KEY = (
    rb'"(?:source"|cell_type"|attachments"|widgets"'
    # With sorted keys, a result's own count is all that follows its data in the segment.
    rb'|execution_count"(?![^"]*"metadata": ?\{\},\s*"output\Z))'
)
_MIN_SEGMENT_BYTES = 48
_LARGE_SPAN_BYTES = 4 << 10
_LIST_PREFIX_BYTES = 512
_MAX_CACHED_SPANS = 100_000


class _Span(NamedTuple):
    """A segment or a list of segments."""

    length: int
    hashed_length: int
    """The number of bytes that determine the span. A segment with no marker looks ahead."""
    digest: int
    ref: Ref
    last_ref: Ref
    """The key of the next span: the last segment or, if that has no marker, its last chunk."""


class SegmentCache:
    """The spans that last followed each chunk. It is valid until the store's epoch changes."""

    def __init__(self) -> None:
        self.segments: dict[Ref, _Span] = {}
        self.lists: dict[tuple[Ref, int], _Span] = {}
        """Also by a hash of their first bytes, since many lists can follow equal segments."""

    @property
    def is_full(self) -> bool:
        """Whether the cache should be replaced, to bound its memory."""
        return len(self.segments) + len(self.lists) > _MAX_CACHED_SPANS


class NotebookChunker:
    """Stores one notebook."""

    _max_segment_bytes = 2 * MAX_CHUNK_BYTES

    def __init__(self, put: PutChunk, cache: SegmentCache) -> None:
        self._put, self._cache = put, cache
        self._list_refs: list[Ref] = []
        self._segment_refs: list[Ref] = []
        """The segments after the last complete list."""
        self._last_ref = ""

    def put_chunks(self, buffer: bytearray, size: int, *, is_last: bool) -> int:
        """Store the complete segments in the first `size` bytes, and return the bytes consumed."""
        data, cache, start = memoryview(buffer)[:size], self._cache, 0
        # A list that began in an earlier buffer cannot be hashed, and so is not cached.
        list_start, list_key, hashed_end = -1, ("", 0), 0
        while start < size:
            if not self._segment_refs:
                prefix_digest = xxh3_128_intdigest(data[start : start + _LIST_PREFIX_BYTES])
                list_start, list_key = start, (self._last_ref, prefix_digest)
                if (span := cache.lists.get(list_key)) and _is_at_offset(span, data, start):
                    self._list_refs.append(span.ref)
                    start, self._last_ref = start + span.length, span.last_ref
                    continue
            span = cache.segments.get(self._last_ref)
            if not (span and _is_at_offset(span, data, start)):
                if not (span := self._put_segment(buffer, start, size)):
                    if is_last:
                        parts = self._cut_parts(data[start:], is_truncated=False)
                        refs = list(map(self._put, parts))
                        self._segment_refs.append(put_lists(self._put, refs))
                    break
                cache.segments[self._last_ref] = span
            hashed_end = max(hashed_end, start + span.hashed_length)
            start, self._last_ref = start + span.length, span.last_ref
            self._segment_refs.append(span.ref)
            if is_list_complete(self._segment_refs):
                self._list_refs.append(ref := put_list(self._put, self._segment_refs))
                self._segment_refs = []
                if list_start >= 0:
                    hashed = data[list_start:hashed_end]
                    cache.lists[list_key] = _create_span(
                        hashed, start - list_start, ref, self._last_ref
                    )
        return start

    def put_root(self) -> Ref:
        """Return the ref of the whole notebook."""
        if not self._list_refs and len(self._segment_refs) == 1:
            return self._segment_refs[0]
        if self._segment_refs:
            self._list_refs.append(put_list(self._put, self._segment_refs))
        return put_lists(self._put, self._list_refs)

    def _put_segment(self, buffer: bytearray, start: int, size: int) -> _Span | None:
        """Store the segment at `start`, or return None if its end is not in the buffer."""
        end = start + self._max_segment_bytes
        index = buffer.find(_OUTPUT_MARKER, start + _MIN_SEGMENT_BYTES, min(size, end))
        if index < 0 and end > size:
            return None
        data = memoryview(buffer)[start : index + len(_OUTPUT_MARKER) if index >= 0 else end]
        parts = self._cut_parts(data, is_truncated=index < 0)
        ref = put_lists(self._put, refs := list(map(self._put, parts)))
        return _create_span(data, sum(map(len, parts)), ref, refs[-1] if index < 0 else ref)

    def _cut_parts(self, segment: memoryview, *, is_truncated: bool) -> list[memoryview]:
        parts = _cut_segment(segment)
        # The last part of a truncated segment ends at an offset that an insertion would shift.
        return parts[:-1] if is_truncated else parts


class WholeSegmentChunker(NotebookChunker):
    """Cuts as release 0.1.0 did: each segment is one chunk."""

    _max_segment_bytes = 1 << 20

    def _cut_parts(self, segment: memoryview, *, is_truncated: bool) -> list[memoryview]:
        return [segment]


def _create_span(hashed: memoryview, length: int, ref: Ref, last_ref: Ref) -> _Span:
    return _Span(length, len(hashed), xxh3_128_intdigest(hashed), ref, last_ref)


def _is_at_offset(span: _Span, data: memoryview, offset: int) -> bool:
    end = offset + span.hashed_length
    return end <= len(data) and xxh3_128_intdigest(data[offset:end]) == span.digest


def _cut_segment(data: memoryview) -> list[memoryview]:
    """Return the chunks of a segment, cut at the cell keys on both sides of each large span."""
    if len(data) <= _LARGE_SPAN_BYTES:
        return [data]
    keys = [match.start() for match in re.finditer(_CELL_KEY, data)]
    cuts = [0]
    for key, next_key in pairwise([*keys, len(data)]):
        if key and max(key - cuts[-1], next_key - key) >= _LARGE_SPAN_BYTES:
            cuts.append(key)
    parts: list[memoryview] = []
    for start, end in pairwise([*cuts, len(data)]):
        part = data[start:end]
        parts += iter_defined_chunks(part) if len(part) > MAX_CHUNK_BYTES else [part]
    return parts
