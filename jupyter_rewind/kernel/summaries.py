"""Summaries and size estimates of variables, computed without running user code."""

from __future__ import annotations

import math
import sys
import types
from collections import deque
from itertools import islice
from typing import Any

from .introspection import (
    DICT_TYPES,
    MAIN_MODULE,
    find_base,
    get_instance_dict,
    get_lineage,
    parse_names,
)
from .lazy_imports import LAZY_IMPORT_TYPE, parse_lazy_import

# Reading `shape` on other types can run a query.
_SHAPED_TYPES = parse_names(
    """numpy.ndarray pandas.NDFrame pandas.Index polars.DataFrame polars.Series pyarrow.Table
    pyarrow.RecordBatch torch.Tensor scipy._spbase scipy.spmatrix"""
)
_SIZED_TYPES = (list, tuple, *DICT_TYPES, set, frozenset, deque)
_NAMED_TYPES = parse_names("builtins.sentinel typing.TypeAliasType")
_RANDOM_STATE_TYPES = parse_names(
    """_random.Random numpy.Generator numpy.RandomState numpy.BitGenerator
    torch.Generator"""
)
_MAX_VALUE_LENGTH = 40
_SAMPLE_SIZE = 4
_MAX_VISITED_COUNT = 100


def summarize_value(value: Any, *, show_content: bool) -> str:
    """Return text such as `DataFrame 10,000×13`, with a short value only if `show_content`."""
    kind = type(value)
    try:
        detail = _format_detail(value, kind, show_content)
    except Exception:
        detail = ""
    name = "class" if issubclass(kind, type) else kind.__name__
    return f"{name} {detail}".strip().encode(errors="replace").decode()


def _format_detail(value: Any, kind: type, show_content: bool) -> str:
    names = get_lineage(kind)
    if names & _SHAPED_TYPES:
        shape = "×".join(f"{length:,}" for length in value.shape)
        has_dtype = "numpy.ndarray" in names or "torch.Tensor" in names
        return f"{shape} {str(value.dtype).rpartition('.')[2][:20]}".strip() if has_dtype else shape
    for container in _SIZED_TYPES:
        if issubclass(kind, container):
            count = container.__len__(value)
            return f"{count:,} item{'s' * (count != 1)}"
    if kind in (str, bytes):
        if show_content and len(value) <= _MAX_VALUE_LENGTH:
            return repr(value)
        return f"{len(value):,} {'characters' if kind is str else 'bytes'}"
    if show_content and (kind in (int, float, bool, complex) or "numpy.number" in names):
        text = str(value)
        return text if len(text) <= _MAX_VALUE_LENGTH else ""
    if kind is LAZY_IMPORT_TYPE:
        statement = parse_lazy_import(value)
        return ".".join(filter(None, (statement.module, statement.member)))
    return value.__name__ if kind is types.ModuleType or names & _NAMED_TYPES else ""


def is_random_state(value: object) -> bool:
    """Return whether `value` is a random number generator."""
    return bool(get_lineage(type(value)) & _RANDOM_STATE_TYPES)


def estimate_size(root: object) -> int:
    """Return the approximate size of `root` in bytes, extrapolated from a sample."""
    queue: deque[tuple[Any, float]] = deque([(root, 1.0)])
    seen: set[int] = set()
    total = 0.0
    while queue and len(seen) < _MAX_VISITED_COUNT:
        value, weight = queue.popleft()
        kind = type(value)
        if kind in (str, bytes, bytearray, int, float):
            total += weight * sys.getsizeof(value)
            continue
        if id(value) in seen or kind is types.ModuleType:
            continue
        seen.add(id(value))
        names = get_lineage(kind)
        if names & _SHAPED_TYPES and MAIN_MODULE not in names and "scipy" not in names:
            try:
                total += weight * math.prod(value.shape) * 8
            except Exception:  # A nested tensor has no shape.
                total += weight
            continue
        container = find_base(kind, _SIZED_TYPES)
        if container is None:
            children = list(islice(get_instance_dict(value).values(), 30))
        else:
            is_dict = container in DICT_TYPES
            items = container.values(value) if is_dict else container.__iter__(value)
            children = list(islice(items, _SAMPLE_SIZE))
            weight *= container.__len__(value) / max(len(children), 1)
        queue.extend((item, weight) for item in children)
    return int(total + sum(16 * weight for _, weight in queue))
