"""The journal, from which the next process recovers an interrupted restore."""

from dataclasses import dataclass
from enum import StrEnum, auto

import msgspec

from jupyter_rewind.history.records import RestoreRecord, Thread
from jupyter_rewind.storage.tree import TreeEntry


@dataclass(frozen=True)
class FileWrite:
    """The replacement of the entry `old` at `path` by `new`. None is an absent entry."""

    path: str
    old: TreeEntry | None
    new: TreeEntry | None
    origin: str | None = None
    """For an entry that is not stored, the path to move it from."""
    is_newest: bool = False
    """Whether no other write may get a later modification time, as jupytext requires."""


class JournalPhase(StrEnum):
    """How far an operation has got."""

    STAGING = auto()
    WRITING = auto()
    WRITTEN = auto()


class JournalEntry(msgspec.Struct, frozen=True, rename={"writes": "swaps"}):
    """A restore in progress, with its threads `before` and `after` it."""

    token: str
    """Part of the name of each staged file."""
    phase: JournalPhase
    """After a crash, `staging` is rolled back and `writing` is rolled forward."""
    writes: tuple[FileWrite, ...]
    after: tuple[Thread, ...]
    before: tuple[Thread, ...]
    restoring: RestoreRecord
    tips: tuple[int, ...]
    prompt: str | None
