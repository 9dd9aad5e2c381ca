"""Times cells so that a file's ctime tells whether it was written before, in or after one."""

from __future__ import annotations

import sys
import time

BACK_TO_BACK_SECONDS = 0.04
"""A cell that starts this soon after another, as in a Run All, is not aligned with file times."""

# Linux stamps files with this clock, which lags `time.time()` by up to a tick of 1 to 10 ms.
_CLOCK_REALTIME_COARSE = 5
_POLL_INTERVAL_SECONDS = 0.0003
_MAX_WAIT_SECONDS = 0.012


class CellClock:
    """Returns times that no earlier write's ctime exceeds, and no later write's precedes."""

    def __init__(self) -> None:
        self._last_end_time = 0.0
        self._is_aligned = False

    def mark_start(self) -> float:
        """Return the start time of a cell, before its code runs."""
        self._is_aligned = time.time() - self._last_end_time > BACK_TO_BACK_SECONDS
        return self._read_time()

    def mark_end(self) -> float:
        """Return the end time of a cell, before its reply is sent."""
        self._last_end_time = self._read_time()
        return self._last_end_time

    def _read_time(self) -> float:
        now, deadline = time.time(), time.monotonic() + _MAX_WAIT_SECONDS
        if sys.platform == "linux" and self._is_aligned:
            while time.clock_gettime(_CLOCK_REALTIME_COARSE) < now and time.monotonic() < deadline:
                time.sleep(_POLL_INTERVAL_SECONDS)
        return now
