"""Creates classes and sets their attributes, without running the user's class hooks again.

What those hooks did is part of the stored state. A library's hooks do run, since they also set up
state that is not stored, such as that of `abc.ABCMeta`.
"""

from __future__ import annotations

import abc
import enum
import types
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Callable
from weakref import WeakKeyDictionary

from . import rebuild
from .definitions import INCIDENTAL_ATTRIBUTES
from .introspection import is_user_class

SKELETON_BUILDERS = ("_make_skeleton_class", "_make_skeleton_enum")
"""The functions of cloudpickle that create a class with no attributes."""

_METACLASS_HOOKS = ("__prepare__", "__new__", "__init__", "__setattr__", "__delattr__")
_HOOK_WRAPPERS: dict[str, Any] = {
    "__init_subclass__": classmethod,
    "__prepare__": classmethod,
    "__new__": staticmethod,
}
# What the metaclass gave each rebuilt class. A state from an older Python lacks some of these.
_INTERNAL_NAMES: WeakKeyDictionary[type, set[str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Skeleton:
    """A deferred call of one of `SKELETON_BUILDERS`."""

    builder: Callable[..., type]
    arguments: tuple[Any, ...]

    def create_class(self, *, is_copy: bool = False) -> type:
        """Return the class. Unless `is_copy`, cloudpickle returns the live one that it tracks."""
        first, _, third, *_ = arguments = list(self.arguments)
        if is_copy:
            arguments[-2] = None
        bases = first if type(first) is tuple else types.resolve_bases(third)
        metaclasses = [*map(type, bases), *([] if type(first) is tuple else [first])]
        with _suspend_hooks(metaclasses, _METACLASS_HOOKS), _suspend_hooks(bases):
            cls = self.builder(*arguments)
        internal_names = {name for name in vars(cls) if name[0] == name[-1] == "_"}
        _INTERNAL_NAMES.setdefault(cls, internal_names - INCIDENTAL_ATTRIBUTES)
        return cls


def apply_class_state(value: object) -> object:
    """Return the object to bind for `value`. A `ClassState` updates its class in place."""
    if type(value) is not rebuild.ClassState:
        return value
    cls = value.cls
    with _suspend_hooks([type(cls)], _METACLASS_HOOKS):
        for name in vars(cls).keys() - {*value.names, *_INTERNAL_NAMES.get(cls, ())}:
            with suppress(AttributeError, TypeError):  # Built-in attributes cannot be deleted.
                delattr(cls, name)
    set_class_attributes(cls, value)
    return cls


def set_class_attributes(cls: Any, state: rebuild.ClassState) -> None:
    """Give `cls` the attributes of `state`, its virtual subclasses and its members' attributes."""
    stored, member_states = state.state
    attributes = dict(stored)
    virtual_subclasses = attributes.pop("_abc_impl", None)
    with _suspend_hooks([type(cls)], _METACLASS_HOOKS):
        state.setter(cls, (attributes, {}))
    if issubclass(cls, enum.Enum):
        for name, member_state in member_states.items():
            vars(cls.__members__[name]).update(member_state)
    else:
        _reorder_attributes(cls, [name for name in attributes if not name.startswith("_")])
    if virtual_subclasses is not None:
        set_virtual_subclasses(cls, virtual_subclasses)


def set_virtual_subclasses(base: Any, subclasses: Iterable[type]) -> None:
    """Make `subclasses` the only classes that are registered with the abstract class `base`."""
    metaclass: Any = abc.ABCMeta
    metaclass._abc_registry_clear(base)
    for ancestor in base.__mro__:
        if isinstance(ancestor, metaclass):
            metaclass._abc_caches_clear(ancestor)
    for subclass in subclasses:
        metaclass.register(base, subclass)


def _reorder_attributes(cls: type, names: list[str]) -> None:
    members, expected = vars(cls), set(names)
    if [name for name in members if name in expected] == names:
        return
    for name in names:
        with suppress(KeyError, AttributeError, TypeError):  # A metaclass manages it.
            value = members[name]
            type.__delattr__(cls, name)
            type.__setattr__(cls, name, value)


@contextmanager
def _suspend_hooks(
    classes: Iterable[type], names: tuple[str, ...] = ("__init_subclass__",)
) -> Iterator[None]:
    """Replace the user's methods `names` of `classes` and their bases with calls of `super`."""
    owners = {id(base): base for cls in classes for base in cls.__mro__ if is_user_class(base)}
    hooks = [(o, name, vars(o)[name]) for o in owners.values() for name in names if name in vars(o)]
    try:
        for owner, name, _ in hooks:
            type.__setattr__(owner, name, _create_delegate(owner, name))
        yield
    finally:
        for owner, name, hook in hooks:
            type.__setattr__(owner, name, hook)


def _create_delegate(owner: type, name: str) -> object:
    def call_super(target: Any, /, *arguments: Any, **keywords: Any) -> Any:
        inherited = getattr(super(owner, target), name)
        return inherited(*([target] if name == "__new__" else []), *arguments, **keywords)

    return _HOOK_WRAPPERS[name](call_super) if name in _HOOK_WRAPPERS else call_super
