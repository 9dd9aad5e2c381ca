"""Finds the variables that share mutable objects, and so must be restored together."""

from __future__ import annotations

import gc
import io
import pickle
import sys
import types
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress
from typing import Any

from .introspection import DICT_TYPES, MAIN_MODULE, get_lineage, parse_names
from .preemption import iter_batches
from .setting_names import is_global

# These hash by identity or are unhashable, but are treated as immutable.
_IMMUTABLE_TYPES = parse_names(
    """builtins.type builtins.module builtins.getset_descriptor builtins.member_descriptor
    builtins.method_descriptor builtins.wrapper_descriptor builtins.ellipsis enum.Enum
    logging.Logger numpy.ufunc numpy._ArrayFunctionDispatcher pandas.Index pandas.NAType pyarrow
    builtins.sentinel builtins.lazy_import functools._PlaceholderType
    dataclasses torch.dtype torch.layout matplotlib.Colormap"""
)
_MAX_VISITED_COUNT = 200_000


def _is_memo_visible() -> bool:
    probe: list[object] = []
    pickler = pickle.Pickler(io.BytesIO())
    pickler.dump(probe)
    return any(value is probe for value in gc.get_referents(pickler))


# `gc.get_referents` is ten times faster than copying the memo, which older Pythons require.
_MEMO_IS_VISIBLE = _is_memo_visible()


def list_pickled_objects(pickler: Any) -> list[object]:
    """Return the objects in the memo of `pickler`, and possibly its own attributes."""
    if _MEMO_IS_VISIBLE:
        return gc.get_referents(pickler)
    return [value for _, value in pickler.memo.copy().values()]


def iter_pickled_ids(pickler: Any) -> Iterator[Iterator[int]]:
    """Yield the ids of the objects that `pickler` visited, in batches."""
    return (map(id, batch) for batch in iter_batches(list_pickled_objects(pickler)))


def list_shared_objects(pickler: Any) -> list[object]:
    """Return what `pickler` visited that has several owners. Only that can link two pickles."""
    return _filter_shared(pickler, list_pickled_objects(pickler))


def _filter_shared(pickler: Any, values: list[object]) -> list[object]:
    # One owner and the memo are two references. Counting adds more, depending on the version.
    reference: list[list[None]] = [[]]
    [base_count] = map(sys.getrefcount, reference)
    internal_ids = set(map(id, (*vars(pickler).values(), vars(pickler)))) | pickler.constant_ids
    shared: list[object] = []
    for batch in iter_batches(values):  # A batch holds a reference too.
        flags = list(map((base_count + 3).__lt__, map(sys.getrefcount, batch)))
        shared += [value for value in compress(batch, flags) if id(value) not in internal_ids]
    return shared


class AliasTracker:
    """A union-find structure over variables, joined by the mutable objects that they share."""

    def __init__(self, namespace: Mapping[str, object]) -> None:
        self._namespace = namespace
        self._by_type: dict[type, bool] = {}
        self._owners: dict[int, tuple[str, object, bool]] = {}
        self._parents: dict[str, str] = {}

    def add_variable(
        self, name: str, pickler: Any, segment_objects: Sequence[object], *, is_last: bool
    ) -> None:
        """Add the variable `name`, with `segment_objects` and those that `pickler` visited."""
        self._parents[name] = name
        is_process_state = name.startswith("<") and not is_global(name)
        if is_process_state or (is_last and not self._owners):
            return
        values = list_pickled_objects(pickler)
        if is_last and len(values) > _MAX_VISITED_COUNT:
            # Comparing ids avoids accessing each object.
            keys = (self._owners.keys() & map(id, batch) for batch in iter_batches(values))
            values = [self._owners[key][1] for key in set().union(*keys)]
        else:
            values = _filter_shared(pickler, values)
        values += segment_objects
        values = [
            value
            for value in chain.from_iterable(iter_batches(values))
            if type(value) is not str and self.is_mutable(value)
        ]
        artists = {k for k in set(map(type, values)) if "matplotlib.Artist" in get_lineage(k)}
        for value in chain.from_iterable(iter_batches(values)):
            # Figures share matplotlib's internal objects, such as its settings.
            incidental = bool(artists) and type(value) not in artists
            owner, _, was_incidental = self._owners.setdefault(id(value), (name, value, incidental))
            if owner != name and not (incidental and was_incidental):
                self.join_variables(owner, name)

    def join_variables(self, first: str, second: str) -> None:
        """Put the added variables `first` and `second` in one group."""
        self._parents[self._find_root(first)] = self._find_root(second)

    def list_groups(self) -> list[list[str]]:
        """Return the variable names in each group."""
        groups: dict[str, list[str]] = {}
        for name in self._parents:
            groups.setdefault(self._find_root(name), []).append(name)
        return list(groups.values())

    def is_mutable(self, value: Any) -> bool:
        """Return whether a change to `value` could be seen through another reference."""
        kind = type(value)
        if kind is dict or kind is list:
            return True
        if (is_mutable := self._by_type.get(kind)) is not None:
            return is_mutable
        if issubclass(kind, (tuple, frozenset)):
            return any(map(self.is_mutable, value))
        if kind in DICT_TYPES:
            return any(map(self.is_mutable, value.values()))
        if kind is types.FunctionType:
            return value.__globals__ is self._namespace or "<" in value.__qualname__
        self._by_type[kind] = _is_mutable_type(kind)
        return self._by_type[kind]

    def _find_root(self, name: str) -> str:
        while self._parents[name] != name:
            self._parents[name] = self._parents[self._parents[name]]
            name = self._parents[name]
        return name


def _is_mutable_type(kind: type) -> bool:
    names = get_lineage(kind)
    if kind is type(None) or kind.__module__ == "typing" or names & _IMMUTABLE_TYPES:
        return False
    if kind.__name__ == "cython_function_or_method":  # Its module has Cython's version in its name.
        return False
    hasher: object = kind.__hash__
    by_value = hasher not in (None, object.__hash__)
    return not by_value or MAIN_MODULE in names or "torch.Tensor" in names
