"""Loads copies of stored variables, without changing a live variable or class."""

from __future__ import annotations

import dis
import re
import types
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Callable, NoReturn
from weakref import WeakKeyDictionary

from . import rebuild
from .budget import Budget
from .chunks import ChunkSource
from .class_loading import Skeleton
from .credentials import CredentialDetector
from .definitions import CLASS_IDENTITIES, ClassIdentity
from .errors import CoverageError
from .foreign_bytecode import ForeignBytecodeError
from .introspection import MAIN_MODULE
from .lazy_imports import LAZY_IMPORT_TYPE
from .loader import Loader, format_load_error
from .pickler import PicklingContext, VariablePickler
from .scan import REDUCERS

_QUOTED_NAME = re.compile(r"(?<!\w)@(\w+)")
_NO_LIMITS = {"max_bytes": float("inf"), "max_seconds": float("inf")}


class VariableLoadError(CoverageError):
    """The stored variable `name` cannot be loaded."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"cannot load {name}: {reason}")
        self.name, self.reason = name, reason


class DetachedHandle:
    """Replaces a live handle, such as a connection, inside a copy that must not reach it."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a live {vars(self).get('_kind')} is not part of a stored variable")

    def __repr__(self) -> str:
        return f"<detached {self._kind}>"


class CopyLoader(Loader):
    """Loads one group. A class that is not in `identities` is built anew, and added only there."""

    def __init__(
        self,
        source: ChunkSource,
        namespace: dict[str, Any],
        identities: WeakKeyDictionary[type, ClassIdentity],
        on_code: Callable[[types.CodeType], None] = lambda _: None,
    ) -> None:
        """`namespace` becomes the globals of each function, and `on_code` gets its code."""
        super().__init__(source, create_pickling_context(namespace), ())
        # A live class of the same label is not preferred.
        self._identities, self._retained = identities, {}
        self._on_code, self._has_functions = on_code, False

    @property
    def has_definitions(self) -> bool:
        """Whether the group has classes or functions, which are tied to one namespace."""
        return bool(self.current.manifest["classes"] or self._has_functions)

    def copy_class(self, group: str, name: str, live: type) -> type:
        """Return a new class for the stored variable `name`, which would load as `live`."""
        del self._identities[live]
        cls: type = self.load_group(group)[name].cls
        # With the label of the original, a restore could take it for that class.
        token = uuid.uuid4().hex
        CLASS_IDENTITIES[cls] = ClassIdentity(f"{cls.__qualname__}:{token[:16]}", token)
        return cls

    def find_handle(self, process_id: str, address: int, kind: str) -> object:
        """Return a new lock, or a `DetachedHandle`."""
        try:
            return super().find_handle(process_id, address, kind)
        except CoverageError:
            return DetachedHandle(kind)

    def _adapt_global(self, module: str, name: str, found: Any) -> Any:
        if found is rebuild.function:
            found = partial(_build_function, self._report_code)
        return super()._adapt_global(module, name, found)

    def _create_class(self, skeleton: Skeleton) -> type:
        return skeleton.create_class(is_copy=True)

    def _report_code(self, code: types.CodeType) -> None:
        self._has_functions = True
        self._on_code(code)


class StoredVariables(dict[str, Any]):
    """The globals of a past state. Looking up a name loads a private copy of its group."""

    def __init__(self, source: ChunkSource, groups: Mapping[str, str]) -> None:
        """`groups` has the group of each name that can be loaded."""
        super().__init__(__name__=MAIN_MODULE)
        self.source, self.groups = source, groups
        self.identities: WeakKeyDictionary[type, ClassIdentity] = WeakKeyDictionary()
        self.global_names: set[str] = set()
        """The globals that the loaded functions read."""
        self.loaded_groups: dict[str, dict[str, Any]] = {}
        self._loading: set[str] = set()
        self._quoted_names: list[str] = []

    def __missing__(self, name: str) -> Any:
        group = self.groups.get(name)
        # A `__setstate__` can read a global of the group that it is part of.
        if group is None or group in self._loading:
            raise KeyError(name)
        self._loading.add(group)
        try:
            values = self.load_group(group)
            if name not in values:
                raise ForeignBytecodeError
            value = values[name]
            if type(value) is rebuild.ClassState:
                value = self._get_private_class(group, name, value.cls)
            self[name] = value.resolve() if type(value) is LAZY_IMPORT_TYPE else value
        except (Exception, SystemExit) as error:
            raise VariableLoadError(name, format_load_error(error)) from error
        finally:
            self._loading.discard(group)
        self.load_quoted_names()
        return self[name]

    def load_group(self, group: str) -> dict[str, Any]:
        """Return the variables of `group`, which is loaded only once."""
        if group not in self.loaded_groups:
            loader = CopyLoader(self.source, self, self.identities, self.add_code)
            self.loaded_groups[group] = loader.load_group(group)
            self.on_load(group, loader)
        return self.loaded_groups[group]

    def add_code(self, code: types.CodeType) -> None:
        """Record the globals that `code` reads, before its function is built."""
        for name, is_quoted in _iter_global_names(code):
            self.global_names.add(name)
            if is_quoted:
                self._quoted_names.append(name)

    def load_quoted_names(self) -> None:
        """Load each `@name` in the strings of added code. pandas reads a copy of the globals."""
        while self._quoted_names:
            with suppress(KeyError, VariableLoadError):
                self[self._quoted_names.pop()]

    def on_load(self, group: str, loader: CopyLoader) -> None:
        """Do nothing. A subclass can inspect a group before any other code has used it."""

    def _get_private_class(self, group: str, name: str, cls: type) -> object:
        """Return `cls`, which was built with its stored state, or a copy if it is a live class."""
        if cls not in CLASS_IDENTITIES:
            return cls
        loader = CopyLoader(self.source, self, self.identities.copy(), self.add_code)
        return loader.copy_class(group, name, cls)

    def release(self) -> None:
        """Free the copies now, since functions and their globals form reference cycles."""
        self.clear()
        self.loaded_groups.clear()


def create_pickling_context(namespace: dict[str, Any], process_id: str = "") -> PicklingContext:
    """Return a context without limits. Handles of other processes than `process_id` are gone."""
    budget = Budget(_NO_LIMITS, set(), CredentialDetector())
    return PicklingContext(budget, namespace, process_id, REDUCERS)


def compute_fingerprint(value: object, namespace: dict[str, Any]) -> str | None:
    """Return the refs of the pickle of `value`, or None if it cannot be pickled."""
    pickler = VariablePickler(create_pickling_context(namespace))
    try:
        pickler.dump(value)
    except Exception:
        return None
    return pickler.flush_extent()


def _build_function(
    on_code: Callable[[types.CodeType], None], code: types.CodeType, module: str | None, *rest: Any
) -> types.FunctionType:
    if module is None:
        on_code(code)
    return rebuild.function(code, module, *rest)


def _iter_global_names(code: types.CodeType) -> Iterator[tuple[str, bool]]:
    """Yield each global that `code` reads, and whether it is an `@name` in a string."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval, False
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _iter_global_names(constant)
        elif isinstance(constant, str):
            yield from ((name, True) for name in _QUOTED_NAME.findall(constant))
