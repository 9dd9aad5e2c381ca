"""Recording each request to `api/ai/message` as a turn. For the event loop only."""

import dataclasses
import itertools
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

from jupyter_rewind.agents.memory import Progress, create_memory_adapter
from jupyter_rewind.api.requests import BeginTurnRequest, EndTurnRequest, StepRequest
from jupyter_rewind.compat.persona_manager import has_taken_prompt, observe_errors
from jupyter_rewind.diagnostics.prompts import PromptCode
from jupyter_rewind.history.conversation import ToolCall
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.cell_monitor import CellMonitor
from jupyter_rewind.server.rest.turn_end import defer_turn_end
lazy from jupyter_rewind.api.results import TurnInfo
lazy from jupyter_rewind.engine.capture.prompt_recorder import return_notice

_THREAD_PREFIX = "ai-message"

type Deliver = Callable[[Any], Awaitable[None]]


class PersonaMessages:
    """One thread for each persona. Each request has a new persona object, and so no memory."""

    def __init__(
        self, host: EngineHost, cells: CellMonitor, is_recorded: Callable[[str], bool]
    ) -> None:
        """`is_recorded` returns whether the prompt to a persona, by name, already has a turn."""
        self._host, self._cells, self._is_recorded = host, cells, is_recorded
        self._busy_threads: set[str] = set()

    async def record_turn(self, persona: Any, message: Any, deliver: Deliver) -> None:
        """Call `deliver` with `message` and its notice, between a checkpoint and the turn's end."""
        if self._is_recorded(persona.name):
            return await deliver(message)
        # A thread runs one turn at a time, and requests do not wait for each other.
        suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        names = (f"{_THREAD_PREFIX}:{persona.name}{suffix}" for suffix in suffixes)
        thread = next(name for name in names if name not in self._busy_threads)
        self._busy_threads.add(thread)
        try:
            turn = None
            with self._host.report_errors(PromptCode.NOT_RECORDED, thread=thread):
                turn = await self._host.run_request(BeginTurnRequest(thread, message.body))
            if not turn:
                return await deliver(message)
            if turn.notice:
                message = dataclasses.replace(message, body=f"{turn.notice}\n\n{message.body}")
            await self._run_turn(thread, turn, persona, lambda: deliver(message))
        finally:
            self._busy_threads.remove(thread)

    async def _run_turn(
        self, thread: str, turn: TurnInfo, persona: Any, deliver: Callable[[], Awaitable[None]]
    ) -> None:
        async def record_step(call: ToolCall) -> None:
            with self._host.report_errors(PromptCode.NOT_RECORDED, thread=thread):
                await self._host.run_request(StepRequest(thread, call))

        def mark_failed() -> None:
            progress.outcome = TurnOutcome.FAILED

        progress = Progress(record_step)
        try:
            async with AsyncExitStack() as stack:
                stack.enter_context(observe_errors(persona, mark_failed))
                # If the agent cannot start, `deliver` puts the cause in the response.
                with suppress(Exception):
                    await stack.enter_async_context(create_memory_adapter(persona).watch(progress))
                await deliver()
        except BaseException:
            mark_failed()
            raise
        finally:
            with self._host.report_errors(PromptCode.NOT_RECORDED, thread=thread):
                if not has_taken_prompt(persona):
                    mark_failed()
                    if notice := turn.notice:
                        await self._host.run_in_worker(
                            lambda engine: return_notice(engine, thread, turn.seq, notice)
                        )
                messages = persona.chat.get_messages()
                replies = tuple(m.body for m in messages if m.sender == persona.id and m.body)
                request = EndTurnRequest(thread, progress.outcome, replies, seq=turn.seq)
                await self._host.run_request(await defer_turn_end(self._host, self._cells, request))
