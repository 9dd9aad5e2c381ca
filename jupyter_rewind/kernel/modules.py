"""Reloads the modules whose source files a restore wrote."""

from __future__ import annotations

import ast
import importlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import cache_from_source
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from .introspection import get_instance_dict
from .module_globals import keep_changed_globals
from .own_modules import unload_module

_DEFINITIONS = (
    *(ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.Pass),
    getattr(ast, "TypeAlias", ast.Pass),
)
_PURE_CALLS = {
    *("getLogger", "compile", "Path", "TypeVar", "namedtuple", "field", "auto"),
    *("dict", "list", "set", "frozenset", "tuple", "range", "frozendict"),
}


def reload_modules(files: Mapping[str, str], namespace: dict[str, Any]) -> dict[str, str | None]:
    """Reload the imported modules among `files`, which maps names to absolute paths.

    Returns, for each such name, the reason that it was not reloaded, or None.
    """
    importlib.invalidate_caches()
    names = {os.path.realpath(path): name for name, path in files.items()}
    basenames = {os.path.basename(path) for path in names}
    for path in files.values():  # The kernel may import it only later.
        _remove_bytecode(cache_from_source(path))
    outcomes = {}
    for key, module in list(sys.modules.items()):
        file = get_instance_dict(module).get("__file__")
        if key == "__main__" or type(file) is not str or os.path.basename(file) not in basenames:
            continue
        if name := names.get(os.path.realpath(file)):
            outcomes[name] = _reload_module(key, module, file, namespace)
    _unload_namespace_packages(names)
    return outcomes


def _unload_namespace_packages(paths: Iterable[str]) -> None:
    """Unload each package without `__init__.py` whose directories went with one of `paths`."""
    removed = {str(parent) for path in paths for parent in Path(path).parents}
    removed = {directory for directory in removed if not os.path.exists(directory)}
    for key, module in list(sys.modules.items()) if removed else ():
        # Iterating over `__path__` would look for the parent package, which may be unloaded.
        directories = get_instance_dict(get_instance_dict(module).get("__path__")).get("_path")
        is_namespace = type(directories) is list and directories
        if is_namespace and removed.issuperset(map(os.path.realpath, directories or ())):
            unload_module(key)


def _reload_module(
    key: str, module: ModuleType, file: str, namespace: dict[str, Any]
) -> str | None:
    from IPython.extensions import autoreload

    _remove_bytecode(getattr(vars(module).get("__spec__"), "cached", None))
    if not os.path.exists(file):
        unload_module(key)
        return "the restore removed that file"
    before = dict(vars(module))
    try:
        with open(file, "rb") as source:
            if not _has_only_definitions(ast.parse(source.read()).body):
                return "loading it again would run its top-level code a second time"
        with keep_changed_globals(key), _copy_annotate_functions(autoreload.func_attrs):
            autoreload.superreload(module)
    except Exception as error:
        return f"it fails to load ({type(error).__name__}: {error})"
    members = {
        id(old): name for name, old in before.items() if isinstance(old, (type, FunctionType))
    }
    for name, value in list(namespace.items()):
        if members.get(id(value)) in vars(module):
            namespace[name] = vars(module)[members[id(value)]]
    return None


def _remove_bytecode(path: str | None) -> None:
    """Python trusts cached bytecode if the source has the same size and mtime in whole seconds."""
    with suppress(OSError):
        os.unlink(path or "")


@contextmanager
def _copy_annotate_functions(copied_attributes: list[str]) -> Iterator[None]:
    """Keep autoreload from reading `__annotations__`, which fails on an undefined name."""
    original = list(copied_attributes)
    if sys.version_info >= (3, 14):
        copied_attributes[:] = [*(n for n in original if n != "__annotations__"), "__annotate__"]
    try:
        yield
    finally:
        copied_attributes[:] = original


def _has_only_definitions(body: list[ast.stmt]) -> bool:
    for node in body:
        if isinstance(node, ast.ClassDef):
            is_pure = _has_only_definitions(node.body)
        elif isinstance(node, ast.If):
            is_pure = ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse
        elif isinstance(node, (ast.Assign, ast.AnnAssign, ast.Expr)):
            calls = (ast.unparse(n.func) for n in ast.walk(node) if isinstance(n, ast.Call))
            is_pure = all(call.rpartition(".")[2] in _PURE_CALLS for call in calls)
        else:
            is_pure = isinstance(node, _DEFINITIONS)
        if not is_pure:
            return False
    return True
