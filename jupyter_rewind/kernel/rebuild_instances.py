"""The functions that stored pickles call to rebuild an instance without its class's hooks.

Like those of `rebuild`, they are part of the stored format.
"""

from __future__ import annotations

import types
import weakref
from collections import OrderedDict, deque
from typing import Any

from .introspection import find_base, get_instance_dict
from .rebuild import set_instance_state

CONTAINER_TYPES = (OrderedDict, dict, list, deque, set)
"""The mutable built-in types whose items `set_state` adds."""
_DESCRIPTOR_TYPES = (types.MemberDescriptorType, types.GetSetDescriptorType)


def create_instance(
    kind: type, base: Any, arguments: tuple[Any, ...], initialize: bool, hashed: Any
) -> object:
    """Return an instance of `kind`, created by the constructor of `base`.

    `hashed` is None, or the attributes and slots that `__hash__` needs before `set_state` runs.
    """
    target = base.__new__(kind, *arguments)
    if initialize:
        base.__init__(target, *arguments)
    if hashed:
        _set_attributes(target, *hashed)
    return target


def create_weak_reference(target: object) -> object:
    """Return a weak reference to `target`, or a dead one for None."""
    return weakref.ref(set() if target is None else target)


def set_state(target: object, parts: tuple[Any, Any, Any, Any]) -> None:
    """Apply `parts`: a container's items, a reducer's state, the attributes and the slots."""
    items, state, attributes, slots = parts
    if items is not None:
        _add_items(target, items)
    if state is not None:
        setters = (vars(base).get("__setstate__") for base in type(target).__mro__)
        setter = next(filter(None, setters), set_instance_state)
        setter(target, state)
    _set_attributes(target, attributes, slots)


def replace_state(target: object, parts: tuple[Any, Any, Any, Any]) -> None:
    """Call `set_state` on a `target` that has only the attributes of `parts`, in their order."""
    get_instance_dict(target).clear()
    set_state(target, parts)


def _add_items(target: Any, items: Any) -> None:
    base = find_base(type(target), CONTAINER_TYPES)
    if base is OrderedDict:  # Its `update` calls the subclass's `__setitem__`.
        for key, value in zip(*items):
            OrderedDict.__setitem__(target, key, value)
    elif base is dict:
        dict.update(target, zip(*items))
    elif base is set:
        set.update(target, items)
    else:
        base.extend(target, items)


def _set_attributes(target: object, attributes: Any, slots: dict[str, Any] | None) -> None:
    if attributes is target:  # A dict whose keys are its attributes.
        object.__setattr__(target, "__dict__", target)
    elif attributes is not None:
        get_instance_dict(target).update(attributes)
    for name, value in (slots or {}).items():
        members = (vars(base).get(name) for base in type(target).__mro__)
        descriptor: Any = next(member for member in members if type(member) in _DESCRIPTOR_TYPES)
        descriptor.__set__(target, value)
