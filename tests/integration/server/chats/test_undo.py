"""The undo stack of an open chat."""

from functools import partial


def test_the_agents_memory_follows_undo_and_redo_and_the_list_gains_no_row(chat_server):
    chat = chat_server.open_chat("Jupyternaut")
    post = partial(chat_server.post_request, thread=chat.path)
    for word in ("alpha", "bravo", "charlie"):
        chat.run_prompt(word)
    seqs = [checkpoint["seq"] for checkpoint in chat.list_checkpoints()]
    post("restore", seq="last")
    post("restore", seq="last")
    assert all(post(endpoint)["complete"] for endpoint in ("undo", "undo"))
    assert [checkpoint["seq"] for checkpoint in chat.list_checkpoints()] == seqs
    post("redo")
    text = chat.send_probe().text
    assert [text.count(word) for word in ("alpha", "bravo", "charlie", "[Rewind]")] == [1, 1, 0, 0]
