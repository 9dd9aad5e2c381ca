"""The responses of the engine, which the REST API sends as JSON."""

from dataclasses import dataclass, field
from typing import Any, Literal

from jupyter_rewind.api.storage_usage import StorageUsage
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import format_timestamp
from jupyter_rewind.history.conversation import Conversation
from jupyter_rewind.history.records import Checkpoint, CheckpointKind, OperationKind
from jupyter_rewind.history.summary import SummaryDirection
from jupyter_rewind.history.titles import (
    CheckpointGetter,
    format_checkpoint_title,
    format_kind_title,
    format_stored_title,
    format_thread_title,
)
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.merge.changes import Change, Skipped, VariableOutcome
from jupyter_rewind.merge.package_changes import PackageChange
from jupyter_rewind.notebook.outline import is_notebook


@dataclass(frozen=True)
class StaleCell:
    """A cell whose output no longer follows from its source and the kernel's variables."""

    path: str
    cell_id: str | None
    """None if the notebook is closed and its file has no cell ids."""
    index: int
    """Its position in the notebook, from 0."""
    execution_count: int | None
    """That of the stale output. The cell is no longer stale once it has another."""
    diagnostic: Diagnostic
    reason: str = field(init=False)
    """`diagnostic` in English."""

    def __post_init__(self) -> None:
        vars(self).setdefault("reason", str(self.diagnostic))


@dataclass(frozen=True)
class Result:
    """What an operation, a fork or a diff did, or would do."""

    headline: Diagnostic
    thread: str
    seq: int | None = None
    done: bool = False
    """Whether anything was written."""
    tip: int | None = None
    prompt: str | None = None
    """The prompt to edit and send again."""
    queued: tuple[str, ...] = ()
    """Prompts that were waiting, and are returned unsent."""
    changes: tuple[Change, ...] = ()
    conflicts: tuple[Change, ...] = ()
    """Those of the changes that still need a choice."""
    skipped: tuple[Skipped, ...] = ()
    variables: tuple[VariableOutcome, ...] = ()
    commands: tuple[str, ...] = ()
    """Shell commands of the abandoned turns. Their effects outside the workspace stay."""
    diagnostics: tuple[Diagnostic, ...] = ()
    text: str | None = None
    """The summary or lesson."""
    freed: int | None = None
    """The estimated token count that a summary frees."""
    token: str | None = None
    """Identifies a preview, for the `token` of a request."""
    complete: bool = True
    """False if something that the operation had to change is, or would be, left as it is."""
    stale_cells: tuple[StaleCell, ...] = ()
    """In notebook order, which is the order to run them in."""
    turn_count: int = 0
    """The number of turns that it takes back or applies."""
    packages: tuple[PackageChange, ...] = ()
    """Those that the turns installed, upgraded or removed. No operation changes them."""
    package_commands: tuple[str, ...] = ()
    """The shell commands that give `packages` their old versions. Rewind never runs them."""
    changes_conversation: bool = False
    """Whether the thread gets, or would get, another conversation."""
    summary: str = field(init=False)
    """`headline` in English."""
    notes: tuple[str, ...] = field(init=False)
    """`diagnostics` in English."""

    def __post_init__(self) -> None:
        vars(self).setdefault("summary", str(self.headline))
        vars(self).setdefault("notes", tuple(map(str, self.diagnostics)))


@dataclass(frozen=True)
class OperationInfo:
    """An operation on a thread's undo or redo stack."""

    kind: OperationKind
    tip: int
    """For the `tip` of an undo or redo request."""
    seq: int | None
    """The checkpoint that the operation was given."""
    description: Diagnostic
    """A noun phrase, such as `the revert of turn 2, "Drop outliers"`."""
    summary: str = field(init=False)
    """`description` in English."""

    def __post_init__(self) -> None:
        vars(self).setdefault("summary", str(self.description))


@dataclass(frozen=True)
class UndoStatus:
    """The next operation of a thread's undo stack, and that of its redo stack."""

    thread: str
    undo: OperationInfo | None = None
    redo: OperationInfo | None = None


@dataclass(frozen=True)
class SearchMatch:
    """Where a search found its text, and the line around it."""

    field: Literal["prompt", "label", "changes", "reply", "output"]
    excerpt: str


@dataclass(frozen=True)
class CheckpointInfo:
    """A checkpoint in the tree."""

    seq: int
    time: str
    kind: CheckpointKind
    thread: str
    parent: int | None
    prompt: str
    active: bool
    """Whether it is on its thread's active branch."""
    changed: str = ""
    outcome: TurnOutcome | None = None
    running: bool = False
    prompt_id: str | None = None
    failed: str | None = None
    pinned: bool = False
    label: str = ""
    reverted: bool = False
    """Whether a revert of its whole turn is in effect."""
    match: SearchMatch | None = None
    notebook: str | None = None
    """The notebook of a manual checkpoint, or the first one that a turn changed."""
    title: str = ""
    """To show instead of `prompt`, which holds a stored sentence if there was no prompt."""
    kind_title: str = ""
    """To show instead of `kind`."""
    thread_title: str = ""
    """To show instead of `thread`: its agent or chat."""

    def __post_init__(self) -> None:
        vars(self).update(
            title=self.title or format_stored_title(self.kind, self.prompt),
            kind_title=self.kind_title or format_kind_title(self.kind),
            thread_title=self.thread_title or format_thread_title(self.thread),
        )

    @classmethod
    def from_checkpoint(
        cls,
        checkpoint: Checkpoint,
        *,
        active: bool,
        running: bool = False,
        reverted: bool = False,
        get_checkpoint: CheckpointGetter = lambda _: None,
    ) -> CheckpointInfo:
        """Return the public fields of a stored checkpoint. `get_checkpoint` titles a tip."""
        paths = checkpoint.paths if checkpoint.scope is None else [checkpoint.scope]
        return cls(
            checkpoint.seq,
            format_timestamp(checkpoint.time),
            checkpoint.kind,
            checkpoint.thread,
            checkpoint.parent,
            checkpoint.prompt,
            active,
            checkpoint.changed,
            checkpoint.outcome,
            running,
            checkpoint.prompt_id,
            checkpoint.failed,
            checkpoint.pinned,
            checkpoint.label,
            reverted,
            notebook=next(filter(is_notebook, paths), None),
            title=format_checkpoint_title(checkpoint, get_checkpoint),
        )


@dataclass(frozen=True)
class CheckpointDetails:
    """What a list leaves out about one checkpoint."""

    prompt: str | None
    """The whole prompt, if it has one."""
    summary_directions: tuple[SummaryDirection, ...]
    """Those that have messages to summarize now."""
    fork_directory: str
    """A path in the workspace that is not in use, for a fork with its own files."""


@dataclass(frozen=True)
class TurnInfo:
    """A turn that has begun."""

    seq: int
    conversation: Conversation
    """The conversation before the prompt."""
    notice: str | None = None
    """To give the agent with this prompt: what differs from its memory, and any lesson."""
    failed: str | None = None
    """Why the capture failed. The turn continues regardless."""


@dataclass(frozen=True)
class CellVersion:
    """One version of a cell's source, with its last outputs."""

    seq: int
    """A checkpoint that holds it."""
    prompt: str | None
    """The prompt that made it, unless the user did."""
    time: str
    cell: dict[str, Any]
    key: str
    """For `only`, in a global restore to `seq`."""
    title: str | None = None
    """The title of the turn that made it."""


@dataclass(frozen=True)
class HookStatus:
    """Rewind's hooks in one settings file of a terminal agent."""

    agent: str
    file: str
    active: bool
    diagnostic: Diagnostic
    summary: str = field(init=False)
    """`diagnostic` in English."""

    def __post_init__(self) -> None:
        vars(self).setdefault("summary", str(self.diagnostic))


@dataclass(frozen=True)
class Status:
    """The state of a workspace and its store."""

    workspace: str
    store: str
    bytes: int
    quota: int
    checkpoints: int
    threads: tuple[str, ...]
    files: int
    watching: bool
    """Whether a file watcher reports changes."""
    reading: bool = False
    """Whether the first scan of the workspace is still running."""
    server: bool = False
    skipped: tuple[Skipped, ...] = ()
    failures: tuple[str, ...] = ()
    hooks: tuple[HookStatus, ...] = ()
    usage: StorageUsage | None = None


@dataclass(frozen=True)
class VerifyResult:
    """The number of chunks checked, and the damage found."""

    checked: int
    diagnostics: tuple[Diagnostic, ...] = ()
    problems: tuple[str, ...] = field(init=False)
    """`diagnostics` in English."""

    def __post_init__(self) -> None:
        vars(self).setdefault("problems", tuple(map(str, self.diagnostics)))


@dataclass(frozen=True)
class CollectionResult:
    """The checkpoints and bytes that `gc` or `forget` removed."""

    checkpoints: int
    bytes: int
    diagnostics: tuple[Diagnostic, ...] = ()
    dry_run: bool = False
    """Whether nothing was removed, and the counts are what a real run would remove."""
    seqs: tuple[int, ...] = ()
    """The checkpoints that go."""
    notes: tuple[str, ...] = field(init=False)
    """`diagnostics` in English."""

    def __post_init__(self) -> None:
        vars(self).setdefault("notes", tuple(map(str, self.diagnostics)))
