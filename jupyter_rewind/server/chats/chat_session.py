"""The prompt queue and the running turn of one open chat."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from jupyter_rewind.agents.jupyter_ai.chat_drafts import Draft
from jupyter_rewind.agents.jupyter_ai.chat_records import MessageTag, get_recipient, get_tag
from jupyter_rewind.compat.acp_client import intercept_sign_in
from jupyter_rewind.compat.chat_senders import get_sending_handler
from jupyter_rewind.diagnostics.server import ChatTurnCode
from jupyter_rewind.errors import BusyError
from jupyter_rewind.server.chats.commands import Broadcast, extract_command_line, run_chat_command
from jupyter_rewind.server.chats.memories import MemorySynchronizer
from jupyter_rewind.server.chats.thread_blocker import ThreadBlocker
from jupyter_rewind.server.chats.turn import ChatTurn
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.cell_monitor import CellMonitor
lazy from jupyter_rewind.agents.jupyter_ai.open_chat import OpenChat


@dataclass(frozen=True)
class SessionDependencies:
    """The objects that all chat sessions share."""

    host: EngineHost
    cells: CellMonitor
    blocker: ThreadBlocker
    broadcast: Broadcast
    before_turn: Callable[[], None]


class ChatSession:
    """Runs a chat's prompts one at a time, each after its checkpoint."""

    def __init__(self, dependencies: SessionDependencies, chat: OpenChat, manager: Any) -> None:
        self.chat = chat
        self.memories = MemorySynchronizer(dependencies.host, chat, manager)
        self.turn: ChatTurn | None = None
        self._dependencies, self._host, self._manager = dependencies, dependencies.host, manager
        self._queued_ids: list[str] = []
        self._is_processing = False
        self._tasks: set[asyncio.Task[None]] = set()

    def receive_message(self, message: Any) -> bool:
        """Consume a command or a prompt. Return False for any other message.

        A shared document calls this inside a transaction, so the chat is changed only in a task.
        """
        if message.id in self.chat.inserted_ids:
            return True
        if (line := extract_command_line(message.body)) is not None:
            host, broadcast = self._host, self._dependencies.broadcast
            sender = get_sending_handler()
            self._start_task(run_chat_command(host, broadcast, self.chat, message, line, sender))
        elif (message.metadata or {}).get("to_persona") in self._manager.personas:
            self._queue_prompt(message.id)
        else:
            return False
        return True

    def drain_queue(self) -> list[Draft]:
        """Remove the queued prompts from the chat, and return their content."""
        ids, self._queued_ids = self._queued_ids, []
        prompts = [Draft.from_record(r) for r in self.chat.get_records() if r["id"] in ids]
        self.chat.remove_records(ids)
        self.chat.pending_ids = [key for key in self.chat.pending_ids if key not in ids]
        return [prompt for prompt in prompts if prompt]

    async def stop_turn(self) -> None:
        """Stop the running turn and wait for its end. Raise `BusyError` if it may still run."""
        if (turn := self.turn) and not await turn.stop():
            raise BusyError(ChatTurnCode.TURN_NOT_STOPPED(path=self.chat.path))

    async def close(self) -> None:
        """Stop at shutdown. Queued prompts stay in the chat, and are offered when it reopens."""
        self._queued_ids.clear()
        with suppress(BusyError):
            await self.stop_turn()

    def _queue_prompt(self, prompt_id: str) -> None:
        self._queued_ids.append(prompt_id)
        self.chat.pending_ids.append(prompt_id)
        self._start_task(self._process_queue(prompt_id))

    def _queue_resumption(self, agent: str) -> bool:
        """Give the prompt that `agent` sends itself after a sign-in a turn, and return True.

        Returns False if a prompt of the user, or a restore, makes that prompt obsolete.
        """
        turn, records = self.turn, map(self.chat.find_record, self._queued_ids)
        is_prompted = agent in map(get_recipient, records) or (
            turn is not None and turn.agent == agent and not turn.has_responded
        )
        if is_prompted or self._dependencies.blocker.is_blocked(self.chat.path):
            return False
        self._queue_prompt(self.chat.post_prompt(str(ChatTurnCode.SIGNED_IN_PROMPT()), agent))
        return True

    def _start_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        async def run() -> None:
            with (
                self._host.report_errors(ChatTurnCode.SESSION_FAILED, path=self.chat.path),
                self.chat.keep_alive(),
            ):
                await coroutine

        task = asyncio.ensure_future(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _process_queue(self, new_prompt_id: str) -> None:
        blocker = self._dependencies.blocker
        if self._is_processing or blocker.is_blocked(self.chat.path):
            self.chat.set_tag(new_prompt_id, MessageTag.QUEUED)
        if self._is_processing:
            return
        self._is_processing = True
        try:
            while True:
                await blocker.wait_until_unblocked(self.chat.path)
                if not self._queued_ids:
                    return
                await self._run_turn(self._queued_ids.pop(0))
        finally:
            self._is_processing = False

    async def _run_turn(self, prompt_id: str) -> None:
        # The user may have edited or deleted the prompt while it was queued.
        record = self.chat.find_record(prompt_id)
        agent = get_recipient(record)
        if not (record and agent and agent in self._manager.personas) or record.get("deleted"):
            self.chat.set_tag(prompt_id, MessageTag.ASIDE)
            self.chat.pending_ids.remove(prompt_id)
            return
        if get_tag(record) == MessageTag.QUEUED:
            # Its checkpoint can take seconds, during which it can no longer be withdrawn.
            self.chat.set_tag(prompt_id, MessageTag.RUNNING)
        self._dependencies.before_turn()
        intercept_sign_in(self._manager.personas[agent], partial(self._queue_resumption, agent))
        cells = self._dependencies.cells
        self.turn = ChatTurn(self._host, cells, self.chat, self.memories, agent, prompt_id)
        try:
            await self.turn.run()
        finally:
            self.turn = None
