"""The requests and responses that query the content of past turns.

A `rev` is a seq, or `last` or `last~N` in `thread`. That defaults to the thread that last changed
`notebook`, else the most recently updated one.
"""

from dataclasses import dataclass, field
from enum import StrEnum, auto

from jupyter_rewind.api.requests import Request, Revision
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.records import CheckpointKind
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.merge.changes import Change, Skipped
from jupyter_rewind.merge.package_changes import PackageChange


@dataclass(frozen=True)
class TurnDetails:
    """One turn, or one step or operation, and what changed between its start and its end."""

    seq: int
    time: str
    kind: CheckpointKind
    thread: str
    prompt: str
    """The whole prompt, or the title of a checkpoint that has none."""
    reply: str = ""
    outcome: TurnOutcome | None = None
    running: bool = False
    changed: str = ""
    """Counts by kind, such as `3 cells, 1 file`."""
    commands: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    packages: tuple[PackageChange, ...] = ()
    """Those that were installed, upgraded or removed in a kernel's environment."""
    package_commands: tuple[str, ...] = ()
    """The shell commands that give `packages` their old versions."""
    notes: tuple[str, ...] = field(init=False)
    """`diagnostics` in English."""

    def __post_init__(self) -> None:
        vars(self).setdefault("notes", tuple(map(str, self.diagnostics)))


@dataclass(frozen=True)
class ShowRequest(Request[TurnDetails], endpoint="show"):
    """Get a turn's prompt, reply, commands and changes."""

    rev: Revision
    thread: str | None = None
    notebook: str | None = None


@dataclass(frozen=True)
class ContentPage:
    """Consecutive bytes of a stored file or cell."""

    seq: int
    path: str
    data: bytes
    """Base64 in JSON."""
    size: int
    """The byte count of all pages."""
    next_cursor: int | None = None
    """The `cursor` of the next page, which is requested with `seq` as `rev`. None on the last."""


@dataclass(frozen=True)
class CatRequest(Request[ContentPage], endpoint="cat"):
    """Read a file, or a cell's source, as it was before a turn.

    Like a diff it needs `write` permission, as it reads hidden files that Jupyter would not serve.
    """

    rev: Revision
    path: str
    """`PATH`, or `PATH:CELL` with a cell's id or its number from 1."""
    cursor: int = 0
    folder: str = ""
    """The directory that `path` is relative to."""
    thread: str | None = None
    notebook: str | None = None


@dataclass(frozen=True)
class LoadedVariable:
    """A copy of a stored variable in a kernel."""

    seq: int
    notebook: str
    name: str
    alias: str
    """The name that the copy is bound to."""
    summary: str
    done: bool = False


@dataclass(frozen=True)
class LoadRequest(Request[LoadedVariable], endpoint="load"):
    """Bind a copy of a variable, as it was before a turn, to a new name in its kernel."""

    rev: Revision
    name: str
    alias: str | None = None
    """By default `NAME_SEQ`. The request is refused if it is bound to another value."""
    notebook: str | None = None
    """By default, the only notebook that had the variable."""
    thread: str | None = None
    dry_run: bool = False
    """Only find the stored variable."""


class Origin(StrEnum):
    """What last changed a line or a variable."""

    TURN = auto()
    USER = auto()
    """Anything outside a turn, and what the user typed or ran during one."""
    INITIAL = auto()
    """It is older than the history."""
    UNKNOWN = auto()
    """Several turns ran at once, or the turn's checkpoint was removed."""


@dataclass(frozen=True)
class BlameLine:
    """A current line, or a variable's summary, and the turn that last changed it."""

    text: str
    """Without its line ending."""
    origin: Origin
    seq: int | None = None
    """None unless `origin` is `turn`."""
    prompt: str | None = None
    """The prompt's first line."""
    thread: str | None = None
    time: str | None = None
    line_number: int | None = None
    """From 1, in the file or the cell. None for a variable."""
    cell_number: int | None = None
    """From 1."""
    cell_id: str | None = None
    ambiguous: bool = False
    """Whether the user may have made this change during the turn."""


@dataclass(frozen=True)
class BlameRequest(Request[list[BlameLine]], endpoint="blame"):
    """Attribute each current line of a file, a notebook or a cell, or attribute a variable."""

    path: str
    """`PATH`, `PATH:CELL`, `PATH:VARIABLE`, or a variable's name."""
    cell: str | None = None
    """A cell's id or its number from 1, or a variable's name, in the notebook `path`."""
    folder: str = ""
    """The directory that `path` is relative to."""
    notebook: str | None = None
    """The notebook of a variable. By default, the only one that has it."""


@dataclass(frozen=True)
class TracePoint:
    """The value of an expression after one turn."""

    seq: int
    prompt: str
    """The prompt's first line."""
    value: str | None = None
    """Its `repr`, or None if there is an `error`."""
    error: str | None = None
    number: float | None = None
    """The value, if it is a finite real number."""


@dataclass(frozen=True)
class Trace:
    """The values of an expression along a thread's active branch."""

    expression: str
    notebook: str
    thread: str
    points: tuple[TracePoint, ...]
    """Oldest first."""
    remaining_count: int = 0
    """The number of turns that `page_seconds` left for a further request."""
    names: tuple[str, ...] = ()
    """The names that the expression and its stored functions refer to."""


@dataclass(frozen=True)
class TraceRequest(Request[Trace], endpoint="trace"):
    """Evaluate an expression, in a kernel, on copies of the variables after each turn."""

    expression: str
    notebook: str | None = None
    """By default, the only notebook that had the expression's variables."""
    thread: str | None = None
    page_seconds: float | None = None
    """Respond once this time has passed and at least one value is computed."""
    exclude: tuple[int, ...] = ()
    """The seqs that earlier pages returned."""
    names: tuple[str, ...] = ()
    """The `names` of the previous page, which saves finding them again."""
    start_kernel: bool = True
    """Whether to start the notebook's kernel if it has none."""
