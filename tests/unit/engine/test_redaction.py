from jupyter_rewind.engine.operations.forget_messages import include_summary_ids, remove_messages
from jupyter_rewind.history.conversation import Conversation, Memory, Message


def create_messages(ids):
    """An upper-case id is that of a summary."""
    return tuple(Message(name, "user", name, summary=name.isupper()) for name in ids)


def create_conversations(*id_lists):
    return [Conversation(create_messages(ids)) for ids in id_lists]


def test_remove_messages_drops_session_only_of_changed_memory():
    unaffected = Memory(create_messages("a"), {"id": 1})
    memories = {"unaffected": unaffected, "affected": Memory(create_messages("bc"), {"id": 2})}
    assert remove_messages(Conversation(create_messages("abc"), memories), {"b"}) == Conversation(
        create_messages("ac"), {"unaffected": unaffected, "affected": Memory(create_messages("c"))}
    )


def test_summaries_of_message_are_included_transitively():
    conversations = create_conversations("ab", "Sb", "Sbc", "Tc")
    assert include_summary_ids({"a"}, conversations) == {"a", "S", "T"}


def test_summary_of_other_messages_is_not_included():
    assert include_summary_ids({"a"}, create_conversations("ab", "aS")) == {"a"}


def test_summary_that_precedes_removal_is_not_included():
    assert include_summary_ids({"a"}, create_conversations("Sa", "S")) == {"a"}
