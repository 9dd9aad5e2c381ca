"""Prompts that return to a chat's input box, with their attachments."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from xxhash import xxh3_64_hexdigest

from jupyter_rewind.agents.jupyter_ai.chat_records import ChatDocument, ChatRecord, to_messages
from jupyter_rewind.history.conversation import Conversation

ATTACHMENT_INDEX_KEY = "rewind_attachments"
"""Chat metadata: the attachment ids of removed prompts, by a digest of their text and position."""
DRAFT_KEY = "rewind_draft"
"""Chat metadata: text for the input box, stored while the chat was closed."""
DRAFT_ATTACHMENTS_KEY = "rewind_draft_attachments"


@dataclass(frozen=True)
class Draft:
    """Content for the input box."""

    text: str = ""
    attachment_ids: tuple[str, ...] = ()
    """Keys of the chat's `attachments`, from which nothing is ever removed."""

    def __bool__(self) -> bool:
        return bool(self.text or self.attachment_ids)

    @classmethod
    def from_record(cls, record: ChatRecord) -> Draft:
        """Return the content of a message, which is empty if it was deleted."""
        if record.get("deleted"):
            return cls()
        return cls(record.get("body") or "", tuple(record.get("attachments") or ()))

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any]) -> Draft:
        """Return the draft that was stored in a closed chat."""
        return cls(metadata.get(DRAFT_KEY, ""), tuple(metadata.get(DRAFT_ATTACHMENTS_KEY, ())))

    def to_metadata(self) -> dict[str, Any]:
        """Return the entries of the chat's metadata that store this draft."""
        return {DRAFT_KEY: self.text, DRAFT_ATTACHMENTS_KEY: list(self.attachment_ids)}

    def resolve_attachments(self, document: ChatDocument) -> list[dict[str, Any]]:
        """Return the attachments as an input box holds them."""
        attachments = filter(None, map(document["attachments"].get, self.attachment_ids))
        return [{k: v for k, v in item.items() if v is not None} for item in attachments]


def join_drafts(*drafts: Draft) -> Draft:
    """Return one draft with the texts and the distinct attachments of `drafts`."""
    ids = dict.fromkeys(key for draft in drafts for key in draft.attachment_ids)
    return Draft("\n\n".join(draft.text for draft in drafts if draft.text), tuple(ids))


def find_prompt_draft(
    document: ChatDocument, conversation: Conversation, prompt: str | None
) -> Draft:
    """Return `prompt`, which followed `conversation`, with the attachments that it had.

    `document` is the chat before it gets `conversation`.
    """
    if prompt is None:
        return Draft()
    for _, draft in _iter_removed_prompts(document, conversation):
        if draft.text == prompt:
            return draft
    previous_id = next((m.id for m in reversed(conversation.messages) if m.native), "")
    index = document["metadata"].get(ATTACHMENT_INDEX_KEY, {})
    return Draft(prompt, tuple(index.get(_compute_index_key(previous_id, prompt), ())))


def build_attachment_index(document: ChatDocument, conversation: Conversation) -> dict[str, Any]:
    """Return the index of `document`, with the prompts that `conversation` removes from it.

    It gives their attachments to a later restore on the abandoned branch.
    """
    index = dict(document["metadata"].get(ATTACHMENT_INDEX_KEY, {}))
    for key, draft in _iter_removed_prompts(document, conversation):
        index[key] = list(draft.attachment_ids)
    return {key: ids for key, ids in index.items() if ids}


def _iter_removed_prompts(
    document: ChatDocument, conversation: Conversation
) -> Iterator[tuple[str, Draft]]:
    kept_ids, previous_id = {message.id for message in conversation.messages}, ""
    for message in to_messages(document["messages"], document["users"]):
        if message.native:
            if message.role == "user" and message.id not in kept_ids:
                key = _compute_index_key(previous_id, message.content)
                yield key, Draft.from_record(message.native)
            previous_id = message.id


def _compute_index_key(previous_id: str, text: str) -> str:
    return xxh3_64_hexdigest(f"{previous_id}\n{text}".encode(errors="surrogatepass"))
