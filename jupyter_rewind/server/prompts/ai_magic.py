"""Answering the kernels that report a `%%ai` prompt or its reply. For the event loop only."""

import asyncio
import math
import posixpath
from dataclasses import dataclass
from functools import partial
from typing import Any

from jupyter_rewind.api.requests import BeginTurnRequest, EndTurnRequest
from jupyter_rewind.diagnostics.prompts import PromptCode
from jupyter_rewind.history.history_window import HistoryEntry
from jupyter_rewind.history.thread_kind import ThreadKind
from jupyter_rewind.kernel_client.transfer import KernelError, KernelQuery
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.instance import KernelInstance
lazy from jupyter_rewind.engine.capture.prompt_recorder import (
    PromptStart,
    begin_prompt,
    create_magic_answer,
    record_magic_reply,
)
lazy from jupyter_rewind.engine.dispatcher import Engine

type Json = dict[str, Any]


@dataclass(frozen=True)
class _Transcript:
    """The `LiveHistory` of `%%ai` in one kernel process."""

    host: EngineHost
    kernel: KernelInstance

    def write_entries(self, entries: list[HistoryEntry]) -> bool:
        async def is_available() -> bool:
            return not (self.kernel.connection.unavailable_reason or self.kernel.is_busy())

        if not self.host.run_on_loop(is_available()):
            return False
        query = KernelQuery("ai_magic.write_transcript", (), {"entries": entries})
        try:
            return bool(self.kernel.transfer.run_query(self.kernel.send_request, query))
        except KernelError:
            return False


class _OpenPrompt:
    # A dataclass would evaluate the annotation, and so import the engine at start-up.
    def __init__(self, start: PromptStart, persona: str | None) -> None:
        self.start, self.persona = start, persona


class AiMagicPrompts:
    """Gives each `%%ai` prompt its checkpoint, its notice and the restored history."""

    def __init__(self, host: EngineHost) -> None:
        self._host = host
        self._open_prompts: dict[KernelInstance, _OpenPrompt] = {}
        # A kernel that stops waiting for an answer sends its next report early.
        self._report_lock = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    def is_prompting(self, persona: str) -> bool:
        """Return whether a running `%%ai` cell sends its prompt to the persona of this name."""
        return any(prompt.persona == persona for prompt in self._open_prompts.values())

    async def answer_report(self, kernel: KernelInstance, path: str | None, report: Json) -> Json:
        """Record the `report` of the kernel of notebook `path`, and return the answer to it."""
        thread = f"{ThreadKind.AI_MAGIC}:{path}"
        async with self._report_lock:
            with self._host.report_errors(PromptCode.NOT_RECORDED, thread=thread):
                await self._end_prompt(kernel, report if report["event"] == "reply" else {})
                if path and report["event"] == "prompt":
                    request = BeginTurnRequest(thread, report["prompt"], posixpath.dirname(path))
                    return await self._begin_prompt(kernel, request, report)
        return {}

    async def _begin_prompt(
        self, kernel: KernelInstance, request: BeginTurnRequest, report: Json
    ) -> Json:
        def begin_turn(engine: Engine) -> PromptStart | None:
            if not engine.settings.auto_turns:
                return None
            history = _Transcript(self._host, kernel)
            return begin_prompt(engine, request, history, report["entries"], report["run"])

        if not (start := await self._host.run_in_worker(begin_turn)):
            return {}
        self._open_prompts[kernel] = _OpenPrompt(start, report["persona"])
        task = asyncio.create_task(self._end_with_cell(kernel, start, report["run"]))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return create_magic_answer(start)

    async def _end_with_cell(self, kernel: KernelInstance, start: PromptStart, run_id: str) -> None:
        """End a prompt whose cell is interrupted, or whose kernel dies, before it reports."""
        await kernel.connection.wait_until(lambda: run_id not in kernel.executions.active, math.inf)
        async with self._report_lock:
            if (prompt := self._open_prompts.get(kernel)) and prompt.start is start:
                with self._host.report_errors(PromptCode.NOT_RECORDED, thread=start.thread):
                    await self._end_prompt(kernel, {})

    async def _end_prompt(self, kernel: KernelInstance, report: Json) -> None:
        if prompt := self._open_prompts.pop(kernel, None):
            await self._host.run_in_worker(partial(_record_end, prompt.start, report))


def _record_end(start: PromptStart, report: Json, engine: Engine) -> None:
    record_magic_reply(engine, start, report)
    if not start.is_detected:
        engine.run(EndTurnRequest(start.thread, seq=start.seq))
