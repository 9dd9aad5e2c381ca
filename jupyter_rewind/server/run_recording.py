"""Scheduling a capture after the user's cells. For the event loop only."""

import asyncio

from jupyter_rewind.api.runs import RecordRunsRequest
from jupyter_rewind.diagnostics.runs import RunCode
from jupyter_rewind.kernel_client.executions import Execution
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.instance import KernelInstance
from jupyter_rewind.server.kernels.registry import KernelRegistry
lazy from jupyter_rewind.engine.runs.recording import CAPTURE_DELAYS_SECONDS


class RunScheduler:
    """Keeps at most one pending capture for each kernel, which its next cell replaces."""

    def __init__(self, host: EngineHost, registry: KernelRegistry) -> None:
        self._host, self._registry = host, registry
        self._pending: dict[KernelInstance, tuple[asyncio.Task[None], list[Execution]]] = {}
        registry.on_cell_end = self._schedule_capture

    async def stop(self) -> None:
        """Cancel the pending captures, and schedule no more."""
        self._registry.on_cell_end = lambda _kernel, _cell: None
        for task, _ in self._pending.values():
            task.cancel()

    def _schedule_capture(self, kernel: KernelInstance, cell: Execution) -> None:
        task, cells = self._pending.get(kernel, (None, []))
        if task:
            task.cancel()
        cells = [*filter(kernel.is_user_execution, cells), cell][-2:]
        self._pending[kernel] = asyncio.create_task(self._record_runs(kernel, cells)), cells

    async def _record_runs(self, kernel: KernelInstance, cells: list[Execution]) -> None:
        # The lazy import resolves off the event loop.
        with self._host.report_errors(RunCode.RECORDING_FAILED, path="a notebook"):
            delays = await self._host.run_in_worker(
                lambda engine: CAPTURE_DELAYS_SECONDS if engine.settings.record_runs else ()
            )
            for attempt, delay in enumerate(delays):
                await asyncio.sleep(delay)
                if not any(map(kernel.is_user_execution, cells)):
                    if attempt:
                        break
                    continue  # The tab's report of a short cell can arrive after its end.
                kernels = await self._registry.get_kernels_by_path()
                path = next((path for path, other in kernels.items() if other is kernel), None)
                if not path or kernel.connection.unavailable_reason:
                    break
                if await self._host.run_request(RecordRunsRequest(path)):
                    break
        del self._pending[kernel]
