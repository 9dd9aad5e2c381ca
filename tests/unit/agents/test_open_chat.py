"""An open chat on the real unshared model of jupyterlab-chat."""

import json
from types import SimpleNamespace

import pytest
from jupyterlab_chat.models import NewMessage, User
from jupyterlab_chat.websocket_model import WsChatModel

from jupyter_rewind.agents.jupyter_ai.chat_records import MessageTag, get_tag, to_messages
from jupyter_rewind.agents.jupyter_ai.open_chat import OpenChat


@pytest.fixture
def chat(root):
    model = WsChatModel("a.chat", root)
    for body in ("Café", "Second", "Third"):
        message = model.get_message(model.add_message(NewMessage(body=body, sender="ann")))
        message.metadata = {"calls": []}
        model.update_message(message)
    return OpenChat(model)


def convert_document(chat):
    document = chat.get_document()
    return to_messages(document["messages"], document["users"])


def test_only_a_changed_record_is_converted_again(chat):
    before = chat.get_messages()
    chat.model.get_message(before[1].id).metadata["calls"].append("in place")
    after = chat.get_messages()
    assert after == convert_document(chat)
    assert [old is new for old, new in zip(before, after, strict=True)] == [True, False, True]
    assert before[1].native["metadata"] == {"calls": []}


def test_messages_follow_users_tags_and_pending_prompts(chat):
    first, second, third = (message.id for message in chat.get_messages())
    chat.model.set_user(User(username="ann", bot=True))
    assert [message.role for message in chat.get_messages()] == ["system"] * 3
    chat.set_tag(first, MessageTag.ASIDE)
    chat.pending_ids.append(third)
    assert [message.id for message in chat.get_messages()] == [second]
    chat.pending_ids.clear()
    chat.remove_records([second])
    assert [message.id for message in chat.get_messages()] == [third]


def test_a_tag_is_saved_and_broadcast_as_the_model_would(chat, root):
    frames, message_id = [], chat.get_messages()[1].id
    chat.model.handlers["tab"] = SimpleNamespace(write_message=frames.append)
    chat.set_tag(message_id, MessageTag.RUNNING)
    saved = (root / "a.chat").read_bytes()
    assert [get_tag(record) for record in json.loads(saved)["messages"]] == [None, "running", None]
    chat.model.update_message(chat.model.get_message(message_id))
    assert (root / "a.chat").read_bytes() == saved
    own_frame, model_frame = map(json.loads, frames)
    assert own_frame == model_frame
