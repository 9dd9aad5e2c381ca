"""Writing chunks in batches, which other threads compress meanwhile."""

import os
from collections.abc import Callable, Iterable

import zstandard

from jupyter_rewind.storage.thread_pool import ThreadPool

_BATCH_BYTES = 1 << 20
_MAX_BATCH_LENGTH = 1000
# The calling thread reads, cuts and hashes, which keeps about this many compressors busy.
_MAX_THREAD_COUNT = 4
_BATCHES_PER_THREAD = 4
_BULK_CHUNK_BYTES, _BULK_MIN_MATCH = 16 << 10, 7

type _Batch = dict[str, bytes]


def create_compressor(*, is_bulk: bool = False) -> zstandard.ZstdCompressor:
    """Return a compressor of chunks. Only one thread may use it at a time.

    With `is_bulk` it ignores short matches, as zstd does for a large input: on tables that takes a
    tenth less time, and stores 1.5% more.
    """
    min_match = _BULK_MIN_MATCH if is_bulk else 0
    parameters = zstandard.ZstdCompressionParameters(compression_level=1, min_match=min_match)
    return zstandard.ZstdCompressor(compression_params=parameters)


class ChunkQueue:
    """Chunks that are not in the index yet. Only the thread of the transaction may call it."""

    def __init__(
        self,
        find_missing: Callable[[Iterable[str]], set[str]],
        insert_raw: Callable[[str, bytes], None],
        compress: Callable[[bytes], bytes],
    ) -> None:
        self._find_missing, self._insert_raw, self._compress = find_missing, insert_raw, compress
        self._batch: _Batch = {}
        self._batch_bytes = 0
        self.queued_bytes = 0
        """The uncompressed size of the chunks that have not been inserted."""
        self._error: BaseException | None = None
        thread_count = min(os.process_cpu_count() or 1, _MAX_THREAD_COUNT)
        self._max_task_count = thread_count * _BATCHES_PER_THREAD
        self._pool: ThreadPool[tuple[_Batch, int]] = ThreadPool(thread_count)

    def add_chunk(self, ref: str, data: bytes) -> None:
        """Queue the chunk `ref`, which is inserted unless the index has it."""
        self._batch[ref] = data
        self._batch_bytes += len(data)
        self.queued_bytes += len(data)
        if self._batch_bytes >= _BATCH_BYTES or len(self._batch) >= _MAX_BATCH_LENGTH:
            self._process_batch(is_last=False)

    def flush_chunks(self) -> None:
        """Insert every queued chunk."""
        if self._batch or self._pool.task_count or self._error:
            self._process_batch(is_last=True)

    def reset(self) -> None:
        """Drop the queued chunks, and end the threads."""
        self._batch, self._batch_bytes, self.queued_bytes, self._error = {}, 0, 0, None
        self._pool.close()

    def _process_batch(self, *, is_last: bool) -> None:
        # A failure loses the chunks of other files too, so catching it must not lead to a commit.
        if self._error:
            raise self._error
        try:
            missing = self._find_missing(self._batch)
            batch = {ref: data for ref, data in self._batch.items() if ref in missing}
            self.queued_bytes -= self._batch_bytes - sum(map(len, batch.values()))
            self._batch, self._batch_bytes = {}, 0
            if batch and not is_last:
                self._pool.submit_task(_compress_batch, batch)
            while self._pool.task_count > (0 if is_last else self._max_task_count):
                self._insert_batch(*self._pool.take_result())
            if is_last:
                for ref, data in batch.items():
                    self._insert_raw(ref, self._compress(data))
                self.queued_bytes = 0
        except BaseException as error:
            self._error = error
            raise

    def _insert_batch(self, batch: _Batch, uncompressed_bytes: int) -> None:
        for ref, raw_data in batch.items():
            self._insert_raw(ref, raw_data)
        self.queued_bytes -= uncompressed_bytes


def _compress_batch(batch: _Batch) -> tuple[_Batch, int]:
    """Return the compressed `batch`, and its uncompressed size."""
    chunks: list[bytes | bytearray | memoryview] = list(batch.values())
    size = sum(map(len, chunks))
    compressor = create_compressor(is_bulk=size >= _BULK_CHUNK_BYTES * len(chunks))
    # One call releases the GIL once. For each small chunk, waiting for it would take longer.
    if all(chunks) and "multi_compress_to_buffer" in zstandard.backend_features:
        frames = compressor.multi_compress_to_buffer(chunks)
        compressed = [frames[index].tobytes() for index in range(len(chunks))]
    else:
        compressed = list(map(compressor.compress, chunks))
    return dict(zip(batch, compressed, strict=True)), size
