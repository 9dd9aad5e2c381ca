"""Blocking calls from worker threads into the server's event loop."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any

from jupyter_rewind.compat.jupyter_server import register_exit_callback
from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.errors import RewindError


class ServerStoppedError(RewindError):
    """The event loop no longer serves calls from worker threads."""

    def __init__(self) -> None:
        super().__init__(ServerCode.SHUTTING_DOWN())


class LoopBridge:
    """Tracks the threads that wait on the loop, so that `close` can release them.

    The interpreter joins worker threads at exit, after the loop has stopped. A thread that still
    waits on the loop at that point would block the exit forever.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiters: set[threading.Event] = set()
        self._is_closed = False
        # After SIGINT, which JupyterHub sends, the loop stops and no extension is notified.
        register_exit_callback(self.close)

    def run_coroutine[T](
        self, coroutine: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop
    ) -> T:
        """Return the result of `coroutine`. Raise `ServerStoppedError` once `close` is called."""
        if self._is_closed:
            coroutine.close()
            raise ServerStoppedError
        future = asyncio.run_coroutine_threadsafe(coroutine, loop)
        try:
            return self.wait_for_result(future)
        finally:
            future.cancel()

    def wait_for_result[T](self, future: Future[T]) -> T:
        """Like `future.result()`, for a future that only the loop can resolve."""
        waiter = threading.Event()
        future.add_done_callback(lambda _: waiter.set())
        with self._lock:
            self._waiters.add(waiter)
        if not self._is_closed:
            waiter.wait()
        with self._lock:
            self._waiters.discard(waiter)
        if not future.done():
            raise ServerStoppedError
        return future.result()

    def close(self) -> None:
        """Fail the pending calls and reject later ones."""
        with self._lock:
            self._is_closed = True
            for waiter in self._waiters:
                waiter.set()
