"""Pickles large lists, dicts and sets in segments, each with a memo of its own.

A pickler can't be preempted while it grows or frees its memo, which for millions of objects takes
over 100 ms. The result depends only on the objects that are pickled, never on other references.
"""

from __future__ import annotations

import operator
import pickle
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

from . import rebuild
from .aliasing import AliasTracker, iter_pickled_ids, list_shared_objects
from .pickler import PicklingContext, ReducedCall, VariablePickler
from .preemption import iter_batches

SEGMENT_LENGTH = 4096
_EMPTY_OPCODES: dict[type, bytes] = {
    list: pickle.EMPTY_LIST,
    dict: pickle.EMPTY_DICT,
    set: pickle.EMPTY_SET,
}
_MAX_SEARCHED_COUNT = 1000
# Each segment has its own copy of a shorter immutable object.
_MAX_COPIED_LENGTH = 256


@dataclass(frozen=True)
class _Segment:
    data: rebuild.Data
    shared: dict[int, object]
    """By id, its objects that have another owner, and that must load as one object."""
    root_arrays: set[int]
    has_frames: bool
    """A frame can be joined to an array only in the main memo."""


@dataclass
class _Division:
    container: Any
    segments: list[_Segment]
    inlined: set[int]
    """The indexes of the segments that need the main memo."""


class _SharedObjectError(Exception):
    """Rolls back the chunks of a pickle that would load one object as two."""


class SegmentedPickler(VariablePickler):
    """A pickler whose memo lacks the objects of the segments that it refers to."""

    segment_objects: Sequence[object] = ()
    """Those of them that have another owner."""


class Segmenter:
    """Pickles the variables of one scan."""

    def __init__(self, context: PicklingContext, aliases: AliasTracker) -> None:
        self._context, self._aliases = context, aliases

    def pickle_roots(
        self, roots: Sequence[object], live_handles: Collection[object] = ()
    ) -> VariablePickler:
        """Dump each of `roots`. Return the pickler, a `SegmentedPickler` if one was divided."""
        owner = VariablePickler(self._context, live_handles=live_handles)
        containers = {id(value): value for root in roots for value in _iter_large_containers(root)}
        divisions = []
        for key, container in containers.items():
            divide = partial(self._divide_container, owner, container)
            if segments := owner.compute_once(("segments", key), container, divide):
                inlined = {index for index, segment in enumerate(segments) if segment.has_frames}
                divisions.append(_Division(container, segments, inlined))
        if not divisions:
            for root in roots:
                owner.dump(root)
            return owner
        create_pickler = partial(SegmentedPickler, self._context, live_handles=live_handles)
        external = _inline_overlaps(divisions)
        try:
            with self._context.budget.transaction():
                pickler = _dump_divided(create_pickler(), roots, divisions)
                if external and _inline_referenced(external, pickler):
                    raise _SharedObjectError
        except _SharedObjectError:
            pickler = _dump_divided(create_pickler(), roots, divisions)
        pickler.add_dependencies(owner.dependencies)
        shared: list[object] = []
        for division in divisions:
            for segment in division.segments:
                shared += segment.shared.values()
                pickler.root_arrays |= segment.root_arrays
        pickler.segment_objects = shared
        return pickler

    def _divide_container(self, owner: VariablePickler, container: Any) -> list[_Segment]:
        """Return no segments if two share an object, since each would pickle all that it holds."""
        segments, dependencies, seen_ids = [], [], {id(container)}
        try:
            with self._context.budget.transaction():
                for items in _iter_slices(container):
                    self._context.budget.check_limits()
                    pickler = VariablePickler(self._context)
                    pickler.dump(items)
                    items.clear()  # Otherwise it would count as a second owner.
                    shared = {
                        id(value): value
                        for value in list_shared_objects(pickler)
                        if value is not items and self._needs_identity(value)
                    }
                    if not seen_ids.isdisjoint(shared):
                        raise _SharedObjectError
                    seen_ids.update(shared)
                    data = pickler.output.inline_data or pickler.flush_extent()
                    root_arrays = pickler.root_arrays.intersection(shared)
                    segments.append(_Segment(data, shared, root_arrays, bool(pickler.frames)))
                    dependencies.append(pickler.dependencies)
        except _SharedObjectError:
            return []
        for required in dependencies:
            owner.dependencies.include(required)
        return segments

    def _needs_identity(self, value: Any) -> bool:
        is_long = type(value) in (str, bytes, tuple, frozenset) and len(value) > _MAX_COPIED_LENGTH
        return is_long or self._aliases.is_mutable(value)


def _dump_divided(
    pickler: SegmentedPickler, roots: Sequence[object], divisions: list[_Division]
) -> SegmentedPickler:
    """Memoize each container as an empty one, which is filled before the first root loads."""
    fills = []
    containers = [division.container for division in divisions]
    pickler.memo = {id(value): (index, value) for index, value in enumerate(containers)}
    pickler.output.write(
        b"".join(_EMPTY_OPCODES[type(c)] + pickle.MEMOIZE + pickle.POP for c in containers)
    )
    for division in divisions:
        extend = operator.iadd if type(division.container) is list else operator.ior
        slices = _iter_slices(division.container) if division.inlined else iter(())
        for index, segment in enumerate(division.segments):
            items = next(slices, None)
            if index not in division.inlined:
                items = ReducedCall(rebuild.apart, (segment.data,))
            fills.append(ReducedCall(extend, (division.container, items)))
    pickler.wrapped_roots.append(roots[0])
    pickler.dump(ReducedCall(operator.getitem, ((*fills, roots[0]), -1)))
    for root in roots[1:]:
        pickler.dump(root)
    return pickler


def _iter_large_containers(root: object) -> Iterator[Any]:
    """Search breadth first through built-in containers, whose items are certain to be pickled."""
    queue: list[Any] = [root]
    for value in queue:
        kind = type(value)
        if kind in _EMPTY_OPCODES and len(value) > 2 * SEGMENT_LENGTH:
            yield value
        elif kind in (list, tuple, dict):
            children = value.values() if kind is dict else value
            queue += islice(children, _MAX_SEARCHED_COUNT - len(queue))


def _iter_slices(container: Any) -> Iterator[Any]:
    """Yield consecutive parts of `container`, each of its own type."""
    kind = type(container)
    items = iter(container.items() if kind is dict else container)
    while part := kind(islice(items, SEGMENT_LENGTH)):
        yield part


def _inline_overlaps(divisions: list[_Division]) -> dict[int, tuple[_Division, int]]:
    """Inline the segments that share an object. Return, by id, the segment of each object."""
    locations: dict[int, tuple[_Division, int]] = {}
    for division in divisions:
        for index, segment in enumerate(division.segments):
            location = division, index
            for keys in iter_batches(list(segment.shared)):
                for key in keys:
                    first = locations.setdefault(key, location)
                    if first is not location:
                        first[0].inlined.add(first[1])
                        division.inlined.add(index)
    return locations


def _inline_referenced(locations: dict[int, tuple[_Division, int]], pickler: Any) -> bool:
    """Inline each segment with an object that `pickler` visited. Return whether there was one."""
    has_changed = False
    for keys in chain(iter_pickled_ids(pickler), [pickler.dependencies.copied_array_ids]):
        for key in locations.keys() & keys:
            division, index = locations[key]
            has_changed |= index not in division.inlined
            division.inlined.add(index)
    return has_changed
