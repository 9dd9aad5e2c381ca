"""Conversations of terminal agents, which are restored by creating a session to resume."""

import re
import secrets
import uuid
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import override

import msgspec

from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.agents.terminal.agent import SessionError, SessionPosition, TerminalAgent
from jupyter_rewind.agents.terminal.command_line import join_arguments
from jupyter_rewind.agents.terminal.session_registry import SessionEntry, SessionRegistry
from jupyter_rewind.diagnostics.agents import TerminalCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import SessionCode
from jupyter_rewind.engine.backends import ChatBackend
from jupyter_rewind.history.conversation import Conversation, Message, as_told
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.record_store import RecordReader
from jupyter_rewind.history.records import CheckpointKind
from jupyter_rewind.platform import IS_WINDOWS

# A transcript is another program's file, and may hold anything.
_TRANSCRIPT_ERRORS = (SessionError, OSError, ValueError, LookupError, TypeError)
_MARKER_PATTERN = re.compile(r"\s*\[rewind ([0-9a-f]{8})\]\s*")


def get_session_point(conversation: Conversation) -> SessionPosition | None:
    """Return the position in the agent's own session that `conversation` ends at."""
    sessions = (memory.session for memory in conversation.memory.values() if memory.session)
    return next((msgspec.convert(session, SessionPosition) for session in sessions), None)


def get_summary_ids(conversation: Conversation) -> tuple[str, ...]:
    """Return the ids of the summaries in `conversation`."""
    return tuple(message.id for message in conversation.messages if message.summary)


def split_marker(prompt: str) -> tuple[str, str]:
    """Return the session key in the marker that begins `prompt`, if any, and the rest of it."""
    match = _MARKER_PATTERN.match(prompt)
    return (match[1], prompt[match.end() :]) if match else ("", prompt)


class TerminalSessions(ChatBackend):
    """The backend of terminal agents. The store holds the messages, and no turn can be stopped."""

    def __init__(self, stores_directory: Path, objects: ObjectStore, records: RecordReader) -> None:
        self._stores_directory, self._objects, self._records = stores_directory, objects, records

    @override
    def read_messages(self, threads: Collection[str]) -> Mapping[str, tuple[Message, ...]]:
        return {}

    @override
    def suspend_threads(self, threads: Collection[str]) -> AbstractContextManager[list[str]]:
        return nullcontext([])

    @override
    def write_conversation(
        self, thread: str, conversation: Conversation, prompt: str | None
    ) -> list[Diagnostic]:
        return self.fork_conversation(thread, thread, conversation, prompt)

    @override
    def ask_agent(self, thread: str, request: str) -> str | None:
        position = self._find_last_position(thread)
        return _get_thread_agent(thread).request_reply(position, request) if position else None

    @override
    def fork_conversation(
        self,
        thread: str,
        new: str,
        conversation: Conversation,
        prompt: str | None,
        copy: tuple[Path, Path] | None = None,
    ) -> list[Diagnostic]:
        """`copy` is a project's directory and that of its copy, in which the session will work."""
        agent = _get_thread_agent(thread)
        position, later_messages = self._find_nearest_position(thread, conversation)
        template = position or get_session_point(conversation) or self._find_last_position(thread)
        if not template:
            return []
        directory = Path(template.folder)
        if copy and directory.is_relative_to(copy[0]):
            directory = copy[1] / directory.relative_to(copy[0])
        entry = SessionEntry(new, made_for=self._objects.put(conversation))
        # A native fork keeps tool calls. The fallback is a new session with the stored messages.
        attempts = [(True, later_messages)] * bool(position) + [(False, conversation.messages)]
        is_editor = agent.is_editor_session(template)
        reason: object = TerminalCode.EDITOR_SESSION() if is_editor else SessionCode.NO_FORK_POINT()
        registry = SessionRegistry(self._stores_directory, agent.name)
        for is_fork, messages in () if is_editor else attempts:
            model_messages = [replace(message, content=as_told(message)) for message in messages]
            try:
                session = agent.create_session(template, directory, model_messages, fork=is_fork)
            except _TRANSCRIPT_ERRORS as error:
                reason = error
                continue
            if is_fork:
                description = SessionCode.FORKED()
            else:
                description = (
                    SessionCode.REPLAYED(reason=reason) if messages else SessionCode.EMPTY()
                )
            key, command = session.id, join_arguments([agent.name, *session.resume_arguments])
            break
        else:
            key, entry = str(uuid.uuid4()), replace(entry, blank=True)
            description = SessionCode.RETOLD(reason=reason)
            command = f"JUPYTER_REWIND_SESSION={key} {agent.name}"
            # Neither an editor's chat nor a Windows shell takes a variable in that way.
            if is_editor or IS_WINDOWS:
                key = secrets.token_hex(4)
                registry.put(key, entry)
                return [
                    TerminalCode.CONTINUES_IN_CHAT(agent=agent.title, session=description),
                    TerminalCode.NEW_CHAT_MARKER(directory=directory, marker=f"[rewind {key}]"),
                ]
        registry.put(key, entry)
        return [
            SessionCode.CONTINUES(agent=agent.title, session=description),
            SessionCode.RESUME_COMMAND(directory=join_arguments([str(directory)]), command=command),
        ]

    def _find_nearest_position(
        self, thread: str, conversation: Conversation
    ) -> tuple[SessionPosition | None, Sequence[Message]]:
        """Return the session position that holds most of `conversation`, and the rest of it."""
        position = get_session_point(conversation)
        if position and position.summaries == get_summary_ids(conversation):
            return position, ()
        # A summary of the last turns follows the position before the first of them.
        prefix = conversation.messages[:-1]
        prefix_ids = {message.id for message in prefix}
        head = getattr(self._records.threads.get(thread), "head", None)
        turns = [c for c in self._records.iter_ancestors(head) if c.kind == CheckpointKind.TURN]
        for later, earlier in pairwise(turns):
            if earlier.prompt_id in prefix_ids:
                stored = self._objects.get_conversation(later.conversation)
                if stored.messages == prefix:
                    return get_session_point(stored), conversation.messages[-1:]
                break
        return None, ()

    def _find_last_position(self, thread: str) -> SessionPosition | None:
        positions = (
            get_session_point(self._objects.get_conversation(checkpoint.conversation))
            for checkpoint in self._records.iter_thread_checkpoints(thread)
        )
        return next(filter(None, positions), None)


def _get_thread_agent(thread: str) -> TerminalAgent:
    return get_agent(thread.partition(":")[0])
