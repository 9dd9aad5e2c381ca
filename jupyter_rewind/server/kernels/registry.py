"""Keeping one connection to each of the server's kernels. For the event loop only."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from jupyter_server.serverapp import ServerApp

from jupyter_rewind.diagnostics.server import KernelStateCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.kernel import protocol
from jupyter_rewind.kernel_client.executions import Execution
from jupyter_rewind.kernel_client.transfer import CaptureLimits
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.channels import Json
from jupyter_rewind.server.kernels.connection import KernelConnection
from jupyter_rewind.server.kernels.instance import KernelInstance
lazy from jupyter_rewind.commands.refusals import format_magic_error
lazy from jupyter_rewind.commands.runner import run_line

_KERNEL_EVENT_SCHEMA = "https://events.jupyter.org/jupyter_server/kernel_actions/v1"

type PromptReportHandler = Callable[[KernelInstance, str | None, Json], Awaitable[Json]]
"""Answers what `%%ai` reports from the kernel of a notebook."""


class KernelRegistry:
    """Follows kernels as they start, restart and shut down."""

    def __init__(
        self,
        host: EngineHost,
        serverapp: ServerApp,
        limits: CaptureLimits,
        is_user_request: Callable[[str], bool],
    ) -> None:
        self.kernels: dict[str, KernelInstance] = {}
        """By kernel id, as of the last `refresh_kernels`."""
        self._host, self._serverapp = host, serverapp
        self._limits, self._is_user_request = limits, is_user_request
        self._manager = manager = serverapp.kernel_manager
        self._is_stopped = False
        self.on_cell_end: Callable[[KernelInstance, Execution], None] = lambda _kernel, _cell: None
        self.on_prompt_report: PromptReportHandler | None = None
        # A capture must not keep an idle kernel from being culled.
        message_types = [protocol.REQUEST, protocol.INLINE_REQUEST, protocol.ANSWER]
        manager.untracked_message_types = [*manager.untracked_message_types, *message_types]
        assert serverapp.event_logger
        serverapp.event_logger.add_listener(schema_id=_KERNEL_EVENT_SCHEMA, listener=self._on_event)

    async def stop(self) -> None:
        """Close every connection, and open no more."""
        self._is_stopped = True
        await asyncio.gather(*(kernel.stop() for kernel in self.kernels.values()))

    def refresh_kernels(self) -> dict[str, KernelInstance]:
        """Connect to new kernels, drop those that are gone, and return all by kernel id."""
        kernel_ids = self._manager.list_kernel_ids()
        for kernel_id in self.kernels.keys() - kernel_ids:
            self.kernels.pop(kernel_id).connection.close(KernelStateCode.SHUT_DOWN())
        for kernel_id in () if self._is_stopped else kernel_ids:
            kernel = self.kernels.get(kernel_id)
            # A dead local kernel returns only through a restart, which `_on_event` handles.
            if not kernel or (kernel.connection.is_closed and kernel.connection.is_remote):
                manager = self._manager.get_kernel(kernel_id)
                connection = KernelConnection(manager, partial(self._run_magic, kernel_id))
                kernel = self.kernels[kernel_id] = KernelInstance(
                    self._host, connection, self._limits, self._is_user_request
                )
                kernel.executions.on_end = partial(self._on_execution_end, kernel)
        return dict(self.kernels)

    async def get_kernels_by_path(self) -> dict[str, KernelInstance]:
        """Return the notebooks' kernels. A shared kernel is listed under its first notebook."""
        sessions = await self._serverapp.session_manager.list_sessions()
        unassigned = self.refresh_kernels()
        return {
            session["path"].strip("/"): unassigned.pop(session["kernel"]["id"])
            for session in sessions
            if session["type"] == "notebook" and session["kernel"]["id"] in unassigned
        }

    def _on_execution_end(self, kernel: KernelInstance, execution: Execution) -> None:
        if execution.is_cell:
            self.on_cell_end(kernel, execution)

    async def _on_event(self, logger: object, schema_id: str, data: Json) -> None:
        kernel_id, action = data.get("kernel_id", ""), data["action"]
        if data.get("status") != "success" or action == "interrupt":
            return
        if action == "shutdown":
            if kernel := self.kernels.get(kernel_id):
                kernel.connection.close(KernelStateCode.SHUT_DOWN())
            return
        if action == "restart" and (kernel := self.kernels.pop(kernel_id, None)):
            kernel.connection.close(KernelStateCode.RESTARTED())
        # The event is emitted shortly before the manager lists the kernel.
        for _ in range(100):
            if kernel_id in self.refresh_kernels():
                return
            await asyncio.sleep(0.02)

    async def _run_magic(self, kernel_id: str, notice: Json) -> Json:
        """Answer `%%ai`, or run a `%rewind` line for a kernel that lacks this package."""
        kernels = await self.get_kernels_by_path()
        path = next((key for key in kernels if kernels[key] is self.kernels.get(kernel_id)), None)
        if notice["event"] != "line":
            kernel, handler = self.kernels.get(kernel_id), self.on_prompt_report
            return await handler(kernel, path, notice) if kernel and handler else {}
        try:
            reply = await self._host.run_in_worker(
                partial(run_line, line=notice["line"], notebook=path, cell=notice["cell"])
            )
        except RewindError as error:
            return {"error": format_magic_error(error)}
        except Exception as error:
            self._host.log.exception("%rewind failed")
            return {"error": str(KernelStateCode.MAGIC_FAILED(error=error))}
        return {"text": reply.text, "html": reply.html, "changed": reply.changed}
