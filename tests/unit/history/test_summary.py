import pytest

from jupyter_rewind.history.conversation import Conversation, Memory, Message
from jupyter_rewind.history.summary import apply_summary, estimate_token_count, find_summary_range


def create_messages(ids):
    """`#` is a system message, and an upper-case id is that of a summary."""
    return tuple(
        Message(name, "system" if name == "#" else "user", "text", summary=name.isupper())
        for name in ids
    )


@pytest.mark.parametrize(
    ("current", "at_checkpoint", "expected_up_to", "expected_from"),
    [
        ("abcd", "ab", "ab", "cd"),
        ("ab", "", "", "ab"),
        ("ab", "ab", "ab", ""),
        ("#abc", "#a", "a", "bc"),
        ("#ab", "#", "", "ab"),
        ("Scd", "ab", "S", "cd"),
        ("#Scd", "#ab", "S", "cd"),
        ("abS", "ab", "ab", "S"),
    ],
)
def test_ranges_split_non_system_messages(current, at_checkpoint, expected_up_to, expected_from):
    arguments = create_messages(current), create_messages(at_checkpoint)
    assert current[find_summary_range(*arguments, "up-to")] == expected_up_to
    assert current[find_summary_range(*arguments, "from")] == expected_from


def test_summary_replaces_range_in_chat_and_in_affected_memories():
    idle = Memory(create_messages("a"), {"id": 1})
    earlier = Conversation(create_messages("a"), {"idle": idle, "active": idle})
    active = Memory(create_messages("axy"), {"id": 2})
    current = Conversation(create_messages("abc"), {"idle": idle, "active": active})
    assert apply_summary(current, earlier, "from", *create_messages("S")) == Conversation(
        create_messages("aS"), {"idle": idle, "active": Memory(create_messages("aS"))}
    )


def test_token_estimate_is_that_of_largest_context():
    conversation = Conversation(create_messages("a"), {"agent": Memory(create_messages("abc"))})
    assert estimate_token_count(conversation) == 3
