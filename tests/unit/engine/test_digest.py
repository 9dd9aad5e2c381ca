import pytest

from jupyter_rewind.engine.operations.digest import TurnDigest, format_digest, format_model_request
from jupyter_rewind.history.conversation import Message


def get_body_lines(*arguments):
    return format_digest(*arguments).splitlines()[1:]


def test_digest_lists_prompts_changes_errors_and_last_reply():
    messages = [
        Message("1", "user", "Load"),
        Message("2", "assistant", "Loaded."),
        Message("3", "user", "Plot"),
        Message("4", "assistant", "It\n  failed."),
    ]
    turns = [
        TurnDigest("1", "Load"),
        TurnDigest("3", "Plot", ["a.ipynb", "b.png"], ["a.ipynb cell 2, KeyError"]),
    ]
    assert get_body_lines(messages, turns) == [
        "- Asked: Load",
        "- Asked: Plot",
        "  - Changed: a.ipynb, b.png",
        "  - Error: a.ipynb cell 2, KeyError",
        "- Last reply: It failed.",
    ]


def test_digest_includes_earlier_summaries_and_inherited_prompts():
    messages = [
        Message("1", "user", "Gist", summary=True),
        Message("2", "user", "Inherited"),
        Message("3", "user", "Recorded"),
    ]
    assert get_body_lines(messages, [TurnDigest("3", "Recorded")]) == [
        "Earlier: Gist",
        "- Asked: Inherited",
        "- Asked: Recorded",
    ]


def test_focus_selects_last_five_distinct_matching_reply_lines():
    reply = "\n".join([*(f"Nulls {n}" for n in range(7)), "Nulls 6", "in other news"])
    lines = get_body_lines([Message("1", "assistant", reply)], [], "NULLS in")
    assert lines[:-1] == ["Focus: NULLS in", *(f"- On the focus: Nulls {n}" for n in range(2, 7))]


def test_focus_without_keywords_matches_as_substring():
    lines = get_body_lines([Message("1", "assistant", "df is big\nother")], [], "df")
    assert lines[1:-1] == ["- On the focus: df is big"]


@pytest.mark.parametrize(("length", "suffix"), [(500, ""), (501, "…")])
def test_quote_is_truncated_after_500_characters(length, suffix):
    assert get_body_lines([], [TurnDigest("1", "é" * length)]) == [f"- Asked: {'é' * 500}{suffix}"]


@pytest.mark.parametrize("image", ["data:image/png;base64,AAAA==", "A" * 400])
def test_images_are_stripped(image):
    messages = [Message("1", "assistant", f"See {image} here")]
    assert get_body_lines(messages, []) == ["- Last reply: See [image] here"]
    assert format_model_request("Task", messages) == (
        "Task\n\n<conversation>\nassistant: See [image] here\n</conversation>"
    )
