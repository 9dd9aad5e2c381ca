"""The requests and responses that move a thread between machines."""

from dataclasses import dataclass, field

from jupyter_rewind.api.requests import Request
from jupyter_rewind.diagnostics.core import Diagnostic


@dataclass(frozen=True)
class BundleResult:
    """What an export wrote, or an import added to the history."""

    headline: Diagnostic
    thread: str
    """After an import, the thread's name in this workspace."""
    path: str
    seqs: tuple[int, ...]
    """The thread's checkpoints, as this workspace numbers them."""
    bytes: int
    """The size of the bundle."""
    diagnostics: tuple[Diagnostic, ...] = ()
    summary: str = field(init=False)
    """`headline` in English."""
    notes: tuple[str, ...] = field(init=False)
    """`diagnostics` in English."""

    def __post_init__(self) -> None:
        vars(self).setdefault("summary", str(self.headline))
        vars(self).setdefault("notes", tuple(map(str, self.diagnostics)))


@dataclass(frozen=True)
class ExportRequest(Request[BundleResult], endpoint="export"):
    """Write a thread's checkpoints to a bundle. It is refused if they hold a credential."""

    path: str
    """Through a server, it must be inside the workspace."""
    thread: str | None = None
    notebook: str | None = None
    """Selects the default thread."""
    overwrite: bool = False
    """Replace a file that exists."""
    variables: bool = True
    """Include the stored variables."""
    exclude: tuple[str, ...] = ()
    """Files and directories to leave out."""
    allow_credentials: bool = False
    """Export even if some text looks like a credential."""


@dataclass(frozen=True)
class ImportRequest(Request[BundleResult], endpoint="import"):
    """Add the thread of a bundle to the history. No file of the workspace changes."""

    path: str
    """Through a server, it must be inside the workspace."""
    trust: bool = False
    """Keep the variables, whose pickles run code when loaded, and the trust of outputs."""
    folder: str = ""
    """Where its files belong, unless they are in the same directory as on the other machine."""
