"""The columns of pandas, polars and Arrow tables and of arrays, in one form for comparison.

Each cell gets a 64-bit key. Equal values have equal keys in every library and type, so that
`1` and `1.0`, or one instant in two units, are not a change.
"""

from __future__ import annotations

import io
import math
import pickle
import re
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from functools import partial
from typing import Any, Callable, NamedTuple

import numpy as np

from .introspection import get_lineage
from .row_alignment import NULL_KEY, Array

# With a leading zero, digits are a code, and converting them to a number loses data.
INTEGER_PATTERN = r"[-+]?(0|[1-9][0-9]*)"
NUMBER_PATTERN = rf"({INTEGER_PATTERN}(\.[0-9]*)?|[-+]?\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]?[iI]nf"

_KEY_MASK = (1 << 64) - 1
_FRACTION_SALT = 0x5851F42D4C957F2D
# Without it, a negative integer would equal the unsigned one that a cast wraps it to.
_UNSIGNED_SALT = 0x2545F4914F6CDD1D
_NAN_KEY = NULL_KEY + 1
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_NANOSECONDS_BY_UNIT = {
    "D": 86_400 * 10**9,
    "h": 3600 * 10**9,
    "m": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
}
_MAX_ARRAY_COLUMN_COUNT = 32
_VALUES_NAME = "values"


class Column(NamedTuple):
    """One column of a table."""

    name: str
    type_name: str
    read_values: Callable[[], tuple[Array, Array]]
    """Returns a numpy array or a list, and a mask of the nulls."""
    get_value: Callable[[int], object]
    """Returns the value of one row, for display."""
    source_names: tuple[str, ...] = ()
    """The name of its series or index level, or each part of a hierarchical name."""


class Table(NamedTuple):
    """A table or an array."""

    columns: Sequence[Column]
    row_count: int
    labels: Array = None
    """The labels of an unnamed integer index. Any other index is among the columns."""
    format_label: Callable[[int], str] = str
    """Returns the name of the row at a position."""
    layout: tuple[int, ...] = ()
    """The trailing dimensions of an array that has one element in each row."""


def convert_to_table(value: Any) -> Table | None:
    """Return `value` as a table without copying its data, or None for an unsupported type."""
    names = get_lineage(type(value))
    if "pandas.NDFrame" in names:
        if value.ndim == 1:
            return _add_series_name(_convert_pandas(value.to_frame(_VALUES_NAME)), value.name)
        return _convert_pandas(value)
    if names & {"polars.DataFrame", "polars.Series"}:
        frame = value.to_frame(_VALUES_NAME) if "polars.Series" in names else value
        columns = [
            Column(s.name, str(s.dtype), partial(_read_polars, s), partial(_get_polars_value, s))
            for s in frame.get_columns()
        ]
        table = Table(columns, frame.height)
        return table if frame is value else _add_series_name(table, value.name)
    if names & {"pyarrow.Table", "pyarrow.RecordBatch"}:
        pairs = zip(value.column_names, value.columns)
        return Table([convert_arrow_column(name, array) for name, array in pairs], value.num_rows)
    if "numpy.ndarray" in names and value.ndim:
        return _convert_array(value if np.ma.isMaskedArray(value) else np.asarray(value))
    return None


def convert_arrow_column(name: str, array: Any) -> Column:
    """Return an Arrow array as a column."""
    return Column(name, str(array.type), partial(_read_arrow, array), lambda i: array[i].as_py())


def compute_keys(column: Column, *, parse_text: bool = False) -> Array:
    """Return the key of each cell. With `parse_text`, a number or date as text has its own key."""
    values, nulls = column.read_values()
    kind = values.dtype.kind if isinstance(values, np.ndarray) else "O"
    if kind in "biu":
        keys = values.astype(np.uint64)
        if kind == "u":
            keys[keys >= np.uint64(2**63)] ^= np.uint64(_UNSIGNED_SALT)
    elif kind == "f":
        keys = _compute_float_keys(values.astype(np.float64))
    elif kind in "mM":
        keys = _compute_time_keys(values)
    else:
        items: Iterable[Any] = values.tolist() if isinstance(values, np.ndarray) else values
        items = map(_parse_text, items) if parse_text else items
        keys = np.fromiter(map(_compute_key, items), np.uint64, len(values))
    keys[nulls] = NULL_KEY
    return keys


def _add_series_name(table: Table, name: object) -> Table:
    *levels, values = table.columns
    return table._replace(columns=[*levels, values._replace(source_names=_split_name(name))])


def _split_name(name: object) -> tuple[str, ...]:
    return tuple(map(str, name)) if isinstance(name, tuple) else (str(name),)


def _compute_float_keys(values: Array) -> Array:
    keys = values.view(np.uint64) ^ np.uint64(_FRACTION_SALT)
    is_integer = (np.abs(values) < 2.0**63) & (np.trunc(values) == values)
    keys[is_integer] = values[is_integer].astype(np.int64).astype(np.uint64)
    keys[np.isnan(values)] = _NAN_KEY
    return keys


def _compute_time_keys(values: Array) -> Array:
    if values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] in ("Y", "M", "W"):
        values = values.astype("datetime64[D]")
    unit, step = np.datetime_data(values.dtype)
    nanoseconds = step * _NANOSECONDS_BY_UNIT.get(unit, 1)
    return values.astype(np.int64).astype(np.uint64) * np.uint64(nanoseconds)


def _compute_key(value: Any) -> int:
    if isinstance(value, str):
        return hash(value) & _KEY_MASK
    if value is None:
        return NULL_KEY
    if isinstance(value, (np.number, np.bool_)):
        value = value.item()
    if isinstance(value, Decimal) and value.is_finite() and Decimal(str(float(value))) == value:
        value = float(value)
    if isinstance(value, float):
        if not (value.is_integer() and abs(value) < 2**63):
            bits: int = struct.unpack("Q", struct.pack("d", value))[0]
            return _NAN_KEY if math.isnan(value) else bits ^ _FRACTION_SALT
        value = int(value)
    if isinstance(value, int) and -(2**63) <= value <= _KEY_MASK:
        return value ^ _UNSIGNED_SALT if value >= 2**63 else value & _KEY_MASK
    if type(value) is date:
        value = datetime(value.year, value.month, value.day)
    if type(value) is datetime:
        instant = value if value.tzinfo else value.replace(tzinfo=timezone.utc)
        return (instant - _EPOCH) // timedelta(microseconds=1) * 1000 & _KEY_MASK
    if isinstance(value, datetime) and hasattr(value, "asm8"):  # A pandas `Timestamp`, in UTC.
        return int(_compute_time_keys(np.array([value.asm8]))[0])
    # A `repr` can be abbreviated, or hold an address.
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer)
    pickler.fast = True  # With a memo, the bytes depend on which objects are shared.
    pickler.dump(value)
    return hash(buffer.getvalue()) & _KEY_MASK


def _parse_text(value: object) -> object:
    if isinstance(value, str):
        with suppress(ValueError):
            if re.fullmatch(NUMBER_PATTERN, value):
                return int(value) if re.fullmatch(INTEGER_PATTERN, value) else float(value)
            if value[4:5] == "-":
                return datetime.fromisoformat(value)
    return value


def _convert_pandas(frame: Any) -> Table:
    def convert_series(name: str, series: Any) -> Column:
        read_values, get_value = partial(_read_pandas, series), series.array.__getitem__
        return Column(name, str(series.dtype), read_values, get_value, _split_name(series.name))

    index = frame.index
    columns = [convert_series(str(name), series) for name, series in frame.items()]
    if index.names == [None] and isinstance(index.dtype, np.dtype) and index.dtype.kind in "iu":
        labels = index.to_numpy().astype(np.uint64)
        return Table(columns, len(frame), labels, lambda row: str(index[row]))
    levels = [
        convert_series("(index)" if name is None else f"{name} (index)", index.get_level_values(i))
        for i, name in enumerate(index.names)
    ]
    return Table([*levels, *columns], len(frame))


def _read_pandas(series: Any) -> tuple[Array, Array]:
    dtype, nulls = series.dtype, np.asarray(series.isna())
    if isinstance(dtype, np.dtype):
        return series.to_numpy(), nulls
    if hasattr(dtype, "pyarrow_dtype"):
        return _read_arrow(series.array.__arrow_array__())[0], nulls
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        return series.to_numpy(dtype.numpy_dtype, na_value=False), nulls
    if dtype.kind == "M" and hasattr(dtype, "tz"):
        return series.to_numpy(dtype.base), nulls  # In UTC.
    if dtype.name == "category" and len(dtype.categories):
        return _read_pandas(dtype.categories)[0][series.array.codes], nulls
    return series.to_numpy(object, na_value=None), nulls


def _read_polars(series: Any) -> tuple[Array, Array]:
    name, nulls = str(series.dtype), series.is_null().to_numpy()
    if re.fullmatch(r"(U?Int|Float)(8|16|32|64)|Boolean", name):
        return series.fill_null(strategy="zero").to_numpy(), nulls
    return series.to_numpy() if name.startswith(("Date", "Duration")) else series.to_list(), nulls


def _get_polars_value(series: Any, row: int) -> object:
    return series.slice(row, 1).to_list()[0]  # Indexing gives a `Series` for a list.


def _read_arrow(array: Any) -> tuple[Array, Array]:
    name = str(array.type)
    if name.startswith("dictionary"):
        return _read_arrow(array.cast(array.type.value_type))
    nulls = _convert_arrow_array(array.is_null())
    if re.fullmatch(r"u?int\d+|float|double|bool", name):
        return _convert_arrow_array(array.fill_null(False if name == "bool" else 0)), nulls
    if name.startswith(("timestamp", "date", "duration", "string", "large_string")):
        return _convert_arrow_array(array), nulls
    return array.to_pylist(), nulls


def _convert_arrow_array(array: Any) -> Array:
    return array.to_numpy() if hasattr(array, "chunks") else array.to_numpy(zero_copy_only=False)


def _convert_array(array: Array) -> Table:
    def convert_vector(name: str, vector: Array) -> Column:
        # The width of a string type follows from its values.
        type_name = "str" if vector.dtype.kind == "U" else str(vector.dtype)
        return Column(name, type_name, partial(_read_array, vector), vector.__getitem__)

    if array.ndim == 1 and array.dtype.names:
        return Table([convert_vector(name, array[name]) for name in array.dtype.names], len(array))
    if array.ndim == 2 and array.shape[1] <= _MAX_ARRAY_COLUMN_COUNT:
        return Table([convert_vector(f"[:, {i}]", v) for i, v in enumerate(array.T)], len(array))

    def format_position(row: int) -> str:
        return str([int(index) for index in np.unravel_index(row, array.shape)])

    column = convert_vector(_VALUES_NAME, array.reshape(-1))
    return Table([column], array.size, None, format_position, array.shape[1:])


def _read_array(vector: Array) -> tuple[Array, Array]:
    values = np.ma.getdata(vector)
    nulls = np.ma.getmaskarray(vector)
    if values.ndim > 1:  # A field of a structured array can have a shape.
        return [cell.tobytes() for cell in values], nulls.all(tuple(range(1, values.ndim)))
    return values, nulls | (values != values) if values.dtype.kind in "fmM" else nulls
