"""A file system that ignores case and Unicode normalization, emulated in this process."""

import builtins
import ctypes
import errno
import importlib
import io
import os
import pkgutil
import sys
import unicodedata
from pathlib import Path

from jupyter_rewind import engine, worktree
from jupyter_rewind.platform import files

_ONE_PATH_FUNCTIONS = ("stat", "lstat", "open", "mkdir", "rmdir", "unlink", "chmod", "access")
_list_directory = os.listdir


def fold_name(name):
    return unicodedata.normalize("NFD", name).lower()


def are_names_equivalent(directory, first, second):
    """Return whether the file system of `directory` takes two names as one."""
    (directory / first).touch()
    is_equivalent = (directory / second).exists()
    (directory / first).unlink()
    return is_equivalent


class NameFolding:
    """Below `root`, maps each path to the spelling that is on disk, as APFS does.

    With `decomposes`, a new name is stored in NFD, as on HFS+.
    """

    def __init__(self, root, *, decomposes=False):
        self._root, self._decomposes = root, decomposes

    def install(self, monkeypatch):
        # A module that was imported later would keep the wrappers after the test.
        for package in (engine, worktree):
            for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                importlib.import_module(module.name)
        functions = [getattr(os, name) for name in (*_ONE_PATH_FUNCTIONS, "listdir", "scandir")]
        functions += [open, files.read_status, files.delete_file, files.open_for_reading]
        functions += [getattr(os.path, name) for name in ("exists", "lexists", "isdir", "isfile")]
        wrappers = {id(function): self._wrap_function(function) for function in functions}
        wrappers |= {id(rename): self._wrap_rename(rename) for rename in (os.rename, os.replace)}
        if rename := files._load_native_rename():
            monkeypatch.setattr(files, "_load_native_rename", lambda: self._wrap_native(rename))
        own_modules = [m for name, m in sys.modules.items() if name.startswith("jupyter_rewind.")]
        for module in (os, os.path, io, builtins, *own_modules):
            for name, value in list(vars(module).items()):
                if id(value) in wrappers:
                    monkeypatch.setattr(module, name, wrappers[id(value)])

    def _resolve_path(self, path):
        if not isinstance(path, str | Path) or not Path(path).is_relative_to(self._root):
            return path
        location = self._root
        for name in Path(path).relative_to(self._root).parts:
            try:
                names = _list_directory(location)
            except OSError:
                names = []
            matches = (other for other in names if fold_name(other) == fold_name(name))
            location /= next(matches, self._format_new_name(name))
        return str(location)

    def _format_new_name(self, name):
        return unicodedata.normalize("NFD", name) if self._decomposes else name

    def _wrap_function(self, function):
        return lambda path=".", *args, **kwargs: function(self._resolve_path(path), *args, **kwargs)

    def _wrap_rename(self, rename):
        # As on Linux and under Wine, a rename between two spellings of a name does nothing.
        return lambda old, new, **kwargs: rename(*map(self._resolve_path, (old, new)), **kwargs)

    def _wrap_native(self, rename):
        def rename_path(source, destination, flag):
            old, new = (self._resolve_path(os.fsdecode(path)) for path in (source, destination))
            if old == new:
                ctypes.set_errno(errno.EEXIST)
                return -1
            return rename(os.fsencode(old), os.fsencode(new), flag)

        return rename_path
