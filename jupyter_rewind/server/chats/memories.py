"""Synchronizing the memory of each persona in a chat with the store."""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from typing import Any

from jupyter_rewind.agents.jupyter_ai.chat_records import (
    POSITIONS_KEY,
    MessageTag,
    extract_transcript,
    get_agent_name,
    get_recipient,
    get_tag,
    list_affected_agents,
    list_prompted_agents,
)
from jupyter_rewind.agents.memory import PersonaMemory, create_memory_adapter
from jupyter_rewind.compat.persona_manager import is_signed_out
from jupyter_rewind.compat.probes import create_unsupported_error
from jupyter_rewind.diagnostics.agents import ChatCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.server import ChatTurnCode
from jupyter_rewind.history.conversation import Conversation, Memory, Message
from jupyter_rewind.server.engine_host import EngineHost
lazy from jupyter_rewind.agents.jupyter_ai.open_chat import OpenChat

_WRITE_TIMEOUT_SECONDS = 90
_UNKNOWN_DIGEST = "unknown"


class MemorySynchronizer:
    """Rewrites a persona's memory when it differs from the stored one.

    A position is the digest of a persona's memory, saved in the chat so that it survives a restart.
    """

    def __init__(self, host: EngineHost, chat: OpenChat, manager: Any) -> None:
        self._host, self._chat, self._manager = host, chat, manager
        self._adapters: dict[str, PersonaMemory] = {}
        self._digests: dict[str, str] = {}
        """The digest of the memory that each persona object last held."""
        self._last_digest: tuple[Memory, str] | None = None
        for agent in manager.personas:
            self.get_adapter(agent)

    def get_adapter(self, agent: str) -> PersonaMemory:
        """Return the adapter of the persona `agent`, creating it if that object is new."""
        persona, adapter = self._manager.personas[agent], self._adapters.get(agent)
        if adapter is None or adapter.persona is not persona:
            try:
                adapter = create_memory_adapter(persona)
            except Exception as error:
                self._host.log.exception("Rewind could not load the memory of %s.", agent)
                adapter = _FailedAdapter(persona, error)
            self._adapters[agent] = adapter
            self._digests.pop(agent, None)
        return adapter

    async def read_initial_memories(self, agent: str) -> dict[str, Memory]:
        """Return the memories of `agent` and of earlier agents, for a store that has none."""
        messages = self._chat.get_messages()
        memories = {agent: Memory()}
        for other in list_prompted_agents(messages):
            memories[other] = memory = Memory(extract_transcript(messages, other))
            if other in self._manager.personas and other not in self._get_positions():
                # The chat predates Rewind, so the agent's memory is authoritative.
                try:
                    memories[other] = await self.get_adapter(other).read(Memory(), memory.messages)
                except Exception:
                    self._host.log.exception("Rewind could not read the memory of %s.", other)
                else:
                    self.record_position(other, memories[other])
        return memories

    async def prepare_turn(self, agent: str, conversation: Conversation) -> Memory:
        """Synchronize the memory of `agent` with `conversation`, and return that memory."""
        memory = compute_expected_memory(conversation, agent)
        note = await self._synchronize_memory(agent, memory)
        # The restore could not report this, since the agent was not running then.
        adapter = self.get_adapter(agent)
        if note and memory.messages and adapter.lasting and not is_signed_out(adapter.persona):
            self._chat.post_notice(str(note))
        self.clear_position(agent)
        return memory

    async def restore_memories(self, old: Sequence[Message], new: Conversation) -> list[Diagnostic]:
        """Synchronize the agents that a rewrite from `old` affects, and return a note for each."""
        notes = []
        for agent in list_affected_agents(old, new):
            if agent in self._manager.personas:
                notes.append(
                    await self._synchronize_memory(agent, compute_expected_memory(new, agent))
                )
            else:
                self._set_position(agent, self._get_positions().get(agent, ""))
                name = get_agent_name(agent, self._chat.get_document()["users"])
                notes.append(ChatCode.MEMORY_DEFERRED(persona=name, thread=self._chat.path))
        return [note for note in notes if note]

    async def ask_agent(self, request: str) -> str | None:
        """Return the response of the first agent that can serve `request` without tools."""
        for agent in list_prompted_agents(self._chat.get_messages()):
            if agent not in self._manager.personas:
                continue
            if (response := await self.get_adapter(agent).ask(request)) is not None:
                return response
        return None

    def record_position(self, agent: str, memory: Memory) -> None:
        """Record that `agent` holds `memory`."""
        if not self.get_adapter(agent).prompt_prefix:
            self._digests[agent] = self._get_digest(memory)
            self._set_position(agent, self._digests[agent])

    def is_synchronized(self, agent: str) -> bool:
        """Return False if the last write to the memory of `agent` failed."""
        return self._digests.get(agent) != _UNKNOWN_DIGEST

    def invalidate_memory(self, agent: str) -> None:
        """Have the next turn rewrite the memory of `agent`, which lacks a prompt of the chat."""
        self._digests[agent] = _UNKNOWN_DIGEST

    async def _synchronize_memory(self, agent: str, memory: Memory) -> Diagnostic | None:
        adapter, digest = self.get_adapter(agent), self._get_digest(memory)
        saved = self._get_positions().get(agent) if adapter.lasting else None
        try:
            async with asyncio.timeout(_WRITE_TIMEOUT_SECONDS):
                if self._digests.get(agent, saved) == digest and await adapter.holds(memory):
                    self._digests[agent] = digest
                    return None
                self._digests[agent] = _UNKNOWN_DIGEST
                self._set_position(agent, "")
                text = await adapter.write(memory)
        except Exception as error:
            self.invalidate_memory(agent)
            if is_signed_out(adapter.persona):
                return ChatCode.MEMORY_DEFERRED(
                    persona=adapter.persona.name, thread=self._chat.path
                )
            self._host.log.exception("Rewind could not set the memory of %s.", agent)
            cause = getattr(error, "diagnostic", str(error).rstrip(".") or type(error).__name__)
            failure = ChatTurnCode.MEMORY_NOT_REWOUND(agent=adapter.persona.name, error=cause)
            self._host.report_failure(failure)
            return failure
        self._digests[agent] = digest
        return EngineCode.TEXT(text=text) if text else None

    def clear_position(self, agent: str) -> None:
        """Invalidate the position before a turn, whose end a crash may leave out of the store.

        The chat is not saved, since the caller saves it as it tags the turn's prompt.
        """
        if self.is_synchronized(agent):
            self._digests[agent] = ""
        self._set_position(agent, "", save=False)

    def _get_digest(self, memory: Memory) -> str:
        # A turn begins with the memory object that the previous one ended with.
        if not self._last_digest or self._last_digest[0] is not memory:
            self._last_digest = memory, _compute_digest(memory)
        return self._last_digest[1]

    def _get_positions(self) -> dict[str, str]:
        return dict(self._chat.get_metadata(POSITIONS_KEY, {}))

    def _set_position(self, agent: str, digest: str, *, save: bool = True) -> None:
        self._chat.set_metadata(POSITIONS_KEY, self._get_positions() | {agent: digest}, save=save)


class _FailedAdapter(PersonaMemory):
    """Replaces an adapter that did not load, so that no result claims a restore."""

    def __init__(self, persona: Any, error: Exception) -> None:
        super().__init__(persona)
        self._error = error

    async def write(self, memory: Memory) -> str:
        raise create_unsupported_error(repr(self._error))


def compute_expected_memory(conversation: Conversation, agent: str) -> Memory:
    """Return the stored memory of `agent`, plus the messages of turns with no recorded end."""
    memory = conversation.memory.get(agent)
    if memory is None:
        return Memory(extract_transcript(conversation.messages, agent))
    unrecorded_messages, is_unrecorded = [], False
    for message in conversation.messages:
        if get_recipient(message.native):
            is_unrecorded = get_tag(message.native) == MessageTag.RUNNING
        if is_unrecorded:
            unrecorded_messages.append(message)
    recorded_ids = {message.id for message in memory.messages}
    added = [
        message
        for message in extract_transcript(unrecorded_messages, agent)
        if message.id not in recorded_ids
    ]
    return Memory((*memory.messages, *added)) if added else memory


def _compute_digest(memory: Memory) -> str:
    content = [[(message.id, message.content) for message in memory.messages], memory.session]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]
