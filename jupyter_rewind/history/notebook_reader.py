"""Reading a stored notebook at the cost of the chunks that no version read earlier had."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import accumulate, chain, count, takewhile
from operator import eq
from typing import Any, BinaryIO, NamedTuple

from xxhash import xxh3_128_intdigest

from jupyter_rewind.diagnostics.history import NotebookCode
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.history.notebook_layout import CellSpan, NotebookLayout, Segment, parse_layout
from jupyter_rewind.notebook.outline import Notebook, Outline, OutlineParser, parse_notebook
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.content_store import LIST_KIND, ContentStore

MAX_NOTEBOOK_BYTES = 250 * 10**6
"""A larger notebook is restored whole, like any other file."""
_MAX_CACHED_CHUNKS = 100_000
_MIN_SINGLE_CELL_COUNT = 32
_MAX_CACHED_LISTS = 10_000
_COPY_BYTES = 256 << 10


class _ChunkInfo(NamedTuple):
    length: int
    digest: int


class _LazyCells(Sequence[Any]):
    """Parses cells one by one, until so many were read that parsing all of them is cheaper."""

    def __init__(
        self, length: int, load_cell: Callable[[int], Any], load_all: Callable[[], list[Any]]
    ) -> None:
        self._indexes, self._load_one, self._load_all = range(length), load_cell, cache(load_all)
        self._cells: dict[int, Any] = {}

    def __len__(self) -> int:
        return len(self._indexes)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return list(map(self._load_cell, self._indexes[index]))
        return self._load_cell(self._indexes[index])

    def _load_cell(self, index: int) -> Any:
        if index not in self._cells:
            is_few = len(self._cells) < _MIN_SINGLE_CELL_COUNT + len(self) // 16
            self._cells[index] = self._load_one(index) if is_few else self._load_all()[index]
        return self._cells[index]


class NotebookReader:
    """Its caches hold only facts about immutable content, so threads share them with no lock."""

    def __init__(self, contents: ContentStore) -> None:
        self._contents = contents
        self._outline_parser = OutlineParser()
        self._segments: dict[Ref, Segment] = {}
        self._chunks: dict[Ref, _ChunkInfo] = {}
        self._list_leaves = lru_cache(_MAX_CACHED_LISTS)(self._read_leaves)
        self._get_layout = lru_cache(8)(self._read_layout)

    def parse_outline(self, ref: Ref) -> Outline:
        """Return the outline of `ref`, or raise `ValueError` if it is not a notebook."""
        if not (parsed := self._parse_layout(ref)):
            data = b"".join(self._read_chunks(self._list_leaves(ref)))
            return self._outline_parser.parse_outline(data)
        (spans, header), texts = parsed
        return self._outline_parser.build_outline(
            json.loads(header).get("metadata", {}),
            [span.digest for span in spans],
            lambda index: texts.get(spans[index].digest) or self._read_cell(spans[index]),
        )

    def open_notebook(self, ref: Ref) -> Notebook:
        """Like `parse_notebook`, but `cells` is a read-only sequence that parses on access."""
        if not (layout := self._get_layout(ref)):
            return parse_notebook(self._contents.get(ref))
        spans, header = layout
        cells = _LazyCells(
            len(spans),
            lambda index: json.loads(self._read_cell(spans[index])),
            lambda: parse_notebook(self._contents.get(ref))["cells"],
        )
        return {**json.loads(header), "cells": cells}

    def iter_content(self, ref: Ref, file_ref: Ref, file: BinaryIO) -> Iterator[bytes]:
        """Yield the content `ref`, with the chunks that it shares with `file_ref` from `file`.

        That saves decompressing them. Each is verified, so `file` may have any other content.
        """
        chunks, leaves, file_leaves = self._chunks, self._list_leaves(ref), []
        with suppress(DamagedError):
            # The offset of a chunk is known only if the lengths of all earlier ones are.
            file_leaves = list(takewhile(chunks.__contains__, self._list_leaves(file_ref)))
        infos = [chunks[leaf] for leaf in file_leaves]
        offsets = list(accumulate((info.length for info in infos), initial=0))
        indexes = dict(zip(file_leaves, count(), strict=False))
        stored = self._contents.store.iter_chunks([leaf for leaf in leaves if leaf not in indexes])
        position = 0
        while position < len(leaves):
            if (first := indexes.get(leaves[position])) is None:
                yield next(stored)
                position += 1
                continue
            limit = bisect_left(offsets, offsets[first] + _COPY_BYTES, hi=len(infos))
            following = leaves[position : position + limit - first]
            matches = map(eq, following, file_leaves[first:limit], strict=False)
            end = first + len(list(takewhile(bool, matches)))
            if data := _read_verified(file, offsets[first], infos[first:end]):
                yield data
            else:
                yield from self._contents.store.iter_chunks(file_leaves[first:end])
            position += end - first

    def _read_layout(self, ref: Ref) -> NotebookLayout | None:
        parsed = self._parse_layout(ref)
        return parsed[0] if parsed else None

    def _parse_layout(self, ref: Ref) -> tuple[NotebookLayout, dict[int, memoryview]] | None:
        if len(self._chunks) > _MAX_CACHED_CHUNKS:
            self._segments, self._chunks = {}, {}
        parsed = parse_layout(self._list_leaves(ref), self._segments, self._read_chunks)
        _check_size(sum(span.length for span in parsed[0].cells) if parsed else 0)
        return parsed

    def _read_leaves(self, ref: Ref) -> tuple[Ref, ...]:
        if ref[0] != LIST_KIND:
            return (ref,)
        children = self._contents.get_children(ref)
        groups = (self._list_leaves(c) if c[0] == LIST_KIND else (c,) for c in children)
        return tuple(chain.from_iterable(groups))

    def _read_chunks(self, refs: Sequence[Ref]) -> Iterator[bytes]:
        size = 0
        for ref, chunk in zip(refs, self._contents.store.iter_chunks(refs), strict=True):
            _check_size(size := size + len(chunk))
            self._chunks[ref] = _ChunkInfo(len(chunk), xxh3_128_intdigest(chunk))
            yield chunk

    def _read_cell(self, span: CellSpan) -> bytes:
        data = b"".join(self._contents.store.iter_chunks(span.refs))
        return data[span.start : span.start + span.length]


def _read_verified(file: BinaryIO, offset: int, infos: Sequence[_ChunkInfo]) -> bytes | None:
    """Return the consecutive chunks `infos` from `offset`, or None if `file` has other bytes."""
    try:
        file.seek(offset)
        data = file.read(sum(info.length for info in infos))
    except OSError:
        return None
    view, end = memoryview(data), 0
    for length, digest in infos:
        if xxh3_128_intdigest(view[end : (end := end + length)]) != digest:
            return None
    return data


def _check_size(size: int) -> None:
    if size > MAX_NOTEBOOK_BYTES:
        raise ValueError(NotebookCode.TOO_LARGE(megabytes=MAX_NOTEBOOK_BYTES // 10**6))
