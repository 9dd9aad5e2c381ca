"""Checks the values that a restore loaded against the pickle that was captured."""

from __future__ import annotations

import gc
import io
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from types import FunctionType, ModuleType
from typing import Any

from . import rebuild
from .chunks import BytesLike, ChunkSource, parse_extent
from .class_loading import apply_class_state
from .comparison import UNCOMPARED_PACKAGE, PickleComparison
from .copies import create_pickling_context
from .definitions import get_class_definition
from .handles import iter_leaves
from .introspection import SCALAR_TYPES
from .loader import HOOK_FREE_FORMAT, GroupLoad, format_exception, open_data
from .pickler import VariablePickler
from .scan import Group, ScanResult


@dataclass(frozen=True)
class LoadedGroup:
    """The variables that a restore bound from one stored group."""

    load: GroupLoad
    values: dict[str, Any]
    stored_value: str


class LoadCheck:
    """Checks the groups that one restore has bound, and unbinds each that differs."""

    def __init__(self, source: ChunkSource, namespace: dict[str, Any]) -> None:
        self._source, self._namespace = source, namespace
        self.groups: list[LoadedGroup] = []
        self._previous: dict[str, Any] = {}

    def add_group(self, load: GroupLoad, values: dict[str, Any], stored_value: str) -> None:
        """Add the loaded `values`, which are not yet bound. Their digest was `stored_value`."""
        values = {name: value for name, value in values.items() if not name.startswith("<")}
        self.groups.append(LoadedGroup(load, values, stored_value))
        for name, value in values.items() if load.ran_custom_code else ():
            if name in self._namespace:
                self._previous[name] = previous = self._namespace[name]
                if type(value) is rebuild.ClassState and value.cls is previous:
                    pickler = VariablePickler(create_pickling_context(self._namespace))
                    definition = get_class_definition(pickler, previous)
                    self._previous[name] = definition[1] if definition else previous

    def unbind_altered(self, scan: ScanResult) -> dict[str, str]:
        """Give each variable of an altered group its previous value, and return the reasons.

        `scan` followed the binding.
        """
        scanned = {name: group for group in scan.groups for name in group.summaries}
        reasons: dict[str, str] = {}
        for group in self.groups:
            matches = [scanned.get(name) for name in group.values]
            is_identical = all(match and match.value == group.stored_value for match in matches)
            if is_identical or not group.load.ran_custom_code:
                continue
            # Nothing would be compared.
            if all(matches) and all(map(_is_uncompared, group.values.values())):
                continue
            if reason := self._find_load_error(group, matches[0], scan.new_chunks):
                reasons.update(dict.fromkeys(group.values, reason))
        for name in reasons:
            if name in self._previous:
                self._namespace[name] = apply_class_state(self._previous[name])
            else:
                self._namespace.pop(name, None)
        return reasons

    def list_iterator_holders(self) -> dict[str, str]:
        """Return a clause for each variable that holds a live iterator which has advanced."""
        reasons = {}
        for group in self.groups:
            advanced_ids = set(map(id, group.load.advanced_iterators))
            for name, value in group.values.items() if advanced_ids else ():
                holder = value.cls if type(value) is rebuild.ClassState else value
                for leaf in iter_leaves([holder]):
                    if id(leaf) in advanced_ids:
                        kind = type(leaf).__name__
                        reasons[name] = f"its {kind} has advanced and can't go back; the rest did"
        return reasons

    def _find_load_error(
        self, group: LoadedGroup, scanned: Group | None, chunks: Mapping[str, BytesLike]
    ) -> str | None:
        """Return a clause that says how `group` differs from its capture, or None.

        `scanned` is the group that now has its first variable, and `chunks` are the scan's.
        """
        manifest, values = group.load.manifest, group.values
        names = manifest["names"]
        try:
            if (
                scanned
                and list(scanned.summaries) == names == sorted(values, key=names.index)
                and all(ref in chunks or ref in self._source for ref in scanned.refs)
            ):
                stream = scanned.stream
            else:
                context = create_pickling_context(self._namespace)
                pickler = VariablePickler(context, live_handles=group.load.handles)
                for name in names:
                    pickler.dump(values.get(name))
                stream, chunks = pickler.flush_extent(), context.budget.new_chunks
            difference = PickleComparison(
                partial(open_data, self._source),
                partial(self._open_new_data, chunks),
                cache(partial(_find_set_lengths, values)),
                is_same_format=manifest["format"] >= HOOK_FREE_FORMAT,
            ).find_difference(manifest["stream"], stream, names, values.keys())
        except Exception as error:
            reason = format_exception(error)
            return f"the loaded value can't be checked against its capture ({reason})"
        if difference is None:
            return None
        return f"loading it changes {difference}; `rewind load` gives that altered copy"

    def _open_new_data(self, chunks: Mapping[str, BytesLike], data: rebuild.Data) -> io.BytesIO:
        if isinstance(data, bytes):
            return io.BytesIO(data)
        refs = (ref for ref, _ in parse_extent(data))
        return io.BytesIO(
            b"".join(chunks[ref] if ref in chunks else self._source.read_chunk(ref) for ref in refs)
        )


def _is_uncompared(value: object) -> bool:
    return str(type(value).__module__).partition(".")[0] == UNCOMPARED_PACKAGE


def _find_set_lengths(root: object) -> set[int]:
    """Return the length of each set that `root` refers to, other than through code."""
    ndarray = getattr(sys.modules.get("numpy"), "ndarray", None)
    lengths, visited_ids = set(), set()
    pending: list[Any] = [root]
    while pending:
        value = pending.pop()
        kind = type(value)
        if kind in SCALAR_TYPES or id(value) in visited_ids:
            continue
        visited_ids.add(id(value))
        if issubclass(kind, (set, frozenset)):
            lengths.add((set if issubclass(kind, set) else frozenset).__len__(value))
        if kind is ndarray and value.dtype == object:  # The collector does not see its items.
            pending += value.flat
        elif not issubclass(kind, (type, ModuleType, FunctionType)):
            pending += gc.get_referents(value)
    return lengths
