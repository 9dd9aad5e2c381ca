"""Edits that tabs report, which distinguish the user's changes from an agent's."""

from dataclasses import dataclass, field
from enum import StrEnum, auto


class CellPart(StrEnum):
    """A part of a cell that is attributed and merged separately."""

    SOURCE = auto()
    """Includes the cell's existence, type and attachments."""
    OUTPUTS = auto()
    METADATA = auto()
    POSITION = auto()


@dataclass(frozen=True)
class EditEvent:
    """Consecutive changes by one author to one unit of an open notebook."""

    path: str
    cell: str
    """The cell's id, or "" for the notebook's metadata."""
    part: CellPart
    by_user: bool
    """For outputs, whether the user ran or cleared the cell."""
    text: str | None = None
    """The source after the user's edit, unless that deleted the cell."""


@dataclass(frozen=True)
class EditLog:
    """All that the tabs reported between two snapshots."""

    events: tuple[EditEvent, ...] = ()
    """In chronological order."""
    user_runs: tuple[tuple[float, float], ...] = ()
    """The start and end, by `time.time()`, of each cell run that the user started."""
    user_files: dict[str, float] = field(default_factory=dict)
    """When the user last saved, created, renamed or deleted each path from a tab."""
