"""Keeping a turn open until the cells that it started finish, without blocking its agent."""

import asyncio
from dataclasses import replace

from jupyter_rewind.api.requests import EndTurnRequest
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.cell_monitor import CellMonitor

_POLL_INTERVAL_SECONDS, _MAX_POLL_COUNT = 0.05, 20
_background_tasks: set[asyncio.Task[None]] = set()


async def defer_turn_end(
    host: EngineHost, cells: CellMonitor, request: EndTurnRequest
) -> EndTurnRequest:
    """Return the request to run now. If the turn's cells are running, schedule its real end."""
    turn = await host.run_in_worker(lambda engine: engine.records.running_turns.get(request.thread))
    if not turn:
        return request
    checkpoint = await host.run_in_worker(lambda engine: engine.records.get_checkpoint(turn.seq))
    cells_finished = asyncio.create_task(cells.wait_for_agent_cells(checkpoint.time))
    # An idle kernel that is slow to reply must not leave the turn open during the next request.
    for _ in range(_MAX_POLL_COUNT):
        await asyncio.wait([cells_finished], timeout=_POLL_INTERVAL_SECONDS)
        if cells_finished.done():
            return request
        if cells.get_running_cell_ids():
            break

    async def end_turn() -> None:
        await cells_finished
        await host.run_request(replace(request, seq=turn.seq, replies=()))

    provisional_request = replace(request, settled=False)
    await host.run_request(provisional_request)
    task = asyncio.create_task(end_turn())
    _background_tasks.add(task)
    task.add_done_callback(_background_tasks.discard)
    return provisional_request
