"""Stored records: a sequence of snapshots, and the checkpoints and threads that refer to it."""

from dataclasses import dataclass, field
from enum import StrEnum, auto

import msgspec

from jupyter_rewind.history.edit_log import EditEvent
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.storage.chunk_store import Ref


class CheckpointKind(StrEnum):
    """What caused a checkpoint."""

    TURN = auto()
    STEP = auto()
    AUTO = auto()
    MANUAL = auto()
    TIP = auto()
    RUN = auto()

    @property
    def is_turn(self) -> bool:
        """Whether it precedes a turn, announced or not."""
        return self in (CheckpointKind.TURN, CheckpointKind.AUTO)

    @property
    def is_code_only(self) -> bool:
        """Whether it has no conversation to restore."""
        return self in (CheckpointKind.STEP, CheckpointKind.AUTO, CheckpointKind.RUN)


class OperationKind(StrEnum):
    """An operation that writes to the workspace or a conversation, and can be undone."""

    RESTORE = auto()
    REVERT = auto()
    CHERRY_PICK = "cherry-pick"
    SUMMARIZE = auto()
    CLEAR = auto()
    UNDO_RUN = "undo-run"
    RESUME = auto()
    RECOVER_CELLS = "recover-cells"
    ROLLBACK = auto()
    """An agent's restore within its own running turn."""
    UNDO = auto()
    REDO = auto()


class Ambiguity(StrEnum):
    """Why a change may not be a turn's. The values are stored; `AmbiguityCode` has the wording."""

    SAVED_BY_USER = "you also saved it during the turn"
    ALREADY_OPEN = "it was already being written before the prompt"
    USER_CELL_RUNNING = "it changed while a cell of yours was running"
    TURN_NOT_ENDED = "the turn gave no sign of ending, and this came after its last step"
    CAPTURE_FAILED = "the checkpoint before that turn failed"
    HISTORY_EXPIRED = "the history of that time has expired"


class ActiveTurn(
    msgspec.Struct, frozen=True, rename={"named_paths": "named", "ambiguity": "doubt"}
):
    """A turn that was running between two snapshots."""

    thread: str
    seq: int
    project: str
    named_paths: frozenset[str] = frozenset()
    """The changed paths that its tool call named."""
    ambiguity: Ambiguity | None = None


@dataclass(frozen=True)
class RestoreRecord:
    """A restore that wrote between two snapshots."""

    thread: str
    target: int
    """The id of the snapshot that it restored."""
    written: frozenset[str]
    moves: dict[str, str] = field(default_factory=dict)
    """The new path, by old path, of each skipped entry that it moved."""
    kind: OperationKind = OperationKind.RESTORE
    keeps_later_turns: bool = False
    """Whether turns after `target` stay in effect, as for a revert, so that it is a new edit."""


class Attribution(
    msgspec.Struct, frozen=True, rename={"edit_events": "touches", "ambiguities": "doubts"}
):
    """Who was active since the previous snapshot. With no turn or restore, it was the user."""

    turns: tuple[ActiveTurn, ...] = ()
    restore: RestoreRecord | None = None
    edit_events: tuple[EditEvent, ...] = ()
    user_files: frozenset[str] = frozenset()
    ambiguities: dict[str, Ambiguity] = msgspec.field(default_factory=dict)
    """By path, why a change may not be the turn's."""


class Snapshot(msgspec.Struct, frozen=True, rename={"attribution": "span"}):
    """The state of a workspace at one time."""

    id: int
    """Microseconds since 1970, and strictly increasing."""
    files: Ref
    tabs: dict[str, Ref] = msgspec.field(default_factory=dict)
    """The content of each open notebook, as a notebook file."""
    kernels: tuple[str, ...] = ()
    """The notebooks that had a kernel. Their namespaces arrive later, in a separate table."""
    heads: dict[str, str] = msgspec.field(default_factory=dict)
    """The commit at HEAD, by the directory of each git repository."""
    attribution: Attribution = msgspec.field(default_factory=Attribution)
    base: str = ""
    """The directory that it covers, if it was recorded when that was a separate workspace."""


@dataclass(frozen=True)
class Checkpoint:
    """A snapshot and a conversation that a thread can be restored to."""

    seq: int
    time: float
    kind: CheckpointKind
    thread: str
    parent: int | None
    prompt: str
    """The prompt's first line, or a title."""
    snapshot: int
    conversation: Ref | None
    notice: str = ""
    """The thread's pending notice for the agent."""
    text: Ref | None = None
    """The whole prompt."""
    prompt_id: str | None = None
    scope: str | None = None
    """A directory or notebook that is restored whole, whoever changed it."""
    everything: bool = False
    """Whether it is the tip of a global restore."""
    end: int | None = None
    """The snapshot taken when its turn, or the restore that recorded it as a tip, ended."""
    outcome: TurnOutcome | None = None
    changed: str = ""
    """What its turn changed, such as `3 cells, 1 file`."""
    paths: tuple[str, ...] = ()
    """The first of the paths that its turn changed."""
    words: Ref | None = None
    """The text that its turn changed, for search."""
    commands: tuple[str, ...] = ()
    """Its turn's shell commands and other calls that can reach beyond the workspace."""
    failed: str | None = None
    """Why the capture failed, in which case `snapshot` is only a timestamp."""
    pinned: bool = False
    label: str = ""
    reverted_turns: tuple[int, ...] = ()
    """As the thread had them."""
    undone: bool = False
    """Whether it is the first tip of an operation that was undone, and not redone."""
    hidden: bool = False
    """Whether it is a tip that holds no abandoned work, which lists leave out."""


@dataclass(frozen=True)
class OperationRecord:
    """An entry of an undo or redo stack: a write that can be reversed."""

    kind: OperationKind
    """That of the user's operation, also if this write was its undo or redo."""
    seq: int | None
    """The checkpoint that the operation was given."""
    origin: int
    """The first tip that the operation recorded, which identifies it across undo and redo."""
    tips: tuple[int, ...]
    """The state before the write, for each thread that it changed. The first is the owner's."""
    conversation_tips: tuple[int, ...] = ()
    """Those of `tips` whose thread got another conversation or head."""
    has_code: bool = True
    """Whether the write changed cells, files or variables."""
    notices: tuple[str, ...] = ()
    """The digests of the notices that the write added."""
    message_count: int | None = None
    """The length of the owner's conversation after the write."""
    superseded_tips: tuple[int, ...] = ()
    """Those of `tips` whose thread had a later turn that is no longer stored."""


@dataclass(frozen=True)
class UndoStacks:
    """The operations of one thread, oldest first."""

    undo: tuple[OperationRecord, ...] = ()
    redo: tuple[OperationRecord, ...] = ()


@dataclass(frozen=True)
class Thread:
    """One conversation, and the head of its active branch of checkpoints."""

    name: str
    project: str
    head: int | None = None
    conversation: Ref | None = None
    notice: str = ""
    updated: float = 0
    undo: tuple[int, ...] = ()
    """The tips of its last operation, one for each thread which that changed."""
    stacks: UndoStacks | None = None
    """None until its first operation. In a store of release 0.1.0, `undo` stands for it."""
    reverted_turns: tuple[int, ...] = ()
    """The seqs of its turns that a revert has taken back whole."""
    copy_directory: str | None = None
    """For a fork with its own files in this workspace, the directory that it created."""


class RunningTurn(
    msgspec.Struct,
    frozen=True,
    rename={"last_snapshot_id": "certain", "ambiguity": "doubt", "is_abandoned": "over"},
):
    """A turn that has begun and not ended."""

    thread: str
    seq: int
    project: str
    owner: tuple[int, float | None]
    """The id and start time of the process that will end it."""
    last_snapshot_id: int
    """The last snapshot at which it was known to be running."""
    busy_files: tuple[str, ...] = ()
    """The files that were open for writing when it began."""
    ambiguity: Ambiguity | None = None
    is_abandoned: bool = False
    """Whether no end will be reported, so that the next snapshot closes it."""
    replied: bool = False
    """Whether the agent has finished, and only cells that it started still run."""
