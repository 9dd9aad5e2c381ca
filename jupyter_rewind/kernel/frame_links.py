"""Keeps pandas objects joined to the arrays and objects that they share with other variables.

A frame is pickled with its own memo, so that its digest does not depend on other variables. A
group's pickle then ends with a call that replaces the shared blocks of each loaded frame.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from .arrays import get_root_array
from .frames import has_copy_on_write
from .introspection import get_instance_dict
from .pickler import ReducedCall, VariablePickler
from .preemption import check_preemption
from .rebuild_arrays import replace_blocks

# The attributes in which extension arrays hold their numpy arrays.
_BACKING_ATTRIBUTES = ("_ndarray", "_data", "_mask")


def iter_joined_names(
    picklers: Mapping[str, VariablePickler], is_mutable: Callable[[object], bool]
) -> Iterator[tuple[str, str]]:
    """Yield pairs of variables, of which the first has a frame that shares with the second."""
    picklers = {name: pickler for name, pickler in picklers.items() if not name.startswith("<")}
    if not any(pickler.frames for pickler in picklers.values()):
        return
    array_owners, item_owners = {}, {}
    for name, pickler in picklers.items():
        array_owners.update(dict.fromkeys(pickler.root_arrays, name))
        item_owners.update(dict.fromkeys(_get_item_ids(pickler, is_mutable), name))
    for name, pickler in picklers.items():
        for _, block in _iter_blocks(pickler):
            for key in _list_root_ids(block):
                if not has_copy_on_write():
                    array_owners.setdefault(key, name)
                if key in array_owners:
                    yield name, array_owners[key]
            yield from ((name, item_owners[key]) for key in _find_items(block, item_owners.keys()))


def dump_links(pickler: VariablePickler, is_mutable: Callable[[object], bool]) -> bool:
    """Append the call that joins the frames of `pickler`'s group. Return whether it has one."""
    if not pickler.frames:
        return False
    shared_ids, item_ids = set(pickler.root_arrays), _get_item_ids(pickler, is_mutable)
    if not has_copy_on_write():
        holders: dict[int, Any] = {}
        for frame, block in _iter_blocks(pickler):
            keys = _list_root_ids(block)
            shared_ids.update(key for key in keys if holders.setdefault(key, frame) is not frame)
    links: dict[int, tuple[Any, list[Any]]] = {}
    tracker_numbers: dict[int, int] = {}
    for frame, block in _iter_blocks(pickler) if shared_ids or item_ids else ():
        if not shared_ids.isdisjoint(_list_root_ids(block)) or _find_items(block, item_ids):
            tracker = getattr(block, "refs", None)
            number = tracker_numbers.setdefault(id(tracker), len(tracker_numbers))
            # A block's own reducer copies values that are not contiguous.
            constructor = sys.modules["pandas._libs.internals"]._unpickle_block
            arguments = (block.values, block.mgr_locs.indexer, block.ndim)
            link = (ReducedCall(constructor, arguments), number)
            links.setdefault(id(frame), (frame, []))[1].append(link)
    if links:
        pickler.dump(ReducedCall(replace_blocks, (list(links.values()),)))
    return bool(links)


def _get_item_ids(pickler: VariablePickler, is_mutable: Callable[[object], bool]) -> set[int]:
    """Return the ids of the mutable variables of `pickler` that are an item of some frame."""
    item_ids, roots = pickler.context.frame_item_ids, pickler.wrapped_roots + pickler.roots
    return {id(root) for root in roots if id(root) in item_ids and is_mutable(root)}


def _iter_blocks(pickler: VariablePickler) -> Iterator[tuple[Any, Any]]:
    for frame in list(pickler.frames):
        check_preemption()
        for block in getattr(get_instance_dict(frame).get("_mgr"), "blocks", ()):
            yield frame, block


def _find_items(block: Any, item_ids: Collection[int]) -> set[int]:
    """Return those of `item_ids` that are the id of an item of `block`."""
    values = block.values
    if item_ids and type(values) is sys.modules["numpy"].ndarray and values.dtype.hasobject:
        return set(item_ids).intersection(map(id, values.flat))
    return set()


def _list_root_ids(block: Any) -> list[int]:
    """Return the ids of the arrays that own the memory of `block`."""
    ndarray, values = sys.modules["numpy"].ndarray, block.values
    if isinstance(values, ndarray):
        return [id(get_root_array(values))]
    parts = (getattr(values, name, None) for name in _BACKING_ATTRIBUTES)
    return [id(get_root_array(part)) for part in parts if isinstance(part, ndarray)]
