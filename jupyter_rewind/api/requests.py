"""The requests that front ends send to the engine, each with its response type.

The grammar parses into these, and each is a REST endpoint whose fields are its JSON body or query.
Paths are relative to the workspace.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, get_args

from jupyter_rewind.api import results
from jupyter_rewind.history.conversation import Memory, Message, ToolCall
from jupyter_rewind.history.summary import SummaryDirection
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.merge.options import ConflictChoice

type Revision = int | str
"""A seq, `last` for a thread's newest turn, or `last~2` for the second turn before that.

The thread is the request's `thread`, else the default thread of its `notebook`.
"""

REQUEST_TYPES: dict[str, type[Request[Any]]] = {}


class Request[Response]:
    """The base class of requests. A subclass names its endpoint and its permission."""

    endpoint: ClassVar[str]
    is_read_only: ClassVar[bool]
    """Whether `read` permission suffices. Other requests write, and run code in kernels."""
    response_type: ClassVar[Any]
    """The response type."""

    def __init_subclass__(cls, endpoint: str, *, is_read_only: bool = False) -> None:
        super().__init_subclass__()
        cls.endpoint, cls.is_read_only = endpoint, is_read_only
        (cls.response_type,) = get_args(vars(cls)["__orig_bases__"][-1])
        REQUEST_TYPES[endpoint] = cls


@dataclass(frozen=True, kw_only=True)
class MergeFields:
    """The fields of every request that merges a stored state into the workspace."""

    exclude: tuple[str, ...] = ()
    """Keys of changes to exclude."""
    conflicts: ConflictChoice = "stop"
    choices: dict[str, ConflictChoice] = field(default_factory=dict)
    """For single conflicts and hunks, by key."""
    hunk_texts: dict[str, str] = field(default_factory=dict)
    """By a hunk's key, the text that replaces both of its versions."""
    dry_run: bool = False
    detail: bool = False
    token: str | None = None
    """From a preview. The request is refused if its effect would now differ from that preview."""


@dataclass(frozen=True)
class CheckpointsRequest(
    Request[list[results.CheckpointInfo]], endpoint="checkpoints", is_read_only=True
):
    """List the checkpoints of one thread or of all, oldest first."""

    text: str = ""
    """Only those whose prompt, label, changed cells or changed files contain it."""
    thread: str | None = None
    path: str | None = None
    """Only those whose turn changed this path."""
    runs: bool = False
    """Whether the checkpoints of the user's cell runs are included."""
    since: float | None = None
    """Only those from this Unix time on."""
    limit: int | None = None
    """Only this many of the newest. The steps of a listed turn are included, and not counted."""


@dataclass(frozen=True)
class CheckpointDetailsRequest(
    Request[results.CheckpointDetails], endpoint="checkpoint", is_read_only=True
):
    """Get a checkpoint's whole prompt, and the arguments that its actions accept."""

    seq: int


@dataclass(frozen=True)
class JoinRequest(Request[None], endpoint="join", is_read_only=True):
    """Adopt the histories below the server's root. Without `write` permission it does nothing."""


@dataclass(frozen=True)
class DefaultThreadRequest(Request[str], endpoint="thread", is_read_only=True):
    """Get the thread that last changed `notebook`, else the most recently updated one."""

    notebook: str | None = None


@dataclass(frozen=True)
class MessagesRequest(Request[list[Message]], endpoint="messages", is_read_only=True):
    """Get a thread's current conversation."""

    thread: str | None = None


@dataclass(frozen=True)
class CellVersionsRequest(Request[list[results.CellVersion]], endpoint="cell"):
    """List each version of one cell's source that a checkpoint holds, newest first."""

    path: str
    cell: str
    """Its id, or its number from 1."""


@dataclass(frozen=True)
class DiffRequest(Request[results.Result], endpoint="diff"):
    """List the changes from a checkpoint to the current state, or to checkpoint `other`."""

    seq: Revision
    other: Revision | None = None
    detail: bool = False
    """Whether changes carry whole cells and the text of files."""
    paths: tuple[str, ...] = ()
    """Only these paths, glob patterns, cells as `PATH:CELL` and variables."""
    folder: str = ""
    """The directory that relative paths in `paths` start from."""
    thread: str | None = None
    notebook: str | None = None


@dataclass(frozen=True)
class RestoreRequest(MergeFields, Request[results.Result], endpoint="restore"):
    """Restore a checkpoint or, as a dry run, preview the restore."""

    seq: Revision
    code: bool = True
    conversation: bool = True
    everything: bool = False
    only: tuple[str, ...] = ()
    """Paths, cells as `PATH:CELL` and variables. Naming any leaves the conversation alone."""
    lesson: str | None = None
    """A note for the next prompt. An empty one is drafted."""
    confirm: bool = False
    """Interrupt running cells, and treat a turn that cannot be stopped as ended."""
    folder: str = ""
    """The directory that relative paths in `only` start from."""
    thread: str | None = None
    """The restore is refused if the checkpoint is another thread's, unless a fork inherited it."""
    spare: str | None = None
    """The key of the calling cell, which the restore does not change."""
    notebook: str | None = None
    include: tuple[str, ...] = ()
    """For a manual checkpoint of a notebook, further paths to restore, from `skipped`."""


@dataclass(frozen=True)
class TurnFields(MergeFields):
    """The fields of a revert and a cherry-pick. `RestoreRequest` describes those that it shares."""

    seq: Revision
    only: tuple[str, ...] = ()
    confirm: bool = False
    folder: str = ""
    thread: str | None = None
    """The thread whose undo stack gets the operation, and that `last` refers to.

    By default, the turn's own thread for a revert, and the default thread for a cherry-pick.
    """
    notebook: str | None = None
    spare: str | None = None


@dataclass(frozen=True)
class RevertRequest(TurnFields, Request[results.Result], endpoint="revert"):
    """Take back the changes of one turn. Later turns and the conversation stay."""


@dataclass(frozen=True)
class CherryPickRequest(TurnFields, Request[results.Result], endpoint="cherry-pick"):
    """Apply the changes of one turn of any branch or thread. The conversation stays."""


@dataclass(frozen=True)
class RecoverCellsRequest(MergeFields, Request[results.Result], endpoint="recover-cells"):
    """Bring back the cells of the last turns, which their tab dropped before any save."""

    notebook: str
    unless_saved: bool = False
    """Find nothing if the file has changed since, as the cells may then be gone on purpose."""
    confirm: bool = False


@dataclass(frozen=True)
class UndoFields(MergeFields):
    """The fields of an undo and a redo."""

    thread: str | None = None
    notebook: str | None = None
    confirm: bool = False
    spare: str | None = None
    tip: int | None = None
    """From `Result.tip` or `UndoStatus`. The request is refused if another operation is next."""


@dataclass(frozen=True)
class UndoRequest(UndoFields, Request[results.Result], endpoint="undo"):
    """Undo the newest operation on a thread's undo stack, and keep later edits."""


@dataclass(frozen=True)
class RedoRequest(UndoFields, Request[results.Result], endpoint="redo"):
    """Repeat the operation that a thread undid last, and keep later edits."""


@dataclass(frozen=True)
class UndoStatusRequest(Request[results.UndoStatus], endpoint="undo-status", is_read_only=True):
    """Get the operations that `undo` and `redo` would act on now."""

    thread: str | None = None
    notebook: str | None = None


@dataclass(frozen=True)
class StaleCellsRequest(
    Request[list[results.StaleCell]], endpoint="stale-cells", is_read_only=True
):
    """List the cells that operations left stale and that have not run since, in notebook order."""

    path: str | None = None
    """Only those of this notebook."""


@dataclass(frozen=True)
class SummarizeRequest(Request[results.Result], endpoint="summarize"):
    """Replace the conversation from a checkpoint on, or up to it, by a summary."""

    seq: Revision
    direction: SummaryDirection
    focus: str | None = None
    text: str | None = None
    """The summary to use, such as an edited draft."""
    dry_run: bool = False
    """Only draft it."""
    confirm: bool = False
    thread: str | None = None
    notebook: str | None = None


@dataclass(frozen=True)
class ForkRequest(Request[results.Result], endpoint="fork"):
    """Start a new thread from a checkpoint."""

    seq: Revision
    code: bool = False
    """Rewind the shared files too."""
    folder: str | None = None
    """Give it a copy of the project, in this new directory."""
    conflicts: ConflictChoice = "stop"
    confirm: bool = False
    thread: str | None = None
    notebook: str | None = None
    token: str | None = None
    """With `code`, from the preview of a restore of `seq`."""


@dataclass(frozen=True)
class ClearRequest(Request[results.Result], endpoint="clear"):
    """Empty a thread's conversation."""

    thread: str | None = None
    notebook: str | None = None
    confirm: bool = False


@dataclass(frozen=True)
class SaveRequest(Request[results.CheckpointInfo], endpoint="save"):
    """Record a manual checkpoint of a notebook or, without one, of a directory."""

    label: str = ""
    thread: str | None = None
    notebook: str | None = None
    folder: str = ""


@dataclass(frozen=True)
class PinRequest(Request[results.CheckpointInfo], endpoint="pin"):
    """Pin, unpin or label a checkpoint."""

    seq: Revision
    pinned: bool | None = None
    label: str | None = None
    thread: str | None = None
    notebook: str | None = None


@dataclass(frozen=True)
class BeginTurnRequest(Request[results.TurnInfo], endpoint="begin"):
    """Record the checkpoint before a prompt."""

    thread: str
    prompt: str
    folder: str = ""
    prompt_id: str | None = None
    memory: dict[str, Memory] = field(default_factory=dict)
    """Used for agents that the store does not know yet."""
    pid: int | None = None
    """The process that will end the turn, if not the engine's own."""
    auto: bool = False
    """For an agent that announces no prompt. The conversation is left alone."""


@dataclass(frozen=True)
class StepRequest(Request[results.CheckpointInfo | None], endpoint="step"):
    """Record a tool call, and a step checkpoint if it changed something."""

    thread: str
    call: ToolCall


@dataclass(frozen=True)
class EndTurnRequest(Request[None], endpoint="end"):
    """Close a thread's running turn."""

    thread: str
    outcome: TurnOutcome = TurnOutcome.FINISHED
    replies: tuple[str, ...] = ()
    memory: dict[str, Memory] = field(default_factory=dict)
    seq: int | None = None
    """Close the turn only if it has this seq."""
    settled: bool = True
    """False while the turn's cells still run; the turn then stays open for a second request."""


@dataclass(frozen=True)
class HookRequest(Request[str | None], endpoint="hook"):
    """Report a terminal agent's hook event. The response is context for the agent's model."""

    agent: str
    event: str
    session: str
    folder: str
    """The agent's working directory, as an absolute path."""
    pid: int
    """The process that started the hook."""
    transcript: str = ""
    turn: str = ""
    prompt: str = ""
    reply: str = ""
    tool: str = ""
    arguments: str = ""
    subagent: bool = False
    origin: str = ""
    """The id that Rewind gave this session, where the agent could not be made to use it."""


@dataclass(frozen=True)
class BranchRequest(Request[results.Result], endpoint="branch"):
    """Write a thread's turns to its own git branch."""

    thread: str | None = None


@dataclass(frozen=True)
class StatusRequest(Request[results.Status], endpoint="status", is_read_only=True):
    """Get the store's size, the skipped paths and recent failures."""

    usage: bool = False
    """Whether to measure what takes the space, which reads the whole history."""


@dataclass(frozen=True)
class VerifyRequest(Request[results.VerifyResult], endpoint="verify", is_read_only=True):
    """Check every stored byte."""


@dataclass(frozen=True)
class CollectRequest(Request[results.CollectionResult], endpoint="gc"):
    """Delete expired checkpoints, and free their space."""

    older_than: float | None = None
    """In seconds. Unpinned checkpoints older than this are deleted too."""
    dry_run: bool = False


@dataclass(frozen=True)
class ForgetRequest(Request[results.CollectionResult], endpoint="forget"):
    """Remove a checkpoint, a thread or a path from the store permanently."""

    seq: Revision | None = None
    thread: str | None = None
    """With `seq`, only the thread that `last` refers to."""
    path: str | None = None
    confirm: bool = False
    """Treat a turn that cannot be stopped as ended."""
    notebook: str | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class ForgetTextRequest(Request[results.CollectionResult], endpoint="forget-text"):
    """Remove a text from all history permanently, and keep it out of later checkpoints."""

    text: str = field(repr=False)
    confirm: bool = False
    """Treat a chat's turn that cannot be stopped as ended."""
    dry_run: bool = False
