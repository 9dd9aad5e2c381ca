"""The functions that stored pickles call for array subclasses, object arrays and shared blocks.

Like those of `rebuild`, they are part of the stored format.
"""

from __future__ import annotations

from typing import Any

from .rebuild import Data, apart, fill_buffer, get_byte_view
from .rebuild_instances import replace_state


def create_object_array(
    slices: tuple[Data, ...], shape: tuple[int, ...], order: Any, writeable: bool
) -> Any:
    """Return an array of the scalars in `slices`, each a pickled list, in memory order."""
    import numpy

    result = numpy.empty(shape, object, order)
    flat, start = result.ravel("K"), 0
    for items in map(apart, slices):
        flat[start : start + len(items)] = items
        start += len(items)
    result.flags.writeable = writeable
    return result


def create_array(
    kind: Any, data: Data, dtype: Any, shape: tuple[int, ...], order: Any, writeable: bool
) -> Any:
    """Return an instance of the `ndarray` subclass `kind` that owns a copy of `data`."""
    import numpy

    result: Any = numpy.ndarray.__new__(kind, shape, dtype, order=order)
    fill_buffer(get_byte_view(numpy.ndarray.view(result, numpy.ndarray)).data, data)
    numpy.ndarray.setflags(result, write=writeable)
    return result


def view_array(kind: type, plain: Any) -> Any:
    """Return an instance of the `ndarray` subclass `kind` that views the array `plain`."""
    return type(plain).view(plain, kind)


def set_array_state(target: Any, parts: tuple[Any, bool, Any, Any]) -> None:
    """Apply `parts`: the state of `ndarray`, the writeable flag, the attributes and the slots."""
    import numpy

    state, writeable, attributes, slots = parts
    numpy.ndarray.__setstate__(target, state)
    numpy.ndarray.setflags(target, write=writeable)
    replace_state(target, (None, None, attributes, slots))


def replace_blocks(links: list[tuple[Any, list[tuple[Any, int]]]]) -> None:
    """Give each pandas object of `links` its blocks, in place of its own for the same columns.

    Blocks with the same number share a reference tracker, which makes pandas copy them on write.
    """
    trackers: dict[int, Any] = {}
    for frame, pairs in links:
        manager = frame._mgr
        replacements = {}
        for block, number in pairs:
            tracker = getattr(block, "refs", None)
            if trackers.setdefault(number, tracker) is not tracker:
                block.refs = trackers[number]
                block.refs.add_reference(block)
            replacements.update(dict.fromkeys(block.mgr_locs if frame.ndim > 1 else (), block))
        if frame.ndim > 1:
            blocks = [replacements.get(old.mgr_locs.as_array[0], old) for old in manager.blocks]
            unique = tuple({id(block): block for block in blocks}.values())
            manager = type(manager)(unique, manager.axes)
        else:
            manager = type(manager)(pairs[0][0], manager.axes[0])
        object.__setattr__(frame, "_mgr", manager)
