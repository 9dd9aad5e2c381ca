"""Inspecting and recreating lazy imports (Python 3.15 and later) without resolving them.

Python resolves a lazy import when it is read as a global or as a module attribute. Reading it
from a dictionary or a local variable does not.
"""

from __future__ import annotations

import gc
import sys
import types
from dataclasses import dataclass
from typing import Any

from .introspection import MAIN_MODULE, get_instance_dict

LAZY_IMPORT_TYPE = getattr(types, "LazyImportType", None)


@dataclass(frozen=True)
class LazyImport:
    """The import statement that a lazy import object stands for."""

    module: str
    member: str | None = None
    """The name after `from module import`."""
    binds_submodule: bool = False
    """True for `import a.b as c`. A plain `import a.b` binds the package `a`."""

    @property
    def bound_module(self) -> str:
        """The module that the statement binds, or that provides `member`."""
        is_plain = self.member is None and not self.binds_submodule
        return self.module.partition(".")[0] if is_plain else self.module

    def is_resolved_to(self, value: object) -> bool:
        """Return whether `value` is the module, class or function that this import provides."""
        if not issubclass(type(value), (types.ModuleType, type, types.FunctionType)):
            return False
        module = sys.modules.get(self.bound_module)
        return value is (get_instance_dict(module).get(self.member) if self.member else module)


def parse_lazy_import(proxy: object) -> LazyImport:
    """Return the statement that created the lazy import object `proxy`."""
    # It has no attributes. It refers to a name and, if that is an attribute, to its parent.
    referents = gc.get_referents(proxy)
    [name] = (referent for referent in referents if type(referent) is str)
    parent = next((referent for referent in referents if type(referent) is type(proxy)), None)
    if parent is None:
        return LazyImport(name)
    module = parse_lazy_import(parent).module
    has_from_list = any(type(referent) is tuple for referent in gc.get_referents(parent))
    return LazyImport(module, name) if has_from_list else LazyImport(module, binds_submodule=True)


def declare_lazy_import(statement: LazyImport) -> Any:
    """Execute `statement` in an empty namespace, and return the object that it binds."""
    module, member = statement.module, statement.member
    if not all(name.isidentifier() for name in (*module.split("."), member or "_")):
        raise ValueError(f"cannot import {module!r} lazily: invalid name")
    name = "target" if member or statement.binds_submodule else statement.bound_module
    source = f"lazy from {module} import {member}" if member else f"lazy import {module}"
    scope: dict[str, Any] = {"__name__": MAIN_MODULE}
    exec(f"{source} as {name}" if member or statement.binds_submodule else source, scope)
    return scope[name]


def list_pending_submodules(packages: set[str]) -> list[str]:
    """Return the submodules of `packages` that were imported lazily and are not loaded yet."""
    if not packages:
        return []
    prefixes = tuple(f"{package}." for package in packages)
    names = list(getattr(sys, "lazy_modules", ()))
    return sorted(name for name in names if name.startswith(prefixes) and name not in sys.modules)
