"""Locating the cells of a stored notebook in its chunks, by parsing only the chunks that are new.

A run of cells that an earlier version had in the same chunks is replaced by a random number. If
the parser returns that number as an element of `cells`, the run is valid there too.
"""

import re
import uuid
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import msgspec
from xxhash import xxh3_128_intdigest

from jupyter_rewind.storage.chunk_store import Ref

type _Position = tuple[int, int]
"""The index of a chunk, and an offset in it."""

_SEARCHED_BYTES = 200
_SEPARATOR = re.compile(rb"[ \t\r\n]*,[ \t\r\n]*")


class CellSpan(NamedTuple):
    """The JSON of a cell: `length` bytes from `start` in the concatenation of `refs`."""

    refs: tuple[Ref, ...]
    start: int
    length: int
    digest: int


class NotebookLayout(NamedTuple):
    """The cells of a notebook, and the JSON of its other keys."""

    cells: Sequence[CellSpan]
    header: bytes


class Segment(NamedTuple):
    """Whole cells, each with a comma, from `start` in the first of `refs` to `end` in the last."""

    refs: tuple[Ref, ...]
    start: int
    end: int
    cells: Sequence[CellSpan]


class _RawNotebook(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    cells: list[msgspec.Raw]
    metadata: msgspec.Raw = msgspec.Raw()
    nbformat: msgspec.Raw = msgspec.Raw()
    nbformat_minor: msgspec.Raw = msgspec.Raw()


class _Gap:
    """The bytes between two runs of known segments."""

    def __init__(
        self, refs: tuple[Ref, ...], chunks: Sequence[bytes], start: int, end: int | None
    ) -> None:
        self._refs = refs
        self._offsets = list(accumulate(map(len, chunks[:-1]), initial=-start))
        """The offset in `data` of each chunk."""
        parts = [*chunks[:-1], chunks[-1][:end]]
        self.data = b"".join([parts[0][start:], *parts[1:]])

    def iter_spans(self, texts: Sequence[memoryview]) -> Iterator[tuple[int, CellSpan]]:
        """Yield the offset in `data` and the span of each of the consecutive cells `texts`."""
        offset = self.data.find(texts[0][:_SEARCHED_BYTES]) if texts else 0
        for text in texts:
            if offset < 0 or not self.data.startswith(text, offset):
                raise ValueError(f"no cell at offset {offset}")
            (first, start), end = self._locate_offset(offset), offset + len(text)
            refs = self._refs[first : bisect_left(self._offsets, end)]
            yield offset, CellSpan(refs, start, len(text), xxh3_128_intdigest(text))
            offset = match.end() if (match := _SEPARATOR.match(self.data, end)) else -1

    def iter_segments(self, spans: Sequence[tuple[int, CellSpan]]) -> Iterator[Segment]:
        """Yield a segment from the first cell of each chunk to that of the next which has one."""
        groups = groupby(spans, lambda item: self._locate_offset(item[0])[0])
        runs = [(run[0][0], [span for _, span in run]) for run in (list(g) for _, g in groups)]
        if spans and _SEPARATOR.fullmatch(self.data, spans[-1][0] + spans[-1][1].length):
            runs.append((len(self.data), []))
        for (offset, cells), (next_offset, _) in pairwise(runs):
            (first, start), (last, end) = map(self._locate_offset, (offset, next_offset))
            if first < last:
                yield Segment(self._refs[first : last + 1], start, end, cells)

    def _locate_offset(self, offset: int) -> _Position:
        index = bisect_right(self._offsets, offset) - 1
        return index, offset - self._offsets[index]


def parse_layout(
    refs: tuple[Ref, ...],
    segments: dict[Ref, Segment],
    read_chunks: Callable[[Sequence[Ref]], Iterator[bytes]],
) -> tuple[NotebookLayout, dict[int, memoryview]] | None:
    """Return the layout of the chunks `refs`, and the JSON of the cells that it read, by digest.

    `segments` has the known ones by first ref, and gets the new ones. Return None unless the
    content is strict JSON with the keys of nbformat 4.
    """
    bounds, known_runs = _match_segments(refs, segments)
    ranges = [refs[first : last + 1] for (first, _), (last, _) in bounds]
    chunks = read_chunks([ref for gap_refs in ranges for ref in gap_refs])
    gaps = [
        _Gap(gap_refs, [next(chunks) for _ in gap_refs], start, None if end < 0 else end)
        for gap_refs, ((_, start), (_, end)) in zip(ranges, bounds, strict=True)
    ]
    placeholder = b"%d" % uuid.uuid4().int
    try:
        document = (placeholder + b",").join(gap.data for gap in gaps)
        notebook = msgspec.json.decode(document, type=_RawNotebook)
        groups: list[list[memoryview]] = [[]]
        for cell in notebook.cells:
            if (text := memoryview(cell)) == placeholder:
                groups.append([])
            else:
                groups[-1].append(text)
        located = [list(gap.iter_spans(group)) for gap, group in zip(gaps, groups, strict=True)]
    except ValueError, RecursionError:
        return None
    cells: list[CellSpan] = []
    texts: dict[int, memoryview] = {}
    for gap, spans, group, known in zip(gaps, located, groups, [*known_runs, []], strict=True):
        segments.update((segment.refs[0], segment) for segment in gap.iter_segments(spans))
        texts.update(zip((span.digest for _, span in spans), group, strict=True))
        cells += [span for _, span in spans] + known
    notebook.cells = []
    return NotebookLayout(cells, msgspec.json.encode(notebook)), texts


def _match_segments(
    refs: tuple[Ref, ...], segments: dict[Ref, Segment]
) -> tuple[list[tuple[_Position, _Position]], list[list[CellSpan]]]:
    """Return the bounds of each gap, and the cells between them. The last gap ends at offset -1."""
    bounds: list[tuple[_Position, _Position]] = []
    known_runs: list[list[CellSpan]] = []
    index, gap_start = 0, (0, 0)
    while index < len(refs):
        segment = segments.get(refs[index])
        if (
            not segment
            or (position := (index, segment.start)) < gap_start
            or refs[index : index + len(segment.refs)] != segment.refs
        ):
            index += 1
            continue
        if position != gap_start or not bounds:
            bounds.append((gap_start, position))
            known_runs.append([])
        known_runs[-1] += segment.cells
        index += len(segment.refs) - 1
        gap_start = index, segment.end
    return [*bounds, (gap_start, (len(refs) - 1, -1))], known_runs
