"""The requests that record and take back the user's cell runs.

`notebook` is the path of a notebook, or the name of a kernel that has none. By default it is the
notebook of the most recent run.
"""

from dataclasses import dataclass

from jupyter_rewind.api.requests import MergeFields, Request
from jupyter_rewind.api.results import Result


@dataclass(frozen=True)
class RunInfo:
    """The checkpoint of one cell run, or of several that ran with no capture between them."""

    number: int
    """Runs are numbered separately from seqs, so that they leave no gaps between turns."""
    time: str
    notebook: str
    titles: tuple[str, ...]
    """The first line of each cell, in execution order."""
    cell_ids: tuple[str | None, ...]
    """The id of each cell, or None if it was not found in the notebook."""
    changed: str
    """What the cells changed, such as `1 file, 2 variables`."""
    active: bool
    """False while an `undo-run` of it is in effect."""
    after_seq: int
    """The highest seq when its first cell began, which positions it in a list of checkpoints."""


@dataclass(frozen=True)
class RunsRequest(Request[list[RunInfo]], endpoint="runs", is_read_only=True):
    """List the checkpoints of the user's cell runs, oldest first."""

    notebook: str | None = None
    """Only those of this notebook."""


@dataclass(frozen=True)
class UndoRunRequest(MergeFields, Request[Result], endpoint="undo-run"):
    """Take back the variables, outputs and files of the user's last cell runs. Source stays."""

    notebook: str | None = None
    count: int = 1
    cell: str | None = None
    """A cell's id. Its last run is taken back instead, and later runs stay."""
    number: int | None = None
    """From `RunInfo.number`. That run is taken back instead, and later runs stay."""
    confirm: bool = False
    """Also take back the runs that share a checkpoint with those."""


@dataclass(frozen=True)
class ResumeRequest(MergeFields, Request[Result], endpoint="resume"):
    """Load the variables of the last capture before a restart. Those defined since stay."""

    notebook: str | None = None


@dataclass(frozen=True)
class RecordRunsRequest(Request[bool], endpoint="record-runs"):
    """Record the cells that have finished in a notebook's kernel.

    A cell that arrives preempts the capture. The response is whether the capture was completed.
    """

    notebook: str


@dataclass(frozen=True)
class RunStaleCellsRequest(Request[bool], endpoint="run-stale-cells"):
    """Ask a tab of the notebook `path` to run its stale cells. False if no tab shows it."""

    path: str


@dataclass(frozen=True)
class RecordMagicLineRequest(Request[None], endpoint="record-magic-line"):
    """Record that `%rewind line` wrote something. A restored cell has that line commented out."""

    line: str
