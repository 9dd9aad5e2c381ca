"""The zip file of a bundle: its manifest, and chunks that are checked against their hashes."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from jupyter_rewind.diagnostics.bundles import DefectCode, ExportCode, ImportCode
from jupyter_rewind.diagnostics.formatting import get_first_line
from jupyter_rewind.engine.bundles.manifest import FORMAT_VERSION, Manifest
from jupyter_rewind.errors import RewindError
from jupyter_rewind.storage.record_codec import encode_record

MAX_MEMBER_BYTES = 64 * 10**6
"""The limit on the manifest, on the zip directory, and on one conversation or namespace."""
MAX_CONTENT_BYTES = 16 * 10**9
"""The limit on the sum of all contents, in which a shared chunk counts each time."""
MAX_CHUNK_COUNT = 500_000
_MAX_CACHED_BYTES = 64 * 10**6
_MANIFEST_NAME = "manifest.json"
# `zipfile` bounds the output of one read only for these.
_COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_MEMBER_LIMIT_TEXT = f"{MAX_MEMBER_BYTES // 10**6} MB of records"
_CONTENT_LIMIT_TEXT = f"{MAX_CONTENT_BYTES // 10**9} GB of file versions and variables"


class InvalidBundleError(RewindError):
    """A bundle is malformed or unsafe. The diagnostic is a clause that gives the reason."""


class ArchiveWriter:
    """Writes each distinct chunk once. The file is complete after `write_manifest` and `close`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._zip = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        self._indices: dict[str, int] = {}
        self._chunk_sizes: list[int] = []
        self._content_bytes = 0
        self.contents: list[list[int]] = []

    @property
    def hashes(self) -> list[str]:
        """The SHA-256 of each chunk."""
        return list(self._indices)

    def add_chunk(self, data: bytes) -> int:
        """Write `data` unless an equal chunk was written, and return its index."""
        digest = hashlib.sha256(data).hexdigest()
        if digest not in self._indices:
            if len(self._indices) == MAX_CHUNK_COUNT:
                raise RewindError(ExportCode.OVER_EXPORT_LIMIT(limit=f"{MAX_CHUNK_COUNT:,} chunks"))
            self._write_member(_get_chunk_name(len(self._indices)), data)
            self._indices[digest] = len(self._indices)
            self._chunk_sizes.append(len(data))
        return self._indices[digest]

    def add_content(self, chunks: list[int]) -> int:
        """Return the index of a new content that consists of `chunks`."""
        self.count_bytes(chunks)
        self.contents.append(chunks)
        return len(self.contents) - 1

    def count_bytes(self, chunks: list[int]) -> None:
        """Count one use of `chunks` against `MAX_CONTENT_BYTES`."""
        self._content_bytes += sum(self._chunk_sizes[index] for index in chunks)
        if self._content_bytes > MAX_CONTENT_BYTES:
            raise RewindError(ExportCode.OVER_EXPORT_LIMIT(limit=_CONTENT_LIMIT_TEXT))

    def write_manifest(self, manifest: Manifest) -> None:
        """Write `manifest`."""
        self._write_member(_MANIFEST_NAME, encode_record(manifest))

    def close(self) -> None:
        """Write the zip directory."""
        self._zip.close()

    def _write_member(self, name: str, data: bytes) -> None:
        if len(data) > MAX_MEMBER_BYTES:
            raise RewindError(ExportCode.OVER_EXPORT_LIMIT(limit=_MEMBER_LIMIT_TEXT))
        self._zip.writestr(name, data)


class _LimitedFile(io.FileIO):
    """Refuses a long read, which is how `zipfile` loads a directory of any size."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_MEMBER_BYTES:
            raise RewindError(ImportCode.OVER_IMPORT_LIMIT(limit=_MEMBER_LIMIT_TEXT))
        return super().read(size)


@contextmanager
def open_archive(path: Path) -> Iterator[ArchiveReader]:
    """Open the bundle `path`, and check its manifest against its members and the limits."""
    with _LimitedFile(path) as file:
        with _convert_zip_errors():
            archive = zipfile.ZipFile(file)
        with archive:
            yield ArchiveReader(archive)


class ArchiveReader:
    """Reads an untrusted bundle. Each method can raise `InvalidBundleError`."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive
        with _convert_zip_errors():
            self.manifest = manifest = _parse_manifest(self._read_member(_MANIFEST_NAME))
        if len(manifest.chunks) > MAX_CHUNK_COUNT:
            raise RewindError(ImportCode.OVER_IMPORT_LIMIT(limit=f"{MAX_CHUNK_COUNT:,} chunks"))
        names = list(map(_get_chunk_name, range(len(manifest.chunks))))
        missing_names = {_MANIFEST_NAME, *names}
        for name in archive.namelist():
            if name not in missing_names:
                raise InvalidBundleError(DefectCode.UNEXPECTED_MEMBER(name=quote_text(name)))
            missing_names.remove(name)
        indices = (
            i for chunks in (*manifest.contents, manifest.variable_chunks.values()) for i in chunks
        )
        if missing_names or max(indices, default=-1) >= len(names):
            raise InvalidBundleError(DefectCode.BROKEN_REFERENCE(kind="chunk"))
        sizes = [archive.getinfo(name).file_size for name in names]
        self._content_sizes = [sum(sizes[i] for i in chunks) for chunks in manifest.contents]
        self._read_bytes = 0
        self._unread_chunks = set(range(len(names)))
        self._cached_chunks: dict[int, bytes] = {}
        """Versions of a file or a conversation share most of their chunks."""
        self._cached_bytes = 0
        if max(sum(self._content_sizes), sum(sizes)) > MAX_CONTENT_BYTES:
            raise RewindError(ImportCode.OVER_IMPORT_LIMIT(limit=_CONTENT_LIMIT_TEXT))

    def read_chunk(self, index: int) -> bytes:
        """Return the chunk `index`."""
        if (data := self._cached_chunks.get(index)) is None:
            data = self._load_chunk(index)
        # One content can be read several times: as a file, a notebook and a tab.
        self._read_bytes += len(data)
        if self._read_bytes > 4 * MAX_CONTENT_BYTES:
            raise RewindError(ImportCode.OVER_IMPORT_LIMIT(limit=_CONTENT_LIMIT_TEXT))
        return data

    def verify_unread_chunks(self) -> None:
        """Check the chunks that no call has read, so that damage anywhere is refused."""
        for index in sorted(self._unread_chunks):
            self.read_chunk(index)

    def get_content_size(self, index: int | None) -> int:
        """Return the length of the content `index`."""
        if index is None or index >= len(self._content_sizes):
            raise InvalidBundleError(DefectCode.BROKEN_REFERENCE(kind="content"))
        return self._content_sizes[index]

    def iter_content(self, index: int | None) -> Iterator[bytes]:
        """Yield the content `index` chunk by chunk."""
        self.get_content_size(index)
        return map(self.read_chunk, self.manifest.contents[index or 0])

    def read_content(self, index: int | None, max_bytes: int = MAX_MEMBER_BYTES) -> bytes:
        """Return the whole content `index`, which may be at most `max_bytes` long."""
        if self.get_content_size(index) > max_bytes:
            raise RewindError(
                ImportCode.OVER_IMPORT_LIMIT(limit=f"{max_bytes:,} bytes for a record")
            )
        return b"".join(self.iter_content(index))

    def _load_chunk(self, index: int) -> bytes:
        with _convert_zip_errors():
            data = self._read_member(_get_chunk_name(index))
        if hashlib.sha256(data).hexdigest() != self.manifest.chunks[index]:
            raise InvalidBundleError(DefectCode.HASH_MISMATCH(index=index))
        self._unread_chunks.discard(index)
        if self._cached_bytes > _MAX_CACHED_BYTES:
            self._cached_chunks, self._cached_bytes = {}, 0
        self._cached_chunks[index] = data
        self._cached_bytes += len(data)
        return data

    def _read_member(self, name: str) -> bytes:
        info = self._zip.getinfo(name)
        if info.compress_type not in _COMPRESSION_METHODS:
            raise InvalidBundleError(DefectCode.UNEXPECTED_MEMBER(name=quote_text(name)))
        if info.file_size > MAX_MEMBER_BYTES:
            raise RewindError(ImportCode.OVER_IMPORT_LIMIT(limit=_MEMBER_LIMIT_TEXT))
        with self._zip.open(info) as member:
            # Without a length, `read` decompresses all data whatever `file_size` says.
            data = member.read(info.file_size + 1)
        if len(data) != info.file_size:
            raise zipfile.BadZipFile(f"{name} has the wrong length")
        return data


def quote_text(text: str) -> str:
    """Return the start of untrusted `text` as a literal, for a message."""
    return repr(text[:100])


def _get_chunk_name(index: int) -> str:
    return f"chunks/{index}"


def _parse_manifest(data: bytes) -> Manifest:
    try:
        fields = json.loads(data)
        version = fields.get("format") if isinstance(fields, dict) else None
        if type(version) is int and version > FORMAT_VERSION:
            raise RewindError(ImportCode.BUNDLE_TOO_NEW(version=version))
        return msgspec.convert(fields, Manifest)
    except (ValueError, RecursionError) as error:
        reason = DefectCode.MANIFEST_MALFORMED(error=get_first_line(str(error)))
        raise InvalidBundleError(reason) from None


@contextmanager
def _convert_zip_errors() -> Iterator[None]:
    try:
        yield
    # `zipfile` raises `RuntimeError` for an encrypted member, and `OSError` for a negative offset.
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        OSError,
        OverflowError,
        RuntimeError,
        ValueError,
    ) as error:
        reason = DefectCode.ARCHIVE_DAMAGED(error=get_first_line(str(error)))
        raise InvalidBundleError(reason) from None
