"""The engine's worker threads, through which every server component calls it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

from jupyter_rewind.api.requests import Request
from jupyter_rewind.diagnostics.core import Code, Diagnostic
from jupyter_rewind.server.loop_bridge import LoopBridge
lazy from jupyter_rewind.engine.dispatcher import Engine
lazy from jupyter_rewind.storage.chunk_store import ChunkStore

# A restore occupies one worker while it waits for turns, which need other workers in order to end.
_WORKER_COUNT = 64


class EngineHost:
    """Opens the engine on first use, and passes calls between it and the event loop."""

    store: ChunkStore
    """Set by `open_engine`, before the first request, which can already capture variables."""

    def __init__(
        self,
        root: Path,
        log: logging.Logger,
        open_engine: Callable[[], Engine],
        show_failure: Callable[[Diagnostic], None],
    ) -> None:
        self.root, self.log = root, log
        self.bridge = LoopBridge()
        self._open_engine, self._show_failure = open_engine, show_failure
        self._executor = ThreadPoolExecutor(_WORKER_COUNT, "rewind")
        self._engine_future: Future[Engine] | None = None

    async def run_in_worker[T](self, function: Callable[[Engine], T]) -> T:
        """Call `function` with the engine in a worker thread."""
        self._loop = asyncio.get_running_loop()
        future = self._engine_future
        # A failure to open, such as a full disk, can be transient.
        if not future or (future.done() and future.exception()):
            future = self._engine_future = self._executor.submit(self._open_engine)
        return await self._loop.run_in_executor(self._executor, lambda: function(future.result()))

    async def run_request[Response](self, request: Request[Response]) -> Response:
        """Run `request` in a worker thread."""
        return await self.run_in_worker(lambda engine: engine.run(request))

    def run_on_loop[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """From a worker thread, run `coroutine` on the loop, or raise `ServerStoppedError`."""
        return self.bridge.run_coroutine(coroutine, self._loop)

    def report_failure(self, failure: Diagnostic) -> None:
        """From any thread, show `failure` and record it for `status`."""
        self._show_failure(failure)
        if engine := self._get_open_engine():
            with suppress(RuntimeError):  # The executor rejects work after `shut_down`.
                self._executor.submit(engine.annotations.record_failure, failure)

    @contextmanager
    def report_errors(self, code: Code, **arguments: object) -> Iterator[None]:
        """Suppress an exception in the block, and report it as the `error` argument of `code`."""
        try:
            yield
        except Exception as error:
            self.log.exception("Rewind caught an exception (%s).", code.id)
            self.report_failure(code(error=error, **arguments))

    @asynccontextmanager
    async def shut_down(self, grace_seconds: float) -> AsyncIterator[None]:
        """Close the engine after the block. Workers lose the event loop after `grace_seconds`."""
        timer = asyncio.get_running_loop().call_later(grace_seconds, self.bridge.close)
        try:
            yield
            if self._get_open_engine():
                await self.run_in_worker(lambda engine: engine.close())
        finally:
            timer.cancel()
            self.bridge.close()
            self._executor.shutdown(wait=False, cancel_futures=True)

    def _get_open_engine(self) -> Engine | None:
        future = self._engine_future
        return future.result() if future and future.done() and not future.exception() else None
