import math

import pytest

from jupyter_rewind.kernel.chunks import ChunkSource
from jupyter_rewind.kernel.queries import QueryContext, run_query


@pytest.mark.parametrize(
    ("expression", "max_seconds", "expected_count"),
    [("1", math.inf, 9), ("1", 0, 1), ("'x' * 10**6", math.inf, 5), ("other", math.inf, 1)],
    ids=["whole", "deadline", "long results", "missing variable"],
)
def test_a_batch_ends_at_its_first_limit(expression, max_seconds, expected_count):
    inputs = [{"groups": {}, "directory": None}] * 9
    options = [{"other_names": ["other"], "unstored": {}, "retain": []}] * 9
    args = {"expression": expression, "options": options, "max_seconds": max_seconds}
    source = ChunkSource({}, {})
    reply = run_query(QueryContext({}), source, "inspection.evaluate_batch", inputs, args)
    assert len(reply["result"]) == expected_count
