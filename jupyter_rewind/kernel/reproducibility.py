"""Decides whether loaded built-in data would give its stored pickle again, without pickling it."""

from __future__ import annotations

import gc
import io
import operator
import pickle
import re
import sys

from . import rebuild
from .chunks import compute_ref

WRITER = f"{sys.implementation.cache_tag}/{compute_ref(b'')[0]}"
"""The Python version and the hash function, on which the digest of a value depends."""

_SEGMENT_FUNCTIONS = (operator.iadd, operator.ior, operator.getitem, rebuild.apart)
# Loading gives one object for each character, of which `str.lower` for example creates several.
_PICKLED_CHARACTER = re.compile(rb"\x8c\x01.\x94", re.DOTALL)
_SET_OPCODES = (pickle.EMPTY_SET + pickle.MEMOIZE, pickle.FROZENSET + pickle.MEMOIZE)


def _is_memo_visible() -> bool:
    unpickler = pickle.Unpickler(io.BytesIO(pickle.dumps([])))
    probe = unpickler.load()
    return any(value is probe for value in gc.get_referents(unpickler))


_MEMO_IS_VISIBLE = _is_memo_visible()


def is_segment_function(found: object) -> bool:
    """Return whether the global `found` only joins the segments of a large container."""
    return any(found is function for function in _SEGMENT_FUNCTIONS)


def is_reproducible(data: bytes, unpickler: pickle.Unpickler) -> bool:
    """Return whether what `unpickler` loaded from `data` has its stored order and identities.

    `data` must name no global but segment functions.
    """
    characters = _PICKLED_CHARACTER.findall(data)
    if len(characters) != len(set(characters)):
        return False
    if not any(opcodes in data for opcodes in _SET_OPCODES):
        return True
    # The bytes of a number can look like those opcodes.
    values = gc.get_referents(unpickler) if _MEMO_IS_VISIBLE else unpickler.memo.copy().values()
    return {set, frozenset}.isdisjoint(map(type, values))
