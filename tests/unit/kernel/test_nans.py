"""`math.nan` and `numpy.nan` keep their identity, without a call for every pickled object."""

import collections
import math

import numpy as np
import pytest

from tests.support.scans import import_payload, load_variables, scan_variables

OTHER_NAN = float("nan")
PICKLED_NAN = import_payload("nans").PICKLED_NAN


def list_identities(values):
    return [(repr(value), value is np.nan, value is math.nan) for value in values]


@pytest.mark.parametrize(
    ("values", "needs_resolver"),
    [
        ([np.nan, 1.5, np.nan], False),
        ([math.nan, "text"], False),
        ([OTHER_NAN, -OTHER_NAN], False),
        ([np.nan, -OTHER_NAN], False),
        ([PICKLED_NAN[:4]], False),
        ([np.nan, math.nan], True),
        ([np.nan, OTHER_NAN], True),
        ([math.nan, OTHER_NAN], True),
        ([np.nan, PICKLED_NAN], True),
        ([np.nan, PICKLED_NAN * 10_000], True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_nans_load_with_their_identity(monkeypatch, values, needs_resolver):
    pickler, calls = import_payload("pickler"), []
    create = pickler._create_nan_resolver
    monkeypatch.setattr(pickler, "_create_nan_resolver", lambda: calls.append(1) or create())
    rows = [
        {"items": tuple(values), "last": values[0]} for _ in range(9000 if len(values) > 2 else 3)
    ]
    loaded = load_variables(scan_variables({"rows": rows}))["rows"]
    for row in (loaded[0], loaded[-1]):
        assert list_identities([*row["items"], row["last"]]) == list_identities(
            [*values, values[0]]
        )
    assert bool(calls) == needs_resolver


def test_nans_outside_containers_and_in_a_group_keep_their_identity():
    shared = [np.nan]
    variables = {"queue": collections.deque([np.nan]), "a": shared, "b": [shared, math.nan]}
    loaded = load_variables(scan_variables({**variables, "alone": np.nan}))
    assert loaded["queue"][0] is loaded["a"][0] is loaded["alone"] is np.nan
    assert loaded["b"][0] is loaded["a"] and loaded["b"][1] is math.nan
