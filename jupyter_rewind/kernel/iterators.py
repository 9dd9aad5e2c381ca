"""Detects that a live iterator was advanced, without advancing it."""

from __future__ import annotations

import gc
import io
import types
from collections import deque
from typing import Any

from .introspection import SCALAR_TYPES

POSITION_SEPARATOR = "@"
"""In the value of a live iterator, this precedes its position."""

_ITERATOR_MODULES = ("builtins", "itertools", "_csv", "_collections", "collections")
_FRAME_ATTRIBUTES: dict[type, str] = {
    types.GeneratorType: "gi_frame",
    types.AsyncGeneratorType: "ag_frame",
}
_MAX_VISITED_COUNT = 1000
# `map` and `zip` hold their iterators in a tuple.
_MAX_TUPLE_LENGTH = 16


def get_position(iterator: object) -> str | None:
    """Return a digest that changes when `iterator` advances, or None for any other object.

    Generators, built-in iterators and files that are open only for reading have one.
    """
    if not _has_position(iterator):
        return None
    traits: list[object] = []
    queue: deque[Any] = deque([iterator])
    while queue and len(traits) < _MAX_VISITED_COUNT:
        value = queue.popleft()
        kind = type(value)
        if _has_position(value):
            if kind in _FRAME_ATTRIBUTES:
                # The first access creates the frame object, and so changes the structure.
                frame = getattr(value, _FRAME_ATTRIBUTES[kind])
                traits.append(frame and frame.f_lasti)
            traits.append(_read_structure(value))
            queue += gc.get_referents(value)  # Such as local variables and inner iterators.
        elif kind is types.FrameType:  # Before Python 3.11, it holds the local variables.
            queue += (item for item in gc.get_referents(value) if item is not value.f_back)
        elif kind is tuple and len(value) <= _MAX_TUPLE_LENGTH:
            queue += value
        else:
            traits.append((id(value), value if kind in SCALAR_TYPES else None))
    return f"{hash(tuple(traits)):x}"


def _read_structure(value: object) -> bytes:
    """Return the C structure of `value`. No attribute has an iterator's or a loop's index."""
    import ctypes  # The server imports this module too.

    start, kind = object.__basicsize__, type(value)
    size = value.__sizeof__() if kind in _FRAME_ATTRIBUTES else kind.__basicsize__
    return ctypes.string_at(id(value) + start, size - start)


def _has_position(value: Any) -> bool:
    kind = type(value)
    if kind is io.TextIOWrapper:
        return any(type(item) is io.BufferedReader for item in _list_open_parts(value))
    if kind is io.BufferedReader:
        return any(type(item) is io.FileIO for item in _list_open_parts(value))
    is_builtin_iterator = kind.__module__ in _ITERATOR_MODULES and "__next__" in vars(kind)
    return kind in _FRAME_ATTRIBUTES or is_builtin_iterator


def _list_open_parts(file: Any) -> list[object]:
    """Return the objects that `file` wraps, or none if it is closed or detached."""
    try:
        return [] if file.closed else gc.get_referents(file)
    except ValueError:
        return []
