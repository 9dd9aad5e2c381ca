"""Observing and interrupting the cells that turns run. For the event loop only."""

import asyncio
import itertools

from jupyter_rewind.diagnostics.server import KernelStateCode
from jupyter_rewind.errors import BusyError
from jupyter_rewind.kernel_client.executions import Execution
from jupyter_rewind.server.kernels.connection import MAX_INTERRUPT_COUNT
from jupyter_rewind.server.kernels.instance import KernelInstance
from jupyter_rewind.server.kernels.registry import KernelRegistry


class CellMonitor:
    """The cells of all kernels. An agent's cell is one that no tab reported as the user's."""

    def __init__(self, registry: KernelRegistry) -> None:
        self._registry = registry

    async def wait_for_agent_cells(self, since: float, *, interrupt: bool = False) -> None:
        """Wait for the agent cells that start at or after the time `since`, queued ones included.

        With `interrupt`, interrupt them, and raise `BusyError` if one keeps running.
        """
        kernels = self._registry.refresh_kernels().values()
        await asyncio.gather(*(_wait_for_kernel(kernel, since, interrupt) for kernel in kernels))

    async def drain_new_cells(self) -> list[tuple[str, Execution, str]]:
        """Return the notebook, execution and code of each cell started since the last call."""
        if not any(kernel.executions.new_cells for kernel in self._registry.kernels.values()):
            return []
        kernels = (await self._registry.get_kernels_by_path()).items()
        cells = [(path, *cell) for path, kernel in kernels for cell in kernel.executions.new_cells]
        for kernel in self._registry.kernels.values():
            kernel.executions.new_cells.clear()
        return sorted(cells, key=lambda cell: cell[1].start_time)

    def get_running_cell_ids(self) -> set[str]:
        """Return the message id of each running cell."""
        return {
            execution.id
            for kernel in self._registry.kernels.values()
            for execution in kernel.executions.active.values()
            if execution.is_cell
        }


async def _wait_for_kernel(kernel: KernelInstance, since: float, interrupt: bool) -> None:
    connection, executions = kernel.connection, kernel.executions

    def has_agent_cell() -> bool:
        return any(
            execution.start_time >= since and not kernel.is_user_execution(execution)
            for execution in executions.get_running()
        )

    # Queued cells are invisible, so repeat until a ping finds the queue empty.
    for attempt in itertools.count():
        previous_count = executions.count
        await connection.wait_for_empty_queue()
        if not has_agent_cell():
            if executions.count == previous_count or executions.get_running():
                return
        elif interrupt:
            if attempt >= MAX_INTERRUPT_COUNT:
                raise BusyError(KernelStateCode.AGENT_CELL_NOT_INTERRUPTED())
            await connection.send_interrupt()
        # A tab may still report the cell as the user's, which is no kernel event: hence a timeout.
        await connection.wait_until(lambda: not has_agent_cell(), 1)
