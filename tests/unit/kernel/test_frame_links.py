"""Frames stay joined to arrays and objects in containers that are pickled in segments."""

import math

import numpy as np
import pandas as pd

from tests.support.scans import load_variables, scan_variables

# More than two segments.
ITEM_COUNT = 10_000


def test_a_frame_in_a_segment_shares_memory_with_a_variable():
    vector = np.zeros(3)
    rows = [*range(ITEM_COUNT), pd.Series(vector, copy=False)]
    loaded = load_variables(scan_variables({"vector": vector, "rows": rows}))
    assert np.shares_memory(loaded["vector"], loaded["rows"][-1].values)


def test_an_array_in_a_segment_shares_memory_with_a_frame():
    arrays = [np.zeros(3) for _ in range(ITEM_COUNT)]
    variables = {"arrays": arrays, "series": pd.Series(arrays[9], copy=False)}
    loaded = load_variables(scan_variables(variables))
    assert np.shares_memory(loaded["arrays"][9], loaded["series"].values)


def test_a_nan_in_a_linked_column_keeps_the_chunks_of_the_segments():
    rows = [f"row {index}" for index in range(ITEM_COUNT)]
    column = pd.Series([rows, math.nan], dtype=object)
    loaded = load_variables(scan_variables({"rows": rows, "column": column}))
    assert loaded["rows"] == rows
    assert loaded["column"][0] is loaded["rows"] and loaded["column"][1] is math.nan
