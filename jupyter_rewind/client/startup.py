"""Making a process that runs one command or hook start quickly.

Such a process would spend most of its time importing code that it never calls.
"""

import atexit
import gc
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

lazy from jupyter_rewind.compat.dataclass_methods import defer_dataclass_methods

_LAZY_PACKAGES = {"jupyter_rewind", "jupyter_core", "logging", "msgspec", "traitlets"}
# These import modules for their side effects. Of the kernel's payload, a checkpoint uses one.
_EAGER_PREFIXES = ("jupyter_rewind.api.endpoints", "jupyter_rewind.kernel.")
_LAZY_PAYLOAD_MODULE = "jupyter_rewind.kernel.fingerprints"
_BACKPORT = "typing_extensions"
# More objects than a command allocates as it starts. A long command still frees its cycles.
_GC_THRESHOLD = 200_000


class _AllModules:
    """A value of `__lazy_modules__` that makes every top-level import lazy."""

    def __contains__(self, name: str) -> bool:
        return True


class _LazyImportLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__lazy_modules__"] = _AllModules()
        # msgspec falls back to `typing`, which spares importing `inspect` and `dis` too.
        hides_backport = self.name == "msgspec._utils" and _BACKPORT not in sys.modules
        if hides_backport:
            sys.modules[_BACKPORT] = None  # type: ignore[assignment]
        try:
            super().exec_module(module)
        finally:
            if hides_backport:
                del sys.modules[_BACKPORT]


class _LazyImportFinder:
    """Gives the selected modules a `_LazyImportLoader`.

    `sys.set_lazy_imports` cannot select modules: its filter also makes the explicit `lazy` imports
    of all others eager, in the standard library and in the user's code.
    """

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if _is_lazy_module(name) else None
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _LazyImportLoader(name, spec.loader.path)
        return spec


@cache
def configure_interpreter() -> None:
    """Defer imports, dataclass methods and cycle collection. Only a program may call this."""
    gc.set_threshold(_GC_THRESHOLD)
    # Shutdown would otherwise traverse every object of every module several times.
    atexit.register(gc.freeze)
    defer_dataclass_methods(_is_lazy_module)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _LazyImportFinder)


def _is_lazy_module(name: str) -> bool:
    is_eager = name.startswith(_EAGER_PREFIXES) and name != _LAZY_PAYLOAD_MODULE
    return name.partition(".")[0] in _LAZY_PACKAGES and not is_eager
