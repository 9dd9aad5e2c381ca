"""Stored records of the user's cell runs.

They have tables and numbers of their own, so no rule about threads, turns or seqs sees them. They
hold no source text, which may contain a credential.
"""

from dataclasses import dataclass, field

RUN_COUNTER = "run"
"""The counter that has the number of the last run."""


@dataclass(frozen=True)
class RunCell:
    """One execution of a cell."""

    execution_count: int
    digest: str
    """From `compute_code_digest`."""
    cell_id: str | None = None


@dataclass(frozen=True)
class Run:
    """The user's cells that ran in one kernel between two captures."""

    number: int
    time: float
    notebook: str
    process: str
    """The `Namespace.process` of the kernel."""
    cells: tuple[RunCell, ...]
    variables_before: int | None
    """The snapshot with the variables before the cells, or None for a kernel's first cells."""
    before: int
    """The snapshot with the files and outputs before the cells."""
    end: int
    after_seq: int
    """The highest seq when its first cell began."""
    paths: tuple[str, ...] = ()
    """The paths that changed while the cells ran."""
    ambiguous_paths: tuple[str, ...] = ()
    """Those of `paths` that an agent, an editor or git may have written."""
    uncovered_paths: tuple[str, ...] = ()
    """The paths that the cells wrote before `before` had read them."""
    has_agent_cells: bool = False
    """Whether an agent also ran cells between the two captures."""
    changed: str = ""
    undo_tip: int | None = None
    """The tip of the last `undo-run` that took it back."""

    @property
    def snapshot_ids(self) -> set[int]:
        """The snapshots that it needs."""
        return {self.variables_before or self.before, self.before, self.end}


@dataclass(frozen=True)
class KernelPosition:
    """The capture of a kernel process from which its next run starts."""

    notebook: str
    snapshot: int
    execution_number: int
    """The number of the last execution that the capture includes."""
    late_paths: tuple[str, ...] = ()
    """The paths that changed while the snapshot was taken."""
    agent_writes: dict[str, int] = field(default_factory=dict)
    """For each of the paths that agents' cells wrote last, the snapshot that has the write."""
