"""The types that the SQLite and DuckDB adapters share, and the names of database units."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Callable, NamedTuple, Protocol

from .budget import Budget
from .chunks import CHUNK_BYTES, ChunkSource
from .credentials import CredentialDetector
from .errors import CoverageError, CpuLimitExceeded

Json = dict[str, Any]

TEMP_SCHEMA = "temp"

_generations = itertools.count(1)


class OpenTransactionError(CoverageError):
    """A database cannot be written, since a connection to it has an open transaction."""

    def __init__(self) -> None:
        super().__init__("it has an open transaction; commit or roll it back, and restore again")


class UnknownContentError(CoverageError):
    """Temporary tables cannot be read, and none is known to exist."""


class DatabaseBudget(Budget):
    """A `Budget` that also counts unchanged content, and the CPU time of DuckDB's threads."""

    def __init__(
        self,
        limits: Json,
        stored_refs: set[str],
        credentials: CredentialDetector,
        cpu_seconds: float | None = None,
    ) -> None:
        super().__init__(limits, stored_refs, credentials, cpu_seconds)
        self._process_deadline = time.process_time() + (cpu_seconds or float("inf"))

    def check_limits(self, size: int = 0) -> None:
        """Also raise `CpuLimitExceeded` once all threads together have used `cpu_seconds`."""
        super().check_limits(size)
        if time.process_time() > self._process_deadline:
            raise CpuLimitExceeded

    def reuse_chunks(self, refs: Iterable[str], size: int) -> bool:
        """Count `size` bytes and return True, unless one of `refs` has to be read again."""
        if not all(ref in self._stored_refs or ref in self.new_chunks for ref in refs):
            return False
        if self.used_bytes + size > self.max_bytes:
            self.check_limits(size)
        self.used_bytes += size
        return True


class Catalog(NamedTuple):
    """One database of a connection."""

    alias: str
    """Its name in SQL."""
    path: str | None
    """None if it is in memory."""
    is_primary: bool


@dataclass
class Image:
    """The stored content of an in-memory database."""

    digest: str
    summary: str
    manifest: Json
    """What `Adapter.write_image` needs. Empty for a database with no objects."""
    refs: dict[str, None] = field(default_factory=dict)
    size: int = 0


@dataclass
class ConnectionState:
    """What persists between the captures of one connection. It does not keep that open."""

    get_referent: Callable[[], object]
    """A weak reference, which is dead once the connection's id may have been reused."""
    name: str = ""
    images: dict[str, tuple[object, Image]] = field(default_factory=dict)
    """By alias, the version that was last read, and its image."""
    slow_failures: dict[str, tuple[object, str]] = field(default_factory=dict)
    """By alias, the signature and reason of a read that was slow to exceed a limit."""


class Adapter(Protocol):
    """Reads and writes the databases of one connection, for the duration of one request."""

    @property
    def state(self) -> ConnectionState:
        """What persists between the captures of the connection."""

    def begin_capture(self) -> None:
        """Find out what has changed, before any query of the capture."""

    def list_catalogs(self) -> list[Catalog]:
        """Return the databases that this connection is responsible for."""

    def get_transaction_id(self) -> str | None:
        """Return None if no transaction is open, or else a text that each write changes."""

    def get_version(self, alias: str) -> object:
        """Return a value that stays equal only while the database `alias` is unchanged."""

    def estimate_size(self, alias: str) -> int:
        """Return a lower estimate of the bytes that `read_image` stores."""

    def read_image(self, alias: str, budget: DatabaseBudget) -> Image:
        """Add the content of the in-memory database `alias` to `budget`."""

    def write_image(self, alias: str | None, manifest: Json | None, source: ChunkSource) -> None:
        """Replace the content of `alias`, or for None of the primary database, atomically.

        A `manifest` of None detaches an attached database, and empties any other.
        """

    def write_file(self, catalog: Catalog, copy_path: str) -> None:
        """Replace the content of `catalog` with that of the file `copy_path`, which may be new."""


def create_version() -> int:
    """Return a version that differs from all earlier ones."""
    return next(_generations)


def quote_identifier(*names: str) -> str:
    """Return `names` as one qualified SQL identifier."""
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def format_count(count: int, noun: str) -> str:
    """Return text such as `1,200 rows`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def store_blocks(blocks: Iterable[bytes], budget: Budget, refs: dict[str, None]) -> list[str]:
    """Add `blocks` of at most `CHUNK_BYTES` to `budget` and `refs`, and return their refs."""
    parts = []
    for block in check_blocks(blocks, budget):
        parts += budget.add_data(memoryview(block), refs, "narrow")
    return [part.partition(":")[0] for part in parts]


def check_blocks(blocks: Iterable[bytes], budget: Budget) -> Iterator[bytes]:
    """Yield `blocks`, and raise `CredentialError` if a credential spans two of them."""
    tail = b""
    for block in blocks:
        budget.check_credentials(tail + block[:1024], "narrow")
        yield block
        tail = block[-1024:]


def iter_file_blocks(path: str) -> Iterable[bytes]:
    """Yield the content of the file `path` in blocks of `CHUNK_BYTES`."""
    with open(path, "rb") as file:
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def write_chunks(directory: str, name: str, refs: Iterable[str], source: ChunkSource) -> str:
    """Write the chunks `refs` to a new file `name` in `directory`, and return its path."""
    path = os.path.join(directory, name)
    with open(path, "xb") as file:
        file.writelines(map(source.read_chunk, refs))
    return path
