"""Content-addressed chunks, stored inline in SQLite or in pack files."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import xxhash
import zstandard
from blake3 import blake3

from jupyter_rewind.diagnostics.storage import StorageCode
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.storage.chunk_queue import ChunkQueue, create_compressor
from jupyter_rewind.storage.database import Database
from jupyter_rewind.storage.durable_io import sync_large_file
from jupyter_rewind.storage.pack_writer import PackWriter

type Ref = str
"""A letter for the kind of chunk, followed by its hash in hex."""
type BytesLike = bytes | bytearray | memoryview

DATA_KIND = "p"
# A kernel uses the hash function that it has installed, and its packs are adopted uncompressed.
_KERNEL_HASHES: dict[str, Callable[[BytesLike], str]] = {
    "x": xxhash.xxh3_128_hexdigest,
    "s": lambda data: hashlib.sha256(data).hexdigest(),
}
KERNEL_KINDS = "".join(_KERNEL_HASHES)
# A pack costs two more syncs, so a transaction opens one only after writing this many bytes.
_PACK_THRESHOLD_BYTES = 1 << 20
_MAX_INLINE_CHUNK_BYTES = 256
# List and tree nodes stay inline, so that losing a pack loses only the content in it.
_MAX_INLINE_NODE_BYTES = 8 << 10
_READ_BATCH_SIZE = 64
_ROW_OVERHEAD_BYTES = 120
_MAX_CACHED_REFS = 100_000
# The table `cuts` has this row if no chunk of the store was cut by release 0.1.0.
_CUT_VERSION = 2


def compute_ref(data: BytesLike, kind: str = DATA_KIND) -> Ref:
    """Return the ref of `data` as a chunk of `kind`."""
    if kind in _KERNEL_HASHES:
        return kind + _KERNEL_HASHES[kind](data)
    return kind + blake3(data).hexdigest(20)


class ChunkStore:
    """A deduplicating store of chunks. Packs are synced before the rows that point to them."""

    def __init__(self, directory: Path, *, network: bool = False) -> None:
        self.directory = directory
        self.pack_directory = directory / "packs"
        for path in (directory.parent, directory, self.pack_directory):
            path.mkdir(0o700, parents=True, exist_ok=True)
        self.database = Database(directory / "index.sqlite", network=network)
        self.database.create_table("pieces", "ref TEXT PRIMARY KEY, pack, start, length, data")
        self.database.create_table("sweeps", "number INTEGER PRIMARY KEY")
        self.database.create_table("cuts", "version INTEGER PRIMARY KEY")
        self.transaction = self.database.transaction
        if not self.database.query("SELECT 1 FROM cuts UNION ALL SELECT 1 FROM pieces LIMIT 1"):
            self.database.execute("INSERT OR IGNORE INTO cuts VALUES (?)", _CUT_VERSION)
        self.epoch = 0
        """Incremented whenever a stored chunk may have been removed, to invalidate ref caches."""
        self._present_refs: set[Ref] = set()
        self._compress = create_compressor().compress
        self._queue = ChunkQueue(self._query_missing, self.insert_raw, self._compress)
        self._is_batching = False
        self._local = threading.local()
        self._packs = PackWriter(self.pack_directory)
        self._transaction_bytes = 0
        self.added_bytes = 0
        """The bytes that this instance has written or adopted."""
        self._last_sweep = self._read_last_sweep()
        self.database.after_begin = self._detect_sweeps
        self.database.before_commit = self._sync_packs
        self.database.after_rollback = self._discard_packs

    def put(self, data: BytesLike, kind: str = DATA_KIND) -> Ref:
        """Store `data` unless it is present, and return its ref."""
        if not self.database.in_transaction:
            with self.transaction():
                return self.put(data, kind)
        ref = compute_ref(data, kind)
        if ref not in self._present_refs:
            if self._is_batching and kind not in _KERNEL_HASHES:
                self._queue.add_chunk(ref, bytes(data))
            elif not self.database.query("SELECT 1 FROM pieces WHERE ref = ?", ref):
                self.insert_raw(ref, data if kind in _KERNEL_HASHES else self._compress(data))
            if len(self._present_refs) > _MAX_CACHED_REFS:
                self._present_refs.clear()
            self._present_refs.add(ref)
        return ref

    @contextmanager
    def batch_writes(self) -> Iterator[None]:
        """Let `put` queue its chunks until the block ends. Requires a transaction.

        In the block, only `find_missing` and the methods that return chunks see queued ones.
        """
        if self._is_batching:
            yield
            return
        self._is_batching = True
        try:
            yield
            self._queue.flush_chunks()
        except BaseException:
            self._invalidate_caches()
            raise
        finally:
            self._is_batching = False
            self._queue.reset()

    @property
    def queued_bytes(self) -> int:
        """The uncompressed size of the queued chunks, which `added_bytes` does not count yet."""
        return self._queue.queued_bytes

    def flush_queue(self) -> None:
        """Write the chunks that the calling thread has queued in `batch_writes`."""
        if self._is_batching and self.database.in_transaction:
            self._queue.flush_chunks()

    def insert_raw(self, ref: Ref, raw_data: BytesLike) -> None:
        """Write a chunk that is already in its on-disk encoding. Requires a transaction."""
        self._transaction_bytes += len(raw_data)
        self.added_bytes += len(raw_data) + _ROW_OVERHEAD_BYTES
        row: tuple[object, ...] = (None, None, len(raw_data), raw_data)
        inline_limit = _MAX_INLINE_CHUNK_BYTES if ref[0] == DATA_KIND else _MAX_INLINE_NODE_BYTES
        if len(raw_data) > inline_limit and self._transaction_bytes > _PACK_THRESHOLD_BYTES:
            row = (*self._packs.append_chunk(raw_data), len(raw_data), None)
        self.database.execute("REPLACE INTO pieces VALUES (?, ?, ?, ?, ?)", ref, *row)

    def get(self, ref: Ref) -> bytes:
        """Return the chunk `ref`. Raise `DamagedError` if it is missing or fails its hash."""
        return next(self.iter_chunks([ref]))

    def iter_chunks(self, refs: Sequence[Ref]) -> Iterator[bytes]:
        """Yield each chunk of `refs`, decompressed and verified against its hash."""
        if not hasattr(self._local, "decompressor"):
            self._local.decompressor = zstandard.ZstdDecompressor()
        for ref, data in zip(refs, self.iter_raw_chunks(refs), strict=True):
            try:
                if ref[0] not in _KERNEL_HASHES:
                    data = self._local.decompressor.decompress(data)
            except zstandard.ZstdError, MemoryError:
                raise _create_damaged_error(ref) from None
            if compute_ref(data, ref[0]) != ref:
                raise _create_damaged_error(ref)
            yield data

    def iter_raw_chunks(self, refs: Sequence[Ref]) -> Iterator[bytes]:
        """Yield each chunk of `refs` in its on-disk encoding, unverified."""
        if self.database.in_transaction:
            self.flush_queue()
            self._packs.flush_buffer()
        for offset in range(0, len(refs), _READ_BATCH_SIZE):
            batch = refs[offset : offset + _READ_BATCH_SIZE]
            query = f"SELECT * FROM pieces WHERE ref IN ({','.join('?' * len(batch))})"
            rows = {ref: row for ref, *row in self.database.query(query, *batch)}
            with ExitStack() as stack:
                packs: dict[str, BinaryIO] = {}
                for ref in batch:
                    pack, start, length, data = rows.get(ref, [None] * 4)
                    if isinstance(pack, str) and pack not in packs:
                        with suppress(FileNotFoundError):
                            path = self.pack_directory / pack
                            packs[pack] = stack.enter_context(path.open("rb", buffering=0))
                    if pack in packs:
                        packs[pack].seek(start)
                        data = packs[pack].read(length)
                    elif pack and self._was_repacked(ref, pack):
                        data = next(self.iter_raw_chunks([ref]))
                    if not isinstance(data, bytes):
                        raise _create_damaged_error(ref)
                    yield data

    def _was_repacked(self, ref: Ref, pack: str) -> bool:
        """Return whether garbage collection moved `ref` out of `pack` since it was looked up."""
        return not self.database.query("SELECT 1 FROM pieces WHERE ref = ? AND pack = ?", ref, pack)

    def find_missing(self, refs: Iterable[Ref]) -> set[Ref]:
        """Return the refs that have no row in the index."""
        self.flush_queue()
        return self._query_missing(refs)

    def _query_missing(self, refs: Iterable[Ref]) -> set[Ref]:
        query = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT ref FROM pieces)"
        return {ref for (ref,) in self.database.query(query, json.dumps(list(refs)))}

    def locate_chunk(self, ref: Ref) -> tuple[Path, int, int] | None:
        """Return the pack, offset and length of `ref`, if it is uncompressed and in a pack."""
        query = "SELECT pack, start, length FROM pieces WHERE ref = ? AND pack IS NOT NULL"
        rows = self.database.query(query, ref) if ref[0] in _KERNEL_HASHES else ()
        return (self.pack_directory / rows[0][0], rows[0][1], rows[0][2]) if rows else None

    def adopt_pack(self, pack: Path, chunks: Iterable[tuple[Ref, int, int]]) -> None:
        """Move an uncompressed `pack` into the store, and index `chunks` (ref, offset, length)."""
        # Syncing a large pack is slow, so it happens before the store is locked.
        sync_large_file(pack)
        with self.transaction():
            target = self._packs.allocate_path()
            pack.replace(target)
            self.added_bytes += target.stat().st_size
            for ref, start, length in chunks:
                statement = "INSERT OR IGNORE INTO pieces VALUES (?, ?, ?, ?, NULL)"
                self.database.execute(statement, ref, target.name, start, length)

    def get_total_size(self) -> int:
        """Return the bytes that the index and the packs occupy."""
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        total: int = self.database.query(query)[0][0]
        for pack in self.pack_directory.iterdir():
            with suppress(FileNotFoundError):
                total += pack.stat().st_size
        return total

    def get_stored_size(self, refs: Iterable[Ref], *, with_rows: bool = True) -> int:
        """Return the bytes that the chunks of `refs` occupy, and an estimate for their rows."""
        overhead = _ROW_OVERHEAD_BYTES * with_rows
        query = "SELECT total(length + ?) FROM json_each(?) JOIN pieces ON ref = value"
        return int(self.database.query(query, overhead, json.dumps(list(refs)))[0][0])

    def may_have_legacy_cuts(self) -> bool:
        """Return whether some notebooks may be stored with the boundaries of release 0.1.0."""
        return not self.database.query("SELECT 1 FROM cuts WHERE version = ?", _CUT_VERSION)

    def record_legacy_cuts(self) -> None:
        """Make `may_have_legacy_cuts` true."""
        self.database.execute("DELETE FROM cuts")

    def record_sweep(self) -> None:
        """Invalidate the ref caches of every process, after chunks were deleted."""
        self.database.execute("INSERT INTO sweeps VALUES (NULL)")
        self._detect_sweeps()

    def close(self) -> None:
        """Close the database."""
        self.database.close()

    def _read_last_sweep(self) -> object:
        return self.database.query("SELECT max(number) FROM sweeps")[0][0]

    def _detect_sweeps(self) -> None:
        if (last_sweep := self._read_last_sweep()) != self._last_sweep:
            self._last_sweep = last_sweep
            self._invalidate_caches()

    def _invalidate_caches(self) -> None:
        self.epoch += 1
        self._present_refs.clear()

    def _sync_packs(self) -> None:
        self._packs.sync_packs()
        self._transaction_bytes = 0

    def _discard_packs(self) -> None:
        self._invalidate_caches()
        self._transaction_bytes = 0
        self._packs.discard_packs()


def _create_damaged_error(ref: Ref) -> DamagedError:
    return DamagedError(StorageCode.CHUNK_DAMAGED(ref=ref[:12]))
