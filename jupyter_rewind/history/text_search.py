"""Searching stored contents for a text, across chunk boundaries, reading each chunk once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

from jupyter_rewind.history.redaction import TextPattern, encode_text
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.content_store import ContentStore

_CACHE_BYTES = 128 << 20
_CACHE_ENTRY_OVERHEAD_BYTES = 400
_SQLITE_HEADERS = b"SQLite format 3\0", b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83"
# The pieces of a shorter text occur by chance.
_MIN_SPLIT_TEXT_BYTES = 16
_MIN_PIECE_BYTES = 12


class _Span(NamedTuple):
    """What a search needs of some bytes in order to continue across their ends."""

    has_match: bool = False
    is_sqlite: bool = False
    head: bytes = b""
    tail: bytes = b""


class StoredTextSearch:
    """Finds `pattern` in contents, and in the chunks of variables, which it does not unpickle."""

    def __init__(self, contents: ContentStore, pattern: TextPattern) -> None:
        self._contents, self._pattern = contents, pattern
        self._data, self._overlap = encode_text(pattern.text), pattern.max_match_bytes
        entry_count = _CACHE_BYTES // (2 * self._overlap + _CACHE_ENTRY_OVERHEAD_BYTES)
        self._get_span = lru_cache(entry_count)(self._read_span)
        self._get_cuts = lru_cache(entry_count)(self._find_cuts)
        self.binary_forms: set[bytes] = set()
        """The forms of the text that were found, and that only binary data has."""

    def contains_text(self, refs: Sequence[Ref]) -> bool:
        """Return whether the concatenation of the contents `refs` has the text."""
        span = self._join_spans(refs)
        return span.has_match or (span.is_sqlite and self._has_split_text(refs))

    def search_data(self, data: bytes) -> bool:
        """Return whether `data` has the text."""
        forms = [form for form in self._pattern.wide_forms if b"\0" in data and form in data]
        self.binary_forms.update(forms)
        return bool(forms or self._pattern.notebook_regex.search(data))

    def _read_span(self, ref: Ref) -> _Span:
        if children := self._contents.get_children(ref):
            return self._join_spans(children)
        data, overlap = self._contents.store.get(ref), self._overlap
        # A small database lies inside a pickle.
        is_sqlite = _SQLITE_HEADERS[0] in data or data.startswith(_SQLITE_HEADERS)
        return _Span(self.search_data(data), is_sqlite, data[:overlap], data[-overlap:])

    def _join_spans(self, refs: Iterable[Ref]) -> _Span:
        def join_pair(left: _Span, right: _Span) -> _Span:
            return _Span(
                left.has_match or right.has_match or self.search_data(left.tail + right.head),
                left.is_sqlite or right.is_sqlite,
                (left.head + right.head)[: self._overlap],
                (left.tail + right.tail)[-self._overlap :],
            )

        spans = map(self._get_span, refs)
        return reduce(join_pair, spans, next(spans, _Span()))

    def _has_split_text(self, refs: Sequence[Ref]) -> bool:
        """Return whether SQLite has cut the text in two, to continue a row on an overflow page."""
        data = self._data
        if len(data) < _MIN_SPLIT_TEXT_BYTES:
            return False
        leaves = [leaf for ref in refs for leaf in self._contents.iter_leaves(ref)]
        pairs = list(zip([None, *leaves], leaves, strict=False))
        for cut in set().union(*(self._get_cuts(*pair) for pair in pairs)):
            # A page number or a page header follows the first piece, and one precedes the second.
            first = re.compile(re.escape(data[:cut]) + rb"(?:[\0\2\5\n\r]|\Z)")
            second = re.compile(
                rb"(?s)%b(?<=\0.{%d})" % (re.escape(data[cut:]), len(data) - cut + 3)
            )
            if all(
                any(p.search(self._read_window(*pair)) for pair in pairs) for p in (first, second)
            ):
                pieces = data[:cut], data[cut:]
                self.binary_forms.update(
                    p for p in pieces if len(p) >= max(_MIN_PIECE_BYTES, len(data) / 2)
                )
                return True
        return False

    def _read_window(self, previous: Ref | None, ref: Ref) -> bytes:
        return (self._get_span(previous).tail if previous else b"") + self._contents.store.get(ref)

    def _find_cuts(self, previous: Ref | None, ref: Ref) -> set[int]:
        """Return the indices at which a piece that includes half of the text may end or begin."""
        window, data = self._read_window(previous, ref), self._data
        cuts = set(_iter_cuts(window, data))
        return cuts | {len(data) - cut for cut in _iter_cuts(window[::-1], data[::-1])}


def _iter_cuts(window: bytes, data: bytes) -> Iterator[int]:
    """Yield the length of each prefix of `data` in `window` that is at least its first half."""
    for match in re.finditer(re.escape(data[: len(data) // 2]), window):
        found = window[match.start() : match.start() + len(data)]
        yield next(
            (i for i, pair in enumerate(zip(found, data, strict=False)) if pair[0] != pair[1]),
            len(found),
        )
