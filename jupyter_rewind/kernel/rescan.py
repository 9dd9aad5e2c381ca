"""Selects the groups that the scan after a restore does not read.

Such a scan serves only the snapshot that ends the restore. The next capture reads every variable,
so it also finds what a finalizer or a library's loader changed as a side effect.
"""

from __future__ import annotations

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace

from .load_check import LoadedGroup
from .reproducibility import WRITER
from .scan import Group, ScanResult, compute_value
from .summaries import summarize_value


class Rescan:
    """Derives groups from the scan before a restore, and from the pickles that it loaded."""

    def __init__(self, previous: ScanResult | None, changed_names: Collection[str]) -> None:
        """`previous` is None unless it is current. The restore sets or removes `changed_names`."""
        self._previous = None if previous and previous.new_chunks else previous
        self._changed_names = set(changed_names)
        self._module_count = len(sys.modules)

    def list_known_groups(self, loaded: Sequence[LoadedGroup], spare_bytes: float) -> list[Group]:
        """Return the groups that need no reading. `spare_bytes` is `max_bytes` minus `loaded`."""
        previous = self._previous
        if spare_bytes < (previous.size if previous else 0):
            return []  # Only a full scan decides which variables fit.
        if any(group.load.has_user_code for group in loaded):
            return []
        return [*self._list_retained_groups(loaded), *filter(None, map(_describe_group, loaded))]

    def build_result(self, known: list[Group], names: Collection[str]) -> ScanResult | None:
        """Return the whole result, if the variables `names` are unchanged or in `known`."""
        previous, changed_names = self._previous, self._changed_names
        if not (previous and known and changed_names.isdisjoint(previous.uncovered)):
            return None
        # A handle can be the connection of a database, which is a group of its own.
        replaced = (g for g in previous.groups if not changed_names.isdisjoint(g.summaries))
        if _has_process_state(changed_names) or any(
            group.has_handles or _has_process_state(group.summaries) for group in replaced
        ):
            return None
        groups = [*known, *(g for g in previous.groups if _has_process_state(g.summaries))]
        if set(names).difference(previous.uncovered, *(group.summaries for group in groups)):
            return None
        return replace(previous, groups=groups)

    def _list_retained_groups(self, loaded: Sequence[LoadedGroup]) -> list[Group]:
        # An import can run the user's code, and a live handle joins the groups that hold it.
        has_imported = len(sys.modules) != self._module_count
        if not self._previous or has_imported or any(group.load.handles for group in loaded):
            return []
        retained = []
        for group in self._previous.groups:
            is_replaced = not self._changed_names.isdisjoint(group.summaries)
            if is_replaced and group.has_user_code:
                return []
            if not (is_replaced or _has_process_state(group.summaries)):
                retained.append(group)
        return retained


def _has_process_state(names: Collection[str]) -> bool:
    return any(name.startswith("<") for name in names)


def _describe_group(loaded: LoadedGroup) -> Group | None:
    """Return the group that a scan would find for `loaded`, if that has the stored pickle."""
    load, manifest = loaded.load, loaded.load.manifest
    names, refs = manifest["names"], tuple(load.refs)
    is_whole = len(names) == 1 and names == list(loaded.values)
    if not (is_whole and load.is_reproducible and manifest.get("writer") == WRITER):
        return None
    summaries = {names[0]: summarize_value(loaded.values[names[0]], show_content=True)}
    return Group(refs[0], compute_value(names, manifest["stream"]), summaries, refs, False, {})
