"""Reducers for modules, and for the functions and classes that cells define.

An instance's pickle refers to its class by a label, and the class is pickled separately. A change
to a class therefore does not change its instances, and they are restored independently.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import linecache
import sys
import types
import uuid
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from . import rebuild
from .chunks import compute_ref
from .cloudpickle import _should_pickle_by_reference
from .deferred_annotations import (
    ARE_DEFERRED,
    get_annotation_signature,
    get_class_annotation_state,
    get_function_annotation_state,
    get_storable_closure,
)
from .instances import attach_attributes
from .introspection import MAIN_MODULE
from .lazy_imports import parse_lazy_import
from .pickler import ReducedCall, Reducer, VariablePickler
from .rebuild_instances import create_instance

# Python adds these to a class when it is merely used, or leaves them behind when it builds one.
INCIDENTAL_ATTRIBUTES = {
    *("__slotnames__", "__classdictcell__"),
    *("__annotations__", "__annotations_cache__", "__annotate_func__"),
}
# The compiler adds these from Python 3.13 on. They do not make a class a different one.
_UNLABELLED_ATTRIBUTES = {*INCIDENTAL_ATTRIBUTES, "__firstlineno__", "__static_attributes__"}
_SCALARS = (str, int, float, bool, type(None))


@dataclasses.dataclass(frozen=True)
class ClassIdentity:
    """Identifies a class across pickles and kernel restarts."""

    label: str
    """Equal for classes that are created by running the same cell again."""
    token: str
    """Unique to one class object and the classes that are rebuilt from it."""


CLASS_IDENTITIES: WeakKeyDictionary[type, ClassIdentity] = WeakKeyDictionary()
_SOURCES: WeakKeyDictionary[types.CodeType, str] = WeakKeyDictionary()
_LAZILY_DOCUMENTED: WeakSet[type] = WeakSet()


def get_class_identity(cls: type) -> ClassIdentity:
    """Return the identity of `cls`, assigning one on first use."""
    if cls not in CLASS_IDENTITIES:
        token = uuid.uuid4().hex
        traits: list[object] = [[base.__name__ for base in cls.__mro__]]
        for name, value in sorted(vars(cls).items()):
            if name in _UNLABELLED_ATTRIBUTES:
                continue
            if type(value) is types.FunctionType:
                traits.append((name, value.__code__.co_code, get_source(value.__code__)))
            else:
                traits.append((name, value if type(value) in _SCALARS else type(value).__name__))
        if ARE_DEFERRED and (signature := get_annotation_signature(cls)):
            traits.append(signature)
        # Distinct classes from one factory function can have equal traits.
        digest = (
            token if "<locals>" in cls.__qualname__ else compute_ref(ascii(traits).encode())[1:]
        )
        CLASS_IDENTITIES[cls] = ClassIdentity(f"{cls.__qualname__}:{digest[:16]}", token)
    return CLASS_IDENTITIES[cls]


def get_class_definition(
    pickler: VariablePickler, cls: type
) -> tuple[ReducedCall, rebuild.ClassState] | None:
    """Return the skeleton and the state of `cls`, or None if `cls` is importable."""

    def build_definition() -> tuple[ReducedCall, rebuild.ClassState] | None:
        reduced = pickler.reduce_with_cloudpickle(cls)
        if reduced is NotImplemented or len(reduced) < 6 or _find_member_name(cls):
            return None
        constructor, args, (attributes, slots), _, _, setter = reduced
        if args[0] is type(cls):  # An enum has different arguments.
            args[3]["__qualname__"] = cls.__qualname__
            if "__class__" in attributes:  # Assigning it would replace the metaclass.
                args[3]["__class__"] = attributes.pop("__class__")
            if "__slots__" in vars(cls) and not issubclass(cls, tuple):
                args[3]["__slots__"] = cls.__slots__  # type: ignore[attr-defined]
        for name in INCIDENTAL_ATTRIBUTES:
            attributes.pop(name, None)
        if issubclass(cls, enum.Enum):
            slots = _complete_enum(cls, args[3], attributes)
        else:
            _order_attributes(cls, attributes)
        attributes.update(get_class_annotation_state(cls))
        if docstring := _get_lazy_docstring(cls):
            attributes.pop("__doc__", None)  # cloudpickle omits it if a base has the same one.
            attributes["__doc__"] = docstring
        names = tuple(sorted(vars(cls).keys() - INCIDENTAL_ATTRIBUTES))
        return ReducedCall(constructor, args), rebuild.ClassState(
            cls, names, (attributes, slots), setter
        )

    definition: tuple[ReducedCall, rebuild.ClassState] | None = pickler.compute_once(
        id(cls), cls, build_definition
    )
    return definition


def _order_attributes(cls: type, attributes: dict[str, Any]) -> None:
    """Put the public `attributes` in the order of their definition, which `vars` shows.

    cloudpickle sorts them, and omits one that has the same value as in a base class.
    """
    for name, value in vars(cls).items():
        if not name.startswith("_") and type(value) is not types.MemberDescriptorType:
            attributes.pop(name, None)
            attributes[name] = value


def _complete_enum(
    cls: type[enum.Enum], values: dict[str, Any], attributes: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Add the aliases to `values`, and return the attributes of each member that has any."""
    states = {}
    values.clear()
    for name, member in cls.__members__.items():
        values[name] = member._value_
        attributes.pop(name, None)
        # The names that begin and end with an underscore are reserved for `enum`.
        state = {k: v for k, v in vars(member).items() if not k[0] == k[-1] == "_"}
        if state and member._name_ == name:
            states[name] = state
    return states


def _find_member_name(cls: type) -> str | None:
    """Return the name of a class that `typing` binds under another name than its own.

    The annotate function of a `TypedDict` refers to one, which cannot be built a second time.
    """
    if cls.__module__ not in ("typing", "typing_extensions"):
        return None
    members = vars(sys.modules[cls.__module__])
    return next((name for name, member in members.items() if member is cls), None)


def _get_lazy_docstring(cls: type) -> object:
    """Return the descriptor that generates a dataclass's docstring, also once it has run."""
    descriptor = getattr(dataclasses, "_auto_docstring", None)
    docstring = vars(cls).get("__doc__")
    if descriptor and docstring is descriptor:
        _LAZILY_DOCUMENTED.add(cls)
        return descriptor
    is_generated = type(docstring) is str and docstring.startswith(f"{cls.__name__}(")
    return descriptor if is_generated and cls in _LAZILY_DOCUMENTED else None


def _reduce_class(pickler: VariablePickler, cls: type) -> Any:
    if not get_class_definition(pickler, cls):
        reduced = pickler.reduce_with_cloudpickle(cls)
        if reduced is not NotImplemented and len(reduced) == 6:
            return rebuild.member, (cls.__module__, _find_member_name(cls))
        return reduced
    label = get_class_identity(cls).label
    pickler.dependencies.classes[label] = cls
    return rebuild.defined_class, (label,)


def _reduce_function(pickler: VariablePickler, function: Any) -> Any:
    module_name, source = None, ""
    if function.__globals__ is pickler.context.namespace:
        source = get_source(function.__code__)
    elif _should_pickle_by_reference(function):
        return NotImplemented
    else:
        module_name = function.__globals__.get("__name__")
    names = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__")
    values = [(name, getattr(function, name)) for name in names]
    values.append(get_function_annotation_state(function))
    if parameters := getattr(function, "__type_params__", None):
        values.append(("__type_params__", parameters))
    closure = get_storable_closure(pickler, function)
    scope = getattr(sys.modules.get(module_name or ""), "__dict__", None)
    if function.__globals__ is not pickler.context.namespace and function.__globals__ is not scope:
        return _reduce_function_with_globals(pickler, function, closure, values)
    args = (function.__code__, module_name, closure, source)
    return rebuild.function, args, (*values, *vars(function).items()), None, None, rebuild.assign


def _reduce_function_with_globals(
    pickler: VariablePickler, function: Any, closure: Any, values: list[tuple[str, Any]]
) -> Any:
    """Its globals belong to no module, as after `exec`, so cloudpickle copies those it uses."""
    # cloudpickle reads `__annotations__`, so it gets a copy that has none.
    unannotated = types.FunctionType(function.__code__, function.__globals__, None, None, closure)
    constructor, args, (_, slots), *rest = pickler.reduce_with_cloudpickle(unannotated)
    return (constructor, args, (dict(vars(function)), {**slots, **dict(values)}), *rest)


def get_source(code: types.CodeType) -> str:
    """Return the source of `code`, or an empty string if it is not available."""
    if code not in _SOURCES:
        _SOURCES[code] = ""
        if lines := linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]:
            with suppress(Exception):  # A lambda's first line may not start a statement.
                _SOURCES[code] = "".join(inspect.getblock(lines))
    return _SOURCES[code]


def _reduce_code(pickler: VariablePickler, code: types.CodeType) -> Any:
    pickler.dependencies.bytecode = True
    return NotImplemented


def _reduce_cell(pickler: VariablePickler, cell: types.CellType) -> Any:
    """Memoize the cell before its contents, so that functions keep sharing it."""
    try:
        contents = (("cell_contents", cell.cell_contents),)
    except ValueError:
        return rebuild.cell, ()
    return rebuild.cell, (), contents, None, None, rebuild.assign


def _reduce_method(pickler: VariablePickler, method: Any) -> Any:
    kind, name = type(method.__self__), getattr(method.__func__, "__name__", "")
    if getattr(kind, name, None) is method.__func__:
        return rebuild.method, (kind, name, method.__self__)
    return NotImplemented


def _reduce_cached(pickler: VariablePickler, cached: Any) -> Any:
    if cached.__module__ != MAIN_MODULE and "<locals>" not in cached.__qualname__:
        return NotImplemented
    parameters = cached.cache_parameters()
    if cached.cache_info().currsize:
        pickler.add_caveat("without its cached results")
    reduced = rebuild.cached, (cached.__wrapped__, parameters["maxsize"], parameters["typed"])
    stored = {*functools.WRAPPER_ASSIGNMENTS, "__wrapped__", "cache_parameters"}
    return attach_attributes(pickler, reduced, cached, stored)


def _reduce_cached_property(pickler: VariablePickler, cached: Any) -> Any:
    """Omit the lock that it holds before Python 3.12."""
    creation = (type(cached), functools.cached_property, (cached.func,), True, None)
    return attach_attributes(pickler, (create_instance, creation), cached, ("func", "lock"))


def _reduce_partial_method(pickler: VariablePickler, method: Any) -> Any:
    """From Python 3.14 on, its `__new__` requires arguments that its pickle does not pass."""
    return rebuild.instance, (type(method), {}), vars(method)


def _reduce_new_type(pickler: VariablePickler, new_type: Any) -> Any:
    """Python pickles a `NewType` by name, which is unbound after a restart."""
    if new_type.__module__ != MAIN_MODULE:
        return NotImplemented
    state = (("__module__", MAIN_MODULE),)
    return (
        type(new_type),
        (new_type.__name__, new_type.__supertype__),
        state,
        None,
        None,
        rebuild.assign,
    )


def _reduce_weak_keys(pickler: VariablePickler, mapping: Any) -> Any:
    """Support `singledispatch` functions, whose cache is a `WeakKeyDictionary`."""
    return (
        (WeakKeyDictionary, (dict(mapping),))
        if type(mapping) is WeakKeyDictionary
        else NotImplemented
    )


def _reduce_module(pickler: VariablePickler, module: types.ModuleType) -> Any:
    name = module.__name__
    if sys.modules.get(name) is not module:
        return NotImplemented
    pickler.dependencies.modules.add(name)
    return rebuild.module, (name,)


def _reduce_lazy_import(pickler: VariablePickler, proxy: object) -> Any:
    statement = parse_lazy_import(proxy)
    if not statement.member:
        pickler.dependencies.lazy_modules.add(statement.bound_module)
    return rebuild.load_lazy_import, dataclasses.astuple(statement)


REDUCERS: dict[str, Reducer] = {
    "builtins.lazy_import": _reduce_lazy_import,
    "builtins.type": _reduce_class,
    "builtins.function": _reduce_function,
    "builtins.code": _reduce_code,
    "builtins.cell": _reduce_cell,
    "builtins.method": _reduce_method,
    "builtins.module": _reduce_module,
    "dataclasses._MISSING_TYPE": lambda *_: (rebuild.member, ("dataclasses", "MISSING")),
    "typing.NewType": _reduce_new_type,
    "weakref.WeakKeyDictionary": _reduce_weak_keys,
    "functools._lru_cache_wrapper": _reduce_cached,
    "functools.partialmethod": _reduce_partial_method,
    "functools.cached_property": _reduce_cached_property,
}
