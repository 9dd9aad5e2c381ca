"""Inspecting a store's files directly, without the package's code."""

import sqlite3
from contextlib import closing
from pathlib import Path

import zstandard

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def store_contains(directory, text):
    """Return whether any store under `directory` contains `text`, plain or compressed."""
    indexes = list(Path(directory).rglob("index.sqlite"))
    assert indexes
    for index in indexes:
        blobs = [path.read_bytes() for path in index.parent.rglob("*") if path.is_file()]
        with closing(sqlite3.connect(index)) as database:
            blobs += [
                row[0] for row in database.execute("SELECT data FROM pieces WHERE pack IS NULL")
            ]
        if any(
            text.encode() in data for blob in blobs for data in (blob, *_iter_zstd_frames(blob))
        ):
            return True
    return False


def _iter_zstd_frames(blob):
    start = blob.find(_ZSTD_MAGIC)
    while start >= 0:
        try:
            yield (
                zstandard.ZstdDecompressor()
                .decompressobj()
                .decompress(blob[start : start + (2 << 20)])
            )
        except zstandard.ZstdError:
            yield b""
        start = blob.find(_ZSTD_MAGIC, start + 1)
