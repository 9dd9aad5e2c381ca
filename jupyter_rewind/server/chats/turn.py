"""One turn in a chat: its checkpoint, the persona's response, and the cells that it starts."""

import asyncio
import dataclasses
import posixpath
import time
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, suppress
from functools import partial
from typing import Any

from jupyter_rewind.agents.jupyter_ai.chat_records import MessageTag, extract_transcript
from jupyter_rewind.agents.memory import Progress, cancel_task
from jupyter_rewind.api.requests import BeginTurnRequest, EndTurnRequest, StepRequest
from jupyter_rewind.compat.agent_tools import flush_lab_commands, has_pending_lab_commands
from jupyter_rewind.compat.persona_manager import has_taken_prompt, intercept_response
from jupyter_rewind.diagnostics.core import Code
from jupyter_rewind.diagnostics.server import ChatTurnCode
from jupyter_rewind.history.conversation import Memory, ToolCall
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.server.chats.memories import MemorySynchronizer
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.cell_monitor import CellMonitor
lazy from jupyter_rewind.agents.jupyter_ai.open_chat import OpenChat
lazy from jupyter_rewind.api.results import TurnInfo
lazy from jupyter_rewind.engine.capture.prompt_recorder import return_notice
lazy from jupyter_rewind.engine.capture.tool_titles import mask_tool_titles

_STOP_TIMEOUT_SECONDS = 60
_STATUS_DELAY_SECONDS = 0.5


class ChatTurn:
    """Delivers one prompt to its persona, and records the turn."""

    def __init__(
        self,
        host: EngineHost,
        cells: CellMonitor,
        chat: OpenChat,
        memories: MemorySynchronizer,
        agent: str,
        prompt_id: str,
    ) -> None:
        self.agent = agent
        self._host, self._cells, self._chat, self._memories = host, cells, chat, memories
        self._prompt_id = prompt_id
        self._progress = Progress(self.record_step)
        self._start_time = time.time()
        self._initial_memory: Memory | None = None
        """The agent's memory at the start, once the turn has its checkpoint."""
        self._undelivered: TurnInfo | None = None
        """The turn's checkpoint and notice, until the agent has taken the prompt."""
        self._response_task: asyncio.Task[None] | None = None
        self._stop_task: asyncio.Task[bool] | None = None
        self._stop_requested = asyncio.Event()
        self._ended = asyncio.Event()
        self._request_lock = asyncio.Lock()

    @property
    def has_responded(self) -> bool:
        """Whether the persona has finished with the prompt."""
        return bool(self._response_task and self._response_task.done())

    async def run(self) -> None:
        """Run the turn. The persona gets the prompt even if recording fails."""
        try:
            message = self._chat.model.get_message(self._prompt_id)
            notice = await self._begin_turn(message.body)
            adapter = self._memories.get_adapter(self.agent)
            parts = (adapter.prompt_prefix, notice, message.body)
            message = dataclasses.replace(message, body="\n\n".join(filter(None, parts)))
            with intercept_response(adapter.persona, self.stop, self._mark_failed):
                if not self._stop_task:
                    self._response_task = asyncio.ensure_future(self._deliver_prompt(message))
                    await self._wait_unless_stopped(self._response_task)
                if not self._stop_task:
                    # This keeps Jupyter AI's stop button enabled while the agent's cells run.
                    async with adapter.persona.track_processing(message):
                        cells_finished = asyncio.ensure_future(self._wait_for_cells())
                        await self._wait_unless_stopped(cells_finished)
                        await cancel_task(cells_finished)
                if self._stop_task:
                    await self._stop_task
            with self._report_errors(ChatTurnCode.END_FAILED):
                await self._end_turn()
        finally:
            self._ended.set()

    async def record_step(self, call: ToolCall) -> None:
        """Record a step after the tool call `call`, if the turn has a checkpoint."""
        if self._initial_memory is not None:
            async with self._request_lock:
                with self._report_errors(ChatTurnCode.STEP_FAILED):
                    await self._host.run_request(StepRequest(self._chat.path, call))

    async def stop(self) -> bool:
        """Stop the turn and wait for its end. Return whether all of its work has stopped."""
        if self._stop_task is None:
            self._stop_task = asyncio.ensure_future(self._cancel_work())
            self._stop_requested.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), _STOP_TIMEOUT_SECONDS)
            return await asyncio.shield(self._stop_task)
        return False

    async def _begin_turn(self, prompt: str) -> str | None:
        chat, persona = self._chat, self._memories.get_adapter(self.agent).persona
        status = ExitStack()

        def show_status() -> None:
            persona.set_status(str(ChatTurnCode.WAITING_STATUS()))
            status.callback(persona.clear_status)

        status_timer = asyncio.get_running_loop().call_later(_STATUS_DELAY_SECONDS, show_status)
        turn = None
        with self._report_errors(ChatTurnCode.BEGIN_FAILED):
            chat.move_to_end(self._prompt_id)
            initial = await self._memories.read_initial_memories(self.agent)
            directory = posixpath.dirname(chat.path)
            turn = await self._host.run_request(
                BeginTurnRequest(chat.path, prompt, directory, self._prompt_id, initial)
            )
        with self._report_errors(ChatTurnCode.MEMORY_CHECK_FAILED):
            if turn is None:
                self._memories.clear_position(self.agent)
            else:
                self._initial_memory = turn.conversation.memory.get(self.agent, Memory())
                self._initial_memory = await self._memories.prepare_turn(
                    self.agent, turn.conversation
                )
        # With no `await` between these, since a queued prompt that is not pending counts as unsent.
        chat.pending_ids.remove(self._prompt_id)
        with self._report_errors(ChatTurnCode.MEMORY_CHECK_FAILED):
            chat.set_tag(self._prompt_id, MessageTag.RUNNING)
        status_timer.cancel()
        status.close()
        self._undelivered = turn
        return turn.notice if turn else None

    async def _deliver_prompt(self, message: Any) -> None:
        adapter = self._memories.get_adapter(self.agent)
        async with AsyncExitStack() as stack:
            # If the agent cannot start, `on_message` reports the cause in the chat.
            try:
                await stack.enter_async_context(adapter.watch(self._progress))
            except Exception:
                self._host.log.exception("Rewind cannot observe the turn of %s.", self.agent)
                self._mark_failed()
            turn, self._undelivered = self._undelivered, None
            await adapter.persona.on_message(message)
            if not has_taken_prompt(adapter.persona):
                self._undelivered = turn
                self._memories.invalidate_memory(self.agent)
                self._mark_failed()

    async def _wait_for_cells(self) -> None:
        with self._report_errors(ChatTurnCode.CELL_WAIT_FAILED):
            await self._cells.wait_for_agent_cells(self._start_time)

    async def _end_turn(self) -> None:
        if self._initial_memory is None:
            return
        chat, adapter = self._chat, self._memories.get_adapter(self.agent)
        if self._stop_task:
            self._progress.outcome = TurnOutcome.STOPPED
        messages = chat.get_messages()
        ids = [message.id for message in messages]
        start = ids.index(self._prompt_id) if self._prompt_id in ids else len(ids)
        transcript = extract_transcript(messages[start:], self.agent)
        if any(message.role == "tool" for message in transcript):
            # Before the memory's digest is recorded, which must be that of the stored memory.
            mask_titles = partial(mask_tool_titles, transcript=transcript)
            transcript = await self._host.run_in_worker(mask_titles)
        is_synchronized = self._memories.is_synchronized(self.agent)
        memory = Memory((*self._initial_memory.messages, *transcript))
        with self._report_errors(ChatTurnCode.MEMORY_READ_FAILED, agent=adapter.persona.name):
            actual = await adapter.read(self._initial_memory, transcript)
            # An agent that could not be rewound holds turns that must not enter the record.
            if is_synchronized:
                memory = actual
                self._memories.record_position(self.agent, memory)
        chat.set_tag(self._prompt_id, None)
        request = EndTurnRequest(chat.path, self._progress.outcome, memory={self.agent: memory})
        try:
            async with self._request_lock:
                await self._return_notice()
                await self._host.run_request(request)
        except Exception:
            chat.set_tag(self._prompt_id, MessageTag.RUNNING)
            raise

    async def _return_notice(self) -> None:
        turn, thread = self._undelivered, self._chat.path
        if turn and (notice := turn.notice):
            await self._host.run_in_worker(
                lambda engine: return_notice(engine, thread, turn.seq, notice)
            )

    async def _cancel_work(self) -> bool:
        with self._report_errors(ChatTurnCode.STOP_FAILED):
            has_pending_commands = has_pending_lab_commands()
            stopped = True
            if self._response_task and not self._response_task.done():
                try:
                    stopped = await self._memories.get_adapter(self.agent).stop(self._response_task)
                finally:
                    self._response_task.cancel()
            if has_pending_commands:
                await flush_lab_commands()  # One may start a cell, which must be interrupted too.
            await self._cells.wait_for_agent_cells(self._start_time, interrupt=True)
            return stopped
        return False

    async def _wait_unless_stopped(self, task: asyncio.Task[None]) -> None:
        stop_requested = asyncio.ensure_future(self._stop_requested.wait())
        await asyncio.wait([task, stop_requested], return_when=asyncio.FIRST_COMPLETED)
        stop_requested.cancel()

    def _mark_failed(self) -> None:
        self._progress.outcome = TurnOutcome.FAILED

    def _report_errors(self, code: Code, **arguments: object) -> AbstractContextManager[None]:
        return self._host.report_errors(code, path=self._chat.path, **arguments)
