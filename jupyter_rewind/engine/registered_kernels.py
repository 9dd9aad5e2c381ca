"""The `KernelBackend` of kernels that no server manages, and its union with a server's."""

import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.engine.backends import KernelBackend
from jupyter_rewind.engine.settings import RewindSettings
from jupyter_rewind.errors import BusyError
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.record_store import RecordReader
from jupyter_rewind.kernel_client.captures import CaptureMode
from jupyter_rewind.kernel_client.discovery import list_registrations
from jupyter_rewind.kernel_client.transfer import (
    KernelError,
    KernelQuery,
    KernelUnavailableError,
    RewindKernels,
    VariableTransfer,
)
from jupyter_rewind.storage.chunk_store import ChunkStore
lazy from jupyter_rewind.diagnostics.server import KernelStateCode
lazy from jupyter_rewind.kernel_client.registered_kernel import RegisteredKernel

_INTERRUPT_INTERVAL_SECONDS = 1.0
_INTERRUPT_TIMEOUT_SECONDS = 10.0
_STATUS_INTERVAL_SECONDS = 0.05


class RegisteredKernels(KernelBackend):
    """The registered kernels whose notebook, or else working directory, is under `root`."""

    def __init__(
        self, root: Path, store: ChunkStore, records: RecordReader, settings: RewindSettings
    ) -> None:
        self._root, self._store, self._records, self._settings = root, store, records, settings
        self.get_managed_paths: Callable[[], Collection[str]] | None = None
        """In a server, returns the notebooks whose kernel it manages, which are left to it."""

    def get_kernels(self) -> dict[str, RegisteredKernel]:
        """Return the live kernels by path. Of two that name one notebook, the newer counts."""
        registrations = list_registrations(str(self._root))
        if self.get_managed_paths:
            # A server's own kernel is registered until the server has connected to it.
            registrations = [r for r in registrations if r.parent_pid != str(os.getpid())]
        if not registrations:
            return {}
        managed_paths = self.get_managed_paths() if self.get_managed_paths else ()
        limits = RewindKernels(config=self._settings.config).limits
        return {
            path: RegisteredKernel(
                registration, VariableTransfer(self._store, limits), self._get_turn_start_time
            )
            for registration in registrations
            if (path := Path(registration.path).relative_to(self._root).as_posix())
            not in managed_paths
        }

    def capture_namespaces(self, mode: CaptureMode) -> Mapping[str, Future[Namespace]]:
        return {path: k.start_capture(path, mode) for path, k in self.get_kernels().items()}

    def get_busy_paths(self) -> Collection[str]:
        return self.get_uncaptured_runs().keys()

    def get_uncaptured_runs(self) -> Mapping[str, Sequence[float]]:
        statuses = ((path, kernel.get_status()) for path, kernel in self.get_kernels().items())
        return {path: status["uncaptured_times"] for path, status in statuses if status["busy"]}

    def interrupt_kernel(self, path: str) -> None:
        kernel, start_time, next_time = self.get_kernels().get(path), time.monotonic(), 0.0
        while kernel and kernel.get_status()["busy"]:
            if (now := time.monotonic()) > start_time + _INTERRUPT_TIMEOUT_SECONDS:
                raise BusyError(KernelStateCode.CELL_NOT_INTERRUPTED(path=path))
            if now >= next_time:
                kernel.send_interrupt()
                next_time = now + _INTERRUPT_INTERVAL_SECONDS
            time.sleep(_STATUS_INTERVAL_SECONDS)

    def start_kernel(self, path: str) -> bool:
        return path in self.get_kernels()

    def restore_variables(
        self, path: str, target: Namespace, names: Sequence[str]
    ) -> Mapping[str, Diagnostic]:
        try:
            kernel = self._get_idle_kernel(path)
        except KernelUnavailableError as error:
            return dict.fromkeys(names, error.diagnostic)
        failures = kernel.transfer.restore_variables(kernel.send_request, target, names)
        # Capturing now keeps these changes from being attributed to the cell that requested them.
        future = kernel.start_capture(path, CaptureMode.AFTER_RESTORE)
        future.attached.set()
        future.result()
        return failures

    def run_query(self, path: str, query: KernelQuery) -> Any:
        kernel = self._get_idle_kernel(path)
        return kernel.transfer.run_query(kernel.send_request, query)

    def reload_modules(self, files: Collection[str]) -> list[Diagnostic]:
        modules = {file: str(self._root / file) for file in files if file.endswith(".py")}
        notes = []
        for path, kernel in self.get_kernels().items() if modules else ():
            if kernel.get_status()["busy"]:
                notes.append(
                    KernelStateCode.MODULES_NOT_RELOADED(path=path, files=", ".join(modules))
                )
                continue
            with suppress(KernelError):  # A dead kernel has no modules to reload.
                notes += kernel.transfer.reload_modules(kernel.send_request, path, modules)
        return notes

    def _get_idle_kernel(self, path: str) -> RegisteredKernel:
        if not (kernel := self.get_kernels().get(path)):
            raise KernelUnavailableError(RestoreCode.NO_KERNEL())
        if kernel.get_status()["busy"]:
            raise KernelUnavailableError(KernelStateCode.RUNNING_CELL())
        return kernel

    def _get_turn_start_time(self) -> float | None:
        turns = self._records.running_turns.get_all().values()
        checkpoints = (self._records.checkpoints.get(turn.seq) for turn in turns)
        return min((checkpoint.time for checkpoint in checkpoints if checkpoint), default=None)


class CombinedKernels(KernelBackend):
    """A server's own kernels, and the registered ones of other editors."""

    def __init__(self, managed: KernelBackend, registered: RegisteredKernels) -> None:
        self._managed, self._registered = managed, registered

    def capture_namespaces(self, mode: CaptureMode) -> Mapping[str, Future[Namespace]]:
        return {
            **self._registered.capture_namespaces(mode),
            **self._managed.capture_namespaces(mode),
        }

    def get_busy_paths(self) -> Collection[str]:
        return {*self._registered.get_busy_paths(), *self._managed.get_busy_paths()}

    def get_uncaptured_runs(self) -> Mapping[str, Sequence[float]]:
        return {**self._registered.get_uncaptured_runs(), **self._managed.get_uncaptured_runs()}

    def interrupt_kernel(self, path: str) -> None:
        self._select_backend(path).interrupt_kernel(path)

    def start_kernel(self, path: str) -> bool:
        return self._select_backend(path).start_kernel(path)

    def restore_variables(
        self, path: str, target: Namespace, names: Sequence[str]
    ) -> Mapping[str, Diagnostic]:
        return self._select_backend(path).restore_variables(path, target, names)

    def run_query(self, path: str, query: KernelQuery) -> Any:
        return self._select_backend(path).run_query(path, query)

    def reload_modules(self, files: Collection[str]) -> list[Diagnostic]:
        return [*self._managed.reload_modules(files), *self._registered.reload_modules(files)]

    def _select_backend(self, path: str) -> KernelBackend:
        return self._registered if path in self._registered.get_kernels() else self._managed
