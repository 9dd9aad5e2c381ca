"""Backends for an engine that runs without a server."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, override

from jupyter_rewind.agents.jupyter_ai.chat_files import ChatFiles
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.engine.backends import Backends, KernelBackend, OpenNotebook, TabBackend
from jupyter_rewind.history.edit_log import EditLog
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.kernel_client.captures import CaptureMode
from jupyter_rewind.kernel_client.transfer import KernelQuery, KernelUnavailableError


class OfflineTabs(TabBackend):
    """No document is open."""

    @override
    def read_notebooks(
        self, *, at_send: bool = False
    ) -> tuple[Mapping[str, OpenNotebook], EditLog]:
        return {}, EditLog()

    @override
    def lock_files(self, paths: Collection[str]) -> AbstractContextManager[None]:
        return nullcontext()

    @override
    def write_notebook(
        self, path: str, before: OpenNotebook, after: dict[str, Any], disk: bytes
    ) -> list[Diagnostic]:
        return []

    @override
    def open_notebook(self, path: str, beside: str) -> None:
        pass

    @override
    def close_notebook(self, path: str) -> None:
        pass

    @override
    def run_stale_cells(self, path: str) -> bool:
        return False

    @override
    def reload_files(self, paths: Collection[str]) -> None:
        pass


class OfflineKernels(KernelBackend):
    """No kernel is reachable."""

    @override
    def capture_namespaces(self, mode: CaptureMode) -> Mapping[str, Future[Namespace]]:
        return {}

    @override
    def get_busy_paths(self) -> Collection[str]:
        return ()

    @override
    def get_uncaptured_runs(self) -> Mapping[str, Sequence[float]]:
        return {}

    @override
    def interrupt_kernel(self, path: str) -> None:
        pass

    @override
    def start_kernel(self, path: str) -> bool:
        return False

    @override
    def restore_variables(
        self, path: str, target: Namespace, names: Sequence[str]
    ) -> Mapping[str, Diagnostic]:
        return dict.fromkeys(names, RestoreCode.NO_KERNEL())

    @override
    def run_query(self, path: str, query: KernelQuery) -> Any:
        raise KernelUnavailableError(RestoreCode.NO_KERNEL())

    @override
    def reload_modules(self, files: Collection[str]) -> list[Diagnostic]:
        return []


def create_offline_backends(root: Path, kernels: KernelBackend | None = None) -> Backends:
    """Return backends that reach only the `.chat` files under `root`, and any `kernels`."""
    return Backends(OfflineTabs(), ChatFiles(root), kernels or OfflineKernels())
