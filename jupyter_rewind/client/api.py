"""The Python API."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Self

from jupyter_rewind.api import requests
from jupyter_rewind.api.requests import Revision
from jupyter_rewind.api.results import (
    CheckpointInfo,
    CollectionResult,
    Result,
    Status,
    VerifyResult,
)
from jupyter_rewind.client.base import StrPath, convert_only
from jupyter_rewind.client.bundle_methods import BundleMethods
from jupyter_rewind.client.connection import Connection
from jupyter_rewind.client.inspection_methods import InspectionMethods
from jupyter_rewind.client.run_methods import RunMethods
from jupyter_rewind.diagnostics.client import ClientCode
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.conversation import ToolCall, as_told
from jupyter_rewind.history.summary import SummaryDirection
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind
from jupyter_rewind.history.tool_calls import format_arguments
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.merge.options import ConflictChoice


class RewindWarning(UserWarning):
    """A capture failed, and the turn continued without it."""


@dataclass
class Turn:
    """A running turn, as `Rewind.turn` yields it."""

    seq: int
    """The checkpoint before the prompt, or 0 if not even its failure could be recorded."""
    notice: str | None
    """What differs from the agent's memory, and any lesson. `messages()` includes it."""
    _connection: Connection
    _thread: str
    replies: list[str] = field(default_factory=list)
    outcome: TurnOutcome = TurnOutcome.FINISHED

    def reply(self, text: str | None) -> None:
        """Record a reply. None, the text of a response with only tool calls, is ignored."""
        if text is not None:
            self.replies.append(str(text))

    def step(
        self, tool: str, arguments: object = "", *, outside: bool = False
    ) -> CheckpointInfo | None:
        """Record a finished tool call. `outside` marks effects beyond the workspace."""
        with _warn_on_failure(ClientCode.STEP_NOT_RECORDED):
            call = ToolCall(tool, format_arguments(arguments), outside)
            return self._connection.run(requests.StepRequest(self._thread, call))
        return None


class Rewind(InspectionMethods, BundleMethods, RunMethods):
    """A client for the workspace that contains `path`. Use it as a context manager.

    It uses the Jupyter server of that directory if one runs or starts later. Otherwise it works on
    the store in this process. `thread` names the conversation that its turns belong to.

    These parameters mean the same in every method:

    - `seq`, `rev` and `other` take a revision, such as `7` or `"last~2"`.
    - `notebook` is a path, which is absolute or relative to `path`.
    - `only` limits an operation to some paths, globs, `PATH:CELL` keys or variables.
    - `conflicts` is `"keep-mine"`, `"overwrite"`, or `"stop"`, which raises `ConflictError`.
    - `dry_run` returns what would happen, and changes nothing.
    - `confirm` interrupts running cells, and treats a turn that cannot be stopped as ended.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store, if this process opened it."""
        self._connection.close()

    @contextmanager
    def turn(self, prompt: str) -> Iterator[Turn]:
        """Record the `with` block as one turn, with a capture on entry and another on exit.

        If a capture fails, this issues a `RewindWarning`, and the block still runs.
        """
        connection = self._connection
        thread = self.thread = self.thread or "default"
        if get_thread_kind(thread) is ThreadKind.CHAT:
            raise UsageError(ClientCode.THREAD_IS_CHAT(thread=thread))
        turn = Turn(0, None, connection, thread)
        with _warn_on_failure(ClientCode.TURN_NOT_RECORDED):
            directory = connection.relative_directory
            pid = os.getpid() if connection.server else None
            info = connection.run(requests.BeginTurnRequest(thread, prompt, directory, pid=pid))
            turn.seq, turn.notice = info.seq, info.notice
            if info.failed:
                raise RewindError(EngineCode.TEXT(text=info.failed))
        try:
            yield turn
        except BaseException as error:
            is_failure = isinstance(error, Exception)
            turn.outcome = TurnOutcome.FAILED if is_failure else TurnOutcome.STOPPED
            raise
        finally:
            with _warn_on_failure(ClientCode.TURN_END_NOT_RECORDED):
                replies = tuple(turn.replies)
                connection.run(requests.EndTurnRequest(thread, turn.outcome, replies, seq=turn.seq))

    def messages(self) -> list[dict[str, str]]:
        """Return the conversation to send to the model, as dicts with `role` and `content`."""
        messages = self._connection.run(requests.MessagesRequest(self.thread))
        return [{"role": message.role, "content": as_told(message)} for message in messages]

    def checkpoints(
        self, text: str = "", *, all_threads: bool = False, runs: bool = False
    ) -> list[CheckpointInfo]:
        """Return the checkpoints that match `text`, oldest first. `runs` adds cell runs."""
        thread = None if all_threads else self.thread
        return self._connection.run(requests.CheckpointsRequest(text, thread, runs=runs))

    def save(self, label: str = "") -> CheckpointInfo:
        """Record a manual checkpoint of this directory. It is durable on return."""
        directory = self._connection.relative_directory
        return self._connection.run(requests.SaveRequest(label, self.thread, folder=directory))

    def restore(
        self,
        seq: Revision,
        code: bool = True,
        conversation: bool = True,
        everything: bool = False,
        only: StrPath | Iterable[StrPath] | None = None,
        conflicts: ConflictChoice = "stop",
        *,
        lesson: str | None = None,
        dry_run: bool = False,
        confirm: bool = False,
    ) -> Result:
        """Restore the thread to checkpoint `seq`.

        Set `code` or `conversation` to False to leave that side as it is. `everything` also takes
        back other threads' changes and the user's, as `--global` does. `lesson` is a note for the
        agent's next prompt, and is drafted if it is the empty string.
        """
        request = requests.RestoreRequest(
            seq,
            code,
            conversation,
            everything,
            convert_only(only),
            conflicts=conflicts,
            lesson=lesson,
            dry_run=dry_run,
            confirm=confirm,
            folder=self._connection.relative_directory,
            thread=self._get_revision_thread(seq),
        )
        return self._run_undoable(request)

    def revert(
        self,
        rev: Revision,
        only: StrPath | Iterable[StrPath] | None = None,
        conflicts: ConflictChoice = "stop",
        dry_run: bool = False,
        *,
        confirm: bool = False,
    ) -> Result:
        """Take back the turn `rev`. Later turns and the conversation stay."""
        fields = self._get_turn_fields(only, conflicts, dry_run, confirm)
        thread = self._get_revision_thread(rev)
        return self._run_undoable(requests.RevertRequest(rev, thread=thread, **fields))

    def cherry_pick(
        self,
        rev: Revision,
        only: StrPath | Iterable[StrPath] | None = None,
        conflicts: ConflictChoice = "stop",
        dry_run: bool = False,
        *,
        confirm: bool = False,
    ) -> Result:
        """Apply the turn `rev`, of any branch or thread, in this thread."""
        fields = self._get_turn_fields(only, conflicts, dry_run, confirm)
        return self._run_undoable(requests.CherryPickRequest(rev, thread=self.thread, **fields))

    def undo(
        self, *, conflicts: ConflictChoice = "stop", dry_run: bool = False, confirm: bool = False
    ) -> Result:
        """Take back the last operation. Each further call takes back the one before it."""
        thread = self._last_restored_thread or self.thread
        request = requests.UndoRequest(
            thread, confirm=confirm, conflicts=conflicts, dry_run=dry_run
        )
        return self._run_undoable(request)

    def redo(
        self, *, conflicts: ConflictChoice = "stop", dry_run: bool = False, confirm: bool = False
    ) -> Result:
        """Repeat the operation that `undo` took back last."""
        thread = self._last_restored_thread or self.thread
        request = requests.RedoRequest(
            thread, confirm=confirm, conflicts=conflicts, dry_run=dry_run
        )
        return self._run_undoable(request)

    def diff(
        self,
        seq: Revision,
        other: Revision | None = None,
        *,
        paths: StrPath | Iterable[StrPath] | None = None,
    ) -> Result:
        """Return the changes from `seq` to `other` or to the current state, in `paths` if given."""
        request = requests.DiffRequest(
            seq,
            other,
            detail=True,
            paths=convert_only(paths or None),
            folder=self._connection.relative_directory,
            thread=self.thread,
        )
        return self._run(request)

    def summarize(
        self,
        seq: Revision,
        direction: SummaryDirection,
        focus: str | None = None,
        *,
        text: str | None = None,
        dry_run: bool = False,
        confirm: bool = False,
    ) -> Result:
        """Replace part of the conversation with a summary, or with `text` if that is given.

        `direction` is `"from"` or `"up-to"`, relative to checkpoint `seq`. `focus` says what the
        summary should concentrate on.
        """
        request = requests.SummarizeRequest(
            seq, direction, focus, text, dry_run, confirm, thread=self.thread
        )
        return self._run_undoable(request)

    def fork(
        self,
        seq: Revision,
        folder: StrPath | None = None,
        *,
        code: bool = False,
        conflicts: ConflictChoice = "stop",
        confirm: bool = False,
    ) -> Result:
        """Start a thread from checkpoint `seq`. The result's `thread` is its name.

        With `folder`, the thread gets a copy of the project in that directory. With `code`, the
        shared files are restored to `seq`.
        """
        if folder is not None:
            folder = str(self._connection.directory / os.path.expanduser(folder))
        return self._run(
            requests.ForkRequest(seq, code, folder, conflicts, confirm, thread=self.thread)
        )

    def clear(self, *, confirm: bool = False) -> Result:
        """Empty the conversation."""
        return self._run_undoable(requests.ClearRequest(self.thread, confirm=confirm))

    def pin(self, seq: Revision, pinned: bool = True) -> CheckpointInfo:
        """Set whether checkpoint `seq` is exempt from expiry."""
        return self._connection.run(requests.PinRequest(seq, pinned, thread=self.thread))

    def status(self) -> Status:
        """Return the store's size, what is not covered, the hooks and recent failures."""
        return self._connection.run(requests.StatusRequest(usage=True))

    def verify(self) -> VerifyResult:
        """Check every stored byte."""
        return self._connection.run(requests.VerifyRequest())

    def gc(self, *, older_than: timedelta | None = None, dry_run: bool = False) -> CollectionResult:
        """Remove expired checkpoints, and unpinned ones older than the timedelta `older_than`."""
        seconds = None if older_than is None else older_than.total_seconds()
        return self._run(requests.CollectRequest(older_than=seconds, dry_run=dry_run))

    def forget_text(
        self, text: str, *, dry_run: bool = False, confirm: bool = False
    ) -> CollectionResult:
        """Remove `text` from all history for good. The result's `notes` say what still has it."""
        return self._run(requests.ForgetTextRequest(text, confirm, dry_run))

    def _get_revision_thread(self, revision: Revision) -> str | None:
        """Return the thread that `last` refers to, or None for a seq, which implies its own."""
        return None if str(revision).strip().isdigit() else self.thread

    def _get_turn_fields(
        self,
        only: StrPath | Iterable[StrPath] | None,
        conflicts: ConflictChoice,
        dry_run: bool,
        confirm: bool,
    ) -> dict[str, Any]:
        return {
            "only": convert_only(only),
            "conflicts": conflicts,
            "dry_run": dry_run,
            "confirm": confirm,
            "folder": self._connection.relative_directory,
        }


@contextmanager
def _warn_on_failure(code: ClientCode) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        warnings.warn(RewindWarning(code(error=error)), stacklevel=5)
