"""The future of a capture, with the cells that preceded it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from enum import Enum, auto
from typing import NamedTuple

from jupyter_rewind.history.namespace import Namespace
lazy from jupyter_rewind.kernel_client.transfer import KernelRequest, VariableTransfer

MAX_CELL_COUNT = 1000
"""The number of most recent cells that a capture reports."""
SOURCE_EXTENSIONS = frozenset(
    {
        *("py", "ipynb", "r", "sql", "sh", "js", "ts", "html", "css"),
        *("md", "qmd", "rst", "txt", "tex", "bib", "toml", "yaml", "yml", "json", "cfg", "ini"),
    }
)
"""Those of the files that people commonly save from an editor while a cell runs."""


class CaptureMode(Enum):
    """How long a capture may occupy a kernel. Only a full one waits for a running cell."""

    FULL = auto()
    CHEAP = auto()
    """It is abandoned if the variables are slow to read."""
    PREEMPTIBLE = auto()
    """It is abandoned as soon as a cell arrives."""
    AFTER_RESTORE = auto()
    """A full one that need not read what the restore just before it left alone."""


class ExecutedCell(NamedTuple):
    """A cell that had started when a capture was taken."""

    number: int
    """The position among the kernel's executions."""
    execution_count: int
    digest: str
    start_time: float
    end_time: float | None
    by_user: bool
    calls_rewind: bool
    named_extensions: tuple[str, ...] = ()
    """Those of `SOURCE_EXTENSIONS` that occur in its code."""


class CaptureFuture(Future[Namespace]):
    """A capture of a kernel whose executions are tracked."""

    def __init__(self, tracking_start_time: float = 0) -> None:
        """Changes to files before `tracking_start_time` may be in no snapshot."""
        super().__init__()
        self.tracking_start_time = tracking_start_time
        self.cells: Sequence[ExecutedCell] = ()
        """Set before the result, oldest first."""
        self.wait_for_start: Callable[[], object] = lambda: None
        """Blocks until no later cell can overtake the capture."""
        self.attached = threading.Event()
        """Set once the namespace is stored with its snapshot."""


def wait_for_capture_starts(futures: Iterable[Future[Namespace]]) -> None:
    """Block until each idle kernel has begun its capture."""
    for future in futures:
        if isinstance(future, CaptureFuture):
            future.wait_for_start()


def release_captures(futures: Iterable[Future[Namespace]]) -> None:
    """Signal that each capture is attached to its snapshot, or never will be."""
    for future in futures:
        if isinstance(future, CaptureFuture):
            future.attached.set()


def create_capture_request(transfer: VariableTransfer, mode: CaptureMode) -> KernelRequest:
    """Return the request for a capture in `mode`."""
    request = transfer.create_capture_request(cheap=mode is CaptureMode.CHEAP)
    request.args["preemptible"] = mode is CaptureMode.PREEMPTIBLE
    request.args["after_restore"] = mode is CaptureMode.AFTER_RESTORE
    return request
