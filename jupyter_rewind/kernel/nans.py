"""Keeps the identity of `math.nan` and `numpy.nan`, by which `in` and `==` find them.

Floats bypass `reducer_override`, and `persistent_id` costs a call for every object. So if all NaNs
of a pickle are one of the two, their opcodes are replaced afterwards with a persistent id.
"""

from __future__ import annotations

import gc
import math
import operator
import pickle
import struct
import sys
from collections.abc import Iterator
from itertools import compress, repeat

from .introspection import get_instance_dict
from .preemption import iter_batches

NAN_MODULES = ("math", "numpy")
"""The persistent id of a NaN can be the index of its module. This is part of the stored format."""
PICKLED_NAN = pickle.BINFLOAT + struct.pack(">d", math.nan)

_CONTAINER_TYPES = frozenset({dict, list, tuple, set, frozenset})
# A replacement has the length of `PICKLED_NAN`, which leaves the length of each frame valid.
_PADDING = (pickle.NONE + pickle.POP) * 3


def list_named_nans() -> list[object]:
    """Return the NaN of each of `NAN_MODULES`. `math.nan` stands in if numpy is not imported."""
    return [get_instance_dict(sys.modules.get(name)).get("nan", math.nan) for name in NAN_MODULES]


def find_replacement(memo_objects: list[object], count: int) -> bytes | None:
    """Return the opcodes that can replace each of the `count` occurrences of `PICKLED_NAN`.

    Return None unless each occurrence is an item of a container in `memo_objects`, and not part of
    a string, and either all are the same named NaN or none is a named one.
    """
    named = list_named_nans()
    numpy_count = sum(
        sum(map(operator.is_, items, repeat(named[-1]))) for items in _iter_items(memo_objects)
    )
    if numpy_count:
        nans = [named[-1]] * numpy_count
    else:
        nans = []
        for items in _iter_items(memo_objects):
            floats = compress(items, map(operator.is_, map(type, items), repeat(float)))
            nans += filter(math.isnan, floats)  # type: ignore[arg-type]
        nans = [nan for nan in nans if struct.pack(">d", nan) == PICKLED_NAN[1:]]
    ids = set(map(id, nans))
    if len(nans) != count:
        return None
    for index, nan in enumerate(named):
        if id(nan) in ids:
            opcodes = pickle.BININT1 + bytes([index]) + pickle.BINPERSID + _PADDING
            return opcodes if len(ids) == 1 else None
    return PICKLED_NAN


def _iter_items(memo_objects: list[object]) -> Iterator[list[object]]:
    for batch in iter_batches(memo_objects):
        is_container = map(_CONTAINER_TYPES.__contains__, map(type, batch))
        yield gc.get_referents(*compress(batch, is_container))
