"""The memory of an ACP agent such as Claude or Codex, which is a session that the agent stores.

ACP cannot rewind. Some agents fork at a message, and some accept that request but keep the whole
history, so every fork is read back. The fallback is an empty session that gets the transcript.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from acp import RequestError, text_block
from jupyter_ai_persona_manager import ModelSpec

from jupyter_rewind.agents.jupyter_ai.acp_stream import SessionStream
from jupyter_rewind.agents.memory import PersonaMemory, Progress, cancel_task, format_transcript
from jupyter_rewind.compat.acp_client import AcpInternals, observe_messages
from jupyter_rewind.diagnostics.agents import MemoryCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.conversation import Memory, Message, ToolCall
from jupyter_rewind.platform import IS_WINDOWS

_STOP_TIMEOUT_SECONDS = 10
_PROMPT_SUFFIX_LENGTH = 200


@dataclass(frozen=True)
class AcpPosition:
    """A position between two turns of a session. The field names are stored keys."""

    session: str
    chat: str
    turns: int = 0
    """The number of turns before it."""
    prompt: str = ""
    """The suffix of the last prompt."""
    message: str | None = None
    """The id of the agent's last message."""

    def matches_replay(self, prompts: Sequence[str]) -> bool:
        """Return whether a session that holds `prompts` ends at this position."""
        return len(prompts) == self.turns > 0 and self.prompt in prompts[-1]


class AcpMemory(PersonaMemory):
    """The adapter for subclasses of `BaseAcpPersona`."""

    lasting = True
    reports_steps = True

    def __init__(self, persona: Any) -> None:
        super().__init__(persona)
        self._internals = AcpInternals(persona)
        self._position: AcpPosition | None = None
        """The end of the current session, if it is known."""
        session_ids = persona.chat.get_metadata().get("acp_session_ids", {})
        self._session_is_empty = persona.id not in session_ids
        if not IS_WINDOWS:
            # Rewind's hooks in the agent must not record the chat's prompts a second time.
            self._internals.set_environment_variable("JUPYTER_REWIND_ACP", "1")

    async def read(self, before: Memory, turn: Sequence[Message]) -> Memory:
        session = asdict(self._position) if self._position and not self.prompt_prefix else None
        return Memory((*before.messages, *turn), session)

    async def holds(self, memory: Memory) -> bool:
        await self._internals.get_client()
        session_id = await self.persona.get_session_id()
        self._position = self._position or self._infer_position(memory, session_id)
        return self._position.session == session_id and not self._internals.has_lost_session()

    async def write(self, memory: Memory) -> str:
        client, name = await self._internals.get_client(), self.persona.name
        old_id = await self.persona.get_session_id()
        self._position, self.prompt_prefix = None, ""
        self._internals.cancel_recovery()
        reason: Diagnostic | None = MemoryCode.NO_MATCHING_SESSION()
        if memory.messages and memory.session:
            reason = await self._restore_position(client, AcpPosition(**memory.session), old_id)
        if reason is None:
            return str(MemoryCode.SESSION_RESTORED(persona=name))
        await self._start_empty_session(client, old_id)
        if not memory.messages:
            return str(MemoryCode.SESSION_EMPTY(persona=name))
        self.prompt_prefix = format_transcript(memory.messages)
        return str(MemoryCode.SESSION_REPLAYED(persona=name, reason=reason))

    async def ask(self, request: str) -> str | None:
        client = await self._internals.get_client()
        connection = await client.get_connection()
        # ACP cannot disable tools. This session has no MCP servers, and the client grants no
        # permission to a session that it did not create. Claude takes a tool list, Codex a mode.
        session = await connection.new_session(
            cwd=self.persona.get_chat_dir(),
            claudeCode={"options": {"tools": [], "persistSession": False}},
        )
        session_id, modes = session.session_id, session.modes
        stream = SessionStream(session_id)
        try:
            if modes and any(mode.id == "read-only" for mode in modes.available_modes):
                await client.set_session_mode("read-only", session_id)
            with observe_messages(connection, stream.handle_message):
                response = asyncio.ensure_future(
                    connection.prompt(session_id=session_id, prompt=[text_block(request)])
                )
                while not (response.done() or stream.used_tools):
                    await asyncio.wait([response], timeout=0.05)
                if stream.used_tools:
                    response.cancel()
                    return None
                response.result()
                return stream.reply
        finally:
            await connection.cancel(session_id)
            await _close_session(client, session_id)

    @asynccontextmanager
    async def watch(self, progress: Progress) -> AsyncIterator[None]:
        client = await self._internals.get_client()
        steps: list[asyncio.Future[None]] = []

        def record_step(call: ToolCall) -> None:
            steps.append(asyncio.ensure_future(progress.step(call)))

        stream = SessionStream(await self.persona.get_session_id(), record_step)
        with observe_messages(await client.get_connection(), stream.handle_message):
            try:
                yield
            finally:
                self._advance_position(stream)
                progress.outcome = stream.abnormal_outcome or progress.outcome
                for call in stream.list_unfinished_calls():
                    record_step(call)
                await asyncio.gather(*steps)

    async def stop(self, answer: asyncio.Task[None]) -> bool:
        if not self.persona.processing:
            return await cancel_task(answer)
        await type(self.persona).cancel_response(self.persona)
        await self._internals.kill_terminals(await self._internals.get_client())
        await asyncio.wait([answer], timeout=_STOP_TIMEOUT_SECONDS)
        is_confirmed = answer.done()
        await cancel_task(answer)
        return is_confirmed

    def _infer_position(self, memory: Memory, session_id: str) -> AcpPosition:
        if memory.session:
            return AcpPosition(**memory.session)
        # The session predates the first checkpoint. A wrong inference fails the read-back.
        prompts = [message.content for message in memory.messages if message.role == "user"]
        suffix = _get_prompt_suffix(prompts[-1]) if prompts else ""
        return AcpPosition(session_id, self.persona.chat.get_id(), len(prompts), suffix)

    def _advance_position(self, stream: SessionStream) -> None:
        if not stream.sent_prompts:
            return
        self._session_is_empty, self.prompt_prefix = False, ""
        if self._position:
            self._position = replace(
                self._position,
                turns=self._position.turns + len(stream.sent_prompts),
                prompt=_get_prompt_suffix(stream.sent_prompts[-1]),
                message=stream.last_message_id,
            )

    async def _restore_position(
        self, client: Any, position: AcpPosition, old_id: str
    ) -> Diagnostic | None:
        """Switch from session `old_id` to one that ends at `position`, or return why not."""
        connection, chat_id = await client.get_connection(), self.persona.chat.get_id()
        capabilities = await client.get_agent_capabilities()
        can_fork = getattr(capabilities.session_capabilities, "fork", None) is not None
        # Without a fork, only a session that this chat abandoned at exactly `position` matches.
        can_reuse = position.chat == chat_id and position.session != old_id
        if not (capabilities.load_session and (can_fork or can_reuse)):
            return MemoryCode.FORK_UNSUPPORTED()
        try:
            session_id = (
                await self._fork_session(client, position) if can_fork else position.session
            )
            if can_fork and session_id == position.session:
                return MemoryCode.FORK_UNSUPPORTED()
            stream = SessionStream(session_id)
            with observe_messages(connection, stream.handle_message):
                await client.load_session(self.persona, session_id)
        except RequestError as error:
            return MemoryCode.FORK_FAILED(error=error)
        if not position.matches_replay(stream.replayed_prompts):
            await _close_session(client, session_id)
            if not can_fork:
                return MemoryCode.FORK_UNSUPPORTED()
            if len(stream.replayed_prompts) > position.turns:
                return MemoryCode.FORK_KEPT_LATER_MESSAGES()
            return MemoryCode.FORK_MISMATCH()
        await self._activate_session(client, session_id)
        if old_id != session_id:
            await _close_session(client, old_id)
        self._session_is_empty = False
        self._position = replace(position, session=session_id, chat=chat_id)
        return None

    async def _fork_session(self, client: Any, position: AcpPosition) -> str:
        """Fork a session at `position`, and return the id of the fork."""
        extension = {"air": {"fork": {"version": 1, "messageId": position.message}}}
        response = await (await client.get_connection()).fork_session(
            session_id=position.session,
            cwd=self.persona.get_chat_dir(),
            mcp_servers=await self._internals.get_mcp_servers(client),
            **({"jetbrains": extension} if position.message else {}),
        )
        return str(response.session_id)

    async def _activate_session(self, client: Any, session_id: str) -> None:
        persona = self.persona
        model = ModelSpec(id=persona.get_model(), settings=persona.get_model_settings())
        settings = persona.get_settings()
        await self._internals.switch_session(client, session_id)
        # A fork starts with the defaults, which may permit more than the mode that the user chose.
        await persona.apply_model_spec(model)
        await persona.apply_settings_spec(settings)

    async def _start_empty_session(self, client: Any, old_id: str) -> None:
        if not self._session_is_empty:
            await self._internals.create_session(client)
            await _close_session(client, old_id)
        self._internals.resend_notebook_guidance()
        self._position = AcpPosition(
            await self.persona.get_session_id(), self.persona.chat.get_id()
        )
        self._session_is_empty = True


async def _close_session(client: Any, session_id: str) -> None:
    """Release a session's resources. The agent keeps its history, for a switch of branches."""
    await client.end_session(session_id)
    capabilities = (await client.get_agent_capabilities()).session_capabilities
    if getattr(capabilities, "close", None) is not None:
        with suppress(RequestError):
            await (await client.get_connection()).close_session(session_id=session_id)


def _get_prompt_suffix(prompt: str) -> str:
    return prompt[-_PROMPT_SUFFIX_LENGTH:].strip()
