"""Derived records that any thread may write in one transaction, without the workspace lock."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.record_store import RecordStore
from jupyter_rewind.storage.chunk_store import ChunkStore, Ref
from jupyter_rewind.storage.table import Table

MAX_FAILURE_COUNT = 10


class Annotations:
    """The failure log and the change summaries of checkpoints."""

    def __init__(self, store: ChunkStore, records: RecordStore) -> None:
        self.on_failure: Callable[[Diagnostic], None] = lambda _: None
        self._transaction: Callable[[], AbstractContextManager[None]] = store.transaction
        self._records = records
        self._failures = Table(store.database, "failures", int, str)
        self._unsaved_failures: list[str] = []

    def report_failure(self, failure: Diagnostic) -> None:
        """Pass `failure` to `on_failure`, and log it."""
        self.on_failure(failure)
        self.record_failure(failure)

    def record_failure(self, failure: Diagnostic) -> None:
        """Log `failure` in the store or, if that cannot be written, in memory."""
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {failure}"
        try:
            with self._transaction():
                key = (self._failures.get_last_key() or 0) + 1
                self._failures.put(key, line)
                self._failures.delete(key - MAX_FAILURE_COUNT)
        except RewindError, OSError:
            self._unsaved_failures = [*self._unsaved_failures, line][-MAX_FAILURE_COUNT:]

    def list_failures(self) -> list[str]:
        """Return the logged failures, oldest first."""
        return [*self._failures.get_all().values(), *self._unsaved_failures]

    def set_change_summary(
        self, seq: int, summary: str, paths: Sequence[str], search_text: Ref | None
    ) -> None:
        """Record what the turn or step of checkpoint `seq` changed."""
        self._records.update_checkpoint(seq, changed=summary, paths=tuple(paths), words=search_text)
