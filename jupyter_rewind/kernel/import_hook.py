"""Observes imports, to learn the defaults of settings and of the globals of the user's modules."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from .introspection import get_instance_dict
from .own_modules import SetupModulesAdapter, is_own_module
from .settings import REGISTRY, LibrarySettings, is_equal

_AUTORELOAD_MODULE = "IPython.extensions.deduperreload.deduperreload"


class _LoaderOverride(partial):  # type: ignore[type-arg]
    """Replaces a loader's `exec_module`. Its spec can still be compared, copied and pickled."""

    def __eq__(self, other: object) -> bool:
        return type(other) is _LoaderOverride

    def __hash__(self) -> int:
        return 0

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (SourceFileLoader.exec_module, *self.args)


class ImportObserver:
    """A meta path finder that finds nothing itself, and observes the execution of source files."""

    def __init__(self) -> None:
        self._local = threading.local()
        self._setup_modules = SetupModulesAdapter()
        REGISTRY.libraries["import"] = LibrarySettings("sys", self._setup_modules)

    def install(self) -> bool:
        """Start to observe, with the present state as the default. Return whether it is new."""
        if self in sys.meta_path:
            return False
        REGISTRY.read_values()
        _observe_autoreload()
        for name, module in list(sys.modules.items()):
            if is_own_module(name, module):
                _record_globals(name, module)
        finders: list[Any] = sys.meta_path
        finders.insert(finders.index(PathFinder) if PathFinder in finders else 0, self)
        return True

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Return the spec that the finders after this one give for the module `name`."""
        if getattr(self._local, "is_suspended", False) or self not in sys.meta_path:
            return None
        with self._suspend_observer():  # Another finder may delegate to `sys.meta_path` too.
            finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
            specs = (f.find_spec(name, path, target) for f in finders if hasattr(f, "find_spec"))
            spec = next((spec for spec in specs if spec is not None), None)
        if spec is not None and type(spec.loader) is SourceFileLoader:
            # Each module has its own loader, whose type stays as it is.
            overrides = vars(spec.loader)
            overrides["exec_module"] = _LoaderOverride(self._execute_module, spec.loader)
            if name in self._setup_modules.unloaded:
                overrides["create_module"] = lambda _: self._setup_modules.unloaded.pop(name, None)
        return spec

    def _execute_module(self, loader: SourceFileLoader, module: ModuleType) -> None:
        for method in ("exec_module", "create_module"):
            vars(loader).pop(method, None)
        is_own = is_own_module(loader.name, module)
        observation = self._observe_own_module if is_own else self._observe_library
        with observation(loader.name, module):
            try:
                loader.exec_module(module)
            except BaseException as error:
                # Without this frame, Python also omits importlib's frames from the traceback.
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise

    # A warning's `stacklevel` skips frames with such a file name, and so reaches the importer.
    _execute_module.__code__ = _execute_module.__code__.replace(
        co_filename="<importlib._bootstrap observer>"
    )

    @contextmanager
    def _observe_library(self, name: str, module: ModuleType) -> Iterator[None]:
        """Record the defaults that an import leaves, together with the imports nested in it."""
        with self._suspend_observer(), REGISTRY.record_defaults():
            yield
            # Its settings are not read while this is set, and importlib clears it next.
            get_instance_dict(get_instance_dict(module).get("__spec__"))["_initializing"] = False
            _observe_autoreload()

    @contextmanager
    def _observe_own_module(self, name: str, module: ModuleType) -> Iterator[None]:
        before = REGISTRY.read_changes()
        yield
        if not is_equal(before, REGISTRY.read_changes()):
            self._setup_modules.names.add(name)
        _record_globals(name, module)

    @contextmanager
    def _suspend_observer(self) -> Iterator[None]:
        previous, self._local.is_suspended = getattr(self._local, "is_suspended", False), True
        try:
            yield
        finally:
            self._local.is_suspended = previous


def _observe_autoreload() -> None:
    """`%autoreload` can set a module's globals from its edited source without importing it."""
    reloader: Any = get_instance_dict(sys.modules.get(_AUTORELOAD_MODULE)).get("DeduperReloader")
    patch_module: Any = getattr(reloader, "maybe_reload_module", None)
    if patch_module is None or hasattr(patch_module, "__wrapped__"):
        return

    @wraps(patch_module)
    def patch_and_record(self: object, module: ModuleType) -> Any:
        from .module_globals import record_rebound_globals

        with record_rebound_globals(module.__name__):
            return patch_module(self, module)

    reloader.maybe_reload_module = patch_and_record


def _record_globals(name: str, module: ModuleType) -> None:
    with suppress(Exception):  # The user's import must not fail.
        # This imports the pickler, which a kernel's start should not wait for.
        from .module_globals import record_module

        record_module(name, module)


IMPORT_OBSERVER = ImportObserver()
