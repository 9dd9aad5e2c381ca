"""The server's `ChatBackend`. Nothing here imports Jupyter AI, which is optional."""

import asyncio
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from jupyter_server.serverapp import ServerApp

from jupyter_rewind.agents.jupyter_ai.chat_drafts import (
    ATTACHMENT_INDEX_KEY,
    Draft,
    build_attachment_index,
    find_prompt_draft,
    join_drafts,
)
from jupyter_rewind.agents.jupyter_ai.chat_files import ChatFiles
from jupyter_rewind.agents.jupyter_ai.chat_records import (
    ChatDocument,
    MessageTag,
    get_tag,
    to_records,
)
from jupyter_rewind.compat.agent_tools import add_mcp_middleware
from jupyter_rewind.compat.chat_senders import track_senders
from jupyter_rewind.compat.persona_manager import (
    MessageInterceptor,
    get_chat_models,
    intercept_messages,
)
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.server import ChatTurnCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.conversation import Conversation, Message
from jupyter_rewind.server.chats.chat_session import ChatSession, SessionDependencies
from jupyter_rewind.server.chats.commands import Broadcast
from jupyter_rewind.server.chats.history_tools import HistoryTools
from jupyter_rewind.server.chats.mcp_steps import McpStepRecorder
from jupyter_rewind.server.chats.thread_blocker import ThreadBlocker
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.cell_monitor import CellMonitor
lazy from jupyter_rewind.agents.jupyter_ai.open_chat import OpenChat

_CHAT_EVENT_SCHEMA = "https://schema.jupyter.org/jupyterlab_chat/room/v1"
_ASK_TIMEOUT_SECONDS = 180
_SAVE_TIMEOUT_SECONDS = 3


class ServerChats:
    """Accesses an open chat through its model, and a closed one through its file."""

    def __init__(
        self, host: EngineHost, serverapp: ServerApp, cells: CellMonitor, broadcast: Broadcast
    ) -> None:
        self._host, self._broadcast, self._settings = host, broadcast, serverapp.web_app.settings
        self._files = ChatFiles(host.root)
        self._blocker = ThreadBlocker()
        self._history_tools = HistoryTools(host, serverapp)
        self._chats: dict[str, OpenChat] = {}
        self._sessions: dict[OpenChat, ChatSession] = {}
        self._unsent_prompts: dict[str, list[Draft]] = {}
        # The MCP server starts after the extensions load, so each turn checks for the middleware.
        middleware = McpStepRecorder(lambda: list(self._sessions.values()))
        before_turn = partial(add_mcp_middleware, serverapp, middleware)
        self._dependencies = SessionDependencies(host, cells, self._blocker, broadcast, before_turn)
        intercept_messages(serverapp, self._open_session)
        track_senders()
        self._event_logger = self._settings["event_logger"]
        self._event_logger.add_listener(schema_id=_CHAT_EVENT_SCHEMA, listener=self._on_event)

    async def stop(self) -> None:
        """Stop every running turn."""
        await asyncio.gather(*(session.close() for session in self._sessions.values()))

    def read_messages(self, threads: Collection[str]) -> Mapping[str, tuple[Message, ...]]:
        messages = {}
        if get_chat_models(self._settings):
            messages = self._host.run_on_loop(self._read_open_chats(threads))
        closed_threads = [thread for thread in threads if thread not in messages]
        return {**self._files.read_messages(closed_threads), **messages}

    @contextmanager
    def suspend_threads(self, threads: Collection[str]) -> Iterator[list[str]]:
        try:
            yield self._host.run_on_loop(self._suspend_threads(threads))
        finally:
            self._host.run_on_loop(self._resume_threads(threads))

    def write_conversation(
        self, thread: str, conversation: Conversation, prompt: str | None
    ) -> list[Diagnostic]:
        return self._host.run_on_loop(self._write_conversation(thread, conversation, prompt))

    def fork_conversation(
        self, thread: str, new_thread: str, conversation: Conversation, prompt: str | None
    ) -> list[Diagnostic]:
        source = self._host.run_on_loop(self._get_document(thread))
        notes = self._files.create_chat(new_thread, thread, source, conversation, prompt)
        self._broadcast({"type": "open", "path": new_thread, "beside": thread})
        return notes

    def ask_agent(self, thread: str, request: str) -> str | None:
        return self._host.run_on_loop(self._ask_agent(thread, request))

    def _refresh_open_chats(self) -> dict[str, OpenChat]:
        """Drop the chats that were closed, and return the open ones by thread."""
        chats_by_model = {id(chat.model): chat for chat in self._chats.values()}
        chats = [
            chats_by_model.get(id(model)) or OpenChat(model)
            for model in get_chat_models(self._settings)
        ]
        self._chats = {chat.path: chat for chat in chats}
        self._sessions = {
            chat: session
            for chat, session in self._sessions.items()
            if chat in chats or session.turn
        }
        return self._chats

    def _open_session(self, manager: Any) -> MessageInterceptor:
        chat = self._refresh_open_chats().get(manager.chat.get_path())
        if chat is None or chat.model is not manager.chat:
            raise RewindError(ChatTurnCode.NOT_OPEN())
        self._sessions[chat] = ChatSession(self._dependencies, chat, manager)
        self._history_tools.attach_manager(manager)
        return self._sessions[chat].receive_message

    async def _read_open_chats(self, threads: Collection[str]) -> dict[str, tuple[Message, ...]]:
        return {
            thread: chat.get_messages()
            for thread, chat in self._refresh_open_chats().items()
            if thread in threads and (self._host.root / thread).exists()
        }

    async def _get_document(self, thread: str) -> dict[str, Any]:
        chat = self._refresh_open_chats().get(thread)
        return chat.get_document() if chat else self._files.load_document(thread)

    async def _suspend_threads(self, threads: Collection[str]) -> list[str]:
        self._blocker.block_threads(threads)
        sessions = [session for session in self._sessions.values() if session.chat.path in threads]
        unsent = {session.chat.path: session.drain_queue() for session in sessions}
        for thread, prompts in unsent.items():
            self._unsent_prompts.setdefault(thread, []).extend(prompts)
        await asyncio.gather(*(session.stop_turn() for session in sessions))
        return [prompt.text for prompts in unsent.values() for prompt in prompts if prompt.text]

    async def _resume_threads(self, threads: Collection[str]) -> None:
        self._blocker.unblock_threads(threads)
        for thread in threads:
            if unsent := self._unsent_prompts.pop(thread, ()):
                self._offer_prompt(thread, await self._get_document(thread), Draft(), *unsent)

    async def _write_conversation(
        self, thread: str, new: Conversation, prompt: str | None
    ) -> list[Diagnostic]:
        # Even a closed chat is written on the loop, so that it cannot be opened halfway.
        chat = self._refresh_open_chats().get(thread)
        if chat is None:
            unsent = self._unsent_prompts.pop(thread, [])
            return self._files.write_conversation(thread, new, prompt, *unsent)
        old, document = chat.get_messages(), chat.get_document()
        pending = [record for record in document["messages"] if record["id"] in chat.pending_ids]
        index = build_attachment_index(document, new)
        if index != chat.get_metadata(ATTACHMENT_INDEX_KEY, {}):
            chat.set_metadata(ATTACHMENT_INDEX_KEY, index)
        chat.replace_records([*to_records(new.messages), *pending])
        session = self._sessions.get(chat)
        notes = await session.memories.restore_memories(old, new) if session else []
        await self._save_chat(chat)
        unsent, old_ids = self._unsent_prompts.pop(thread, []), {message.id for message in old}
        # When messages return, an empty offer withdraws the prompt that replaced them.
        has_restored_messages = any(
            message.id not in old_ids and not message.summary for message in new.messages
        )
        draft = find_prompt_draft(document, new, prompt)
        if draft or unsent or has_restored_messages:
            self._offer_prompt(thread, document, draft, *unsent)
        return notes

    async def _save_chat(self, chat: OpenChat) -> None:
        if chat.is_shared:
            # A provider would treat our write as an external edit and load it over later
            # messages, so wait for its own save.
            deadline = asyncio.get_running_loop().time() + _SAVE_TIMEOUT_SECONDS
            while asyncio.get_running_loop().time() < deadline:
                if self._files.read_messages([chat.path]).get(chat.path) == chat.get_messages():
                    with (self._host.root / chat.path).open("rb+") as file:
                        return os.fsync(file.fileno())
                await asyncio.sleep(0.05)
        return self._files.save_document(chat.path, chat.get_document())

    async def _ask_agent(self, thread: str, request: str) -> str | None:
        manager = self._settings.get("chat_manager")
        if manager is None or not (self._host.root / thread).is_file():
            return None
        # This opens a closed chat, unless it is a shared document, and the server frees it later.
        if await manager.create(thread) is None:
            return None
        chat = self._refresh_open_chats()[thread]
        with chat.keep_alive():
            await self._event_logger.gather_listeners()
            session = self._sessions.get(chat)
            if session is None:
                return None
            try:
                async with asyncio.timeout(_ASK_TIMEOUT_SECONDS):
                    return await session.memories.ask_agent(request)
            except TimeoutError:
                reason = ChatTurnCode.AGENT_TIMEOUT(seconds=_ASK_TIMEOUT_SECONDS)
                raise RewindError(reason) from None

    def _offer_prompt(
        self, thread: str, document: ChatDocument, prompt: Draft, *unsent: Draft
    ) -> None:
        """Fill the input box. A later offer may replace `prompt`, but never `unsent` text."""
        draft = join_drafts(prompt, *unsent)
        offer = {"type": "prompt", "thread": thread, "text": draft.text, "stored": not unsent}
        if attachments := draft.resolve_attachments(document):
            offer["attachments"] = attachments
        self._broadcast(offer)

    async def _on_event(self, logger: Any, schema_id: str, data: dict[str, Any]) -> None:
        chat = self._refresh_open_chats().get(data["path"])
        # Under collaboration the first browser joins before the chat is listed as open.
        if chat is None or data["action"] != ("opened" if chat.is_shared else "client_connected"):
            return
        chat.drop_stale_messages()
        unsent = [
            record
            for record in chat.get_records()
            if get_tag(record) == MessageTag.QUEUED and record["id"] not in chat.pending_ids
        ]
        for record in unsent:
            chat.set_tag(record["id"], MessageTag.ASIDE)
        if unsent:
            chat.post_notice(str(ChatTurnCode.QUEUE_NOT_SENT()))
        document = chat.get_document()
        draft = Draft.from_metadata(document["metadata"])
        if unsent or draft:
            self._offer_prompt(chat.path, document, Draft(), draft, *map(Draft.from_record, unsent))
        for key, value in Draft().to_metadata().items() if draft else ():
            chat.set_metadata(key, value)
