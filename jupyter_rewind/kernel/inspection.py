"""The queries of `trace` and `load`."""

from __future__ import annotations

import math
import numbers
import time
import types
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from . import rebuild
from .copies import (
    CopyLoader,
    StoredVariables,
    VariableLoadError,
    compute_fingerprint,
    create_pickling_context,
)
from .definitions import CLASS_IDENTITIES
from .foreign_bytecode import ForeignBytecodeError
from .loader import Loader, format_exception, format_load_error
from .queries import CURRENT_CONTEXT, Json, preserve_process_state

MAX_REPR_LENGTH = 100_000
# A gateway accepts messages of up to 10 MB, and JSON takes up to 12 bytes for a character.
_MAX_BATCH_LENGTH = 500_000


class _VariableNotProvided(BaseException):
    """Aborts an evaluation that refers to variables whose chunks it was not given."""


class _TraceScope(StoredVariables):
    """Records the names that an expression reads, and reuses the previous evaluation's groups."""

    def __init__(
        self,
        stored: StoredVariables,
        other_names: set[str],
        unstored: Mapping[str, str],
        retain: Collection[str],
    ) -> None:
        super().__init__(stored.source, stored.groups)
        self.read_names: set[str] = set()
        self._other_names, self._unstored, self._retain = other_names, unstored, retain
        self._cache = CURRENT_CONTEXT.get().cache
        self._fingerprints: dict[str, str | None] = {}
        while self._cache:
            group, (values, fingerprint) = self._cache.popitem()
            if group in self.groups.values():
                self.loaded_groups[group], self._fingerprints[group] = values, fingerprint

    @property
    def missing_names(self) -> set[str]:
        """The variables that code refers to, and whose chunks were not provided."""
        return (self.read_names | self.global_names) & self._other_names

    def __missing__(self, name: str) -> Any:
        self.read_names.add(name)
        if name in self._other_names:
            raise _VariableNotProvided
        if name in self._unstored:
            raise VariableLoadError(name, self._unstored[name])
        return super().__missing__(name)

    def add_code(self, code: types.CodeType) -> None:
        super().add_code(code)
        # Aborting now, and not at the function's call, avoids loading its arguments twice.
        if self.missing_names:
            raise _VariableNotProvided

    def on_load(self, group: str, loader: CopyLoader) -> None:
        if group in self._retain and not loader.has_definitions:
            self._fingerprints[group] = compute_fingerprint(self.loaded_groups[group], self)

    def release(self) -> None:
        """Cache the groups in `retain` that the expression did not mutate, and free the rest."""
        for group, fingerprint in self._fingerprints.items():
            values = self.loaded_groups[group]
            is_retained = fingerprint and group in self._retain
            if is_retained and compute_fingerprint(values, self) == fingerprint:
                self._cache[group] = values, fingerprint
        super().release()


def evaluate_batch(
    *states: StoredVariables, expression: str, options: Sequence[Json], max_seconds: float
) -> list[Json]:
    """Return the result of `_evaluate_expression` on each of `states`, with its `options`.

    The list ends early after a result with `needs`, once `max_seconds` have passed, or once it
    has `_MAX_BATCH_LENGTH` characters.
    """
    deadline, results, length = time.monotonic() + max_seconds, [], 0
    for stored, arguments in zip(states, options):
        with preserve_process_state():
            results.append(result := _evaluate_expression(stored, expression, **arguments))
        length += len(result.get("value") or result.get("error", ""))
        if "needs" in result or time.monotonic() >= deadline or length >= _MAX_BATCH_LENGTH:
            break
    return results


def _evaluate_expression(
    stored: StoredVariables,
    expression: str,
    other_names: Sequence[str],
    unstored: Mapping[str, str],
    retain: Sequence[str],
) -> Json:
    """Return the `value` or `error` of `expression`, and the `names` that it read.

    If it refers to any of `other_names`, return only those, as `needs`. `unstored` has the reason
    for each variable that cannot be loaded. The groups in `retain` stay loaded for the next call.
    """
    scope = _TraceScope(stored, set(other_names), unstored, retain)
    result: Json = {}
    try:
        code = compile(expression, "<trace>", "eval", dont_inherit=True)
        scope.add_code(code)
        scope.load_quoted_names()
        value = eval(code, scope)
        result = {"value": _format_text(repr(value)), "number": _convert_to_number(value)}
    except _VariableNotProvided:
        pass
    except VariableLoadError as error:
        result = {"error": _format_text(str(error))}
    except (Exception, SystemExit) as error:
        result = {"error": _format_text(format_exception(error))}
    finally:
        scope.release()
    # A bare `except` in a stored function may have caught `_VariableNotProvided`.
    if scope.missing_names:
        return {"needs": sorted(scope.missing_names)}
    return {**result, "names": sorted(name for name in scope.read_names if type(name) is str)}


def bind_copy(stored: StoredVariables, name: str, alias: str) -> bool:
    """Bind a copy of `name` to the live `alias`. Return False if that has another value."""
    context = CURRENT_CONTEXT.get()
    namespace = context.namespace
    try:
        value = _load_live_copy(stored, name, namespace, context.process_id)
    except (Exception, SystemExit) as error:
        raise VariableLoadError(name, format_load_error(error)) from error
    if alias in namespace:
        fingerprint = compute_fingerprint(value, namespace)
        return bool(fingerprint) and compute_fingerprint(namespace[alias], namespace) == fingerprint
    namespace[alias] = value
    context.bound_names.add(alias)
    return True


def load_copy(stored: StoredVariables, name: str) -> Any:
    """Return a copy of `name`. Its functions get copies of the stored globals that they read."""
    stored.identities.update(CLASS_IDENTITIES)
    value, attempted = stored[name], {name}
    while names := stored.global_names - attempted:
        attempted |= names
        for global_name in names:
            with suppress(KeyError, VariableLoadError):  # The function raises `NameError` later.
                stored[global_name]
    stored.groups = {}
    return value


def _load_live_copy(
    stored: StoredVariables, name: str, namespace: dict[str, Any], process_id: str
) -> object:
    """Load `name` as a restore does, with live classes and globals, but change no class."""
    group = stored.groups[name]
    context = create_pickling_context(namespace, process_id)
    values = Loader(stored.source, context, ()).load_group(group)
    if name not in values:
        raise ForeignBytecodeError
    if type(values[name]) is not rebuild.ClassState:
        return values[name]
    loader = CopyLoader(stored.source, namespace, CLASS_IDENTITIES.copy())
    return loader.copy_class(group, name, values[name].cls)


def _convert_to_number(value: Any) -> float | None:
    if isinstance(value, bool) or not isinstance(value, (numbers.Real, Decimal)):
        return None
    with suppress(OverflowError, ValueError, TypeError):
        return number if math.isfinite(number := float(value)) else None
    return None


def _format_text(text: str) -> str:
    suffix = "…" if len(text) > MAX_REPR_LENGTH else ""
    return text[:MAX_REPR_LENGTH].encode(errors="backslashreplace").decode() + suffix
