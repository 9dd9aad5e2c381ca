"""The mapping from agent sessions to threads.

Each entry is a small file beside the stores, because a history can move to the store of an
enclosing directory or of a fork, where its sessions must still resolve.
"""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from jupyter_rewind.storage.durable_io import replace_file
from jupyter_rewind.storage.record_codec import decode_record, encode_record

_SECONDS_PER_DAY = 86400


@dataclass(frozen=True)
class SessionEntry:
    """The thread and state of one session. The field names are stored keys."""

    thread: str
    turn: str | None = None
    """The key of the session's last turn."""
    made_for: str | None = None
    """The conversation's ref, for a session that Rewind created and that has had no turn."""
    blank: bool = False
    """Whether the session lacks that conversation, which the first prompt must then carry."""
    deferred_message_count: int = 0
    """How many leading messages of the conversation the next tool call's hook must carry."""


class SessionRegistry:
    """The entries of one agent's sessions."""

    def __init__(self, stores_directory: Path, agent: str) -> None:
        self._directory = stores_directory / "sessions" / agent

    def get(self, session_key: str) -> SessionEntry | None:
        """Return the session's entry, or None if it is missing or damaged."""
        with suppress(OSError, ValueError):
            return decode_record(self._get_entry_path(session_key).read_bytes(), SessionEntry)
        return None

    def put(self, session_key: str, entry: SessionEntry) -> None:
        """Write the session's entry atomically."""
        for directory in (self._directory.parent, self._directory):
            directory.mkdir(0o700, exist_ok=True)
        replace_file(self._get_entry_path(session_key), encode_record(entry), durable=False)

    def remove_expired(self, max_days: float) -> None:
        """Remove the entries that were last written more than `max_days` ago."""
        for path in self._directory.glob("*"):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - max_days * _SECONDS_PER_DAY:
                    path.unlink()

    def _get_entry_path(self, session_key: str) -> Path:
        return self._directory / xxh3_128_hexdigest(session_key.encode(errors="replace"))
