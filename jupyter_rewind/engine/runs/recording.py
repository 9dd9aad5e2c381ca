"""Taking the snapshot that ends a run."""

from jupyter_rewind.api.runs import RecordRunsRequest
from jupyter_rewind.engine.threads import normalize_path
from jupyter_rewind.engine.workspace import Workspace

CAPTURE_DELAYS_SECONDS = (0.05, 0.2, 0.5, 1, 2, 4, 8)
"""The wait before each attempt after a cell. The first exceeds the gaps in a Run All."""


def record_runs(workspace: Workspace, request: RecordRunsRequest) -> bool:
    """Take a snapshot that a cell can preempt. Return whether it has the kernel's variables."""
    path = normalize_path(request.notebook)
    if not workspace.settings.record_runs or path in workspace.backends.kernels.get_busy_paths():
        return False
    with workspace.lock() as locked, locked.recorder.capture(preemptible=True) as snapshot:
        pass
    workspace.wait_for_variables(snapshot)
    namespace = workspace.namespaces.get_namespaces(snapshot).get(path)
    return not (namespace and namespace.missing)
