"""The settings adapter for what cells registered with libraries, such as an accessor.

A library's own entries come back when it is imported, so only the cells' entries are stored.
"""

from __future__ import annotations

import abc
import functools
import gc
import importlib
import operator
import sys
import types
from collections.abc import Mapping
from typing import Any, Callable, Protocol

from .class_loading import set_virtual_subclasses
from .introspection import MAIN_MODULE, get_instance_dict
from .preemption import check_preemption
from .settings import REGISTRY, LibrarySettings

Location = tuple[str, str, str]
"""The kind of a registry, its module, and its dotted path in that module."""
Entry = tuple[Location, Any, Any]
"""A registry, and a key and a value in it."""

_SHELL = "IPython", "core.interactiveshell.InteractiveShell._instance"
_FORMAT_TYPES = ("text/plain", "text/html", "text/markdown", "text/latex", "image/png")
_KNOWN_LOCATIONS: list[Location] = [
    ("mapping", "copyreg", "dispatch_table"),
    ("mapping", "sqlite3", "adapters"),
    ("mapping", "sqlite3", "converters"),
    ("mapping", "matplotlib.units", "registry"),
    ("mapping", "matplotlib.projections", "projection_registry._all_projection_types"),
    ("scales", "matplotlib.scale", "_scale_mapping"),
    ("list", "pandas.core.dtypes.base", "_registry.dtypes"),
    *(("attributes", "pandas", name) for name in ("DataFrame", "Series", "Index")),
    *(("attributes", "polars", name) for name in ("DataFrame", "LazyFrame", "Series", "Expr")),
    *(("mapping", _SHELL[0], f"{_SHELL[1]}.magics_manager.magics.{k}") for k in ("line", "cell")),
    *(
        ("mapping", _SHELL[0], f"{_SHELL[1]}.display_formatter.formatters.{name}.type_printers")
        for name in _FORMAT_TYPES
    ),
]
_DISPATCHER_CODE = functools.singledispatch(id).__code__  # type: ignore[attr-defined]
_MISSING = object()


class _Registry(Protocol):
    def read_entries(self, target: Any) -> Mapping[Any, Any]:
        """Return all entries of the registry `target`."""

    def write_entry(self, target: Any, key: Any, value: Any) -> None:
        """Set the entry `key` of `target`, or delete it if `value` is `_MISSING`."""


class _Mapping:
    def read_entries(self, target: Any) -> Mapping[Any, Any]:
        return target  # type: ignore[no-any-return]

    def write_entry(self, target: Any, key: Any, value: Any) -> None:
        if value is _MISSING:
            del target[key]
        else:
            target[key] = value


class _Scales(_Mapping):
    def write_entry(self, target: Any, key: Any, value: Any) -> None:
        if value is _MISSING:
            del target[key]
        else:
            sys.modules["matplotlib.scale"].register_scale(value)


class _List:
    def read_entries(self, target: Any) -> Mapping[Any, Any]:
        return dict.fromkeys(target)

    def write_entry(self, target: Any, key: Any, value: Any) -> None:
        target[:] = [item for item in target if item is not key]
        target += [] if value is _MISSING else [key]


class _Attributes:
    """Accessors, and methods that a cell assigned to a library's class."""

    def read_entries(self, target: Any) -> Mapping[Any, Any]:
        return vars(target)  # type: ignore[no-any-return]

    def write_entry(self, target: Any, key: Any, value: Any) -> None:
        if value is _MISSING:
            delattr(target, key)
            target._accessors.discard(key)
        else:
            setattr(target, key, value)
            if "_accessor" in get_instance_dict(value):
                target._accessors.add(key)


class _Dispatcher:
    def read_entries(self, target: Any) -> Mapping[Any, Any]:
        return target.registry  # type: ignore[no-any-return]

    def write_entry(self, target: Any, key: Any, value: Any) -> None:
        if value is _MISSING:
            [entries] = gc.get_referents(target.registry)  # It is a read-only proxy.
            del entries[key]
            target._clear_cache()
        else:
            target.register(key, value)


class _AbstractClass:
    def read_entries(self, target: Any) -> Mapping[Any, Any]:
        references = abc._get_dump(target)[0]  # type: ignore[attr-defined]
        return {cls: None for reference in references if (cls := reference()) is not None}

    def write_entry(self, target: Any, key: Any, value: Any) -> None:
        others = [cls for cls in self.read_entries(target) if cls is not key]
        set_virtual_subclasses(target, others if value is _MISSING else [*others, key])


_REGISTRIES: dict[str, _Registry] = {
    "mapping": _Mapping(),
    "scales": _Scales(),
    "list": _List(),
    "attributes": _Attributes(),
    "dispatcher": _Dispatcher(),
    "abstract": _AbstractClass(),
}


class _RegistrationAdapter:
    """The entries whose key or value a cell defined. Each is a setting."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._searched_modules = {MAIN_MODULE}
        self._dispatchers: dict[int, Location] = {}
        self._abstract_classes: dict[Location, type] = {}
        self._extended_classes: tuple[object, list[Location]] = (None, [])
        """`abc`'s cache token, and the abstract classes that then had a cell's class."""
        self._snapshots: dict[Location, tuple[list[Any], list[Any], list[Any]]] = {}
        """The keys and values of each registry when it was last read, and the cells' keys."""
        self._library_entries: dict[Location, dict[Any, Any]] = {}
        """The entries that a library had, to put back one that a cell replaced."""

    def read_settings(self, module: Any) -> dict[str, Entry]:
        self.search_modules()
        entries: list[Entry] = []
        for location in (*_KNOWN_LOCATIONS, *self._dispatchers.values()):
            if location[1] in sys.modules and (target := _resolve_location(location)) is not None:
                current = _REGISTRIES[location[0]].read_entries(target)
                entries += ((location, k, current[k]) for k in self._list_own(location, current))
        for location in self._list_extended_classes():
            # Until a collection, it also lists a class that was deleted or defined again.
            variable_ids = set(map(id, list(self._namespace.values())))
            classes = _REGISTRIES["abstract"].read_entries(self._abstract_classes[location])
            entries += (
                (location, cls, None)
                for cls in classes
                if id(cls) in variable_ids and _is_defined_in_cell(cls)
            )
        return {_format_entry_name(entry): entry for entry in entries}

    def write_setting(self, module: Any, key: str, value: Entry) -> None:
        self.delete_setting(module, key)
        location = value[0]
        importlib.import_module(location[1])
        if (target := _resolve_location(location)) is None:
            raise LookupError(f"module {location[1]} has no {location[2]}")
        _REGISTRIES[location[0]].write_entry(target, *value[1:])

    def delete_setting(self, module: Any, key: str) -> None:
        if entry := self.read_settings(module).get(key):
            location, entry_key, _ = entry
            original = self._library_entries.get(location, {}).get(entry_key, _MISSING)
            _REGISTRIES[location[0]].write_entry(_resolve_location(location), entry_key, original)

    def _list_own(self, location: Location, entries: Mapping[Any, Any]) -> list[Any]:
        """Return the keys of the cells' `entries`. They are examined again only after a change."""
        keys, values = list(entries), list(entries.values())
        old_keys, old_values, own_keys = self._snapshots.get(location, ([], [], []))
        is_same = len(keys) == len(old_keys) and all(
            map(operator.is_, keys + values, old_keys + old_values)
        )
        if not is_same:
            own_keys, originals = [], self._library_entries.setdefault(location, {})
            for key, value in zip(keys, values):
                if _is_defined_in_cell(key) or _is_defined_in_cell(value):
                    own_keys.append(key)
                else:
                    originals[key] = value
            self._snapshots[location] = (keys, values, own_keys)
        return own_keys

    def search_modules(self, on_module: Callable[[], None] = lambda: None) -> None:
        """Find the `singledispatch` functions and abstract classes of newly imported modules."""
        for name in sorted(sys.modules.keys() - self._searched_modules):
            on_module()
            self._searched_modules.add(name)
            for key, member in list(get_instance_dict(sys.modules.get(name)).items()):
                kind = type(member)
                if kind is types.FunctionType:
                    # Prefer the module that defines it to one that imports it.
                    if member.__code__ is _DISPATCHER_CODE and (
                        member.__module__ == name or id(member) not in self._dispatchers
                    ):
                        self._dispatchers[id(member)] = ("dispatcher", name, key)
                elif issubclass(kind, abc.ABCMeta) and _is_own_abstract_class(member, name):
                    self._abstract_classes["abstract", name, key] = member

    def _list_extended_classes(self) -> list[Location]:
        if self._extended_classes[0] != (token := abc.get_cache_token()):
            registry = _REGISTRIES["abstract"]
            locations = [
                location
                for location, cls in self._abstract_classes.items()
                if any(map(_is_defined_in_cell, registry.read_entries(cls)))
            ]
            self._extended_classes = (token, locations)
        return self._extended_classes[1]


def add_registration_adapter(namespace: dict[str, Any]) -> None:
    """Cover what the cells with the globals `namespace` register."""
    adapter = _RegistrationAdapter(namespace)
    # This first search is the long one. A later one can be part of an import, which must end.
    adapter.search_modules(check_preemption)
    registrations = LibrarySettings("builtins", adapter)
    registrations.defaults = {}
    REGISTRY.libraries["registrations"] = registrations


def _format_entry_name(entry: Entry) -> str:
    (_, module, path), key, _ = entry
    key = key[0] if type(key) is tuple else key
    name = key if type(key) is str else getattr(key, "__qualname__", type(key).__name__)
    return f"{module}.{path.removeprefix(f'{_SHELL[1]}.')}[{name}]"


def _resolve_location(location: Location) -> Any:
    """Return the registry at `location`, or None if its module is not imported."""
    _, module, path = location
    target: Any = sys.modules.get(module)
    for name in path.split("."):
        if issubclass(type(target), types.ModuleType):
            target = vars(target).get(name)
        else:
            target = target.get(name) if type(target) is dict else getattr(target, name, None)
    return target


def _is_own_abstract_class(cls: type, module_name: str) -> bool:
    members = vars(cls)
    return "_abc_impl" in members and members.get("__module__") == module_name


def _is_defined_in_cell(value: Any) -> bool:
    """Return whether `value` is a cell's function, class or instance, or directly wraps one."""
    kind = type(value)
    if kind is types.FunctionType or issubclass(kind, type):
        return bool(value.__module__ == MAIN_MODULE)
    if kind is tuple:
        return any(map(_is_defined_in_cell, value))
    if kind is property or kind is staticmethod or kind is classmethod:
        return _is_defined_in_cell(value.fget if kind is property else value.__func__)
    if kind.__name__ in ("Accessor", "CachedAccessor", "NameSpace"):
        return any(map(_is_defined_in_cell, get_instance_dict(value).values()))
    return kind.__module__ == MAIN_MODULE
