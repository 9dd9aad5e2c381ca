"""Translating the hook events of terminal agents into turns."""

import re
import uuid
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.agents.terminal.agent import HookEvent, SessionPosition, TerminalAgent
from jupyter_rewind.agents.terminal.session_registry import SessionEntry, SessionRegistry
from jupyter_rewind.api.requests import BeginTurnRequest, EndTurnRequest, HookRequest, StepRequest
from jupyter_rewind.diagnostics.agents import TerminalCode
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.formatting import iter_numbered_names
from jupyter_rewind.engine import notices
from jupyter_rewind.engine.capture.turn_recorder import TurnRecorder
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.terminal_sessions import get_session_point, get_summary_ids, split_marker
from jupyter_rewind.engine.threads import find_thread, put_thread
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.conversation import Memory
from jupyter_rewind.history.records import CheckpointKind, Thread
from jupyter_rewind.history.thread_kind import TERMINAL_AGENT_NAMES
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.storage.chunk_store import Ref
lazy from jupyter_rewind.agents.memory import format_transcript
lazy from jupyter_rewind.agents.terminal.agent_process import find_agent_process
lazy from jupyter_rewind.agents.terminal.hook_output import format_relayed_warning
lazy from jupyter_rewind.engine.diffs import diff_snapshots

_END_EVENTS = {
    HookEvent.FINISHED: TurnOutcome.FINISHED,
    HookEvent.FINISHED_AGAIN: TurnOutcome.FINISHED,
    HookEvent.FAILED: TurnOutcome.FAILED,
    HookEvent.STOPPED: TurnOutcome.STOPPED,
}
_CONTEXT_EVENTS = ("PostToolUse", "postToolUse")
_AFTER_DEFERRED_TRANSCRIPT = "[Rewind] That history precedes this chat. Continue your task."


def handle_hook(workspace: Workspace, request: HookRequest) -> str | None:
    """Record a hook event, and return any context for the agent's model."""
    agent, hook = _resolve_session(request)
    event, turn_recorder = agent.classify_event(hook.event), TurnRecorder(workspace)
    if event == HookEvent.PROMPT and not agent.is_continuation(hook.prompt, hook.transcript):
        with workspace.lock() as locked:
            return _begin_turn(locked, turn_recorder, agent, hook)
    if event == HookEvent.SESSION_REPLACED and not hook.subagent:
        if pid := find_agent_process(hook.pid, agent.name).pid:
            turn_recorder.abandon_terminal_turns(pid)
        return None
    if not (event and (entry := _get_registry(workspace, agent).get(hook.session))):
        return None
    if event == HookEvent.TOOL:
        _reopen_turn(workspace, agent, hook, entry, has_written=True)
        if call := agent.classify_call(hook.tool, hook.arguments):
            turn_recorder.record_step(StepRequest(entry.thread, call))
        return _take_deferred_context(workspace, agent, hook, entry)
    if event == HookEvent.REPLY:
        with workspace.lock() as locked:
            if _is_current(locked, hook, entry) and _is_new_reply(
                locked, entry, hook.reply.strip()
            ):
                turn_recorder.record_reply(entry.thread, hook.reply.strip())
        return None
    # Before its first tool call a turn has changed nothing, so its checkpoint is still exact.
    if prompt := _find_missed_prompt(workspace, agent, hook):
        with workspace.lock() as locked:
            _begin_turn(locked, turn_recorder, agent, replace(hook, prompt=prompt))
    elif event in (HookEvent.PROMPT, HookEvent.BEFORE_TOOL, HookEvent.FINISHED_AGAIN):
        _reopen_turn(workspace, agent, hook, entry, has_written=event in _END_EVENTS)
    if end_request := get_end_request(workspace, request):
        turn_recorder.end_turn(end_request)
    return None


def get_end_request(history: HistoryReader, request: HookRequest) -> EndTurnRequest | None:
    """Return the equivalent request, if the event ends its session's running turn."""
    agent, hook = _resolve_session(request)
    event = agent.classify_event(hook.event)
    if event not in _END_EVENTS or hook.subagent:
        return None
    entry = _get_registry(history, agent).get(hook.session)
    running = entry and history.records.running_turns.get(entry.thread)
    if not (entry and running) or _find_missed_prompt(history, agent, hook):
        return None
    end_request = EndTurnRequest(running.thread, _END_EVENTS[event], seq=running.seq)
    if end_request.outcome != TurnOutcome.FINISHED:
        return end_request
    if event == HookEvent.FINISHED_AGAIN:
        if running.replied:
            return None  # `handle_hook` reopens the turn first.
        conversation_ref = find_thread(history, entry.thread).conversation
        if position := get_session_point(history.objects.get_conversation(conversation_ref)):
            key = agent.get_turn_key(hook.turn, hook.transcript)
            session = asdict(replace(position, continued_until=key))
            end_request = replace(end_request, memory={agent.name: Memory(session=session)})
    reply = (hook.reply or agent.find_reply(hook.turn, hook.transcript)).strip()
    return replace(end_request, replies=(reply,) * _is_new_reply(history, entry, reply))


def _take_deferred_context(
    workspace: Workspace, agent: TerminalAgent, hook: HookRequest, entry: SessionEntry
) -> str | None:
    """Return, once, the context that the agent takes only after a successful tool call."""
    if hook.event not in _CONTEXT_EVENTS or hook.subagent:
        return None
    if not agent.defers_context(hook.transcript):
        return None
    with workspace.lock() as locked:
        # The hook of a parallel call may have taken it.
        registry = _get_registry(locked, agent)
        entry = registry.get(hook.session) or entry
        if not _is_current(locked, hook, entry):
            return None
        parts = []
        if count := entry.deferred_message_count:
            conversation = locked.read_conversation(find_thread(locked, entry.thread))
            parts += [format_transcript(conversation.messages[:count]), _AFTER_DEFERRED_TRANSCRIPT]
            registry.put(hook.session, replace(entry, deferred_message_count=0))
        parts.append(TurnRecorder(workspace).take_notice(entry.thread))
        return "\n".join(filter(None, parts)) or None


def _reopen_turn(
    workspace: Workspace,
    agent: TerminalAgent,
    hook: HookRequest,
    entry: SessionEntry,
    *,
    has_written: bool,
) -> None:
    """Reopen the session's finished turn, which another hook has made the agent continue."""
    running = workspace.records.running_turns.get(entry.thread)
    is_other_turn = agent.has_turn_ids and hook.turn not in ("", entry.turn)
    # A subagent in the background works on after the turn, and its end would not close it.
    if (running and not running.replied) or is_other_turn or hook.subagent:
        return
    with workspace.lock() as locked:
        if _is_current(locked, hook, entry):
            pid = find_agent_process(hook.pid, agent.name).pid
            is_confirmed = hook.turn == entry.turn
            TurnRecorder(workspace).reopen_turn(
                entry.thread, pid, has_written=has_written, is_confirmed=is_confirmed
            )


def _is_current(history: HistoryReader, hook: HookRequest, entry: SessionEntry) -> bool:
    """Return whether the session has had a turn, and no restore has abandoned it since."""
    conversation_ref = find_thread(history, entry.thread).conversation
    return not entry.made_for and _matches_session(history, hook, entry, conversation_ref)


def _is_new_reply(history: HistoryReader, entry: SessionEntry, reply: str) -> bool:
    """Return False for an empty reply, or one that a hook which is installed twice repeats."""
    messages = history.objects.get_conversation(
        find_thread(history, entry.thread).conversation
    ).messages
    return bool(reply) and [(m.role, m.content) for m in messages[-1:]] != [("assistant", reply)]


def _resolve_session(request: HookRequest) -> tuple[TerminalAgent, HookRequest]:
    if request.agent not in TERMINAL_AGENT_NAMES:
        raise UsageError(
            EngineCode.UNKNOWN_AGENT(agent=request.agent, choices=", ".join(TERMINAL_AGENT_NAMES))
        )
    agent = get_agent(request.agent)
    return agent, replace(
        request, session=agent.get_session_key(request.session, request.transcript)
    )


def _get_registry(history: HistoryReader, agent: TerminalAgent) -> SessionRegistry:
    return SessionRegistry(history.settings.stores_directory, agent.name)


def _find_missed_prompt(
    history: HistoryReader, agent: TerminalAgent, hook: HookRequest
) -> str | None:
    """Return a queued prompt that the agent started on without running the prompt hook."""
    entry = _get_registry(history, agent).get(hook.session)
    if not entry or hook.turn in ("", entry.turn) or hook.subagent:
        return None
    running = history.records.running_turns.get(entry.thread)
    if running and history.records.get_checkpoint(running.seq).kind == CheckpointKind.AUTO:
        return None
    return agent.find_queued_prompt(hook.turn, hook.transcript)


def _begin_turn(
    locked: LockedWorkspace, turn_recorder: TurnRecorder, agent: TerminalAgent, hook: HookRequest
) -> str | None:
    directory = locked.get_relative_path(Path(hook.folder))
    if directory is None:
        raise UsageError(EngineCode.PATH_OUTSIDE_WORKSPACE(path=hook.folder))
    process = find_agent_process(hook.pid, agent.name)
    if (
        hook.subagent
        or hook.prompt.startswith(agent.ignored_prompt_prefixes)
        or process.is_chat_agent
    ):
        return None
    registry = _get_registry(locked, agent)
    entry = registry.get(hook.session)
    if not entry:
        registry.remove_expired(locked.settings.max_days)
        marker_key, prompt = split_marker(hook.prompt)
        if entry := registry.get(marker_key):
            hook = replace(hook, prompt=prompt)
        else:
            entry = registry.get(agent.find_original_session_id(hook.transcript) or hook.origin)
    thread, is_continued = _resolve_thread(locked, hook, entry)
    turn_key = agent.get_turn_key(hook.turn, hook.transcript) or uuid.uuid4().hex
    is_automatic = hook.prompt.lstrip().startswith(agent.automatic_prompt_prefixes)
    # A message that joins a running turn repeats its key, as does a hook that is installed twice.
    if (
        entry
        and locked.records.running_turns.get(thread.name)
        and (entry.turn == turn_key or is_automatic)
    ):
        return None
    request = BeginTurnRequest(thread.name, hook.prompt, directory, pid=process.pid)
    if is_automatic:
        if is_continued:
            turn_recorder.begin_turn(
                replace(request, prompt=f"{agent.title} went on alone", auto=True)
            )
        return None

    # Hooks that release 0.1.0 installed do not report that a session was replaced.
    if agent.has_one_session and process.pid and process.program:
        # If this fails, so does the prompt's capture, which reports it.
        with suppress(RewindError, OSError):
            turn_recorder.abandon_terminal_turns(process.pid, kept_thread=thread.name)
    summary_ids = get_summary_ids(locked.objects.get_conversation(thread.conversation))

    def create_memory(*, after: bool) -> dict[str, Memory]:
        position = SessionPosition(
            hook.session,
            turn_key,
            after,
            hook.transcript,
            hook.folder,
            process.program,
            summary_ids,
        )
        return {agent.name: Memory(session=asdict(position))}

    is_deferred = agent.defers_context(hook.transcript)
    turn = turn_recorder.begin_turn(
        replace(request, memory=create_memory(after=False)),
        create_memory(after=True),
        defers_notice=is_deferred,
    )
    # The first answer needs these, so they also go with a prompt whose context may be ignored.
    messages = turn.conversation.messages if entry and entry.blank else ()
    deferred_count = len(messages) * is_deferred or (entry.deferred_message_count if entry else 0)
    registry.put(
        hook.session, SessionEntry(thread.name, turn_key, deferred_message_count=deferred_count)
    )
    transcript = format_transcript(messages)
    context = "\n".join(filter(None, (transcript, turn.notice)))
    if not turn.failed:
        return context or None
    failure = TerminalCode.CHECKPOINT_FAILED(error=turn.failed)
    if not context:
        raise RewindError(failure)
    # An error response would drop the context, which the agent gets only once.
    return f"{context}\n{format_relayed_warning(failure)}"


def _resolve_thread(
    locked: LockedWorkspace, hook: HookRequest, entry: SessionEntry | None
) -> tuple[Thread, bool]:
    """Return the session's thread, and whether it is the one that `entry` names.

    A session that a restore abandoned still holds the later turns, so it becomes a new thread.
    """
    if entry:
        thread = find_thread(locked, entry.thread)
        if _matches_session(locked, hook, entry, thread.conversation):
            return thread, True
    stem = f"{hook.agent}:{re.sub(r'[^0-9A-Za-z]', '', hook.session)[-8:]}"
    name = next(name for name in iter_numbered_names(stem) if not locked.records.threads.get(name))
    for checkpoint in locked.records.iter_thread_checkpoints(entry.thread) if entry else ():
        if entry and _matches_session(locked, hook, entry, checkpoint.conversation):
            old, current = (
                locked.records.snapshots.get(checkpoint.snapshot),
                locked.recorder.capture_snapshot(),
            )
            notice = notices.format_changed_notice(
                diff_snapshots(locked, old, current).changes if old else ()
            )
            thread = Thread(name, "", None, checkpoint.conversation, checkpoint.notice)
            put_thread(locked, notices.append_notice(thread, notice))
            break
    return Thread(name, ""), False


def _matches_session(
    history: HistoryReader, hook: HookRequest, entry: SessionEntry, conversation_ref: Ref | None
) -> bool:
    """Return whether the agent's session holds exactly this conversation."""
    if entry.made_for:
        return conversation_ref == entry.made_for
    conversation = history.objects.get_conversation(conversation_ref)
    position = get_session_point(conversation)
    return bool(
        position
        and (position.session, position.turn, position.after) == (hook.session, entry.turn, True)
        and position.summaries == get_summary_ids(conversation)
    )
