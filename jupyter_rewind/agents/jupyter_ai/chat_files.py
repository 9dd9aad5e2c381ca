"""Closed chats, whose `.chat` files are authoritative."""

import json
import os
import uuid
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from jupyter_rewind.agents.jupyter_ai.chat_drafts import (
    ATTACHMENT_INDEX_KEY,
    DRAFT_ATTACHMENTS_KEY,
    DRAFT_KEY,
    Draft,
    build_attachment_index,
    find_prompt_draft,
    join_drafts,
)
from jupyter_rewind.agents.jupyter_ai.chat_records import (
    POSITIONS_KEY,
    REWIND_USER,
    ChatDocument,
    MessageTag,
    get_agent_name,
    get_tag,
    list_affected_agents,
    to_messages,
    to_records,
)
from jupyter_rewind.diagnostics.agents import ChatCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.conversation import Conversation, Message
from jupyter_rewind.history.thread_kind import CHAT_SUFFIX
from jupyter_rewind.storage.durable_io import replace_file

# With the same session ids, a fork would share its agents' memory with its source.
_UNSHARED_KEYS = ("acp_session_ids", POSITIONS_KEY, DRAFT_KEY, DRAFT_ATTACHMENTS_KEY)


class ChatFiles:
    """The `ChatBackend` for files. Each agent's memory is restored at its next prompt."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def read_messages(self, threads: Collection[str]) -> Mapping[str, tuple[Message, ...]]:
        """Return the messages of each chat that exists and parses."""
        messages = {}
        for thread in threads:
            # One damaged chat must not fail every checkpoint. Writing to it is refused.
            with suppress(RewindError):
                if self._resolve_path(thread).is_file():
                    document = self.load_document(thread)
                    messages[thread] = to_messages(document["messages"], document["users"])
        return messages

    def suspend_threads(self, threads: Collection[str]) -> AbstractContextManager[list[str]]:
        """Do nothing, since a closed chat has no running turn."""
        return nullcontext([])

    def write_conversation(
        self, thread: str, conversation: Conversation, prompt: str | None, *unsent: Draft
    ) -> list[Diagnostic]:
        """Replace the chat's messages, and store `prompt` and `unsent` as its draft."""
        document = self.load_document(thread)
        draft = join_drafts(find_prompt_draft(document, conversation, prompt), *unsent)
        return self._write_conversation(thread, document, conversation, draft)

    def fork_conversation(
        self, thread: str, new: str, conversation: Conversation, prompt: str | None
    ) -> list[Diagnostic]:
        """Create the chat `new` with the settings of `thread`."""
        return self.create_chat(new, thread, self.load_document(thread), conversation, prompt)

    def ask_agent(self, thread: str, request: str) -> str | None:
        """Return None, since a closed chat has no running agent."""
        return None

    def create_chat(
        self,
        thread: str,
        source_thread: str,
        source: ChatDocument,
        conversation: Conversation,
        prompt: str | None,
    ) -> list[Diagnostic]:
        """Create a chat with the file mode of `source_thread`, and the settings of `source`."""
        if os.path.lexists(self._resolve_path(thread)):
            raise RewindError(ChatCode.CHAT_EXISTS(path=thread))
        metadata = {
            key: value for key, value in source["metadata"].items() if key not in _UNSHARED_KEYS
        }
        document = source | {"messages": [], "metadata": metadata | {"id": uuid.uuid4().hex}}
        draft = find_prompt_draft(source, conversation, prompt)
        return self._write_conversation(thread, document, conversation, draft, source_thread)

    def load_document(self, thread: str) -> ChatDocument:
        """Return the chat's JSON. A missing or empty file is a chat with no messages."""
        document: ChatDocument = {"messages": [], "users": {}, "attachments": {}, "metadata": {}}
        try:
            data = self._resolve_path(thread).read_bytes().strip()
            document = document | json.loads(data or b"{}")
            to_messages(document["messages"], document["users"])
        except FileNotFoundError:
            pass
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise RewindError(ChatCode.CHAT_UNREADABLE(path=thread, error=error)) from error
        return document

    def save_document(
        self, thread: str, document: ChatDocument, mode_source: str | None = None
    ) -> None:
        """Write `document` atomically, with the file mode of the chat `mode_source` if given."""
        path, mode_path = self._resolve_path(thread), self._resolve_path(mode_source or thread)
        try:
            path.resolve().parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, json.dumps(document, indent=2).encode(), mode_source=mode_path)
        except OSError as error:
            diagnostic = ChatCode.CHAT_UNWRITABLE(path=thread, error=error.strerror)
            raise RewindError(diagnostic) from error

    def _write_conversation(
        self,
        thread: str,
        document: ChatDocument,
        conversation: Conversation,
        draft: Draft,
        mode_source: str | None = None,
    ) -> list[Diagnostic]:
        records, users, metadata = document["messages"], document["users"], document["metadata"]
        agents = list_affected_agents(to_messages(records, users), conversation)
        metadata[POSITIONS_KEY] = dict.fromkeys(agents, "") | metadata.get(POSITIONS_KEY, {})
        # A repeated write lacks the queued prompts that a server appended to the first draft.
        stored = Draft.from_metadata(metadata)
        if not (draft.text and stored.text.startswith(f"{draft.text}\n\n")):
            metadata |= draft.to_metadata()
        if index := build_attachment_index(document, conversation):
            metadata[ATTACHMENT_INDEX_KEY] = index
        users[REWIND_USER["username"]] = REWIND_USER
        # No checkpoint holds queued prompts. Opening the chat moves them to the input box.
        queued = [record for record in records if get_tag(record) == MessageTag.QUEUED]
        messages = [*to_records(conversation.messages), *queued]
        self.save_document(thread, document | {"messages": messages}, mode_source)
        return [
            ChatCode.MEMORY_DEFERRED(persona=get_agent_name(agent, users), thread=thread)
            for agent in agents
        ]

    def _resolve_path(self, thread: str) -> Path:
        path = Path(os.path.normpath(self._root / thread))
        if not path.is_relative_to(self._root) or path.suffix != CHAT_SUFFIX:
            raise RewindError(ChatCode.NOT_A_CHAT(path=thread, root=self._root))
        return path
