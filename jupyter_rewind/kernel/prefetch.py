"""Hashes medium-sized arrays and frames first, so that writing them overlaps the rest of a scan."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from .introspection import get_lineage, is_user_class, parse_names
from .pack import ChunkSink
from .pickler import PicklingContext, VariablePickler

# Their reducers cache their results, so the scan does not read them again.
_PREFETCHED_TYPES = parse_names("numpy.ndarray pandas.NDFrame")
_MIN_BYTES, _MAX_BYTES = 1 << 20, 128 << 20
# The share of `max_seconds` that smaller variables can lose.
_TIME_SHARE = 0.02


def prefetch_variables(
    context: PicklingContext,
    variables: Mapping[str, Any],
    sizes: Mapping[str, int],
    sink: ChunkSink,
    failed_names: set[str],
) -> None:
    """Pass to `sink` the new chunks of suitable variables among `sizes`, which has estimates.

    A variable that fails or is slow is added to `failed_names`, and is not tried again.
    """
    budget, sent_refs = context.budget, set[str]()
    deadline, max_bytes = budget.deadline, budget.max_bytes
    if sum(sizes.values()) > max_bytes / 2:
        return
    budget.deadline = min(deadline, time.monotonic() + _TIME_SHARE * budget.max_seconds)
    budget.max_bytes = max_bytes / 2
    try:
        for name, size in sizes.items():
            if name in failed_names or not _is_suitable(name, variables[name], size):
                continue
            try:
                with budget.transaction():
                    pickler = VariablePickler(context)
                    pickler.dump(variables[name])
                    pickler.flush_extent()
            except Exception:  # The scan reports the reason, if it fails there too.
                failed_names.add(name)
                return
            refs = [r for r in pickler.dependencies.refs if r in budget.new_chunks]
            if chunks := {ref: budget.new_chunks[ref] for ref in refs if ref not in sent_refs}:
                sent_refs.update(chunks)
                sink(chunks)
    finally:
        budget.deadline, budget.max_bytes = deadline, max_bytes


def _is_suitable(name: str, variable: object, size: int) -> bool:
    kind = type(variable)
    if name.startswith("<") or not _MIN_BYTES <= size <= _MAX_BYTES or is_user_class(kind):
        return False
    return bool(_PREFETCHED_TYPES & get_lineage(kind))
