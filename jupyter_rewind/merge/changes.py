"""Changes between two states, as results list them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any, NamedTuple

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import format_count
from jupyter_rewind.history.namespace import is_process_state
from jupyter_rewind.kernel.database_names import is_database
from jupyter_rewind.merge.data_diff import DataDiff


class ChangeKind(StrEnum):
    """The kind of unit that changed. `notebook` is a notebook's metadata."""

    CELL = auto()
    NOTEBOOK = auto()
    FILE = auto()
    DIRECTORY = "folder"
    VARIABLE = auto()


class ChangeAction(StrEnum):
    """What a change does to its unit."""

    ADDED = auto()
    REMOVED = auto()
    CHANGED = auto()
    MOVED = auto()

    @classmethod
    def from_values(cls, old: object, new: object) -> ChangeAction:
        """Return the action that leads from `old` to `new`, where None is an absent unit."""
        return cls.ADDED if old is None else cls.REMOVED if new is None else cls.CHANGED


class VariableFate(StrEnum):
    """What a restore does to a variable."""

    RESTORED = auto()
    REMOVED = auto()
    UNCHANGED = auto()
    KEPT = auto()
    KEPT_LIVE = "kept live"
    NOT_COVERED = "not covered"


NOTEBOOK_METADATA_NAME = "metadata"
_KIND_NOUNS = {
    ChangeKind.CELL: "cell",
    ChangeKind.NOTEBOOK: "notebook setting",
    ChangeKind.FILE: "file",
    ChangeKind.VARIABLE: "variable",
}


class UnitId(NamedTuple):
    """A cell, a variable or the metadata of the notebook `path`."""

    kind: ChangeKind
    path: str
    name: str

    @property
    def key(self) -> str:
        """`PATH:NAME`, unless that is reserved for the notebook's metadata."""
        is_reserved = self.name == NOTEBOOK_METADATA_NAME and self.kind != ChangeKind.NOTEBOOK
        return self.qualified_key if is_reserved else f"{self.path}:{self.name}"

    @property
    def qualified_key(self) -> str:
        """`PATH:KIND:NAME`."""
        return f"{self.path}:{self.kind}:{self.name}"


class HunkChoice(StrEnum):
    """How a hunk is resolved."""

    STOP = auto()
    """Not yet. A preview shows `theirs`."""
    KEEP_MINE = "keep-mine"
    OVERWRITE = auto()
    EDITED = auto()


@dataclass(frozen=True)
class Hunk:
    """Lines of a cell or file that both sides changed. Each text includes its line ends."""

    key: str
    """Identifies it in `choices` and `hunk_texts`."""
    line: int
    """The number, from 1, of its first line in the current text."""
    their_line: int
    """The same in the version that `theirs` comes from."""
    current: str
    mine: str
    """What `keep-mine` gives: `current`, without the thread's edits after the last foreign one."""
    theirs: str
    """What `overwrite` gives."""
    diagnostic: Diagnostic
    """Why the user has to choose."""
    choice: HunkChoice = HunkChoice.STOP
    is_whole: bool = False
    """Whether it is the whole unit, whose merged text would be broken. It overrides the others."""
    before: str = ""
    """Up to three lines of the current text that precede it."""
    after: str = ""


@dataclass(frozen=True)
class Change:
    """A change to one unit."""

    kind: ChangeKind
    path: str
    key: str
    """Identifies it in `only`, `exclude` and `choices`."""
    action: ChangeAction
    name: str = ""
    """`cell 3`, or the variable's name."""
    parts: tuple[str, ...] = ()
    old: str | None = None
    """Before the change: a cell's source, a variable's summary or, with `detail`, a file's text."""
    new: str | None = None
    old_cell: dict[str, Any] | None = None
    """With `detail`, the cell as nbformat."""
    new_cell: dict[str, Any] | None = None
    conflict_diagnostic: Diagnostic | None = None
    """Why the user has to choose."""
    conflict: str | None = field(init=False, default=None)
    """`conflict_diagnostic` in English."""
    hunks: tuple[Hunk, ...] = ()
    """The conflicting lines. `new` is the merged text for their present choices."""
    is_merged: bool = False
    """Whether `new` was merged by lines, and keeps edits by others."""
    data: DataDiff | None = None
    """With `detail`, what changed in a table or an array."""

    def __post_init__(self) -> None:
        # Set even if it is None, since JSON has only the attributes of the instance.
        diagnostic = self.conflict_diagnostic
        vars(self)["conflict"] = self.conflict or (diagnostic and str(diagnostic))

    def __str__(self) -> str:
        return f"{self.path} {self.name}".strip()


@dataclass(frozen=True)
class Skipped:
    """A path or variable that an operation does not cover."""

    path: str
    diagnostic: Diagnostic
    name: str = ""
    """The variable, if it is one."""
    reason: str = field(init=False)
    """`diagnostic` in English."""

    def __post_init__(self) -> None:
        vars(self).setdefault("reason", str(self.diagnostic))

    def __str__(self) -> str:
        return f"{self.path} {self.name}".strip() + f": {self.reason}"


@dataclass(frozen=True)
class VariableOutcome:
    """What happens to one variable of the notebook `path`."""

    path: str
    name: str
    fate: VariableFate
    diagnostic: Diagnostic
    """The variable's summary, or why it is not covered."""
    detail: str = field(init=False)
    """`diagnostic` in English."""

    def __post_init__(self) -> None:
        vars(self).setdefault("detail", str(self.diagnostic))


@dataclass
class StateDiff:
    """The changes that lead from one state to another, and what could not be compared."""

    changes: list[Change] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    variable_outcomes: list[VariableOutcome] = field(default_factory=list)
    _units: dict[str, UnitId] = field(default_factory=dict)

    def assign_key(self, unit: UnitId) -> str:
        """Return the key of `unit`, qualified if another unit in this diff already has it."""
        return unit.key if self._units.setdefault(unit.key, unit) == unit else unit.qualified_key


def format_change_summary(changes: Sequence[Change]) -> str:
    """Return counts by kind, such as `3 cells, 1 file, 2 variables`."""
    # The random state changes in most turns, so process state is counted only on its own.
    kinds = Counter(change.kind for change in changes if not is_process_state(change.name))
    counts = {noun: kinds[kind] for kind, noun in _KIND_NOUNS.items()}
    counts["database"] = sum(is_database(change.name) for change in changes)
    if not any(counts.values()):
        counts = {"folder": kinds.total(), "kernel setting": len(changes) - kinds.total()}
    return ", ".join(format_count(count, noun) for noun, count in counts.items() if count)
