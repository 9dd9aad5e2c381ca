"""Content-defined chunks, and the list nodes that join them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

lazy from pyfastcdc import FastCDC

from jupyter_rewind.storage.chunk_store import Ref

type PutChunk = Callable[..., Ref]
"""Has the signature of `ChunkStore.put`."""

LIST_KIND = "l"
MIN_CHUNK_BYTES = 16 << 10
MAX_CHUNK_BYTES = 128 << 10
_AVERAGE_CHUNK_BYTES = 32 << 10
_MIN_LIST_LENGTH, _MAX_LIST_LENGTH = 4, 128


def is_list_complete(refs: Sequence[Ref]) -> bool:
    """Return whether a list ends after `refs`.

    That depends on the refs alone, so an insertion changes only its ancestor lists.
    """
    return (refs[-1][-1] == "0" and len(refs) >= _MIN_LIST_LENGTH) or len(refs) == _MAX_LIST_LENGTH


def put_list(put: PutChunk, refs: Sequence[Ref]) -> Ref:
    """Store one list node of `refs`, and return its ref."""
    return put(" ".join(refs).encode(), LIST_KIND)


def put_lists(put: PutChunk, refs: Sequence[Ref]) -> Ref:
    """Store a tree of list nodes over `refs`, and return the ref of its root."""
    if not refs:
        return put(b"")
    while len(refs) > 1:
        parents, children = [], []
        for ref in refs:
            children.append(ref)
            if is_list_complete(children):
                parents.append(put_list(put, children))
                children = []
        refs = [*parents, put_list(put, children)] if children else parents
    return refs[0]


def iter_defined_chunks(data: memoryview) -> Iterator[memoryview]:
    """Yield the content-defined chunks of `data`."""
    return (chunk.data for chunk in _create_cutter().cut_buf(data))


@cache
def _create_cutter() -> FastCDC:
    return FastCDC(_AVERAGE_CHUNK_BYTES, min_size=MIN_CHUNK_BYTES, max_size=MAX_CHUNK_BYTES)


class GenericChunker:
    """Stores one file of any format."""

    def __init__(self, put: PutChunk) -> None:
        self._put = put
        self._refs: list[Ref] = []

    def put_chunks(self, buffer: bytearray, size: int, *, is_last: bool) -> int:
        """Store the complete chunks in the first `size` bytes, and return the bytes consumed."""
        data, consumed = memoryview(buffer)[:size], 0
        if is_last and size <= MIN_CHUNK_BYTES:
            self._refs.append(self._put(data))
            return size
        for chunk in iter_defined_chunks(data):
            if is_last or consumed + len(chunk) < size:
                self._refs.append(self._put(chunk))
                consumed += len(chunk)
        return consumed

    def put_root(self) -> Ref:
        """Return the ref of the whole file."""
        return put_lists(self._put, self._refs)
