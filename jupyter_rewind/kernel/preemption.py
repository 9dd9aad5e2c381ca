"""Abandons a capture as soon as the kernel has a message to handle."""

from __future__ import annotations

import asyncio
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Callable

PREEMPTED_RESULT = {"missing": "a cell ran before they were read"}

_POLL_INTERVAL_SECONDS = 0.002
_BATCH_SIZE = 5000
# On ipykernel 7 another thread forwards each message, and takes the GIL many times to do so.
_SWITCH_INTERVAL_SECONDS = 0.0002

_local = threading.local()


class _Preempted(BaseException):
    """Not an `Exception`, which a scan would report as the failure of one variable."""


def check_preemption() -> None:
    """Abort the preemptible capture that this thread runs, if any, when a message waits."""
    if monitor := getattr(_local, "monitor", None):
        monitor.check_queue()


def is_preemptible() -> bool:
    """Return whether this thread runs a preemptible capture."""
    return getattr(_local, "monitor", None) is not None


@contextmanager
def shorten_switch_interval() -> Iterator[None]:
    """Let other threads take the GIL without waiting 5 ms each time."""
    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(switch_interval)


def iter_batches(items: list[Any]) -> Iterator[list[Any]]:
    """Yield slices of `items`, and check for preemption before each."""
    for start in range(0, len(items), _BATCH_SIZE):
        check_preemption()
        yield items[start : start + _BATCH_SIZE]


def call_preemptibly(shell: Any, capture: Callable[[], Any]) -> Any:
    """Return the result of `capture`, or `PREEMPTED_RESULT`. For the kernel's main thread."""
    try:
        with _monitor_queue(shell):
            check_preemption()
            return capture()
    except _Preempted:
        return PREEMPTED_RESULT


class _QueueMonitor:
    def __init__(self, kernel: Any) -> None:
        from ipykernel import eventloops

        # ipykernel 6 lacks this function, and has only the one stream.
        get_stream = getattr(eventloops, "get_shell_stream", lambda kernel: kernel.shell_stream)
        self._stream = get_stream(kernel)
        self._next_poll_time = 0.0
        # A message that the event loop has read waits in a queue (ipykernel 6) or in a task (7).
        queue = getattr(kernel, "msg_queue", None)
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        self._has_message = bool(queue is not None and queue.qsize()) or any(
            getattr(task.get_coro(), "__name__", "") == "shell_main" for task in tasks
        )

    def on_subshell_execution(self) -> None:
        self._has_message = True

    def check_queue(self) -> None:
        if not self._has_message and (now := time.monotonic()) >= self._next_poll_time:
            self._next_poll_time = now + _POLL_INTERVAL_SECONDS
            # This only schedules the message's handler, as ipykernel's GUI event loops do.
            self._has_message |= bool(self._stream.flush(limit=1))
        if self._has_message:
            raise _Preempted


@contextmanager
def _monitor_queue(shell: Any) -> Iterator[None]:
    monitor = _QueueMonitor(shell.kernel)
    shell.events.register("pre_execute", monitor.on_subshell_execution)
    _local.monitor = monitor
    try:
        with shorten_switch_interval():
            yield
    finally:
        _local.monitor = None
        shell.events.unregister("pre_execute", monitor.on_subshell_execution)
