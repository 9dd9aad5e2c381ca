"""Captures and restores library settings and module globals, as variables with special names."""

from __future__ import annotations

import glob
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from .credentials import CredentialDetector
from .import_hook import IMPORT_OBSERVER
from .module_globals import ModuleGlobals, iter_modules, write_global
from .scan import Group, Scan, ScanResult
from .setting_names import (
    ALL_KEYS,
    DEFAULT_SUMMARY,
    FILTER_ORDER,
    GLOBAL,
    MARKER,
    SETTING,
    SettingName,
    Special,
    is_setting,
    parse_setting_name,
)
from .settings import REGISTRY
from .stdlib_adapters import WARNINGS_ADAPTER

# The empty value equals that of an absent name, so that importing the module is no change.
_UNREADABLE_FIELDS = {
    "value": "",
    "summary": "imported object",
    "reason": "the imported object is too large or slow to read, or can't be pickled, "
    "so a change in place stays",
}


class SettingsCapture:
    """The settings and globals that one scan includes."""

    def __init__(self, credentials: CredentialDetector) -> None:
        self._values: dict[str, Any] = {MARKER: True}
        self._uncovered: dict[str, dict[str, Any]] = {}
        self._globals: dict[str, tuple[ModuleGlobals, str]] = {}
        self._read_libraries()
        for module in iter_modules():
            for key, value in module.read_candidates().items():
                name = module.get_name(key)
                self._values[name], self._globals[name] = value, (module, key)
            for key in module.list_unreadable_keys():
                self._uncovered[module.get_name(f"{key} contents")] = _UNREADABLE_FIELDS
        # The detector looks for a word such as `password` at the end of a name.
        labelled = {name[:-1]: value for name, value in self._values.items() if is_setting(name)}
        labels = credentials.find_credential_variables(labelled) if labelled else ()
        self._credential_names = {f"{label}>" for label in labels}

    def run_scan(
        self,
        scan: Scan,
        variables: Mapping[str, Any],
        credential_names: set[str],
        exclude: Sequence[str],
    ) -> ScanResult:
        """Return the result of `scan.run` for `variables`, with the changed settings added."""
        excluded_globals = [
            glob.escape(name)
            for name, (_, key) in self._globals.items()
            if any(fnmatchcase(key.rpartition(".")[2], pattern) for pattern in exclude)
        ]
        result = scan.run(
            {**self._values, **variables},
            credential_names | self._credential_names,
            [*exclude, *excluded_globals],
        )
        uncovered = {n: v for n, v in result.uncovered.items() if not self._is_default(n, None)}
        groups = list(filter(None, map(self._mark_defaults, result.groups)))
        return replace(result, groups=groups, uncovered=uncovered | self._uncovered)

    def _read_libraries(self) -> None:
        for source, library in list(REGISTRY.libraries.items()):
            try:
                changes = library.read_changes()
            except Exception as error:
                self._uncovered[str(SettingName(SETTING, source, ALL_KEYS))] = {
                    "value": ALL_KEYS,
                    "summary": "settings",
                    # The message could hold a credential.
                    "reason": f"its adapter failed to read them ({type(error).__name__})",
                }
                continue
            for key, value in changes.items():
                self._values[str(SettingName(SETTING, source, key))] = value
            if changes and source == "warnings":
                self._values[FILTER_ORDER] = WARNINGS_ADAPTER.list_filter_keys()

    def _is_default(self, name: str, digest: str | None) -> bool:
        if name not in self._globals:
            return False
        module, key = self._globals[name]
        return module.is_default(key, self._values[name], digest)

    def _mark_defaults(self, group: Group) -> Group | None:
        """Return `group` with its unchanged globals marked, or None if it has nothing else."""
        defaults = {
            name: DEFAULT_SUMMARY
            for name in group.summaries
            if self._is_default(name, group.own_values.get(name, group.value))
        }
        if len(defaults) == len(group.summaries):
            return None
        return replace(group, summaries=group.summaries | defaults) if defaults else group


def list_setting_writes(
    loaded: Mapping[str, Any], removed_names: Iterable[str]
) -> list[tuple[str, Any]]:
    """Return the arguments of `write_setting` for a restore, in order. Other names are ignored."""
    values = {**loaded, **dict.fromkeys(removed_names, Special.DEFAULT)}
    # Globals come first, since a setting can unload their module.
    names = sorted(filter(is_setting, values))
    return [(name, values[name]) for name in (*names, FILTER_ORDER) if name in values]


def write_setting(name: str, value: Any) -> None:
    """Set the setting or global `name` to `value`."""
    if name == FILTER_ORDER:
        if value is not Special.DEFAULT:
            WARNINGS_ADAPTER.sort_filters(value)
        return
    kind, source, key = parse_setting_name(name)
    (write_global if kind == GLOBAL else REGISTRY.write_value)(source, key, value)


@contextmanager
def preserve_settings() -> Iterator[None]:
    """Suppress warnings, and undo the block's changes of settings, globals and `os.environ`."""
    # A client's process is observed only for the duration of its queries.
    is_temporary = IMPORT_OBSERVER.install()
    try:
        with WARNINGS_ADAPTER.suppress_warnings():
            settings, filter_keys = REGISTRY.read_changes(), WARNINGS_ADAPTER.list_filter_keys()
            bindings = {module: module.read_candidates() for module in iter_modules()}
            try:
                yield
            finally:
                for module in iter_modules():
                    module.write_candidates(bindings.get(module, {}))
                for library in settings.keys() | REGISTRY.read_changes().keys():
                    with suppress(Exception):  # The other libraries' settings still go back.
                        library.write_changes(settings.get(library, {}))
                WARNINGS_ADAPTER.sort_filters(filter_keys)
    finally:
        if is_temporary:
            sys.meta_path.remove(IMPORT_OBSERVER)
