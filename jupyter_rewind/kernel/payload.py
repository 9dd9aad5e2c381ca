"""Packs this directory's source for a kernel. It runs where `jupyter_rewind` is installed."""

from __future__ import annotations

import base64
import json
import sys
import zlib
from functools import cache
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from .bootstrap import SourceImporter
from .protocol import PACKAGE

_PACKAGE_DIRECTORY = Path(__file__).parent


class _FileImporter(SourceImporter):
    """Takes paths in place of sources, and uses Python's cache of bytecode."""

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        code = SourceFileLoader(name, self._sources[name]).get_code(name)
        assert code
        exec(code, vars(module))


def import_payload(module: str) -> ModuleType:
    """Import the payload's `module` in this process. Compiling it would hold the GIL for 0.2 s."""
    if PACKAGE not in sys.modules:
        paths = {name: str(path) for name, path in _list_files().items()}
        sys.meta_path.append(_FileImporter(PACKAGE, paths))
    return import_module(f"{PACKAGE}.{module}")


def _list_files() -> dict[str, Path]:
    files = {f"{PACKAGE}.{path.stem}": path for path in _PACKAGE_DIRECTORY.glob("*.py")}
    files[PACKAGE] = files.pop(f"{PACKAGE}.__init__")
    spec = find_spec("cloudpickle")
    assert spec and spec.origin
    files[f"{PACKAGE}.cloudpickle"] = Path(spec.origin).with_name("cloudpickle.py")
    return files


@cache
def pack_sources() -> str:
    """Return the source of this package and of cloudpickle, compressed and in base64."""
    sources = {name: path.read_text("utf-8") for name, path in _list_files().items()}
    return base64.b64encode(zlib.compress(json.dumps(sources).encode(), 1)).decode()


@cache
def build_bootstrap_code() -> str:
    """Return code that installs the payload and binds no name in the user namespace."""
    installer = (_PACKAGE_DIRECTORY / "bootstrap.py").read_text("utf-8")
    code = f"{installer}\ninstall_payload({PACKAGE!r}, {pack_sources()!r}, 'transport')\n"
    # The user may have bound the name `exec`.
    return f"__import__('builtins').exec({code!r}, {{}})"
