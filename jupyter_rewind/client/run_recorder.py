"""The process that records the cell runs of one kernel that no server manages.

The kernel starts it, and writes a line to its standard input as each cell starts and ends. Scans
and store writes happen here, so that they never compete with a cell for the kernel's GIL.
"""

import os
import queue
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from jupyter_rewind.agents.terminal.failures import record_hook_failure
from jupyter_rewind.api.runs import RecordRunsRequest
from jupyter_rewind.client.connection import Connection
from jupyter_rewind.diagnostics.runs import RunCode
from jupyter_rewind.engine.idle_snapshots import IdleSnapshotter
from jupyter_rewind.engine.runs.recording import CAPTURE_DELAYS_SECONDS
from jupyter_rewind.engine.settings import RewindSettings
from jupyter_rewind.engine.store_locator import CURRENT_MARKER, get_store_directory
from jupyter_rewind.errors import RewindError
from jupyter_rewind.kernel_client.discovery import find_registration
from jupyter_rewind.kernel_client.recorder_process import CELL_ENDED, KERNEL_PID_VARIABLE
from jupyter_rewind.platform.processes import is_process_running

_POLL_INTERVAL_SECONDS = 0.1


class RunRecorder:
    """Follows the kernel `pid` from workspace to workspace, and to a server that starts later."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._path = Path()
        self._connection: Connection | None = None
        self._snapshotter: IdleSnapshotter | None = None
        self._last_failure = ""

    def handle_events(self, events: queue.SimpleQueue[bytes]) -> None:
        """Record runs until `events` yields an empty line, or the kernel has exited."""
        delays: list[float] = []
        is_cell_running = False
        self._call_safely(self._open_connection)
        # A forked child of the kernel keeps the pipe open.
        while is_process_running(self._pid):
            try:
                event = events.get(timeout=delays[0] if delays else _POLL_INTERVAL_SECONDS)
            except queue.Empty:
                if delays:
                    delays = [] if self._call_safely(self._record_runs) else delays[1:]
                elif not is_cell_running and self._snapshotter and self._snapshotter.is_due():
                    self._call_safely(self._record_changes)
                continue
            if not event:
                break
            is_cell_running = event != CELL_ENDED
            delays = [] if is_cell_running else list(CAPTURE_DELAYS_SECONDS)

    def close(self) -> None:
        """Close the store."""
        connection, self._connection, self._snapshotter = self._connection, None, None
        if connection:
            connection.close()

    def _open_connection(self) -> Connection | None:
        """Return the connection to the kernel's workspace, or None if it records nothing."""
        if not (registration := find_registration(self._pid)):
            return None
        if (path := Path(registration.path)) != self._path:
            self.close()
        self._path = path
        if not (self._connection or is_recordable(path.parent)):
            return None
        connection = self._connection = self._connection or Connection(path.parent)
        root = connection.root
        connection.refresh_backend()
        if connection.server:
            self._snapshotter = None  # The server has its own.
        elif not self._snapshotter or connection.root != root:
            self._snapshotter = IdleSnapshotter(connection.get_local_engine(), quiet_seconds=0)
            self._snapshotter.record_changes(force=True)
        return connection

    def _record_changes(self) -> None:
        if self._open_connection() and self._snapshotter:
            self._snapshotter.record_changes()

    def _record_runs(self) -> bool:
        if not (connection := self._open_connection()):
            return True
        if self._snapshotter:
            self._snapshotter.reset_backoff()
        return connection.run(RecordRunsRequest(connection.to_workspace_path(self._path) or ""))

    def _call_safely(self, function: Callable[[], object]) -> object:
        """Return the result of `function`. Log a failure for `status`, unless it repeats."""
        try:
            return function()
        except Exception as error:
            failure = RunCode.RECORDING_FAILED(path=self._path, error=error)
            if str(failure) != self._last_failure:
                self._last_failure = str(failure)
                with suppress(OSError):
                    record_hook_failure(str(self._path.parent), failure)
            with suppress(RewindError, OSError):
                self.close()
            return None


def is_recordable(directory: Path) -> bool:
    """Return False for a home, temporary or higher directory, unless it already has history.

    Running a cell there must not copy all of it into the store.
    """
    shared_directories = (Path.home(), Path(tempfile.gettempdir()))
    if not any(shared.resolve().is_relative_to(directory) for shared in shared_directories):
        return True
    store_directory = get_store_directory(RewindSettings.load().stores_directory, directory)
    return (store_directory / CURRENT_MARKER).exists()


def main() -> None:
    """Record the runs of the kernel that started this process, unless `record_runs` is off."""
    if not RewindSettings.load().record_runs:
        return
    events: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def read_events() -> None:
        # Unbuffered, since a daemon thread that holds the lock of `sys.stdin` aborts the exit.
        with open(sys.stdin.fileno(), "rb", buffering=0) as stream:
            for line in stream:
                events.put(line)
        events.put(b"")

    threading.Thread(target=read_events, daemon=True).start()
    with closing(RunRecorder(int(os.environ[KERNEL_PID_VARIABLE]))) as recorder:
        recorder.handle_events(events)


if __name__ == "__main__":
    main()
