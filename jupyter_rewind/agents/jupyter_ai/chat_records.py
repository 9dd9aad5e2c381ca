"""Conversion between the JSON records of a `.chat` document and `Message`s."""

import time
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum, auto
from typing import Any

from jupyter_rewind.history.conversation import Conversation, Message

type ChatDocument = dict[str, Any]
type ChatRecord = dict[str, Any]

REWIND_USER: ChatRecord = {
    "username": "jupyter-rewind",
    "name": "Rewind",
    "display_name": "Rewind",
    "initials": "R",
    "bot": True,
}
POSITIONS_KEY = "rewind_positions"
"""Chat metadata: for each agent, a digest of its memory, or "" if that is unknown."""
_PERSONA_ID_PREFIX = "jupyter-ai-personas::"


class MessageTag(StrEnum):
    """The stored values of a message's `metadata.rewind`."""

    QUEUED = auto()
    RUNNING = auto()
    """A prompt keeps this tag if the end of its turn could not be recorded."""
    SUMMARY = auto()
    ASIDE = auto()
    """A `/rewind` command or a notice: shown until the next restore, and sent to no agent."""


def get_tag(record: ChatRecord | None) -> str | None:
    """Return the value of the record's `MessageTag`."""
    return _get_metadata(record).get("rewind")


def with_tag(record: ChatRecord, tag: MessageTag | None) -> ChatRecord:
    """Return a copy of `record` with this tag, or with none."""
    metadata = {key: value for key, value in _get_metadata(record).items() if key != "rewind"}
    return record | {"metadata": metadata | {"rewind": tag.value} if tag else metadata}


def get_recipient(record: ChatRecord | None) -> str | None:
    """Return the id of the persona that a prompt was sent to."""
    return _get_metadata(record).get("to_persona")


def get_agent_name(agent: str, users: Mapping[str, ChatRecord]) -> str:
    """Return the display name of the persona whose id is `agent`."""
    return str(users.get(agent, {}).get("display_name") or agent.rpartition("::")[2])


def to_messages(
    records: Iterable[ChatRecord], users: Mapping[str, ChatRecord]
) -> tuple[Message, ...]:
    """Return the conversation in `records`, which excludes queued prompts and asides."""
    excluded = (MessageTag.QUEUED, MessageTag.ASIDE)
    return tuple(
        _to_message(record, users) for record in records if get_tag(record) not in excluded
    )


def to_records(messages: Sequence[Message]) -> list[ChatRecord]:
    """Return the chat's record of each message, creating one for those that Rewind wrote."""
    records: list[ChatRecord] = []
    # The chat sorts by time, so a created record takes the timestamp of its neighbor.
    timestamp = next((item.native["time"] for item in messages if item.native), time.time())
    for message in messages:
        record = message.native or create_rewind_record(message.id, message.content, timestamp)
        if message.native is None:
            record = with_tag(record, MessageTag.SUMMARY if message.summary else None)
            record["metadata"]["rewind_role"] = message.role
        timestamp = record["time"]
        records.append(record)
    return records


def create_rewind_record(message_id: str, body: str, timestamp: float) -> ChatRecord:
    """Return the record of a message whose sender is Rewind."""
    return {
        "type": "msg",
        "id": message_id,
        "body": body,
        "time": timestamp,
        "raw_time": False,
        "sender": REWIND_USER["username"],
    }


def extract_transcript(messages: Iterable[Message], agent: str) -> tuple[Message, ...]:
    """Return the messages between the user and `agent`, as plain text."""
    transcript = []
    for message in messages:
        record = message.native
        if record is None:
            transcript.append(message)
        elif agent in (record["sender"], get_recipient(record)):
            titles = [call.get("title", "") for call in _get_metadata(record).get("tool_calls", ())]
            if message.content:
                transcript.append(Message(message.id, message.role, message.content))
            elif titles:
                transcript.append(Message(message.id, "tool", "\n".join(titles)))
    return tuple(transcript)


def list_prompted_agents(messages: Iterable[Message]) -> list[str]:
    """Return the ids of the agents that were prompted, most recent first."""
    recipients = [get_recipient(message.native) for message in messages]
    return list(dict.fromkeys(filter(None, reversed(recipients))))


def list_affected_agents(old: Sequence[Message], new: Conversation) -> list[str]:
    """Return the agents whose memory may change when `new` replaces the messages `old`."""
    changed = [
        agent
        for agent in list_prompted_agents([*old, *new.messages])
        if extract_transcript(old, agent) != extract_transcript(new.messages, agent)
    ]
    return sorted({*changed, *new.memory})


def _to_message(record: ChatRecord, users: Mapping[str, ChatRecord]) -> Message:
    body, sender = record.get("body") or "", record["sender"]
    if role := _get_metadata(record).get("rewind_role"):
        return Message(record["id"], role, body, summary=get_tag(record) == MessageTag.SUMMARY)
    if sender.startswith(_PERSONA_ID_PREFIX):
        return Message(record["id"], "assistant", body, native=record)
    is_bot = users.get(sender, {}).get("bot")
    return Message(record["id"], "system" if is_bot else "user", body, native=record)


def _get_metadata(record: ChatRecord | None) -> dict[str, Any]:
    return (record or {}).get("metadata") or {}
