"""An operation that is planned and not yet written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.engine import notices
from jupyter_rewind.history.records import OperationKind, OperationRecord, Snapshot, Thread
from jupyter_rewind.merge.changes import Change, Skipped
from jupyter_rewind.merge.plan import Plan


@dataclass(frozen=True)
class Effect:
    """What an operation did to the code or, before it is written, what it would do."""

    changes: Sequence[Change]
    unrestored: Sequence[Skipped]
    """What it had to change, and could not."""


@dataclass(frozen=True)
class ThreadUpdate:
    """One thread's state before and after an operation."""

    old: Thread
    new: Thread
    prompt: str | None = None
    """To put into the chat's input box."""
    format_notice: Callable[[Effect], str] = lambda _: ""
    """Returns what to add to the notice of `new`."""

    @property
    def changes_conversation(self) -> bool:
        """Whether the thread gets another conversation."""
        return self.old.conversation != self.new.conversation

    @property
    def leaves_branch(self) -> bool:
        """Whether the thread gets another conversation or head."""
        return self.changes_conversation or self.old.head != self.new.head

    def build_thread(self, effect: Effect) -> Thread:
        """Return `new` with the notice for `effect`."""
        return notices.append_notice(self.new, self.format_notice(effect))


@dataclass(frozen=True, kw_only=True)
class PreparedOperation:
    """All that the pipeline needs to preview an operation, or to write it."""

    kind: OperationKind
    thread: Thread
    """The owner, whose undo stack gets the operation."""
    current: Snapshot
    """The snapshot that `plan` starts from."""
    plan: Plan
    target: int
    """The id of the snapshot whose values `plan` writes."""
    seq: int | None
    tip_title: str
    format_headline: Callable[[Diagnostic | str, bool], Diagnostic]
    """Takes the counts of the changes, and whether they were written."""
    updates: Sequence[ThreadUpdate] = ()
    """The first is the owner's. By default, the owner gets only the undo stack's new entry."""
    notes: Sequence[Diagnostic] = ()
    commands: Sequence[str] = ()
    turn_count: int = 0
    author: str | None = None
    """The thread that the writes are attributed to, if not the owner."""
    keeps_later_turns: bool = False
    """As in `RestoreRecord`."""
    everything: bool = False
    """Whether it restores every thread."""
    is_exact: bool = False
    """Whether `plan` discards other authors' edits without a conflict."""
    reverses: OperationRecord | None = None
    """For an undo or redo, the top entry of the stack."""
    hides_tip: bool = False
    """Whether the state that it leaves holds no abandoned work."""
    is_empty: bool = False
    """Whether there is nothing to write, so that no tip and no stack entry is recorded."""
    record_effect: Callable[[Effect], None] = lambda _: None
    """Called in a store transaction after the write, to update other records."""

    @property
    def thread_updates(self) -> Sequence[ThreadUpdate]:
        """`updates`, or its default."""
        return self.updates or [ThreadUpdate(self.thread, self.thread)]
