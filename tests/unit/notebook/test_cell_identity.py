from itertools import combinations, permutations

import pytest

from jupyter_rewind.notebook.cell_identity import (
    CellTracker,
    find_moved_cells,
    find_reordered_cells,
    reorder_cells,
)
from jupyter_rewind.notebook.outline import CellOutline


def track_keys(*versions):
    """Return the last version's keys. A cell is `SOURCE` or `ID:SOURCE`."""
    tracker = CellTracker()
    for version in versions:
        cells = (cell.rpartition(":") for cell in version)
        tracker.track_version(
            [CellOutline(id or None, text, text, "", "") for id, _, text in cells]
        )
    return tracker.order


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        pytest.param([["a:x", "b:y"], ["b:x", "a:y"]], [2, 1], id="id before source"),
        pytest.param([["x", "y"], ["y", "new", "x"]], [2, 3, 1], id="source"),
        pytest.param([["load(a)", "plot(b)"], ["plot(b, c)"]], [2], id="similarity"),
        pytest.param([["x", "y"], ["y"], ["y", "x"]], [2, 1], id="deleted and inserted"),
        pytest.param([["a:x", "b:y"], ["a:x", "c:y"]], [1, 3], id="stable ids"),
        pytest.param([["a:x", "b:y"], ["c:x", "d:y"]], [1, 2], id="regenerated ids"),
        pytest.param([["0:x", "1:y"], ["0:new", "1:x", "2:y"]], [3, 1, 2], id="renumbered ids"),
    ],
)
def test_cells_keep_their_keys(versions, expected):
    assert track_keys(*versions) == expected


def test_reordered_cells_are_those_in_an_inversion():
    for order in permutations(range(5)):
        inverted = {key for pair in combinations(order, 2) if pair[0] > pair[1] for key in pair}
        assert find_reordered_cells([*range(5), 8], [9, *order]) == inverted


def test_reordering_the_moved_cells_gives_the_target_order():
    target = list(range(5))
    for order in permutations(target):
        assert reorder_cells(order, find_moved_cells(target, order), target, set()) == target
