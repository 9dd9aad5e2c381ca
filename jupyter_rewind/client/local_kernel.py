"""The kernel that runs this process, for `%rewind` in a shell that is not registered."""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from copy import replace
from pathlib import Path
from typing import Any

from jupyter_rewind.diagnostics.client import ClientCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.kernel import payload
from jupyter_rewind.kernel_client import endpoint
from jupyter_rewind.kernel_client.captures import CaptureMode
from jupyter_rewind.kernel_client.registration import UNNAMED_PREFIX
from jupyter_rewind.kernel_client.transfer import (
    CaptureLimits,
    KernelError,
    KernelQuery,
    KernelRequest,
    KernelUnavailableError,
    RewindKernels,
    VariableTransfer,
    create_resolved_future,
)
from jupyter_rewind.storage.chunk_store import ChunkStore


class LocalKernel:
    """The `KernelBackend` of one in-process IPython shell."""

    def __init__(
        self, store: ChunkStore, limits: CaptureLimits, shell: Any, path: str, root: Path
    ) -> None:
        """Attach to `shell`, the kernel of the notebook `path` in the workspace `root`."""
        self._path, self._root = path, root
        self._transfer = VariableTransfer(store, limits)
        module = payload.import_payload("service")
        self._service = module.get_service(shell)

    def capture_namespaces(
        self, mode: CaptureMode = CaptureMode.FULL
    ) -> Mapping[str, Future[Namespace]]:
        """Capture the variables synchronously."""
        request = self._transfer.create_capture_request(cheap=mode is CaptureMode.CHEAP)
        try:
            namespace = self._transfer.store_capture(
                request, lambda: self._send_request(request), self._send_request
            )
        except (KernelError, OSError) as error:
            namespace = Namespace(missing=str(error))
        return {self._path: create_resolved_future(namespace)}

    def get_busy_paths(self) -> Collection[str]:
        """Return no path: the only running cell is the one that called Rewind."""
        return ()

    def get_uncaptured_runs(self) -> Mapping[str, Sequence[float]]:
        """Return no runs, since the kernel is never busy."""
        return {}

    def interrupt_kernel(self, path: str) -> None:
        """Do nothing, since the kernel is never busy."""

    def start_kernel(self, path: str) -> bool:
        """Return whether `path` is this kernel's notebook. No other kernel can be started."""
        return path == self._path

    def restore_variables(
        self, path: str, target: Namespace, names: Sequence[str]
    ) -> Mapping[str, Diagnostic]:
        """Restore `names` from `target`, and return the reason for each that was kept."""
        if path != self._path:
            return dict.fromkeys(names, ClientCode.KERNEL_UNREACHABLE())
        return self._transfer.restore_variables(self._send_request, target, names)

    def run_query(self, path: str, query: KernelQuery) -> Any:
        """Return the result of `query`, if `path` is this kernel's notebook."""
        if path != self._path:
            raise KernelUnavailableError(ClientCode.KERNEL_UNREACHABLE())
        return self._transfer.run_query(self._send_request, query)

    def reload_modules(self, files: Collection[str]) -> list[Diagnostic]:
        """Reload the imported modules among the restored `files`."""
        modules = {file: str(self._root / file) for file in files if file.endswith(".py")}
        return self._transfer.reload_modules(self._send_request, self._path, modules)

    def _send_request(self, request: KernelRequest) -> Any:
        # The calling cell may have changed any variable since the last request.
        self._service.invalidate_scan()
        return self._service.handle_request(request.op, request.args, request.append_to_pack)


def attach_local_kernel(shell: Any, workspace: Workspace) -> None:
    """Make `shell` the kernel of `workspace`, unless that finds it by its registration."""
    if endpoint.ENDPOINT:
        return
    file = endpoint.get_notebook_file(shell)
    path = (file and workspace.get_relative_path(Path(file))) or posixpath.join(
        workspace.get_relative_path(Path()) or "", f"{UNNAMED_PREFIX}>"
    )
    limits = RewindKernels(config=workspace.settings.config).limits
    kernel = LocalKernel(workspace.store, limits, shell, path, workspace.root)
    workspace.backends = replace(workspace.backends, kernels=kernel)
