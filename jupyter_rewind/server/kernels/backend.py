"""The server's `KernelBackend`."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from jupyter_core.utils import ensure_async
from jupyter_server.serverapp import ServerApp

from jupyter_rewind.diagnostics.activity import ActivityCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.server import KernelStateCode
from jupyter_rewind.errors import BusyError
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.kernel_client.captures import CaptureMode
from jupyter_rewind.kernel_client.transfer import (
    KernelError,
    KernelQuery,
    KernelUnavailableError,
    create_resolved_future,
)
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.connection import MAX_INTERRUPT_COUNT
from jupyter_rewind.server.kernels.instance import KernelInstance
from jupyter_rewind.server.kernels.registry import KernelRegistry

_START_TIMEOUT_SECONDS = 60


class ServerKernels:
    """The kernels of notebooks, for the engine's worker threads."""

    def __init__(
        self,
        host: EngineHost,
        serverapp: ServerApp,
        registry: KernelRegistry,
        start_from_tab: Callable[[str, float], Awaitable[None]],
    ) -> None:
        self._host, self._serverapp, self._start_from_tab = host, serverapp, start_from_tab
        self._get_kernels = registry.get_kernels_by_path

    def capture_namespaces(
        self, mode: CaptureMode = CaptureMode.FULL
    ) -> Mapping[str, Future[Namespace]]:
        return self._host.run_on_loop(self._start_captures(mode))

    def list_paths(self) -> Collection[str]:
        """Return the notebooks that have a kernel."""
        return self._host.run_on_loop(self._get_kernels()).keys()

    def get_busy_paths(self) -> Collection[str]:
        return self._host.run_on_loop(self._map_busy_kernels(lambda _: None)).keys()

    def get_uncaptured_runs(self) -> Mapping[str, Sequence[float]]:
        return self._host.run_on_loop(
            self._map_busy_kernels(KernelInstance.get_uncaptured_cell_times)
        )

    def interrupt_kernel(self, path: str) -> None:
        self._host.run_on_loop(self._interrupt_kernel(path))

    def start_kernel(self, path: str) -> bool:
        return self._host.run_on_loop(self._start_kernel(path))

    def restore_variables(
        self, path: str, target: Namespace, names: Sequence[str]
    ) -> Mapping[str, Diagnostic]:
        kernel, is_busy = self._host.run_on_loop(self._find_kernel(path))
        if not kernel:
            return dict.fromkeys(names, RestoreCode.NO_KERNEL())
        if is_busy:
            return dict.fromkeys(names, KernelStateCode.RUNNING_CELL())
        return kernel.restore_variables(target, names)

    def run_query(self, path: str, query: KernelQuery) -> Any:
        kernel, is_busy = self._host.run_on_loop(self._find_kernel(path))
        if not kernel:
            raise KernelUnavailableError(RestoreCode.NO_KERNEL())
        if reason := kernel.connection.unavailable_reason:
            raise KernelUnavailableError(reason)
        if is_busy:
            raise KernelUnavailableError(KernelStateCode.RUNNING_CELL())
        return kernel.transfer.run_query(kernel.send_request, query)

    def reload_modules(self, files: Collection[str]) -> list[Diagnostic]:
        modules = {file: str(self._host.root / file) for file in files if file.endswith(".py")}
        if not modules:
            return []
        busy_paths, notes = self.get_busy_paths(), []
        for path, kernel in self._host.run_on_loop(self._get_kernels()).items():
            if kernel.connection.unavailable_reason:
                continue
            if path in busy_paths or kernel.connection.is_remote:
                names = ", ".join(modules)
                notes.append(KernelStateCode.MODULES_NOT_RELOADED(path=path, files=names))
                continue
            with suppress(KernelError):  # A dead kernel has no modules to reload.
                notes += kernel.transfer.reload_modules(kernel.send_request, path, modules)
        return notes

    async def _start_captures(self, mode: CaptureMode) -> Mapping[str, Future[Namespace]]:
        futures: dict[str, Future[Namespace]] = {}
        for path, kernel in (await self._get_kernels()).items():
            connection = kernel.connection
            reason = connection.unavailable_reason
            is_busy = kernel.executions.is_busy() or not connection.is_ready
            if reason or (is_busy and mode in (CaptureMode.CHEAP, CaptureMode.PREEMPTIBLE)):
                namespace = Namespace(missing=str(reason or KernelStateCode.WAS_BUSY()))
                futures[path] = create_resolved_future(namespace)
            elif reusable_capture := kernel.get_reusable_capture(mode):
                futures[path] = reusable_capture
            else:
                pending, future = kernel.prepare_capture(path, mode)
                connection.submit_request(pending)
                start = asyncio.run_coroutine_threadsafe(
                    connection.wait_until_started(pending), asyncio.get_running_loop()
                )
                future.wait_for_start = partial(self._host.bridge.wait_for_result, start)
                futures[path] = future
        return futures

    async def _find_kernel(self, path: str) -> tuple[KernelInstance | None, bool]:
        """Return the kernel of the notebook `path`, and whether it is busy."""
        kernel = (await self._get_kernels()).get(path)
        return kernel, bool(kernel and kernel.is_busy())

    async def _map_busy_kernels[T](self, function: Callable[[KernelInstance], T]) -> dict[str, T]:
        kernels = (await self._get_kernels()).items()
        return {path: function(kernel) for path, kernel in kernels if kernel.is_busy()}

    async def _interrupt_kernel(self, path: str) -> None:
        kernel = (await self._get_kernels()).get(path)
        for _ in range(MAX_INTERRUPT_COUNT):
            if not kernel or not kernel.is_busy():
                return
            if kernel.executions.is_busy() and not kernel.executions.get_running():
                raise BusyError(ActivityCode.SUBSHELL_NOT_INTERRUPTIBLE(path=path))
            await kernel.connection.send_interrupt()
            await kernel.connection.wait_until(lambda: not kernel.is_busy(), 1)
            await kernel.connection.wait_for_empty_queue()
        raise BusyError(KernelStateCode.CELL_NOT_INTERRUPTED(path=path))

    async def _start_kernel(self, path: str) -> bool:
        if path not in await self._get_kernels():
            # An open notebook ignores a session that it did not start.
            await self._start_from_tab(path, _START_TIMEOUT_SECONDS)
        if path not in await self._get_kernels():
            server = self._serverapp
            try:
                model = await ensure_async(server.contents_manager.get(path, type="notebook"))
                kernelspec = model["content"]["metadata"].get("kernelspec", {})
                await server.session_manager.create_session(
                    path, path.rpartition("/")[2], "notebook", kernelspec.get("name")
                )
            except Exception as error:
                self._host.log.warning("No kernel could be started for %s: %s", path, error)
                return False
        if not (kernel := (await self._get_kernels()).get(path)):
            return False
        connection = kernel.connection
        return await connection.wait_until(lambda: connection.is_ready, _START_TIMEOUT_SECONDS)
