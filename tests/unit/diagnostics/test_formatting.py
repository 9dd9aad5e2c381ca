import pytest

from jupyter_rewind.diagnostics.formatting import (
    format_count,
    format_list,
    format_transition,
    get_first_line,
)


@pytest.mark.parametrize(
    ("count", "expected"), [(0, "0 cells"), (1, "1 cell"), (1200, "1,200 cells")]
)
def test_format_count(count, expected):
    assert format_count(count, "cell") == expected


def test_format_list_drops_duplicates_and_counts_the_rest():
    assert format_list("abacde", 3) == "a, b, c and 2 more"


@pytest.mark.parametrize(
    ("text", "expected"), [("\n one\r\ntwo", "one"), ("x" * 200, "x" * 80), (" ", "")]
)
def test_get_first_line(text, expected):
    assert get_first_line(text) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("list 3", "list 4", "list 3 → 4"), ("list 3", "dict 3", "list 3 → dict 3"), (None, "1", "1")],
)
def test_format_transition_repeats_no_type(old, new, expected):
    assert format_transition(old, new) == expected
