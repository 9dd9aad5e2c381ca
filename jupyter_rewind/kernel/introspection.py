"""Identifies types by name, without importing a library or running user code."""

from __future__ import annotations

import builtins
import sys
import sysconfig
from functools import lru_cache
from typing import Any

# The `__module__` of the functions and classes that cells define.
MAIN_MODULE = "__main__"
# `frozendict`, new in Python 3.15, is no subclass of `dict`.
DICT_TYPES: tuple[Any, ...] = (dict, getattr(builtins, "frozendict", dict))

SCALAR_TYPES = frozenset({str, bytes, int, float, complex, bool, type(None)})

_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"))
_HEAP_TYPE_FLAG = 1 << 9
# Only static C types are cached by identity: they are never renamed or freed.
_STATIC_LINEAGES: dict[type, frozenset[str]] = {}


def parse_names(text: str) -> frozenset[str]:
    """Return the set of whitespace-separated names in `text`."""
    return frozenset(text.split())


def get_lineage(kind: type) -> frozenset[str]:
    """Return `package.Name`, the module and its parent packages, for `kind` and each base."""
    if type(kind) is type and kind in _STATIC_LINEAGES:
        return _STATIC_LINEAGES[kind]
    names = _compute_lineage(tuple((str(base.__module__), base.__name__) for base in kind.__mro__))
    if type(kind) is type and not kind.__flags__ & _HEAP_TYPE_FLAG:
        _STATIC_LINEAGES[kind] = names
    return names


@lru_cache(maxsize=4096)
def _compute_lineage(bases: tuple[tuple[str, str], ...]) -> frozenset[str]:
    names = set()
    for module, name in bases:
        parts = module.split(".")
        names.add(f"{parts[0]}.{name}")
        names.update(".".join(parts[: depth + 1]) for depth in range(len(parts)))
    return frozenset(names)


def is_user_module(name: object) -> bool:
    """Return whether the module `name` is the cells', or a source file that is not installed."""
    if name == MAIN_MODULE:
        return True
    file = get_instance_dict(sys.modules.get(str(name))).get("__file__")
    return (
        type(file) is str
        and file.endswith(".py")
        and not (file.startswith(_STANDARD_LIBRARY) or "-packages" in file)
    )


def is_user_class(kind: type) -> bool:
    """Return whether a cell, or a module that is not installed, defined the class `kind`."""
    return bool(kind.__flags__ & _HEAP_TYPE_FLAG) and is_user_module(kind.__module__)


def find_base(kind: type, candidates: tuple[Any, ...]) -> Any:
    """Return the first of `candidates` that `kind` is a subclass of, or None."""
    for candidate in candidates:
        if issubclass(kind, candidate):
            return candidate
    return None


def is_template(kind: type) -> bool:
    """Return whether `kind` is the type of template strings."""
    return kind.__name__ == "Template" and kind.__module__ == "string.templatelib"


def get_instance_dict(value: object) -> dict[str, Any]:
    """Return the `__dict__` of `value`, bypassing `__getattribute__`, or an empty dict."""
    try:
        members = object.__getattribute__(value, "__dict__")
    except Exception:
        return {}
    return members if type(members) is dict else {}
