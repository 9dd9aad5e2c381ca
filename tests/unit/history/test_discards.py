import pytest

from jupyter_rewind.history.discards import SavedState
from jupyter_rewind.notebook.outline import CellOutline, Outline


def create_cell(text, outputs="none", *, has_id=True):
    return CellOutline(text[0] if has_id else None, text, text, outputs, "metadata")


@pytest.fixture(params=[True, False], ids=["file with ids", "file without ids"])
def saved(request):
    """The tab has moved `b`, edited and run `a`, deleted `d` and added `n`."""
    texts = ["a = 'original'", "b = 2", "c = 3", "d = [4, 4, 4]"]
    file = Outline("", tuple(create_cell(text, has_id=request.param) for text in texts))
    tab_cells = {
        14: create_cell("new()"),
        11: create_cell("a = 'original' # edit", "printed"),
        13: create_cell("c = 3"),
        12: create_cell("b = 2"),
    }
    return SavedState(tab_cells, file)


def test_return_to_the_saved_value_is_a_discard(saved):
    assert saved.has_value(11, "source", create_cell("a = 'original'"))
    assert saved.has_value(11, "outputs", create_cell("a = 'original'"))
    assert saved.has_value(14, "source", None)
    assert saved.has_value(15, "source", create_cell("d = [4, 4, 4]"))
    assert saved.has_order([11, 12, 13, 15])


def test_other_changes_are_not_discards(saved):
    assert not saved.has_value(11, "source", create_cell("a = 'agent'"))
    assert not saved.has_value(11, "source", create_cell("c = 3"))
    assert not saved.has_value(12, "source", None)
    assert not saved.has_value(15, "source", create_cell("added()"))
    assert not saved.has_order([12, 11, 13])
