"""Loads the groups of one restore, and binds their variables, process state and settings."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import process_state
from .aliasing import AliasTracker
from .class_loading import apply_class_state
from .errors import CoverageError
from .foreign_bytecode import ForeignBytecodeError
from .load_check import LoadCheck
from .loader import Loader, format_load_error
from .settings_state import list_setting_writes, write_setting
from .shell import get_variables, remove_cached_results

Json = dict[str, Any]


class GroupBinder:
    """Applies one restore to the namespace of `shell`."""

    def __init__(
        self, shell: Any, loader: Loader, check: LoadCheck, environments: Mapping[str, Any]
    ) -> None:
        """`environments` has the items of each `os.environ` that was captured, by its id."""
        self._shell, self._loader, self._check = shell, loader, check
        self._environments = environments
        self._errors: dict[str, str] = {}
        self._bound: dict[str, Any] = {}

    def bind_groups(self, groups: Json, remove: list[str]) -> dict[str, str]:
        """Bind `groups` and unbind the names `remove`. Return the reason for each that failed."""
        namespace = self._shell.user_ns
        names = [*remove, *(name for requested in groups.values() for name in requested["names"])]
        before = {name: namespace[name] for name in names if name in namespace}
        importlib.invalidate_caches()
        pending = groups
        while pending:
            deferred = self._bind_loadable(pending)
            pending = deferred if len(deferred) < len(pending) else {}
        for name in remove:
            namespace.pop(name, None)
        for name, value in list_setting_writes(self._bound, remove):
            with self._record_failure([name]):
                write_setting(name, value)
        is_mutable = AliasTracker(namespace).is_mutable
        replaced_ids = {id(old) for old in before.values() if is_mutable(old)}
        remove_cached_results(
            self._shell, replaced_ids - set(map(id, get_variables(self._shell).values()))
        )
        return self._errors

    def _bind_loadable(self, groups: Json) -> Json:
        """Load and then bind `groups`. Return those whose code needs a global that is unbound."""
        loaded: dict[str, Any] = {}
        deferred = {}
        is_restored_later = process_state.RESTORED_FIRST.isdisjoint
        for group in sorted(groups, key=lambda ref: is_restored_later(groups[ref]["names"])):
            names = groups[group]["names"]
            with self._record_failure(names):
                if not is_restored_later(names):
                    process_state.write_state(names[0], self._load_state(group, names[0]))
                    continue
                try:
                    loaded.update(self._load_variables(group, groups[group]))
                except NameError:  # A `__setstate__`, for example, uses an imported module.
                    deferred[group] = groups[group]
                    raise
        for name, value in loaded.items():
            self._errors.pop(name, None)
            with self._record_failure([name]):
                if name.startswith("<"):
                    process_state.write_state(name, value)
                else:
                    self._shell.user_ns[name] = apply_class_state(value)
        self._bound.update(loaded)
        return deferred

    def _load_variables(self, group: str, requested: Json) -> dict[str, Any]:
        names, values = requested["names"], self._loader.load_group(group)
        omitted = (name for name in names if name not in values)
        self._errors.update(dict.fromkeys(omitted, str(ForeignBytecodeError())))
        values = {name: values[name] for name in names if name in values}
        self._check.add_group(self._loader.current, values, requested["value"])
        return values

    def _load_state(self, group: str, name: str) -> Any:
        if name != process_state.ENVIRONMENT:
            return self._loader.load_group(group)[name]
        if group not in self._environments:
            raise CoverageError(
                "the environment is never stored, so it goes back only in the same kernel"
            )
        return dict(self._environments[group])

    @contextmanager
    def _record_failure(self, names: list[str]) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self._errors.update(dict.fromkeys(names, format_load_error(error)))
