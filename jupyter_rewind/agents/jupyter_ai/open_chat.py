"""An open chat. Its model is authoritative, and never rereads the file."""

import copy
import json
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

lazy from jupyterlab_chat.models import User

from jupyter_rewind.agents.jupyter_ai.chat_records import (
    REWIND_USER,
    ChatDocument,
    ChatRecord,
    MessageTag,
    create_rewind_record,
    to_messages,
    with_tag,
)
from jupyter_rewind.compat.chat_model import is_shared_model, replace_messages, save_model
from jupyter_rewind.history.conversation import Message


class OpenChat:
    """One interface to both models of jupyterlab-chat. Use it only on the event loop."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.is_shared = is_shared_model(model)
        """Whether it is a collaborative document, which its provider syncs and saves."""
        self.pending_ids: list[str] = []
        """The ids of prompts whose turn has not begun, in order."""
        self.inserted_ids: set[str] = set()
        """The ids that Rewind inserted, which a shared document reports as new messages."""
        self._users: dict[str, ChatRecord] = {}
        self._converted: dict[str, tuple[ChatRecord, tuple[Message, ...]]] = {}
        """By id, a copy of each record that `get_messages` last read, and its message if any."""

    @property
    def path(self) -> str:
        """The chat's workspace path, which is also its thread."""
        return str(self.model.get_path())

    def get_document(self) -> ChatDocument:
        """Return a copy of the chat's JSON."""
        document = self._read_document()
        return document if self.is_shared else copy.deepcopy(document)

    def get_records(self) -> list[ChatRecord]:
        """Return a copy of every message record."""
        return list(self.get_document()["messages"])

    def find_record(self, message_id: str) -> ChatRecord | None:
        """Return a copy of the record with this id."""
        records = reversed(self._read_document()["messages"])
        return copy.deepcopy(next((item for item in records if item["id"] == message_id), None))

    def get_messages(self) -> tuple[Message, ...]:
        """Return the conversation, without prompts whose turn has not begun."""
        document = self._read_document()
        if document["users"] != self._users:
            self._users, self._converted = copy.deepcopy(document["users"]), {}
        previous, self._converted = self._converted, {}
        messages: list[Message] = []
        for record in document["messages"]:
            entry = previous.get(record["id"])
            if not entry or entry[0] != record:
                record_copy = record if self.is_shared else copy.deepcopy(record)
                entry = record_copy, to_messages([record_copy], self._users)
            self._converted[record["id"]] = entry
            if record["id"] not in self.pending_ids:
                messages += entry[1]
        return tuple(messages)

    def replace_records(self, records: Sequence[ChatRecord]) -> None:
        """Replace the chat's messages, in every browser too, keeping the common prefix."""
        old, start = self.get_records(), 0
        while start < min(len(old), len(records)) and old[start] == records[start]:
            start += 1
        if start == len(old) == len(records):
            return
        added = copy.deepcopy(records[start:])
        if any(record["sender"] == REWIND_USER["username"] for record in added):
            self.model.set_user(cast(Callable[..., object], User)(**REWIND_USER))
        self.inserted_ids.update(record["id"] for record in added)
        replace_messages(self.model, [*records[:start], *added], start)
        if not self.is_shared:
            save_model(self.model)
            self._broadcast_retained_ids(records[:start])
            for record in added:
                self._broadcast_action("message", self.model.resolve_message(record))

    def set_tag(self, message_id: str, tag: MessageTag | None) -> None:
        """Set or remove the tag of a message, if that message exists."""
        if (record := self.find_record(message_id)) is None:
            return
        tagged = with_tag(record, tag)
        if self.is_shared:
            message = self.model.get_message(message_id)
            message.metadata = tagged["metadata"]
            self.model.update_message(message)
            return
        records = self._read_document()["messages"]
        replace_messages(self.model, [tagged if r["id"] == message_id else r for r in records], 0)
        save_model(self.model)
        self._broadcast_action("message", self.model.resolve_message(tagged))

    def move_to_end(self, message_id: str) -> None:
        """Move a prompt, and those queued with it, after the replies of the previous turn."""
        records = self._read_document()["messages"]
        ids = self.pending_ids if message_id in self.pending_ids else [message_id]
        moved = [record | {"time": time.time()} for record in records if record["id"] in ids]
        if [item["id"] for item in records[-len(moved) :]] != [item["id"] for item in moved]:
            self.replace_records([record for record in records if record["id"] not in ids] + moved)

    def remove_records(self, ids: Sequence[str]) -> None:
        """Remove the messages with these ids."""
        self.replace_records([record for record in self.get_records() if record["id"] not in ids])

    def post_notice(self, text: str) -> None:
        """Append a message from Rewind that no agent receives."""
        record = create_rewind_record(uuid.uuid4().hex, text, time.time())
        self.replace_records([*self.get_records(), with_tag(record, MessageTag.ASIDE)])

    def post_prompt(self, text: str, agent: str) -> str:
        """Append a prompt from Rewind to `agent`, and return its id. Nothing delivers it."""
        record = create_rewind_record(uuid.uuid4().hex, text, time.time())
        self.replace_records([*self.get_records(), record | {"metadata": {"to_persona": agent}}])
        return str(record["id"])

    def get_metadata(self, key: str, default: Any) -> Any:
        """Return a value of the chat's metadata."""
        return self.model.get_metadata().get(key, default)

    def set_metadata(self, key: str, value: Any, *, save: bool = True) -> None:
        """Set a value of the chat's metadata and, with `save`, save the chat if it changed."""
        if self.get_metadata(key, None) != value:
            self.model.set_metadata(key, value)
            if save and not self.is_shared:
                save_model(self.model)

    def drop_stale_messages(self) -> None:
        """Have browsers drop the messages that were rewound while they were disconnected."""
        if not self.is_shared:
            self._broadcast_retained_ids(self.get_records())

    def keep_alive(self) -> AbstractContextManager[object]:
        """Keep the server from closing the chat during the block."""
        context: AbstractContextManager[object] = (
            nullcontext() if self.is_shared else self.model.keep_alive()
        )
        return context

    def _read_document(self) -> ChatDocument:
        """Return the chat's JSON, which may share objects with the model."""
        return dict(json.loads(self.model.get()) if self.is_shared else self.model.to_dict())

    def _broadcast_retained_ids(self, records: Sequence[ChatRecord]) -> None:
        # The chat's socket has no frame that removes a message, so the lab extension handles this
        # one. It uses that socket to stay in order with the messages that follow it.
        retained = {"ids": [record["id"] for record in records], "nonce": uuid.uuid4().hex}
        self._broadcast_action("metadata", {"rewind_keep": retained})

    def _broadcast_action(self, action: str, content: ChatRecord) -> None:
        self.model.broadcast(json.dumps({"type": "server", "action": action, action: content}))
