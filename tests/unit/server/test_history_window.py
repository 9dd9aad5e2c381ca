from jupyter_rewind.history.conversation import Memory, Message
from jupyter_rewind.history.history_window import extend_memory, list_entries


def create_entries(*texts):
    return [{"role": "user", "content": text} for text in texts]


def test_sliding_window_appends_and_keeps_ids():
    first = extend_memory(Memory(), create_entries("a", "b"))
    second = extend_memory(first, create_entries("b", "c"))

    assert [message.content for message in second.messages] == ["a", "b", "c"]
    assert second.messages[:2] == first.messages
    assert list_entries(second) == create_entries("b", "c")
    assert extend_memory(second, create_entries("b", "c")) == second


def test_cleared_history_is_an_empty_memory():
    assert list_entries(extend_memory(extend_memory(Memory(), create_entries("a")), [])) == []


def test_entry_with_an_image_is_returned_whole():
    entries = create_entries([{"type": "text", "text": "a"}, {"type": "image_url"}])
    memory = extend_memory(Memory(), entries)
    assert (memory.messages[0].content, list_entries(memory)) == ("a", entries)


def test_summary_keeps_its_id_in_the_next_turn():
    memory = Memory((Message("id", "user", "gist", summary=True),))
    extended = extend_memory(memory, [*list_entries(memory), *create_entries("a")])
    assert [message.summary for message in extended.messages] == [True, False]
