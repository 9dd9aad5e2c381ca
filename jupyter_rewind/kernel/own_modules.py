"""Tells the user's own modules from installed ones, and unloads them."""

from __future__ import annotations

import glob
import os
import re
import sys
from contextlib import suppress
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

from .introspection import MAIN_MODULE, get_instance_dict
from .library_adapters import Settings

_PACKAGE_DIRECTORY = re.compile(r"[\\/](site|dist)-packages[\\/]|\.egg[\\/]")
_STDLIB_DIRECTORY = os.path.dirname(os.__file__) + os.sep
_KERNEL_PACKAGES = (MAIN_MODULE, "__mp_main__", "jupyter_rewind", "ipykernel", "IPython")


def is_own_module(name: str, module: object) -> bool:
    """Return whether `module`, which has the name `name`, is from a source file of no library."""
    file, package = get_instance_dict(module).get("__file__"), name.partition(".")[0]
    if type(file) is not str or not file.endswith(".py") or package in _KERNEL_PACKAGES:
        return False
    if file.startswith(_STDLIB_DIRECTORY) or _PACKAGE_DIRECTORY.search(file):
        return False
    depth = name.count(".") + 1 + (os.path.basename(file) == "__init__.py")
    return not _is_installed_in(os.path.normpath(os.path.join(file, *[os.pardir] * depth)), package)


@cache
def _is_installed_in(directory: str, package: str) -> bool:
    """Return whether a distribution in `directory` has `package`, as by `pip install --target`."""
    for path in glob.iglob(os.path.join(glob.escape(directory), "*.dist-info", "RECORD")):
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as record:
            if any(line.startswith((f"{package}/", f"{package}.py,")) for line in record):
                return True
    return False


class SetupModulesAdapter:
    """The user's modules whose import changed a setting.

    A restore that takes such a change back unloads the module, so that an import makes it again.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.unloaded: dict[str, ModuleType] = {}
        """Other modules may refer to these, so the next import runs in the same object."""

    def read_settings(self, _: Any) -> Settings:
        return dict.fromkeys(self.names, True)

    def write_setting(self, _: Any, key: str, value: Any) -> None:
        self.names.add(key)
        if key in self.unloaded:
            sys.modules.setdefault(key, self.unloaded.pop(key))

    def delete_setting(self, _: Any, key: str) -> None:
        self.names.discard(key)
        module, main = sys.modules.get(key), sys.modules[MAIN_MODULE]
        # A variable that refers to an unloaded module could not be stored.
        if module is not None and not any(
            value is module or _get_defining_module(value) == key
            for name, value in list(vars(main).items())
            if not name.startswith("_")
        ):
            self.unloaded[key] = module
            unload_module(key)


def _get_defining_module(value: Any) -> object:
    is_definition = issubclass(type(value), (type, FunctionType))
    return (value if is_definition else type(value)).__module__


def unload_module(key: str) -> None:
    """Remove the module `key` from `sys.modules` and from its package."""
    module = sys.modules.pop(key)
    package, _, name = key.rpartition(".")
    # `from package import name` finds the attribute before it looks for a file.
    attributes = get_instance_dict(sys.modules.get(package))
    if attributes.get(name) is module:
        del attributes[name]
