"""Linux's inotify, read directly, since the libraries that wrap it drop events silently."""

import ctypes
import errno
import os
import select
import struct
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_rewind.platform import IS_LINUX
from jupyter_rewind.platform.mounts import MountMonitor
from jupyter_rewind.storage.tree import join_path

_MODIFY, _ATTRIB, _CLOSE_WRITE, _CLOSE_NOWRITE, _OPEN = 0x2, 0x4, 0x8, 0x10, 0x20
_ENTRY_CHANGED = 0x40 | 0x80 | 0x100 | 0x200  # moved from, moved to, created, deleted
_LOST = 0x2000 | 0x4000  # unmounted, queue overflow
_IGNORED = 0x8000  # the watched directory was removed
_ONLYDIR, _DONT_FOLLOW, _ISDIR = 0x1000000, 0x2000000, 0x40000000
_WRITTEN = _MODIFY | _CLOSE_WRITE | _ENTRY_CHANGED
_MASK = _WRITTEN | _ATTRIB | _OPEN | _CLOSE_NOWRITE | _ONLYDIR | _DONT_FOLLOW
_HEADER = struct.Struct("iIII")
_TICK_SECONDS = 0.05
_WRITE_SAMPLE_COUNT = 3


@dataclass
class FileEvents:
    """The events since the previous `take_events`."""

    changed: dict[str, bool] = field(default_factory=dict)
    """For each changed path, whether it was written and so must bypass the stat cache."""
    open_counts: dict[str, int] = field(default_factory=dict)
    """Opens minus closes by path, since a write through a memory map raises no event."""
    lost: bool = False
    """Whether events were dropped, so that a full scan is needed."""


class Watcher:
    """Collects inotify events in a thread. The constructor raises `OSError` without inotify."""

    def __init__(self, root: Path) -> None:
        if not IS_LINUX:
            raise OSError(errno.ENOSYS, "inotify is for Linux")
        self._mounts = MountMonitor(root)
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor < 0:
            self._mounts.close()
        self._check_errno(self._descriptor)
        self._directories: dict[int, str] = {}
        self._watches: dict[str, int] = {}
        self._events = FileEvents()
        self.change_count = self.notebook_write_count = 0
        self._write_times: dict[str, deque[float]] = {}
        self._lock = threading.Lock()
        self._stop_reader, self._stop_writer = os.pipe()
        self._thread = threading.Thread(
            target=self._poll_events, name="rewind-watcher", daemon=True
        )
        self._thread.start()

    def add_watch(self, directory: str, location: str) -> bool:
        """Watch the workspace path `directory` at `location`. Return whether the watch is new."""
        with self._lock:
            watch = self._libc.inotify_add_watch(self._descriptor, os.fsencode(location), _MASK)
            is_new = self._directories.get(self._check_errno(watch)) != directory
            self._directories[watch], self._watches[directory] = directory, watch
            return is_new

    def remove_watch(self, directory: str) -> None:
        """Stop watching `directory`."""
        with self._lock:
            watch = self._watches.pop(directory, -1)
            # A moved directory keeps its watch, which may already be mapped to the new path.
            if self._directories.get(watch) == directory:
                del self._directories[watch]
                self._libc.inotify_rm_watch(self._descriptor, watch)

    def take_events(self) -> FileEvents:
        """Return and clear all events up to this call. A network mount always counts as written."""
        self.drain_queue()
        with self._lock:
            events, self._events = self._events, FileEvents()
            events.lost |= self._mounts.poll_changes()
            events.changed |= dict.fromkeys(self._mounts.network_paths, True)
        return events

    def take_periodic_writes(self, paths: set[str] | None) -> set[str]:
        """Return the files that are being written periodically, limited to `paths` if given."""
        now = time.monotonic()
        with self._lock:
            self._write_times = {
                path: times
                for path, times in self._write_times.items()
                if (paths is None or path in paths)
                and len(times) == _WRITE_SAMPLE_COUNT
                and now - times[-1] < max(times[-1] - times[0], 0.5)
            }
            return set(self._write_times)

    def discard_write_times(self, max_age_seconds: float) -> None:
        """Leave the writes that are older than `max_age_seconds` out of `take_periodic_writes`."""
        first_time = time.monotonic() - max_age_seconds
        with self._lock:
            for times in self._write_times.values():
                while times and times[0] < first_time:
                    times.popleft()

    def drain_queue(self) -> None:
        """Read all pending events from the kernel's queue."""
        with self._lock, suppress(BlockingIOError):
            now = time.monotonic()
            while True:
                data, offset = os.read(self._descriptor, 1 << 16), 0
                while offset < len(data):
                    watch, mask, _, length = _HEADER.unpack_from(data, offset)
                    offset += _HEADER.size + length
                    # Most events are those of a scan, which closes each file that it opens.
                    if mask == _OPEN and data.startswith(
                        _HEADER.pack(watch, _CLOSE_NOWRITE, 0, length)
                        + data[offset - length : offset],
                        offset,
                    ):
                        offset += _HEADER.size + length
                    elif mask & _LOST or (mask & _IGNORED and self._directories.get(watch) == ""):
                        self._events.lost = True
                    elif length and (directory := self._directories.get(watch)) is not None:
                        name = data[offset - length : offset].rstrip(b"\0")
                        self._record_event(join_path(directory, os.fsdecode(name)), mask, now)

    def close(self) -> None:
        """Stop the thread and close the descriptors."""
        os.write(self._stop_writer, b".")
        self._thread.join()
        self._mounts.close()
        for descriptor in (self._descriptor, self._stop_reader, self._stop_writer):
            os.close(descriptor)

    def _record_event(self, path: str, mask: int, now: float) -> None:
        events = self._events
        if mask & (_WRITTEN | _ATTRIB):
            events.changed[path] = events.changed.get(path, False) or bool(mask & _WRITTEN)
            self.change_count += 1
        if mask & _WRITTEN and path.endswith(".ipynb"):
            self.notebook_write_count += 1
        if mask & _MODIFY:
            times = self._write_times.setdefault(path, deque(maxlen=_WRITE_SAMPLE_COUNT))
            if not times or now - times[-1] >= _TICK_SECONDS:
                times.append(now)
        elif mask & (_OPEN | _CLOSE_WRITE | _CLOSE_NOWRITE) and not mask & _ISDIR:
            count = events.open_counts.pop(path, 0) + (1 if mask & _OPEN else -1)
            if count > 0:
                events.open_counts[path] = count

    def _poll_events(self) -> None:
        """Drain the queue so that it does not overflow, using at most 5% of a core."""
        input_poller, stop_poller = select.poll(), select.poll()
        input_poller.register(self._descriptor, select.POLLIN)
        for poller in (input_poller, stop_poller):
            poller.register(self._stop_reader, select.POLLIN)
        delay_seconds = _TICK_SECONDS
        while input_poller.poll() and not stop_poller.poll(1000 * delay_seconds):
            start = time.thread_time()
            self.drain_queue()
            delay_seconds = max(_TICK_SECONDS, 20 * (time.thread_time() - start))

    @staticmethod
    def _check_errno(result: int) -> int:
        if result < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return result
