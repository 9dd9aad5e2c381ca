"""The globals of the user's own modules, compared with the values that their import left.

The attributes of the classes that such a module defines count as its globals too.
"""

from __future__ import annotations

import base64
import importlib
import sys
from abc import ABCMeta
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any

from .aliasing import AliasTracker
from .budget import Budget, format_size
from .chunks import ChunkSource
from .credentials import CredentialDetector
from .errors import CoverageError, CpuLimitExceeded
from .handles import get_handle_kind
from .introspection import get_instance_dict
from .lazy_imports import LAZY_IMPORT_TYPE, parse_lazy_import
from .loader import Loader
from .own_modules import is_own_module
from .pickler import PicklingContext
from .scan import REDUCERS, Scan, ScanHistory
from .setting_names import GLOBAL, SettingName, Special

# A value past these limits is compared by identity alone.
_LIMITS = {"max_bytes": 256 << 20, "max_seconds": 10.0}
_MAX_CPU_SECONDS = 1.0
_MAX_COPY_BYTES = 32_000_000
_SCALAR_TYPES = (str, bytes, int, float, bool)
_ATOMIC_TYPES = frozenset((*_SCALAR_TYPES, type(None), type, FunctionType, ModuleType))


@dataclass
class _ImportedValue:
    """What the import bound to one global."""

    value: Any
    digest: str | None = None
    """For a mutable value, the `Group.value` that it had then."""
    group: str = ""
    chunks: dict[str, bytes] = field(default_factory=dict)
    """The pickle of a mutable value, unless that is too large."""
    is_unreadable: bool = False
    """Whether it is mutable, but is past `_LIMITS` or cannot be pickled."""


class ModuleGlobals:
    """The globals of the module `name`, which has just been executed."""

    def __init__(self, name: str, module: ModuleType) -> None:
        self.module, self._name = module, name
        self._classes = {
            key: value
            for key, value in vars(module).items()
            if type(value) in (type, ABCMeta) and value.__module__ == name and key == value.__name__
        }
        self._imported = {key: self._record_value(key, v) for key, v in self._read_all().items()}

    def get_name(self, key: str) -> str:
        """Return the name under which the global `key` is stored."""
        return str(SettingName(GLOBAL, self._name, key))

    def read_candidates(self) -> dict[str, Any]:
        """Return the globals that were rebound or deleted, and those that can change in place."""
        current, result = self._read_all(), {}
        for key, value in current.items():
            imported = self._imported.get(key)
            if imported is None:
                # Importing a submodule binds it in its package.
                if sys.modules.get(f"{self._name}.{key}", Special.UNSET) is not value:
                    result[key] = value
            elif imported.digest or not (
                value is imported.value or _is_same(imported.value, value)
            ):
                result[key] = value
        return result | dict.fromkeys(self._imported.keys() - current.keys(), Special.UNSET)

    def list_unreadable_keys(self) -> list[str]:
        """Return the globals that still have an imported value whose changes cannot be detected."""
        values = {key: entry.value for key, entry in self._imported.items() if entry.is_unreadable}
        current = self._read_all() if values else {}
        return [key for key, value in values.items() if current.get(key) is value]

    def read_changes(self) -> dict[str, Any]:
        """Return the globals that differ from what the import left."""
        return {k: v for k, v in self.read_candidates().items() if not self.is_default(k, v)}

    def is_default(self, key: str, value: object, digest: str | None = None) -> bool:
        """Return whether the candidate `value` of `key` is unchanged. A scan gave it `digest`."""
        imported = self._imported.get(key)
        if not (imported and imported.digest):
            return False
        if digest == imported.digest:
            return True
        # A scan also fails or differs if the value is excluded, or holds a credential or a handle.
        is_same_type = type(value) is type(imported.value)
        return is_same_type and self._scan_value(key, value)[0] == imported.digest

    def write_value(self, key: str, value: Any) -> None:
        """Set the global `key` to `value`, which can be `DEFAULT` or `UNSET`."""
        class_name, _, attribute = key.rpartition(".")
        if class_name and class_name not in self._classes:
            raise CoverageError(f"the module {self._name} no longer defines {class_name}")
        owner = self._classes[class_name] if class_name else self.module
        if value is Special.DEFAULT:
            if self.is_default(key, vars(owner).get(attribute)):
                return
            value = self._load_default(key)
        if value is not Special.UNSET:
            setattr(owner, attribute, value)
        elif attribute in vars(owner):
            delattr(owner, attribute)

    def write_candidates(self, candidates: Mapping[str, Any]) -> None:
        """Bind each global as it was when `read_candidates` returned `candidates`."""
        for key in candidates.keys() | self.read_candidates().keys():
            imported = self._imported.get(key)
            self.write_value(
                key, candidates.get(key, imported.value if imported else Special.UNSET)
            )

    @contextmanager
    def record_defaults(self) -> Iterator[None]:
        """Make each value that the block binds or deletes the default of its global."""
        before = self._read_all()
        yield
        after = self._read_all()
        for key in before.keys() - after.keys():
            self._imported.pop(key, None)
        for key, value in after.items():
            if before.get(key, Special.UNSET) is not value:
                self._imported[key] = self._record_value(key, value)

    def _read_all(self) -> dict[str, Any]:
        result = {k: v for k, v in list(vars(self.module).items()) if _is_public_name(k)}
        for name, cls in self._classes.items():
            members = list(vars(cls).items())
            result.update((f"{name}.{k}", v) for k, v in members if _is_public_name(k))
        return result

    def _record_value(self, key: str, value: Any) -> _ImportedValue:
        if type(value) in _ATOMIC_TYPES or not _is_mutable_data(value):
            return _ImportedValue(value)
        digest, group, chunks = self._scan_value(key, value)
        is_small = sum(map(len, chunks.values())) <= _MAX_COPY_BYTES
        copies = {ref: bytes(chunk) for ref, chunk in chunks.items()} if is_small else {}
        return _ImportedValue(value, digest, group, copies, is_unreadable=digest is None)

    def _scan_value(self, key: str, value: object) -> tuple[str | None, str, Mapping[str, Any]]:
        """Return the digest, group id and chunks of `value`. None means it cannot be pickled."""
        budget = Budget(_LIMITS, set(), CredentialDetector(), _MAX_CPU_SECONDS)
        try:
            result = Scan(budget, {}, "", ScanHistory()).run({self.get_name(key): value}, set(), ())
        except CpuLimitExceeded:
            return None, "", {}
        group = next(iter(result.groups), None)
        return (group.value, group.id, result.new_chunks) if group else (None, "", {})

    def _load_default(self, key: str) -> Any:
        imported = self._imported.get(key)
        if not imported:
            return Special.UNSET
        original = imported.value
        if not imported.digest or self.is_default(key, original):
            return original
        if not imported.chunks:
            raise CoverageError(
                f"its imported value was over {format_size(_MAX_COPY_BYTES)}, and so has no copy; "
                f"reload {self._name}"
            )
        chunks = {ref: base64.b64encode(data).decode() for ref, data in imported.chunks.items()}
        budget = Budget(_LIMITS, set(), CredentialDetector())
        # The loader finds the handles that the original holds through the namespace.
        context = PicklingContext(budget, {key: original}, "", REDUCERS)
        loader = Loader(ChunkSource({}, chunks), context, ())
        [copy] = loader.load_group(imported.group).values()
        # Every module that imported the original gets the same copy.
        for other in list(MODULES.values()):
            other._replace_imported(original, copy)
        return copy

    def _replace_imported(self, original: object, copy: object) -> None:
        for key, imported in self._imported.items():
            if imported.value is original:
                self._imported[key] = self._record_value(key, copy)


MODULES: dict[str, ModuleGlobals] = {}


def record_module(name: str, module: ModuleType) -> None:
    """Make the present globals of `module` its defaults."""
    MODULES[name] = ModuleGlobals(name, module)


def record_rebound_globals(name: str) -> AbstractContextManager[None]:
    """Return `ModuleGlobals.record_defaults` of the module `name`, if it is the user's."""
    return MODULES[name].record_defaults() if name in MODULES else nullcontext()


def iter_modules() -> Iterator[ModuleGlobals]:
    """Yield the globals of each of the user's modules that is loaded."""
    return (entry for name, entry in list(MODULES.items()) if sys.modules.get(name) is entry.module)


def write_global(module_name: str, key: str, value: Any) -> None:
    """Set the global `key` to `value`. Only for `DEFAULT` is the module not imported."""
    if value is Special.DEFAULT and module_name not in sys.modules:
        return
    module = importlib.import_module(module_name)
    if module_name not in MODULES or MODULES[module_name].module is not module:
        record_module(module_name, module)
    MODULES[module_name].write_value(key, value)


@contextmanager
def keep_changed_globals(module_name: str) -> Iterator[None]:
    """Set the changed globals of a module again after the block, which reloads it."""
    changes = MODULES[module_name].read_changes() if module_name in MODULES else {}
    yield
    for key, value in changes.items():
        with suppress(CoverageError):  # The restored source lacks its class.
            write_global(module_name, key, value)


def _is_public_name(key: object) -> bool:
    """Return False for the names that Python itself maintains."""
    return type(key) is str and not (key[:2] == key[-2:] == "__" or key == "_abc_impl")


def _is_same(imported: Any, value: object) -> bool:
    """Return whether `value` stands for the immutable value `imported`."""
    if type(imported) is LAZY_IMPORT_TYPE:
        statement = parse_lazy_import(imported)
        module, member = sys.modules.get(statement.bound_module), statement.member
        return value is (get_instance_dict(module).get(member) if member else module)
    return type(imported) in _SCALAR_TYPES and type(value) is type(imported) and value == imported


def _is_mutable_data(value: object) -> bool:
    """Return whether `value` is mutable, and is no handle, descriptor or library's state."""
    kind = type(value)
    name = str(kind.__module__)
    if hasattr(kind, "__get__") or get_handle_kind(kind) or issubclass(kind, (type, Enum)):
        return False
    # An instance of the user's own class can be mutable although it hashes by value.
    if not (AliasTracker({}).is_mutable(value) or is_own_module(name, sys.modules.get(name))):
        return False
    # A copy of `rcParams` or `sys.path` would no longer be the one that the library reads.
    libraries = {"sys", name, name.partition(".")[0]} - {"builtins"}
    return not any(
        member is value
        for library in libraries
        if not is_own_module(library, module := sys.modules.get(library))
        for member in list(get_instance_dict(module).values())
    )
