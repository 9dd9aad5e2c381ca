"""The adapter protocol, and each library's settings that differ from their defaults.

A default is the value that imports leave. A library stays imported after a restore, and so do the
warning filters, loggers and options that importing it set.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.metadata import distributions
from typing import Any, Protocol

from .errors import CoverageError
from .introspection import get_instance_dict
from .library_adapters import LIBRARY_ADAPTERS, Settings
from .setting_names import Special
from .stdlib_adapters import STDLIB_ADAPTERS, EnvironmentAdapter

ENTRY_POINT_GROUP = "jupyter_rewind.settings"


class SettingsAdapter(Protocol):
    """Reads and writes the settings of one library.

    If keys can appear and disappear, it also needs `delete_setting(module, key)`.
    """

    def read_settings(self, module: Any) -> Mapping[str, Any]:
        """Return the current value of each setting. It runs at each capture."""

    def write_setting(self, module: Any, key: str, value: Any) -> None:
        """Set the setting `key` to `value`."""


class LibrarySettings:
    """The settings that one adapter reads from the module `module_name`, and their defaults."""

    def __init__(self, module_name: str, adapter: SettingsAdapter | Any) -> None:
        """`adapter` can be an `EntryPoint`, which is loaded once the module is imported."""
        self._module_name = module_name
        self._source: Any = adapter
        self.defaults: Settings | None = None
        """None until the settings are first read."""

    @cached_property
    def _adapter(self) -> Any:
        return self._source if hasattr(self._source, "read_settings") else self._source.load()

    def read_values(self) -> Settings | None:
        """Return all settings, or None if the module is not imported."""
        module = sys.modules.get(self._module_name)
        spec = get_instance_dict(module).get("__spec__")
        is_pending = getattr(spec, "_initializing", False) or type(module).__name__ == "_LazyModule"
        if module is None or is_pending:
            return None
        values = dict(self._adapter.read_settings(module))
        if self.defaults is None:
            self.defaults = copy_containers(values)
        return values

    def read_changes(self) -> Settings:
        """Return the settings that differ from their defaults. A missing one is `UNSET`."""
        values = self.read_values()
        return {} if values is None else diff_settings(self.defaults or {}, values)

    def update_defaults(self, changes: Settings) -> None:
        """Make `changes`, a result of `diff_settings`, part of the defaults."""
        defaults = {**(self.defaults or {}), **copy_containers(changes)}
        self.defaults = {k: value for k, value in defaults.items() if value is not Special.UNSET}

    def write_value(self, key: str, value: Any) -> None:
        """Set `key` to `value`, which can be `DEFAULT` or `UNSET`. This imports the module."""
        if value is Special.DEFAULT and self._module_name not in sys.modules:
            return
        module = importlib.import_module(self._module_name)
        values = self.read_values() or {}
        if value is Special.DEFAULT:
            value = copy_containers((self.defaults or {}).get(key, Special.UNSET))
        if value is not Special.UNSET:
            self._adapter.write_setting(module, key, value)
        elif key in values:
            self._adapter.delete_setting(module, key)

    def write_changes(self, changes: Settings) -> None:
        """Make `changes` the only settings that differ from their defaults."""
        current = self.read_changes()
        for key in current | changes:
            value = changes.get(key, Special.DEFAULT)
            if not is_equal(current.get(key, Special.DEFAULT), value):
                self.write_value(key, value)


class SettingsRegistry:
    """The `LibrarySettings` of this process."""

    def __init__(self) -> None:
        self.libraries = {
            name: LibrarySettings(*entry)
            for name, entry in (STDLIB_ADAPTERS | LIBRARY_ADAPTERS).items()
        }
        self.environment = LibrarySettings("os", EnvironmentAdapter())
        self._directory_times: dict[str, int] = {}

    def write_value(self, source: str, key: str, value: Any) -> None:
        """Set the setting `key` of the adapter named `source` to `value`."""
        self.discover_adapters()
        if source not in self.libraries:
            raise CoverageError(f"this kernel has no settings adapter for {source}")
        self.libraries[source].write_value(key, value)

    def read_values(self) -> dict[LibrarySettings, Settings]:
        """Return a copy of the settings of each imported library whose adapter works."""
        result = {}
        for library in (self.environment, *self.libraries.values()):
            with suppress(Exception):  # A capture reports it.
                if (values := library.read_values()) is not None:
                    result[library] = copy_containers(values)
        return result

    def read_changes(self) -> dict[LibrarySettings, Settings]:
        """Return `read_values` without the settings that have their defaults."""
        return {
            library: changes
            for library, values in self.read_values().items()
            if (changes := diff_settings(library.defaults or {}, values))
        }

    @contextmanager
    def record_defaults(self) -> Iterator[None]:
        """Make each value that the block sets the default of its setting."""
        self.discover_adapters()
        before = self.read_values()
        try:
            yield
        finally:
            for library, values in self.read_values().items():
                previous = before.get(library, library.defaults or {})
                if changes := diff_settings(previous, values):
                    library.update_defaults(changes)

    def discover_adapters(self) -> None:
        """Add the entry points in each directory of `sys.path` that is new or was modified."""
        for entry in list(sys.path):
            with suppress(Exception):  # This runs inside the user's imports, which must not fail.
                directory = os.path.abspath(entry)
                modified = os.stat(directory).st_mtime_ns
                if self._directory_times.get(directory) == modified:
                    continue
                for distribution in distributions(path=[directory]):
                    self._add_entry_points(distribution)
                self._directory_times[directory] = modified

    def _add_entry_points(self, distribution: Any) -> None:
        with suppress(Exception):  # Its metadata is damaged.
            # Parsing every package's entry points would take several times as long.
            if ENTRY_POINT_GROUP in (distribution.read_text("entry_points.txt") or ""):
                added = {
                    point.name: LibrarySettings(point.name, point)
                    for point in distribution.entry_points
                    if point.group == ENTRY_POINT_GROUP
                }
                self.libraries = added | self.libraries


def diff_settings(old: Settings, new: Settings) -> Settings:
    """Return the items of `new` that differ from `old`, and `UNSET` for each removed key."""
    if is_equal(old, new):
        return {}
    unset = Special.UNSET
    changes = {
        key: value
        for key, value in new.items()
        if value is not (previous := old.get(key, unset)) and not is_equal(previous, value)
    }
    return changes | {key: unset for key in old if key not in new}


def is_equal(first: object, second: object) -> bool:
    """Return whether two values are equal. A comparison that fails, as of arrays, means no."""
    try:
        return bool(first == second)
    except Exception:
        return False


def copy_containers(value: Any) -> Any:
    """Return `value` with its lists, dicts and sets copied, since they can be edited in place."""
    kinds = (list, dict, set)
    if type(value) is dict:
        return {k: copy_containers(v) if type(v) in kinds else v for k, v in value.items()}
    if type(value) is list:
        return [copy_containers(item) if type(item) in kinds else item for item in value]
    return set(value) if type(value) is set else value


REGISTRY = SettingsRegistry()
