"""The life cycle of a turn, whichever source reports it."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import replace

from jupyter_rewind.api.requests import BeginTurnRequest, EndTurnRequest, StepRequest
from jupyter_rewind.api.results import CheckpointInfo, TurnInfo
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.engine.capture.change_summary import record_change_summary, record_turn_summary
from jupyter_rewind.engine.git_branches import sync_branch_after_turn
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.processes import get_process_identity
from jupyter_rewind.engine.threads import (
    add_checkpoint,
    find_project,
    find_thread,
    follow_renamed_chats,
    normalize_path,
    put_thread,
)
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.conversation import Conversation, Memory, Message
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.records import (
    Ambiguity,
    Checkpoint,
    CheckpointKind,
    RunningTurn,
    Snapshot,
    Thread,
)
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind
from jupyter_rewind.history.tool_calls import format_call_title
from jupyter_rewind.history.turn_outcome import TurnOutcome

MAX_PROMPT_LENGTH = 5_000_000
_MAX_COMMAND_COUNT = 100
_MAX_CONTINUATION_DELAY_SECONDS = 120

# A full scan also finds a write through a hard link that was made outside the workspace.
_MAX_ENTRIES_FOR_FULL_SCAN = 2000


class TurnRecorder:
    """Moves a thread's turn through its states, which are stored as a `RunningTurn`.

    | From             | Event                                 | To        |
    |------------------|---------------------------------------|-----------|
    | none             | `begin_turn`                          | running   |
    | running          | `record_step`                         | running   |
    | running          | `end_turn`, with cells still running  | replied   |
    | running, replied | `end_turn`, `close_turn`              | none      |
    | none, replied    | `reopen_turn`                         | running   |
    | running          | a new prompt, or its process exits    | abandoned |
    | running          | `abandon_terminal_turns`              | abandoned |
    | abandoned        | the next snapshot                     | none      |

    A turn that no prompt announced is held by `TurnDetector` instead of the store, between
    `begin_detected_turn` and `update_detected_turn`.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def begin_turn(
        self,
        request: BeginTurnRequest,
        memory_after: dict[str, Memory] | None = None,
        *,
        defers_notice: bool = False,
    ) -> TurnInfo:
        """Record the checkpoint before a prompt. A failed capture is marked, and raises nothing.

        `memory_after` is for an agent that knows its memory on both sides of the prompt. With
        `defers_notice`, the notice stays pending until `take_notice`.
        """
        if len(request.prompt) > MAX_PROMPT_LENGTH:
            raise UsageError(EngineCode.PROMPT_TOO_LONG(limit=f"{MAX_PROMPT_LENGTH:,}"))
        with self._workspace.lock() as locked:
            follow_renamed_chats(locked, request.thread)
            project = find_project(locked, normalize_path(request.folder))
            thread = replace(find_thread(locked, request.thread), project=project)
            previous = locked.records.running_turns.get(thread.name)
            if previous and previous.replied:
                # If this fails, so does the capture below, which reports it.
                with suppress(RewindError, OSError):
                    self.close_turn(thread.name)
            elif previous:
                locked.recorder.abandon_turn(previous)
            conversation = locked.read_conversation(thread)
            memory = request.memory if memory_after else request.memory | conversation.memory
            conversation = replace(conversation, memory=memory)
            arguments = locked, request, thread, conversation, memory_after, defers_notice
            try:
                with locked.recorder.capture(
                    at_send=get_thread_kind(thread.name) == ThreadKind.CHAT
                ) as snapshot:
                    turn = _open_turn(*arguments, snapshot.id, None)
            except Exception as error:
                locked.report_failure(EngineCode.CAPTURE_FAILED(thread=thread.name, error=error))
                with locked.store.transaction():
                    turn = _open_turn(*arguments, locked.records.get_next_snapshot_id(), str(error))
            if previous:
                record_change_summary(self._workspace, previous.seq)
            return turn

    def record_step(self, request: StepRequest) -> CheckpointInfo | None:
        """Record a tool call, and return its checkpoint if it changed something."""
        call = request.call
        with self._workspace.lock() as locked:
            records = locked.records
            running = records.running_turns.get(request.thread)
            if not running:
                return None
            turn = records.get_checkpoint(running.seq)
            before = records.snapshots.get(running.last_snapshot_id)
            with locked.recorder.capture(cheap=True, call=(request.thread, call)) as snapshot:
                # After the scan, which reads a credential file that the call has just written.
                title = format_call_title(call, locked.recorder.secrets.mask_secrets)
                if records.running_turns.get(request.thread):
                    running = replace(running, last_snapshot_id=snapshot.id)
                    records.running_turns.put(request.thread, running)
                # A hook that is installed twice reports each call twice.
                is_repeated = turn.commands[-1:] == (title,)
                if call.outside and not is_repeated and len(turn.commands) < _MAX_COMMAND_COUNT:
                    records.update_checkpoint(turn.seq, commands=(*turn.commands, title))
            if not _has_changed(locked, before, snapshot):
                return None
            parent = Thread(turn.thread, "", turn.seq, turn.conversation, turn.notice)
            with locked.store.transaction():
                seq = add_checkpoint(locked, parent, CheckpointKind.STEP, title, snapshot.id).seq
            record_change_summary(self._workspace, seq, before)
            return CheckpointInfo.from_checkpoint(records.get_checkpoint(seq), active=True)

    def record_reply(self, thread: str, text: str) -> None:
        """Append a reply that is reported apart from the end of its turn."""
        with self._workspace.lock() as locked, locked.store.transaction():
            _append_replies(locked, EndTurnRequest(thread, replies=(text,)))

    def take_notice(self, thread_name: str) -> str:
        """Return the pending notice, and record it as part of the last prompt."""
        with self._workspace.lock() as locked, locked.store.transaction():
            thread = find_thread(locked, thread_name)
            conversation = locked.read_conversation(thread)
            messages = list(conversation.messages)
            indexes = [index for index, message in enumerate(messages) if message.role == "user"]
            if not (thread.notice and indexes):
                return ""
            prompt = messages[indexes[-1]]
            messages[indexes[-1]] = replace(prompt, content=f"{prompt.content}\n\n{thread.notice}")
            ref = locked.objects.put(replace(conversation, messages=tuple(messages)))
            put_thread(locked, replace(thread, conversation=ref, notice=""))
            return thread.notice

    def reopen_turn(
        self, thread: str, pid: int | None, *, has_written: bool, is_confirmed: bool
    ) -> None:
        """Make the last turn of `thread` run again in process `pid`, if it has finished.

        `has_written` says that the changes since its end are already the agent's. Without
        `is_confirmed`, the event may follow a prompt that was not recorded. If it is also late,
        those changes may be the user's, and are marked as ambiguous.
        """
        with self._workspace.lock() as locked:
            records, current = locked.records, find_thread(locked, thread)
            turn = next((c for c in records.iter_ancestors(current.head) if c.kind.is_turn), None)
            if not turn or turn.thread != thread or turn.outcome != TurnOutcome.FINISHED:
                return
            running, snapshot_id = records.running_turns.get(thread), turn.end
            if not running and snapshot_id:
                if not has_written:
                    with locked.recorder.capture(cheap=True) as snapshot:
                        snapshot_id = snapshot.id
                owner, busy_paths = (
                    get_process_identity(pid),
                    locked.recorder.get_paths_being_written(),
                )
                running = RunningTurn(
                    thread, turn.seq, current.project, owner, snapshot_id, busy_paths
                )
                is_late = time.time() - snapshot_id / 1e6 > _MAX_CONTINUATION_DELAY_SECONDS
                if has_written and is_late and not is_confirmed:
                    with locked.store.transaction():
                        ambiguous = replace(running, ambiguity=Ambiguity.CAPTURE_FAILED)
                        records.running_turns.put(thread, ambiguous)
                    with locked.recorder.capture(cheap=True) as snapshot:
                        running = replace(running, last_snapshot_id=snapshot.id)
            if running:
                with locked.store.transaction():
                    records.running_turns.put(thread, replace(running, replied=False))
                    records.update_checkpoint(turn.seq, end=None, outcome=None)

    def end_turn(self, request: EndTurnRequest) -> None:
        """Record the agent's reply and, unless its cells still run, close the turn."""
        self._record_end(request)
        if request.settled:
            sync_branch_after_turn(self._workspace, request.thread)

    def close_turn(self, thread: str) -> None:
        """Close a thread's running turn on behalf of a later prompt or operation."""
        self._record_end(EndTurnRequest(thread))

    @contextmanager
    def abandon_on_success(self, turn: RunningTurn) -> Iterator[None]:
        """Treat `turn` as abandoned in the block. If the block raises, the turn still runs."""
        with self._workspace.lock() as locked:
            locked.recorder.abandon_turn(turn, close=False)
            try:
                yield
            except BaseException:
                locked.records.running_turns.put(turn.thread, turn)
                raise
            locked.recorder.abandon_turn(turn)
            with locked.recorder.capture(cheap=True):
                pass

    def abandon_terminal_turns(self, pid: int, *, kept_thread: str | None = None) -> None:
        """Close the running turns of the terminal agent process `pid`, except `kept_thread`'s.

        Their end was not reported, so the changes since their last steps may be the user's.
        """

        def list_turns() -> list[RunningTurn]:
            return [
                turn
                for turn in self._workspace.records.running_turns.get_all().values()
                if turn.owner[0] == pid
                and get_thread_kind(turn.thread) == ThreadKind.TERMINAL
                and turn.thread != kept_thread
                and not turn.replied  # It has ended, and the server closes it after its cells.
            ]

        # Most sessions replace no turn, and their start must not wait for the lock.
        if not list_turns():
            return
        with self._workspace.lock() as locked:
            turns = list_turns()
            for turn in turns:
                locked.recorder.abandon_turn(turn)
            if turns:
                with locked.recorder.capture(cheap=True):
                    pass
            for turn in turns:
                record_change_summary(self._workspace, turn.seq)

    def begin_detected_turn(
        self, thread: Thread, snapshot: Snapshot, title: str, *, is_prompt: bool
    ) -> RunningTurn:
        """Record `snapshot`, a state in the past, as the checkpoint of a turn that has begun."""
        with self._workspace.lock() as locked:
            locked.records.snapshots.put(snapshot.id, snapshot)
            prompt_id = uuid.uuid4().hex if is_prompt else None
            seq = _add_turn_checkpoint(locked, thread, title, snapshot.id, prompt_id).seq
            put_thread(locked, replace(thread, head=seq))
        return RunningTurn(thread.name, seq, thread.project, get_process_identity(), snapshot.id)

    def update_detected_turn(self, turn: RunningTurn, *, has_ended: bool) -> None:
        """Extend a detected turn to the last snapshot that is attributed to it."""
        with self._workspace.lock() as locked:
            records, start = locked.records, turn.last_snapshot_id
            # The snapshot that began it may have been rolled back, with the checkpoint.
            if getattr(records.checkpoints.get(turn.seq), "snapshot", None) != start:
                return
            snapshot_ids = (
                snapshot.id
                for snapshot in records.snapshots.get_range(start, MAX_KEY)
                if any(active.seq == turn.seq for active in snapshot.attribution.turns)
            )
            end = max(snapshot_ids, default=None)
            records.update_checkpoint(turn.seq, end=end)
            locked.namespaces.wait_for_captures(end or 0, locked.backends.kernels.get_busy_paths, 1)
            record_turn_summary(self._workspace, turn.seq, end or 0)
            if has_ended:
                records.update_checkpoint(turn.seq, outcome=TurnOutcome.FINISHED)
                self.end_turn(EndTurnRequest(turn.thread, seq=turn.seq))
            locked.on_change()

    def _record_end(self, request: EndTurnRequest) -> None:
        with self._workspace.lock() as locked:
            running = locked.records.running_turns.get(request.thread)
            if not running or request.seq not in (None, running.seq):
                return
            if not running.replied:
                with locked.store.transaction():
                    _record_reply(locked, request, running)
            if not request.settled:
                return
            full = locked.recorder.scanner.entry_count < _MAX_ENTRIES_FOR_FULL_SCAN
            try:
                with locked.recorder.capture(full=full) as snapshot:
                    locked.records.running_turns.delete(request.thread)
                    locked.records.update_checkpoint(running.seq, end=snapshot.id)
            except Exception:
                # Later changes must not be attributed to the turn.
                locked.recorder.abandon_turn(running)
                raise
        record_turn_summary(self._workspace, running.seq, snapshot.id)


def _add_turn_checkpoint(
    locked: LockedWorkspace,
    thread: Thread,
    prompt: str,
    snapshot_id: int,
    prompt_id: str | None,
    failure: str | None = None,
) -> Checkpoint:
    """Without a `prompt_id`, the kind is `auto` and `prompt` is only a title."""
    return add_checkpoint(
        locked,
        thread,
        CheckpointKind.TURN if prompt_id else CheckpointKind.AUTO,
        prompt,
        snapshot_id,
        text=locked.objects.put(prompt) if prompt_id else None,
        prompt_id=prompt_id,
        failed=failure,
    )


def _open_turn(
    locked: LockedWorkspace,
    request: BeginTurnRequest,
    thread: Thread,
    conversation: Conversation,
    memory_after: dict[str, Memory] | None,
    defers_notice: bool,
    snapshot_id: int,
    failure: str | None,
) -> TurnInfo:
    thread = replace(thread, conversation=locked.objects.put(conversation))
    prompt_id = None if request.auto else request.prompt_id or uuid.uuid4().hex
    seq = _add_turn_checkpoint(locked, thread, request.prompt, snapshot_id, prompt_id, failure).seq
    notice = None if request.auto or defers_notice else thread.notice or None
    thread = replace(thread, head=seq, notice="" if notice else thread.notice)
    if prompt_id and get_thread_kind(thread.name) != ThreadKind.CHAT:
        message = Message(prompt_id, "user", "\n\n".join(filter(None, (request.prompt, notice))))
        extended = Conversation(
            (*conversation.messages, message), memory_after or conversation.memory
        )
        thread = replace(thread, conversation=locked.objects.put(extended))
    put_thread(locked, thread)
    running = RunningTurn(
        thread.name,
        seq,
        thread.project,
        get_process_identity(request.pid),
        snapshot_id,
        locked.recorder.get_paths_being_written(),
        ambiguity=Ambiguity.CAPTURE_FAILED if failure else None,
    )
    locked.records.running_turns.put(thread.name, running)
    return TurnInfo(seq, conversation, notice, failure)


def _record_reply(locked: LockedWorkspace, request: EndTurnRequest, running: RunningTurn) -> None:
    _append_replies(locked, request)
    locked.records.running_turns.put(request.thread, replace(running, replied=True))
    locked.records.update_checkpoint(running.seq, outcome=request.outcome)


def _append_replies(locked: LockedWorkspace, request: EndTurnRequest) -> None:
    thread = find_thread(locked, request.thread)
    old = locked.read_conversation(thread)
    replies = (Message(uuid.uuid4().hex, "assistant", text) for text in request.replies)
    new = Conversation((*old.messages, *replies), old.memory | request.memory)
    put_thread(locked, replace(thread, conversation=locked.objects.put(new)))


def _has_changed(locked: LockedWorkspace, before: Snapshot | None, after: Snapshot) -> bool:
    if not before or (before.files, before.tabs) != (after.files, after.tabs):
        return True
    locked.namespaces.wait_for_captures(after.id, locked.backends.kernels.get_busy_paths, 1)
    old = locked.namespaces.get_namespaces(before)
    return any(
        not new.missing and new.variables != getattr(old.get(path), "variables", None)
        for path, new in locked.namespaces.get_namespaces(after).items()
    )
