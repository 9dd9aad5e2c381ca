"""Reducers for library types whose default pickles copy global state, vary or fail."""

from __future__ import annotations

import ast
import itertools
import sys
import weakref
from typing import Any

from . import rebuild
from .instances import PROTOCOL, attach_attributes
from .introspection import get_instance_dict
from .pickler import ReducedCall, Reducer, VariablePickler
from .rebuild_instances import create_weak_reference

# Skips the ids of callbacks that a pickle drops, which artists may still disconnect.
_CALLBACK_ID_GAP = 1 << 20


def _reduce_random_state(pickler: VariablePickler, state: Any) -> Any:
    """Pickle numpy's global generator by reference, since scipy's distributions use it."""
    if state is sys.modules["numpy.random"].random.__self__:
        return getattr, (ReducedCall(rebuild.member, ("numpy.random", "random")), "__self__")
    return NotImplemented


def _reduce_callbacks(pickler: VariablePickler, registry: Any) -> Any:
    """Normalize the callback id counter, which matplotlib increments on each pickling."""
    constructor, args, state, *rest = registry.__reduce_ex__(PROTOCOL)
    if isinstance(state.get("_cid_gen"), int):
        ids = (key for callbacks in state["callbacks"].values() for key in callbacks)
        state["_cid_gen"] = max(ids, default=0) + _CALLBACK_ID_GAP
    return (constructor, args, state, *rest)


def _reduce_counter(pickler: VariablePickler, counter: Any) -> Any:
    """Python 3.14 no longer pickles `itertools.count`. Only its repr shows its state."""
    if sys.version_info < (3, 14) or type(counter) is not itertools.count:
        return NotImplemented
    try:
        return itertools.count, ast.literal_eval(f"({repr(counter)[len('count(') : -1]},)")
    except (ValueError, SyntaxError):  # It counts in a type such as `Decimal`.
        return NotImplemented


def _reduce_weak_reference(pickler: VariablePickler, reference: Any) -> Any:
    """Refer to the loaded target, and not to the one that it replaces."""
    if type(reference) is not weakref.ref or reference.__callback__ is not None:
        return NotImplemented
    return create_weak_reference, (reference(),)


def _reduce_optimizer(pickler: VariablePickler, optimizer: Any) -> Any:
    """Keep the hooks, and the `step` wrapper and flag that a scheduler checks."""
    reduced = optimizer.__reduce_ex__(PROTOCOL)
    if len(reduced) < 3 or type(reduced[2]) is not dict:
        return reduced
    return attach_attributes(pickler, reduced[:2], optimizer, reduced[2], reduced[2])


def _reduce_partial(pickler: VariablePickler, call: Any) -> Any:
    """Create its `__dict__`. Its pickle would otherwise change when that is first read."""
    get_instance_dict(call)
    return NotImplemented


REDUCERS: dict[str, Reducer] = {
    "functools.partial": _reduce_partial,
    "weakref.ReferenceType": _reduce_weak_reference,
    "builtins.weakref": _reduce_weak_reference,
    "torch.Optimizer": _reduce_optimizer,
    "itertools.count": _reduce_counter,
    "numpy.RandomState": _reduce_random_state,
    "matplotlib.CallbackRegistry": _reduce_callbacks,
}
