"""Loaded by every Python process under Wine. Fills gaps of Wine 8 and of Python 3.14."""

import _winapi
import builtins
import os
import sys

import psutil

# `platform` queries WMI through a function that Wine lacks, unless this module is missing.
sys.modules["_wmi"] = None
del _winapi.CopyFile2  # Likewise for `shutil`.
# Wine lacks `PssCaptureSnapshot`, and the query by which psutil finds the program of a process.
os.getppid = lambda: psutil.Process().ppid()
psutil._psplatform.Process.exe = lambda process: process.cmdline()[0]


class FrozenDict(dict):
    def __hash__(self):
        return hash(frozenset(self.items()))


class DeferredImports(dict):
    """A module's `__builtins__`, in which the first lookup of a lazy name imports it."""

    def __init__(self, namespace):
        super().__init__(vars(builtins))
        self.namespace, self.statements = namespace, {}

    def __missing__(self, name):
        exec(self.statements[name], self.namespace)
        return self.namespace[name]

    def get_attribute(self, name):
        if name not in self.statements:
            raise AttributeError(name)
        return self[name]


def defer_import(namespace, name, statement):
    """Stand in for `lazy STATEMENT`, which binds `name`. See `backport.py`."""
    if not isinstance(namespace["__builtins__"], DeferredImports):
        imports = namespace["__builtins__"] = DeferredImports(namespace)
        namespace["__getattr__"] = imports.get_attribute
    namespace["__builtins__"].statements[name] = statement


if not hasattr(builtins, "frozendict"):
    builtins.frozendict, builtins.defer_import = FrozenDict, defer_import
