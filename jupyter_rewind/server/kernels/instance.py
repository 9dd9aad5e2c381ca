"""Capturing and restoring the variables of one kernel process."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.server import KernelStateCode
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.kernel_client.attribution import CaptureLog, CaptureSpan, VariableAttributor
from jupyter_rewind.kernel_client.captures import CaptureFuture, CaptureMode, create_capture_request
from jupyter_rewind.kernel_client.executions import STALL_MARGIN_SECONDS, Execution
from jupyter_rewind.kernel_client.transfer import (
    CaptureLimits,
    KernelError,
    KernelRequest,
    VariableTransfer,
)
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.connection import KernelConnection, PendingRequest
from jupyter_rewind.server.loop_bridge import ServerStoppedError


class KernelInstance:
    """One kernel process. Methods that block are for worker threads, the rest for the loop."""

    def __init__(
        self,
        host: EngineHost,
        connection: KernelConnection,
        limits: CaptureLimits,
        is_user_request: Callable[[str], bool],
    ) -> None:
        self.connection, self.executions = connection, connection.executions
        self._host, self._limits, self._is_user_request = host, limits, is_user_request
        self._loop = asyncio.get_running_loop()
        self._attributor = VariableAttributor()
        self._latest_capture: tuple[PendingRequest, Future[Namespace]] | None = None
        self._capture_log = CaptureLog(self.executions, self.is_user_execution)
        # A capture omits the chunks that the previous one sent, so they are stored in order.
        self._executor = ThreadPoolExecutor(1, "rewind-variables")

    @cached_property
    def transfer(self) -> VariableTransfer:
        """The transfer between this kernel and the store."""
        shared_disk = not self.connection.is_remote
        return VariableTransfer(self._host.store, self._limits, shared_disk=shared_disk)

    def is_busy(self) -> bool:
        """Return whether the kernel runs a cell, or has stalled on a request."""
        timeout = self._limits.max_seconds + STALL_MARGIN_SECONDS
        return self.connection.get_stall_seconds() > timeout or self.executions.is_busy()

    async def stop(self) -> None:
        """Disconnect, and wait for the worker, which needs the event loop in order to finish."""
        self.connection.close(KernelStateCode.SERVER_STOPPED())
        await asyncio.wrap_future(self._executor.submit(lambda: None))

    def is_user_execution(self, execution: Execution) -> bool:
        """Return whether the user started `execution`."""
        return execution.is_widget or self._is_user_request(execution.id)

    def get_uncaptured_cell_times(self) -> list[float]:
        """Return the start times of agents' cells that have finished since the last capture."""
        return self._capture_log.get_uncaptured_cell_times()

    def get_reusable_capture(self, mode: CaptureMode) -> Future[Namespace] | None:
        """Return a capture that no execution has followed, for reuse by one in `mode`.

        A full one is reused while in progress: a new one would have to wait, and on ipykernel 6
        the agent's first cell could overtake it. The one that ended a restore serves its snapshot.
        """
        if not self._latest_capture:
            return None
        pending, future = self._latest_capture
        is_current = pending.started_after == pending.queued_after == self.executions.count
        is_running = pending.id in self.connection.pending_requests
        args = pending.request.args
        if args["after_restore"]:
            is_stored = future.done() and not future.result().missing
            is_reusable = is_stored and mode is CaptureMode.AFTER_RESTORE
        else:
            is_reusable = is_running and not (args["cheap"] or args["preemptible"])
        return future if is_current and is_reusable and not pending.served_by else None

    def prepare_capture(self, path: str, mode: CaptureMode) -> tuple[PendingRequest, CaptureFuture]:
        """Return a capture request for the caller to submit, and the future of its namespace."""
        pending = PendingRequest(create_capture_request(self.transfer, mode))
        future = CaptureFuture()

        def resolve_future() -> None:
            try:
                future.set_result(self._store_capture(path, pending, future))
            except KernelError as error:
                future.set_result(Namespace(missing=str(error)))
            except Exception as error:
                self._host.report_failure(EngineCode.VARIABLES_NOT_RECORDED(path=path, error=error))
                future.set_result(Namespace(missing=str(KernelStateCode.STORE_FAILED(error=error))))

        pending.future.add_done_callback(lambda _: self._executor.submit(resolve_future))
        self._latest_capture = pending, future
        return pending, future

    def restore_variables(
        self, target: Namespace, names: Sequence[str]
    ) -> Mapping[str, Diagnostic]:
        """Set `names` as in `target`. Return the reason for each one that was not restored."""
        captures = []

        def send_request(request: KernelRequest) -> Any:
            pending = self._submit_request(PendingRequest(request))
            if request.op == "apply":
                # Capturing now keeps the changes from being attributed to the requesting cell.
                capture, future = self.prepare_capture("", CaptureMode.AFTER_RESTORE)
                self._submit_request(capture)
                captures.append(future)
            return self._wait_for_result(pending.future)

        failures = self.transfer.restore_variables(send_request, target, names)
        for future in captures:
            self._wait_for_result(future)
        return failures

    def send_request(self, request: KernelRequest) -> Any:
        """Block until the kernel has served `request`. Return its result or raise `KernelError`."""
        return self._wait_for_result(self._submit_request(PendingRequest(request)).future)

    def _submit_request(self, pending: PendingRequest) -> PendingRequest:
        self._loop.call_soon_threadsafe(self.connection.submit_request, pending)
        return pending

    def _wait_for_result[T](self, future: Future[T]) -> T:
        try:
            return self._host.bridge.wait_for_result(future)
        except ServerStoppedError:
            raise KernelError(KernelStateCode.SERVER_STOPPED()) from None

    def _store_capture(self, path: str, first: PendingRequest, future: CaptureFuture) -> Namespace:
        last = first

        def resend(request: KernelRequest) -> Any:
            nonlocal last
            request.args["preemptible"] = first.request.args["preemptible"]
            last = self._submit_request(PendingRequest(request))
            return self._wait_for_result(last.future)

        namespace = self.transfer.store_capture(first.request, first.future.result, resend)
        if namespace.missing:
            return namespace

        async def take_span() -> CaptureSpan:
            return self._capture_log.take_span(
                first.queued_after, last.started_after or 0, last.served_by, first.creation_time
            )

        span = self._host.run_on_loop(take_span())
        future.cells = span.cells
        return self._attributor.attribute_capture(namespace, path, span)
