"""Recording the files that change between the user's cells."""

import time

from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.processes import is_turn_alive
from jupyter_rewind.storage.tree import EntryKind

# Snapshots of a file that keeps changing get rarer the longer no cell has run.
_IDLE_BACKOFF_FRACTION = 0.05
_MAX_IDLE_BACKOFF_SECONDS = 120
# Without a file watcher, each check is a full scan.
_MAX_SCAN_DUTY_CYCLE = 0.005
_MIN_SCAN_INTERVAL_SECONDS = 1.0


class IdleSnapshotter:
    """Records the files that change between cells, so that `undo-run` does not take that back."""

    def __init__(self, engine: Engine, quiet_seconds: float) -> None:
        """A snapshot waits until no file has changed for `quiet_seconds`."""
        self._engine, self._quiet_seconds = engine, quiet_seconds
        self._seen_count: int | None = -1
        self._has_changes = True
        self._change_time = self._next_time = 0.0
        self._last_cell_time = time.monotonic()

    def reset_backoff(self) -> None:
        """Note that a cell has run."""
        self._last_cell_time, self._next_time = time.monotonic(), 0

    def is_due(self) -> bool:
        """Return whether `record_changes` should be called. It reads no file."""
        count, now = self._engine.get_scan_status().change_count, time.monotonic()
        if count != self._seen_count:
            self._seen_count, self._change_time, self._has_changes = count, now, True
        is_quiet = now >= self._change_time + self._quiet_seconds
        return (self._has_changes or count is None) and is_quiet and now >= self._next_time

    def record_changes(self, *, force: bool = False) -> None:
        """Take a snapshot if a file differs from the last one, or with `force`."""
        start_time, self._has_changes = time.monotonic(), False
        with self._engine.lock() as locked:
            tree_ref, last = locked.recorder.scan_files(), locked.records.snapshots.get_last()
            if self._seen_count is None:
                interval = (time.monotonic() - start_time) / _MAX_SCAN_DUTY_CYCLE
                self._next_time = start_time + max(interval, _MIN_SCAN_INTERVAL_SECONDS)
            if last and not force:
                changes = locked.objects.trees.diff(last.files, tree_ref)
                open_paths = locked.recorder.get_status().open_paths
                is_changed = any(
                    path not in open_paths
                    and not (old and new and old.kind == new.kind == EntryKind.DIRECTORY)
                    for path, old, new in changes
                )
                # A turn takes its own snapshots, each with the tool call that explains it.
                if not is_changed or any(
                    map(is_turn_alive, locked.records.running_turns.get_all().values())
                ):
                    return
            with locked.recorder.capture(preemptible=True):
                pass
        self._engine.collect_if_due()
        backoff = (start_time - self._last_cell_time) * _IDLE_BACKOFF_FRACTION
        self._next_time = max(self._next_time, start_time + min(backoff, _MAX_IDLE_BACKOFF_SECONDS))
