"""Tables of records, each stored as JSON with a checksum."""

import json
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from jupyter_rewind.diagnostics.storage import StorageCode
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.storage.database import Database
from jupyter_rewind.storage.record_codec import decode_record, encode_record

_FIRST_BATCH_SIZE, _MAX_BATCH_SIZE = 8, 1024


class TableReader[K: (int, str), T]:
    """Read access to an ordered table. A record that fails its checksum raises `DamagedError`."""

    def __init__(
        self, database: Database, name: str, key_type: type[K], record_type: type[T]
    ) -> None:
        self.name = name
        self._database = database
        self._has_text_keys = key_type is str
        self._record_type = record_type
        key_column = "key TEXT" if self._has_text_keys else "key INTEGER"
        database.create_table(name, f"{key_column} PRIMARY KEY, body, sum")

    def get(self, key: K) -> T | None:
        """Return the record of `key`, or None."""
        return self._select_one("WHERE key = ?", self._encode_key(key))

    def get_many(self, keys: Iterable[K]) -> dict[K, T]:
        """Return those of `keys` that exist, each with its record."""
        encoded = json.dumps(list(map(self._encode_key, keys)))
        return dict(self._select("WHERE key IN (SELECT value FROM json_each(?))", encoded))

    def get_all(self) -> dict[K, T]:
        """Return every record by key, in key order."""
        return dict(self._select("ORDER BY key"))

    def get_range(self, first: K, last: K) -> list[T]:
        """Return the records with keys from `first` to `last`, inclusive."""
        keys = map(self._encode_key, (first, last))
        return [row[1] for row in self._select("WHERE key BETWEEN ? AND ? ORDER BY key", *keys)]

    def iter_descending(self, *, containing: str = "") -> Iterator[T]:
        """Yield the records from the highest key down, reading no more than the caller needs.

        `containing` skips, without decoding them, the records in which no string equals it.
        """
        pattern = encode_record(containing) if containing else b""
        return self._iter_batches("<", "DESC", None, pattern)

    def iter_after(self, key: K) -> Iterator[T]:
        """Yield the records above `key` in key order, reading no more than the caller needs."""
        return self._iter_batches(">", "ASC", key, b"")

    def get_first(self) -> T | None:
        """Return the record with the lowest key, or None."""
        return self._select_one("ORDER BY key")

    def get_last(self) -> T | None:
        """Return the record with the highest key, or None."""
        return self._select_one("ORDER BY key DESC")

    def get_previous(self, key: K) -> T | None:
        """Return the record with the highest key below `key`, or None."""
        return self._select_one("WHERE key < ? ORDER BY key DESC", self._encode_key(key))

    def get_last_key(self) -> int | None:
        """Return the highest key of a table with integer keys, or None."""
        key: int | None = self._database.query(f"SELECT max(key) FROM {self.name}")[0][0]
        return key

    def count_records(self) -> int:
        """Return the number of records."""
        return int(self._database.query(f"SELECT count(*) FROM {self.name}")[0][0])

    def find_damaged_keys(self) -> list[str]:
        """Return the stored keys of the records that fail their checksum."""
        rows = self._database.query(f"SELECT key, body, sum FROM {self.name}")
        return [str(key) for key, body, crc in rows if _compute_checksum(key, body) != crc]

    def _encode_key(self, key: K) -> Any:
        return json.dumps(key) if self._has_text_keys else key

    def _select_one(self, clause: str, *values: Any) -> T | None:
        rows = self._select(f"{clause} LIMIT 1", *values)
        return rows[0][1] if rows else None

    def _iter_batches(
        self, comparison: str, order: str, key: K | None, pattern: bytes
    ) -> Iterator[T]:
        size = _FIRST_BATCH_SIZE
        while True:
            conditions: dict[str, object] = {"instr(body, ?)": pattern} if pattern else {}
            if key is not None:
                conditions[f"key {comparison} ?"] = self._encode_key(key)
            clause = f"WHERE {' AND '.join(conditions) or 1} ORDER BY key {order} LIMIT ?"
            rows = self._select(clause, *conditions.values(), size)
            yield from (record for _, record in rows)
            if len(rows) < size:
                return
            key, size = rows[-1][0], min(2 * size, _MAX_BATCH_SIZE)

    def _select(self, clause: str, *values: Any) -> list[tuple[K, T]]:
        rows = []
        query = f"SELECT key, body, sum FROM {self.name} {clause}"
        for key, body, crc in self._database.query(query, *values):
            if _compute_checksum(key, body) != crc:
                raise DamagedError(StorageCode.RECORD_DAMAGED(key=key, table=self.name))
            record = decode_record(body, self._record_type)
            rows.append((json.loads(key) if self._has_text_keys else key, record))
        return rows


class Table[K: (int, str), T](TableReader[K, T]):
    """A `TableReader` that can also write."""

    @staticmethod
    def open_untyped(database: Database, name: str) -> Table[Any, Any]:
        """Return the existing table `name`, with its records as plain JSON."""
        query = "SELECT type FROM pragma_table_info(?) WHERE name = 'key'"
        key_type: type[Any] = str if database.query(query, name)[0][0] == "TEXT" else int
        return Table(database, name, key_type, object)

    def put(self, key: K, record: T) -> None:
        """Insert or replace the record of `key`."""
        stored_key, body = self._encode_key(key), encode_record(record)
        row = stored_key, body, _compute_checksum(stored_key, body)
        self._database.execute(f"REPLACE INTO {self.name} VALUES (?, ?, ?)", *row)

    def delete(self, key: K) -> None:
        """Delete the record of `key`, if any."""
        self._database.execute(f"DELETE FROM {self.name} WHERE key = ?", self._encode_key(key))

    def delete_damaged(self) -> None:
        """Delete the records that fail their checksum, for a table that can be rebuilt."""
        rows = self._database.query(f"SELECT rowid, key, body, sum FROM {self.name}")
        for row_id, key, body, crc in rows:
            if _compute_checksum(key, body) != crc:
                self._database.execute(f"DELETE FROM {self.name} WHERE rowid = ?", row_id)


def list_table_names(database: Database) -> list[str]:
    """Return the name of every `Table` that `database` has."""
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%body, sum)'"
    return [name for (name,) in database.query(query)]


def _compute_checksum(key: object, body: object) -> int:
    return zlib.crc32(body, zlib.crc32(repr(key).encode())) if isinstance(body, bytes) else -1
