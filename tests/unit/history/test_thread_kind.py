import pytest

from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("project/a.chat", ThreadKind.CHAT),
        ("claude:notes.chat", ThreadKind.CHAT),
        ("claude:2531847d", ThreadKind.TERMINAL),
        ("auto", ThreadKind.AUTO),
        ("claude", ThreadKind.OTHER),
        ("%%ai:n.ipynb", ThreadKind.AI_MAGIC),
    ],
)
def test_thread_kind(name, expected):
    assert get_thread_kind(name) == expected
