"""Reducers for pandas and polars, whose default pickles copy data or break copy-on-write."""

from __future__ import annotations

import sys
from typing import Any

from . import rebuild
from .instances import PROTOCOL, attach_attributes
from .introspection import get_instance_dict, get_lineage
from .pickler import ReducedCall, Reducer, VariablePickler

_VERSIONS_WITHOUT_COPY_ON_WRITE = ("0.", "1.", "2.")
# What pandas keeps in an object's `__dict__`, and either pickles or recomputes.
_PANDAS_ATTRIBUTES = {
    *("_mgr", "_attrs", "_flags", "_name", "_typ", "_metadata", "_cache"),
    *("_item_cache", "_cacher", "_is_copy", "plot", "sparse", "list", "struct"),
}
_POLARS_ATTRIBUTES = {"_s", "_df"}
_MIN_ROW_COUNT = 100_000
# pandas warns of a frame with over a hundred separate columns.
_MAX_COLUMN_COUNT = 64


def has_copy_on_write() -> bool:
    """Return whether the imported pandas never lets a write to one frame change another."""
    return sys.modules["pandas"].__version__[:2] not in _VERSIONS_WITHOUT_COPY_ON_WRITE


def _reduce_separately(pickler: VariablePickler, frame: Any) -> Any:
    """Use a separate memo: loaded frames that shared an array would not copy it on write."""

    def read_data() -> rebuild.Data:
        return pickler.pickle_separately(ReducedCall(*_reduce_without_newobj(frame)))

    return rebuild.apart, (pickler.compute_once(id(frame), frame, read_data),)


def _reduce_pandas(pickler: VariablePickler, frame: Any) -> Any:
    def read_data() -> tuple[Any, ...] | None:
        if not (columns := split_columns(frame)):
            return None
        data = tuple(pickle_column(pickler, column) for column in columns)
        rest = (frame.index, frame.columns, frame.attrs, frame.flags.allows_duplicate_labels)
        return data, pickler.pickle_separately(rest)

    args = pickler.compute_once(("columns", id(frame)), frame, read_data)
    reduced = (rebuild.frame, args) if args else _reduce_separately(pickler, frame)
    pickler.frames.append(frame)
    if _PANDAS_ATTRIBUTES.issuperset(get_instance_dict(frame)):
        return reduced
    stored = {*_PANDAS_ATTRIBUTES, *frame._metadata, *frame._accessors}
    return attach_attributes(pickler, reduced, frame, stored)


def split_columns(frame: Any, row_count: int | None = None) -> list[Any]:
    """Return the unlabelled columns of a long DataFrame, which can be restored individually.

    The list is empty for any other object, for a frame that lacks a given `row_count`, and before
    pandas 3, where frames cannot safely share a column.
    """
    pandas: Any = sys.modules.get("pandas")
    if type(frame) is not getattr(pandas, "DataFrame", None) or not has_copy_on_write():
        return []
    if len(frame) < _MIN_ROW_COUNT or frame.shape[1] > _MAX_COLUMN_COUNT:
        return []
    if row_count not in (None, len(frame)):
        return []
    unlabelled = frame.reset_index(drop=True)
    unlabelled.attrs = {}
    columns = [column.rename(None) for _, column in unlabelled.items()]
    # Extracting each column from row-major data would take one pass per column.
    arrays = (column.values for column in columns if "numpy" in get_lineage(type(column.dtype)))
    return columns if all(array.flags.contiguous for array in arrays) else []


def pickle_column(pickler: VariablePickler, column: Any) -> rebuild.Data:
    """Return the separate pickle of a column from `split_columns`."""
    return pickler.pickle_separately(ReducedCall(*_reduce_without_newobj(column)))


def _reduce_without_newobj(value: Any) -> tuple[Any, ...]:
    """Return the reduction of `value` without NEWOBJ, which `ReducedCall` may not use."""
    constructor, args, *rest = value.__reduce_ex__(PROTOCOL)
    if constructor.__name__ == "__newobj__":
        constructor = rebuild.blank
    return (constructor, args, *rest)


def _reduce_arrow_column(pickler: VariablePickler, column: Any) -> Any:
    chunks = vars(column).get("_pa_array")
    # pandas copies the chunks into one. That only pays off for a slice of a large array.
    if chunks is None or chunks.get_total_buffer_size() > 2 * chunks.nbytes:
        return NotImplemented
    return rebuild.instance, (type(column), {**vars(column), "_cache": {}})


def _reduce_polars_series(pickler: VariablePickler, series: Any) -> Any:
    # Pickling copies the series, so check the size limit first.
    pickler.budget.check_limits(series.estimated_size())
    return _attach_polars_attributes(pickler, _reduce_separately(pickler, series), series)


def _reduce_polars_frame(pickler: VariablePickler, frame: Any) -> Any:
    """Pickle each column separately, so that only changed columns are stored again."""
    pickler.budget.check_limits(frame.estimated_size())
    if type(frame).__module__.partition(".")[0] != "polars" or not frame.width:
        return _attach_polars_attributes(pickler, _reduce_separately(pickler, frame), frame)
    return _attach_polars_attributes(pickler, (type(frame), (frame.get_columns(),)), frame)


def _attach_polars_attributes(pickler: VariablePickler, reduced: Any, value: Any) -> Any:
    stored = {*_POLARS_ATTRIBUTES, *getattr(type(value), "_accessors", ())}
    return attach_attributes(pickler, reduced, value, stored)


def _reduce_index(pickler: VariablePickler, index: Any) -> Any:
    reduced = index.__reduce_ex__(PROTOCOL)
    stored = {name for name in get_instance_dict(index) if name.startswith("_")}
    if len(reduced) > 2 and reduced[2] is not None:
        return reduced
    return attach_attributes(pickler, reduced[:2], index, {*stored, *index._accessors, "sortorder"})


REDUCERS: dict[str, Reducer] = {
    "pandas.NDFrame": _reduce_pandas,
    "pandas.Index": _reduce_index,
    "pandas.Block": _reduce_separately,
    "pandas.ArrowExtensionArray": _reduce_arrow_column,
    "polars.Series": _reduce_polars_series,
    "polars.DataFrame": _reduce_polars_frame,
}
