"""The validated options of a restore."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

type ConflictChoice = Literal["stop", "keep-mine", "overwrite"]


@dataclass(frozen=True)
class RestoreOptions:
    """What to restore, and how to resolve conflicts. `RestoreRequest` describes the fields."""

    code: bool = True
    conversation: bool = True
    everything: bool = False
    only: tuple[str, ...] = ()
    """Relative to `directory`."""
    exclude: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    conflicts: ConflictChoice = "stop"
    choices: Mapping[str, ConflictChoice] = field(default_factory=dict)
    """By `Change.key` or `Hunk.key`. A hunk's choice overrides that of its change."""
    hunk_texts: Mapping[str, str] = field(default_factory=dict)
    """By `Hunk.key`, the text that the user wrote in place of both versions."""
    dry_run: bool = False
    detail: bool = False
    confirm: bool = False
    token: str | None = None
    directory: str = ""
    calling_cell: str | None = None
    """The key of the cell that requested the restore, which the restore does not change."""
