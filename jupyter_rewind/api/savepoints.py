"""The requests with which an agent saves and rolls back inside its running turn."""

from dataclasses import dataclass

from jupyter_rewind.api.requests import Request
from jupyter_rewind.api.results import Result


@dataclass(frozen=True)
class CallerRequest(Request[list[str]], endpoint="caller", is_read_only=True):
    """List the threads whose running turn belongs to the nearest of some processes."""

    pids: tuple[int, ...]
    """The caller's ancestor processes, nearest first."""


@dataclass(frozen=True)
class Project:
    """The part of a workspace that an agent's tools read."""

    directory: str
    foreign_threads: tuple[str, ...]
    """The threads whose project neither contains `directory` nor lies in it."""


@dataclass(frozen=True)
class ProjectRequest(Request[Project], endpoint="project", is_read_only=True):
    """Get the project of a directory: its repository, or else the directory itself."""

    folder: str
    path: str = ""
    """A path relative to `folder`. The request is refused if it lies outside the project."""


@dataclass(frozen=True)
class SavepointRequest(Request[Result], endpoint="savepoint"):
    """Record a step with all variables in a thread's running turn."""

    thread: str
    label: str = ""


@dataclass(frozen=True)
class RollbackRequest(Request[Result], endpoint="rollback"):
    """Take back what a running turn changed since one of its checkpoints. The turn goes on.

    Conflicting edits are kept, the conversation stays, and no cell is interrupted.
    """

    thread: str
    seq: int
    """A savepoint or step of the turn, or the turn's own checkpoint."""
    dry_run: bool = False
