"""Makes this package importable as `_jupyter_rewind`, from source held in memory.

A kernel executes this file's text, so it cannot import other modules of the package.
"""

from __future__ import annotations

import base64
import importlib
import json
import sys
import zlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class SourceImporter:
    """A meta path finder and loader for the modules in `sources`."""

    def __init__(self, package: str, sources: dict[str, str]) -> None:
        self.package, self._sources = package, sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Return the spec of the module `name`, or None if it is not in this package."""
        loader: Any = self
        if name not in self._sources:
            return None
        # Compiling all modules takes 0.2 s. A later request continues with those that remain.
        preemption = sys.modules.get(f"{self.package}.preemption")
        getattr(preemption, "check_preemption", lambda: None)()
        return ModuleSpec(name, loader, is_package=name == self.package)

    def create_module(self, spec: ModuleSpec) -> None:
        """Return None, which selects the default module creation."""

    def exec_module(self, module: ModuleType) -> None:
        """Compile and execute the source of `module`."""
        name = module.__name__
        exec(compile(self._sources[name], f"<{name}>", "exec", dont_inherit=True), vars(module))


def install_payload(package: str, packed_sources: str, module: str) -> ModuleType:
    """Register `package` and import its `module`. Other modules are compiled on demand."""
    if package not in sys.modules:
        sources = json.loads(zlib.decompress(base64.b64decode(packed_sources)))
        sys.meta_path.append(SourceImporter(package, sources))
    return importlib.import_module(f"{package}.{module}")
