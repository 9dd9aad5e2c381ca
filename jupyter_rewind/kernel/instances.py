"""Reducers for instances that pickle's defaults would change, truncate or fail to load.

By default, loading calls a subclass's constructor, item setters and `__getattr__`, and hashes an
object before it has its attributes. A base class's reducer also omits what a subclass adds.
"""

from __future__ import annotations

import enum
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import Any, Callable, Protocol

from .class_members import find_slots, list_used_names, read_slots
from .credentials import is_credential_name
from .introspection import SCALAR_TYPES, find_base, get_instance_dict, is_user_class
from .rebuild_instances import CONTAINER_TYPES, create_instance, replace_state, set_state

PROTOCOL = 5

_REDUCE_METHODS = ("__reduce_ex__", "__reduce__")
_STATE_METHODS = ("__getstate__", "__setstate__")
_ARGUMENT_METHODS = ("__getnewargs__", "__getnewargs_ex__")
_LOOKUP_HOOKS = ("__getattr__", "__getattribute__", "__class__")
# Each function returns the content of an instance of a subclass as the built-in type itself.
_IMMUTABLE_READERS: dict[type, Callable[[Any], object]] = {
    tuple: lambda value: tuple(tuple.__iter__(value)),
    frozenset: frozenset.copy,
    str: str.__str__,
    bytes: lambda value: bytes.__getnewargs__(value)[0],
    int: int.__int__,
    float: float.__float__,
    complex: lambda value: complex(*vars(complex)["__getnewargs__"](value)),
}
_NATIVE_TYPES = (object, *CONTAINER_TYPES, defaultdict, Counter, *_IMMUTABLE_READERS)
# `obj` is the object that lacked an attribute. The others are read-only.
_OMITTED_EXCEPTION_SLOTS = ("obj", "message", "exceptions")
# A cycle through hashed attributes reaches an object again before it is memoized.
_MAX_VISIT_COUNT = 2


class InstancePickler(Protocol):
    """The part of `pickler.VariablePickler` that this module uses, which imports this module."""

    def can_pickle(self, value: object) -> bool: ...
    def count_visit(self, value: object) -> int: ...
    def add_caveat(self, text: str) -> None: ...


def find_instance_reducer(kind: type) -> Callable[[Any, Any], Any] | None:
    """Return the reducer for instances of `kind`, or None if the default one is faithful."""
    if issubclass(kind, enum.Enum):
        return None
    layout = _Layout(kind)
    if not (layout.user_bases or layout.container or issubclass(kind, BaseException)):
        return layout.reduce_native if layout.has_hooks and layout.is_native else None
    if not layout.is_native:
        return layout.reduce_customized if layout.user_bases else None
    if issubclass(kind, BaseException):
        return layout.reduce_exception
    if kind in (OrderedDict, defaultdict, deque):
        return None
    return (
        layout.reduce_native if layout.container or layout.has_hooks or layout.is_hashed else None
    )


def has_custom_protocol(kind: type) -> bool:
    """Return whether code other than Python's own decides how an instance of `kind` loads."""
    return not issubclass(kind, enum.Enum) and not _Layout(kind).is_native


def attach_attributes(
    pickler: InstancePickler,
    reduced: tuple[Any, ...],
    value: object,
    stored: Collection[str],
    state: object = None,
) -> tuple[Any, ...]:
    """Extend the call `reduced` with `state`, and the attributes of `value` not in `stored`."""
    attributes = {k: item for k, item in get_instance_dict(value).items() if k not in stored}
    if attributes := _select_picklable(pickler, attributes):
        return (*reduced, (None, state, attributes, None), None, None, set_state)
    return reduced if state is None else (*reduced, state)


class _Layout:
    """How one class stores its instances, and which of its methods pickle would call."""

    def __init__(self, kind: type) -> None:
        self.kind = kind
        self.user_bases = [base for base in kind.__mro__ if is_user_class(base)]
        self.container = find_base(kind, CONTAINER_TYPES)
        self._reducer_owner = self._find_owner(*_REDUCE_METHODS) or object
        constructors = (vars(base).get("__new__") for base in kind.__mro__)
        self._native_base: Any = next(
            (new.__self__ for new in constructors if type(new) is types.BuiltinFunctionType), None
        )

    @cached_property
    def is_native(self) -> bool:
        """Whether a built-in type's content, the attributes and the slots are the whole state."""
        bases = (self._reducer_owner, self._native_base)
        if issubclass(self.kind, BaseException):
            is_known = all(getattr(base, "__module__", "") == "builtins" for base in bases)
        else:
            is_known = all(any(base is native for native in _NATIVE_TYPES) for base in bases)
        return is_known and not any(
            _is_custom_method(base, name)
            for base in self.kind.__mro__
            for name in (*_STATE_METHODS, *_ARGUMENT_METHODS, "__dict__")
        )

    @cached_property
    def has_hooks(self) -> bool:
        """Whether loading an instance by default would call a method that was not meant for it."""
        if any("__new__" in vars(base) and "_fields" not in vars(base) for base in self.user_bases):
            return True
        if self.user_bases and self._native_base is frozenset:
            return True
        names = (*_LOOKUP_HOOKS, "__setattr__") if self._slots else _LOOKUP_HOOKS
        return any(
            name in vars(base) and type(vars(base)[name]) is not types.WrapperDescriptorType
            for base in self.kind.__mro__[:-1]
            for name in names
        )

    @cached_property
    def is_hashed(self) -> bool:
        """Whether the user's code computes the hash of an instance."""
        return self.kind.__hash__ is not None and self._is_user_method("__hash__")

    def reduce_native(self, pickler: InstancePickler, value: Any) -> Any:
        """Return a reduction that reads and writes `value` only through its built-in base."""
        attributes = get_instance_dict(value)
        slots = read_slots(value, self._slots) if self._slots else {}
        if not (self.container or self.has_hooks) and SCALAR_TYPES.issuperset(
            map(type, (*attributes.values(), *slots.values()))
        ):
            return NotImplemented  # It is in no cycle.
        base = self._native_base
        arguments: tuple[Any, ...] = ()
        if base in _IMMUTABLE_READERS:
            arguments = (_IMMUTABLE_READERS[base](value),)
        elif base is deque:
            arguments = ((), deque.maxlen.__get__(value))
        hashed = self._select_hashed(pickler, value)
        if self.container is dict and not attributes:
            with suppress(AttributeError):
                if object.__getattribute__(value, "__dict__") is value:
                    attributes = value
        stored = attributes if attributes is value or attributes else None
        parts = (self._read_items(value), None, stored, slots or None)
        creation = (self.kind, base, arguments, base is deque, hashed)
        return create_instance, creation, parts, None, None, replace_state if hashed else set_state

    def reduce_exception(self, pickler: InstancePickler, error: Any) -> Any:
        """Return a reduction that calls no constructor, and keeps the cause and the context."""
        base, slots = self._native_base, read_slots(error, self._slots)
        slots["args"] = vars(BaseException)["args"].__get__(error)
        for name in ("__cause__", "__context__"):
            if (other := getattr(error, name)) is not None and pickler.can_pickle(other):
                slots[name] = other
        arguments: tuple[Any, ...] = ()
        for owner in self.kind.__mro__:
            members = vars(owner) if owner.__module__ == "builtins" else {}
            for name, member in members.items():
                is_slot = type(member) is types.MemberDescriptorType
                if is_slot and name not in _OMITTED_EXCEPTION_SLOTS:
                    if (item := member.__get__(error)) is not None:
                        slots[name] = item
                elif is_slot and name == "exceptions":
                    base, arguments = owner, (error.message, error.exceptions)
        hashed = self._select_hashed(pickler, error)
        parts = (None, None, get_instance_dict(error) or None, slots)
        creation = (self.kind, base, arguments, False, hashed)
        return create_instance, creation, parts, None, None, replace_state

    def reduce_customized(self, pickler: InstancePickler, value: Any) -> Any:
        """Return the class's own reduction, without inherited hooks and with what it omits."""
        reduced = self.kind.__reduce_ex__(value, PROTOCOL)  # type: ignore[call-arg]
        if not isinstance(reduced, tuple) or len(reduced) > 5:
            return reduced
        constructor, arguments, state, *iterators = (*reduced, None, None, None)[:5]
        attributes, slots = self._select_omitted(pickler, value, constructor, arguments, state)
        items = None
        if not is_user_class(self._reducer_owner):
            constructor, arguments = self._bypass_constructor(
                pickler, value, constructor, arguments
            )
            if self.container and self._reducer_owner in _NATIVE_TYPES and iterators != [None] * 2:
                items, iterators = self._read_items(value), [None, None]
        if items is None and not (attributes or slots or (self.has_hooks and state is not None)):
            return (constructor, arguments, state, *iterators)
        parts = (items, state, attributes or None, slots or None)
        return (constructor, arguments, parts, *iterators, set_state)

    def _bypass_constructor(
        self, pickler: InstancePickler, value: object, constructor: Any, arguments: Any
    ) -> tuple[Any, tuple[Any, ...]]:
        """Call the library's constructor, whose arguments its reducer returned."""
        bases = [base for base in self.kind.__mro__ if not is_user_class(base)]
        hashed = self._select_hashed(pickler, value)
        if getattr(constructor, "__name__", None) == "__newobj__":
            if not self._is_user_method(*_ARGUMENT_METHODS) and (hashed or self.has_hooks):
                base = next(base for base in bases if "__new__" in vars(base))
                return create_instance, (self.kind, base, arguments[1:], False, hashed)
        elif any(constructor is base for base in self.kind.__mro__) and (
            hashed or self._has_user_constructor
        ):
            base = next(base for base in bases if issubclass(base, self._reducer_owner))
            initialize = base.__init__ is not object.__init__
            return create_instance, (self.kind, base, arguments, initialize, hashed)
        return constructor, arguments

    def _select_omitted(
        self, pickler: InstancePickler, value: object, constructor: Any, arguments: Any, state: Any
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the attributes and slots that a reduction neither stores nor drops on purpose."""
        creators = (constructor, getattr(constructor, "__self__", None), *arguments[:2])
        is_new_instance = any(creator is base for creator in creators for base in self.kind.__mro__)
        # A finalizer would release a resource that the loaded object does not own.
        if not is_new_instance or self._is_user_method("__del__"):
            return {}, {}
        states = state if type(state) is tuple else (state,)
        mappings = [part for part in states if type(part) is dict]
        stored = (*arguments, *states, *(item for part in mappings for item in part.values()))
        stored_ids = set(map(id, stored))
        attributes = get_instance_dict(value)
        managed_names = self._managed_names
        if self._is_user_method("__getstate__") and id(attributes) not in stored_ids:
            # Leaving out private attributes by their prefix is a common way to protect secrets.
            managed_names = managed_names | {n for n in attributes if str(n).startswith("_")}
            for name, item in attributes.items():
                is_managed = name in managed_names or any(name in part for part in mappings)
                if is_managed and id(item) not in stored_ids:
                    pickler.add_caveat(f"with its attribute {name} as __getstate__ leaves it")
        attributes, slots = (
            {
                name: item
                for name, item in source.items()
                if name not in managed_names and not any(name in part for part in mappings)
            }
            for source in (
                {} if id(attributes) in stored_ids else attributes,
                read_slots(value, self._user_slots),
            )
        )
        # The user's own reducer presumably recreates what cannot be pickled.
        is_reported = not self._is_user_method(*_REDUCE_METHODS, *_STATE_METHODS)
        return (
            _select_picklable(pickler, attributes, stored_ids, is_reported=is_reported),
            _select_picklable(pickler, slots, stored_ids, is_reported=is_reported),
        )

    def _select_hashed(self, pickler: InstancePickler, value: object) -> Any:
        """Return the attributes and slots that `__hash__` may read, or None if it is inherited."""
        if not self.is_hashed:
            return None
        names = self._hashed_names if pickler.count_visit(value) <= _MAX_VISIT_COUNT else ()
        return tuple(
            {k: item for k, item in source.items() if k in names or type(item) in SCALAR_TYPES}
            for source in (get_instance_dict(value), read_slots(value, self._user_slots))
        )

    def _read_items(self, value: Any) -> Any:
        base = self.container
        if base in (dict, OrderedDict):
            return list(base.keys(value)), list(base.values(value))
        if base is set:
            return set.copy(value)
        return list(base.__iter__(value)) if base else None

    def _find_owner(self, *names: str) -> type | None:
        owners = (base for base in self.kind.__mro__ if not vars(base).keys().isdisjoint(names))
        return next(owners, None)

    def _is_user_method(self, *names: str) -> bool:
        owner = self._find_owner(*names)
        return any(base is owner for base in self.user_bases)

    @cached_property
    def _has_user_constructor(self) -> bool:
        """If not, only calling the class is certain to work: a metaclass can construct it."""
        metaclasses = filter(is_user_class, type(self.kind).__mro__)
        return any("__call__" in vars(metaclass) for metaclass in metaclasses) or any(
            type(vars(base).get(name)) in (types.FunctionType, staticmethod)
            for base in self.user_bases
            for name in ("__new__", "__init__")
        )

    @cached_property
    def _slots(self) -> dict[str, Any]:
        return find_slots(self.kind.__mro__)

    @cached_property
    def _user_slots(self) -> dict[str, Any]:
        return find_slots(self.user_bases)

    @cached_property
    def _hashed_names(self) -> set[str]:
        """The names that `__hash__` uses, also through the class's methods and properties."""
        names, pending = set(), ["__hash__"]
        while pending:
            if (name := pending.pop()) not in names:
                names.add(name)
                for base in self.user_bases:
                    pending += list_used_names(vars(base).get(name))
        return names

    @cached_property
    def _managed_names(self) -> set[str]:
        """The attributes that pickling methods name, and the private ones of library bases."""
        names: set[str] = set()
        for base in self.kind.__mro__:
            members = vars(base)
            methods: tuple[str, ...] = _STATE_METHODS
            if not is_user_class(base):
                methods += _REDUCE_METHODS
                names.update(k for k, member in members.items() if type(member) is cached_property)
                for method in ("__new__", "__init__"):
                    used_names = list_used_names(members.get(method))
                    names.update(name for name in used_names if name.startswith("_"))
            names.update(name for key in methods for name in list_used_names(members.get(key)))
        return names


def _is_custom_method(base: type, name: str) -> bool:
    """Return whether `base` defines `name`, other than as Python does for its own types."""
    member = vars(base).get(name)
    if member is None or base.__module__ == "builtins" or base in _NATIVE_TYPES:
        return False
    if type(member) is types.FunctionType:
        return member.__globals__.get("__name__") not in ("collections", "dataclasses")
    return type(member) is not types.GetSetDescriptorType


def _select_picklable(
    pickler: InstancePickler,
    attributes: dict[str, Any],
    stored_ids: Collection[int] = (),
    *,
    is_reported: bool = True,
) -> dict[str, Any]:
    selected = {}
    for name, item in attributes.items():
        if id(item) not in stored_ids and type(item) is str and is_credential_name(str(name), item):
            pickler.add_caveat(f"without its attribute {name}, which is a credential")
        elif id(item) in stored_ids or pickler.can_pickle(item):
            selected[name] = item
        elif is_reported:
            pickler.add_caveat(f"without its attribute {name}, which can't be pickled")
    return selected
