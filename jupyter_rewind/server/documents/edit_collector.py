"""Accumulating the tabs' reports between two captures."""

import time
from collections import deque
from collections.abc import Hashable, Iterable

from jupyter_rewind.history.edit_log import EditEvent, EditLog


class EditCollector:
    """Builds the `EditLog` of the next snapshot."""

    def __init__(self) -> None:
        self.user_request_ids: deque[str] = deque(maxlen=10_000)
        """The message ids of the user's most recent execute requests."""
        self._events: list[EditEvent] = []
        self._last_index_by_unit: dict[tuple[str, str, str], int] = {}
        self._run_intervals: list[tuple[float, float]] = []
        self._run_start_times: dict[Hashable, float] = {}
        self._file_times: dict[str, float] = {}

    def add_edit(self, event: EditEvent) -> None:
        """Append `event`, or replace its unit's last event if that has the same author."""
        unit = (event.path, event.cell, event.part)
        index = self._last_index_by_unit.get(unit)
        if index is not None and self._events[index].by_user == event.by_user:
            self._events[index] = event
        else:
            self._last_index_by_unit[unit] = len(self._events)
            self._events.append(event)

    def set_running(self, tab: Hashable, is_running: bool) -> None:
        """Record whether any cell that the user started in `tab` is unfinished."""
        if is_running:
            self._run_start_times.setdefault(tab, time.time())
        elif tab in self._run_start_times:
            self._run_intervals.append((self._run_start_times.pop(tab), time.time()))

    def add_files(self, paths: Iterable[str]) -> None:
        """Record that the user has just changed `paths`."""
        self._file_times.update(dict.fromkeys(paths, time.time()))

    def drain_edit_log(self) -> EditLog:
        """Return and reset the log. An unfinished run continues in the next log."""
        now = time.time()
        self._run_intervals += [(start, now) for start in self._run_start_times.values()]
        edit_log = EditLog(tuple(self._events), tuple(self._run_intervals), self._file_times)
        self._events, self._last_index_by_unit = [], {}
        self._run_intervals, self._file_times = [], {}
        self._run_start_times = dict.fromkeys(self._run_start_times, now)
        return edit_log
