"""The store's size against its quota."""

import time
from contextlib import suppress

from jupyter_rewind.engine.settings import RewindSettings
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.platform.mounts import get_free_bytes
from jupyter_rewind.storage.chunk_store import ChunkStore
from jupyter_rewind.storage.table import Table

_MEASUREMENT_TTL_SECONDS = 10
_NON_NOTEBOOK_SHARE = 0.9


class QuotaTracker:
    """Measures the store periodically, and counts the bytes added in between."""

    def __init__(self, store: ChunkStore, settings: RewindSettings) -> None:
        self._store, self._settings = store, settings
        self.measure_usage()

    @property
    def used_bytes(self) -> int:
        """The size of the store."""
        if time.monotonic() - self._measurement_time > _MEASUREMENT_TTL_SECONDS:
            self.measure_usage()
        return self._measured_bytes + self._store.added_bytes - self._added_at_measurement

    def measure_usage(self) -> None:
        """Read the store's size and the disk's free space, and compute the limits from them."""
        self._measured_bytes = self._store.get_total_size()
        self._added_at_measurement = self._store.added_bytes
        self._measurement_time = time.monotonic()
        available = get_free_bytes(self._store.directory) + self._measured_bytes
        settings = self._settings
        self.quota_bytes = min(settings.quota_bytes, int(available * settings.quota_share))
        self.ceiling_bytes = min(self.quota_bytes, available - settings.min_free_bytes)
        """The size at which the store reaches `quota_bytes`, or the disk `min_free_bytes`."""

    def share_limits(self, server_limits: dict[str, int | float] | None) -> None:
        """Store the limits that only a server was given or, with None, apply the stored ones.

        Otherwise a hook that runs without the server would collect what the user chose to keep.
        """
        table = Table(self._store.database, "limits", str, dict[str, int | float])
        stored_limits = {}
        with suppress(DamagedError):
            stored_limits = table.get("server") or {}
        if server_limits is None:
            for name, value in stored_limits.items():
                setattr(self._settings, name, value)
            self.measure_usage()
        elif server_limits != stored_limits:
            table.put("server", server_limits)

    def get_remaining_bytes(self, for_notebook: bool = False) -> int:
        """Return the bytes that the store may add. Only notebooks may use the last tenth."""
        used_bytes = self.used_bytes
        limit = self.quota_bytes if for_notebook else int(self.ceiling_bytes * _NON_NOTEBOOK_SHARE)
        return limit - used_bytes
