import json
import stat

import pytest

from jupyter_rewind.agents.jupyter_ai.chat_drafts import Draft
from jupyter_rewind.agents.jupyter_ai.chat_files import ChatFiles
from jupyter_rewind.diagnostics.agents import ChatCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.conversation import Conversation, Message

AGENT = "jupyter-ai-personas::package::Helper"


def create_record(number, sender="me", **metadata):
    if sender == "me":
        metadata["to_persona"] = AGENT
    fields = {"id": f"m{number}", "body": f"text {number}", "time": number}
    return fields | {"sender": sender, "metadata": metadata}


@pytest.fixture
def chats(root):
    senders = ["me", AGENT, "me", AGENT]
    document = {
        "messages": [create_record(number, sender) for number, sender in enumerate(senders, 1)],
        "users": {AGENT: {"username": AGENT, "display_name": "Helper", "bot": True}},
        "attachments": {"a": {"type": "file", "value": "a.csv"}},
        "metadata": {"id": "first", "acp_session_ids": {AGENT: "s"}, "acp_modes": {AGENT: "plan"}},
    }
    (root / "a.chat").write_text(json.dumps(document))
    return ChatFiles(root)


def read_messages(chats, thread="a.chat"):
    return chats.read_messages([thread])[thread]


def test_truncated_conversation_can_be_written_back(chats, root):
    (root / "a.chat").chmod(0o600)
    original = read_messages(chats)
    assert [message.role for message in original] == ["user", "assistant", "user", "assistant"]

    notes = chats.write_conversation("a.chat", Conversation(original[:2]), "text 3")

    assert read_messages(chats) == original[:2]
    assert chats.load_document("a.chat")["metadata"]["rewind_draft"] == "text 3"
    assert notes == [ChatCode.MEMORY_DEFERRED(persona="Helper", thread="a.chat")]
    chats.write_conversation("a.chat", Conversation(original), None)
    assert read_messages(chats) == original
    assert [path.name for path in root.iterdir()] == ["a.chat"]
    assert stat.S_IMODE((root / "a.chat").stat().st_mode) == 0o600


def test_summary_round_trips_and_keeps_its_order(chats):
    summarized = (Message("s", "user", "In short.", summary=True), *read_messages(chats)[2:])

    chats.write_conversation("a.chat", Conversation(summarized), None)

    assert read_messages(chats) == summarized
    assert [record["time"] for record in chats.load_document("a.chat")["messages"]] == [3, 3, 4]


def test_queued_prompts_survive_a_restore_and_its_undo(chats):
    document = chats.load_document("a.chat")
    document["messages"] += [create_record(5, rewind="queued"), create_record(6, rewind="aside")]
    chats.save_document("a.chat", document)
    original = read_messages(chats)
    assert len(original) == 4

    chats.write_conversation("a.chat", Conversation(original[:2]), "text 3")
    chats.write_conversation("a.chat", Conversation(original), None)

    assert read_messages(chats) == original
    assert chats.load_document("a.chat")["messages"][4:] == [create_record(5, rewind="queued")]


def test_fork_shares_no_ids_with_its_source(chats, root):
    source = (root / "a.chat").read_bytes()
    (root / "a.chat").chmod(0o600)

    chats.fork_conversation("a.chat", "new/b.chat", Conversation(read_messages(chats)[:2]), None)

    fork = chats.load_document("new/b.chat")
    assert read_messages(chats, "new/b.chat") == read_messages(chats)[:2]
    assert fork["metadata"]["id"] != "first"
    assert "acp_session_ids" not in fork["metadata"]
    assert fork["metadata"]["acp_modes"] == {AGENT: "plan"}
    assert stat.S_IMODE((root / "new/b.chat").stat().st_mode) == 0o600
    assert "a" in fork["attachments"]
    assert (root / "a.chat").read_bytes() == source
    with pytest.raises(RewindError) as error:
        chats.fork_conversation("new/b.chat", "a.chat", Conversation(), None)
    assert error.value.diagnostic == ChatCode.CHAT_EXISTS(path="a.chat")


@pytest.mark.parametrize("content", ['{"messages": [', "[1]", "[]", '{"messages": [{}]}'])
def test_damaged_chat_is_skipped_and_not_overwritten(chats, root, content):
    (root / "b.chat").write_text(content)

    assert list(chats.read_messages(["a.chat", "b.chat", "missing.chat"])) == ["a.chat"]
    with pytest.raises(RewindError) as error:
        chats.write_conversation("b.chat", Conversation(), None)
    assert error.value.diagnostic.code == ChatCode.CHAT_UNREADABLE.id
    assert (root / "b.chat").read_text() == content


@pytest.mark.parametrize("thread", ["../outside.chat", "notes.txt"])
def test_only_chats_inside_the_workspace_are_written(root, thread):
    (root / "inner").mkdir()

    with pytest.raises(RewindError) as error:
        ChatFiles(root / "inner").write_conversation(thread, Conversation(), None)
    assert error.value.diagnostic == ChatCode.NOT_A_CHAT(path=thread, root=root / "inner")
    assert [path.name for path in root.rglob("*")] == ["inner"]


def test_draft_has_the_attachments_of_its_prompt_on_any_branch(chats):
    document = chats.load_document("a.chat")
    for record, attachment_id in zip(document["messages"][::2], "ab", strict=True):
        record |= {"body": "same text", "attachments": [attachment_id]}
    chats.save_document("a.chat", document)
    original, drafts = read_messages(chats), []

    for message_count in (0, 2, 0):
        chats.write_conversation("a.chat", Conversation(original[:message_count]), "same text")
        drafts.append(Draft.from_metadata(chats.load_document("a.chat")["metadata"]))
    chats.fork_conversation("a.chat", "b.chat", Conversation(original[:2]), "same text")
    drafts.append(Draft.from_metadata(chats.load_document("b.chat")["metadata"]))

    assert drafts == [Draft("same text", (attachment_id,)) for attachment_id in "abab"]
