"""Recording each prompt to Notebook Intelligence as a turn."""

import asyncio
import posixpath
from collections.abc import Coroutine
from typing import Any

from jupyter_rewind.agents.memory import format_transcript
from jupyter_rewind.api.requests import BeginTurnRequest, EndTurnRequest
from jupyter_rewind.compat.notebook_intelligence import ChatRequest
from jupyter_rewind.diagnostics.server import ChatTurnCode, ServerCode
from jupyter_rewind.history.conversation import Conversation
from jupyter_rewind.history.history_window import HistoryEntry, get_memory, list_entries
from jupyter_rewind.history.thread_kind import ThreadKind
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.cell_monitor import CellMonitor
from jupyter_rewind.server.rest.turn_end import defer_turn_end
lazy from jupyter_rewind.engine.capture.prompt_recorder import (
    PromptStart,
    begin_prompt,
    record_reply,
)
lazy from jupyter_rewind.engine.dispatcher import Engine


class NotebookIntelligencePrompts:
    """One thread for each chat. Create it on the server's event loop."""

    def __init__(self, host: EngineHost, cells: CellMonitor) -> None:
        self._host, self._cells = host, cells
        self._server_loop = asyncio.get_running_loop()

    async def record_turn(self, request: ChatRequest) -> Any:
        """Send `request` with its notice, between a checkpoint and the turn's end."""
        start = await self._run_on_server_loop(
            self._host.run_in_worker(lambda engine: self._begin_prompt(engine, request))
        )
        if not start:
            return await request.send(request.prompt)
        has_history = not start.restored or self._restore_history(request, start.restored)
        outcome = TurnOutcome.FAILED
        try:
            response = await request.send("\n\n".join(filter(None, (request.prompt, start.notice))))
            outcome = TurnOutcome.FINISHED
            return response
        finally:
            if request.is_cancelled():
                outcome = TurnOutcome.STOPPED
            entries = request.history.read_entries() if has_history else None
            await self._run_on_server_loop(
                self._end_prompt(start, outcome, entries, request.read_reply())
            )

    async def _run_on_server_loop[T](self, coroutine: Coroutine[Any, Any, T]) -> T | None:
        # Each chat request runs in its own thread, with its own event loop.
        with self._host.report_errors(ServerCode.PROMPT_NOT_RECORDED):
            future = asyncio.run_coroutine_threadsafe(coroutine, self._server_loop)
            return await asyncio.wrap_future(future)
        return None

    def _begin_prompt(self, engine: Engine, request: ChatRequest) -> PromptStart:
        thread = f"{ThreadKind.NOTEBOOK_INTELLIGENCE}:{request.history.chat_id[:8]}"
        path = engine.get_relative_path(self._host.root / (request.filename or ""))
        begin = BeginTurnRequest(thread, request.prompt, posixpath.dirname(path or ""))
        entries = request.history.read_entries()
        return begin_prompt(engine, begin, request.history, entries)

    def _restore_history(self, request: ChatRequest, conversation: Conversation) -> bool:
        agent = "Notebook Intelligence"
        with self._host.report_errors(ChatTurnCode.MEMORY_NOT_REWOUND, agent=agent):
            entries = list_entries(get_memory(conversation))
            request.replace_history(entries, format_transcript(conversation.messages))
            return True
        return False

    async def _end_prompt(
        self,
        start: PromptStart,
        outcome: TurnOutcome,
        entries: list[HistoryEntry] | None,
        text: str,
    ) -> None:
        host = self._host
        try:
            await host.run_in_worker(lambda engine: record_reply(engine, start, entries, text))
        finally:
            request = EndTurnRequest(start.thread, outcome, seq=start.seq)
            await host.run_request(await defer_turn_end(host, self._cells, request))
