"""Tracking of the processes that one turn starts, so that stopping it kills only those."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

import psutil

_KILL_TIMEOUT_SECONDS = 5
_tracked_processes: ContextVar[list[psutil.Process] | None] = ContextVar(
    "rewind_processes", default=None
)
_patched_loops: WeakSet[asyncio.AbstractEventLoop] = WeakSet()


class ProcessTracker:
    """The subprocesses of one turn."""

    def __init__(self) -> None:
        self._processes: list[psutil.Process] = []

    @contextmanager
    def track_subprocesses(self) -> Iterator[None]:
        """Record the asyncio subprocesses of the current task, and of the tasks that it creates."""
        _patch_subprocess_exec(asyncio.get_running_loop())
        token = _tracked_processes.set(self._processes)
        try:
            yield
        finally:
            _tracked_processes.reset(token)

    async def kill_all(self) -> bool:
        """Kill the processes and their descendants, and return whether all have exited."""
        targets = []
        for process in self._processes:
            with suppress(psutil.Error):
                targets += [process, *process.children(recursive=True)]
        for process in targets:
            with suppress(psutil.Error):
                process.kill()
        deadline = time.monotonic() + _KILL_TIMEOUT_SECONDS
        while any(map(_is_running, targets)):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.01)
        return True


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _patch_subprocess_exec(loop: Any) -> None:
    # Only the event loop learns the id of a process that another package's tool starts.
    if loop in _patched_loops:
        return
    _patched_loops.add(loop)
    start = loop.subprocess_exec

    async def start_and_track(*args: Any, **kwargs: Any) -> Any:
        transport, protocol = await start(*args, **kwargs)
        if (processes := _tracked_processes.get()) is not None:
            with suppress(psutil.Error):
                processes.append(psutil.Process(transport.get_pid()))
        return transport, protocol

    loop.subprocess_exec = start_and_track
