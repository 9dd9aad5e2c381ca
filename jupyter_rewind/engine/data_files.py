"""Reading CSV and Parquet files as tables. Importing this module imports pyarrow and numpy."""

import csv
import io
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv
lazy from pyarrow import parquet

from jupyter_rewind.kernel.data_diff import TableTooLargeError, check_table_size
from jupyter_rewind.kernel.table_columns import (
    INTEGER_PATTERN,
    NUMBER_PATTERN,
    Column,
    Table,
    convert_arrow_column,
)

_DELIMITERS = ",;\t|"
# Blank lines, and the line that tells Excel the delimiter.
_PREAMBLE = re.compile(r"\A(\s*[\r\n])?(sep=.\r?\n)?")
_SAMPLE_LENGTH = 100_000
_SAMPLE_ROW_COUNT = 20
# Only in a column of numbers, since `NA` is also a country code.
_NUMERIC_NULL_PATTERN = "(?i:nan|na|n/a|#n/a|null|none|)"
_PANDAS_INDEX_NAME = "__index_level_0__"
_BATCH_ROW_COUNT = 2048


def read_csv_table(data: bytes) -> Table | None:
    """Return the table in CSV `data`, or None if its rows differ in length or it is binary."""
    text = data.decode("utf-8-sig", "backslashreplace")
    text = _PREAMBLE.sub("", text, count=1)
    headers = {
        delimiter: _read_header(text[:_SAMPLE_LENGTH], delimiter) for delimiter in _DELIMITERS
    }
    delimiter = _select_delimiter(headers)
    header = headers[delimiter]
    # A delimiter that the text does not have always gives one column.
    if "\0" in text or (len(header) < 2 and not all(headers.values())):
        return None
    check_table_size(text.count(delimiter) // len(header), len(header))
    # pandas names unnamed columns 0, 1 and so on.
    has_header = header == list(map(str, range(len(header)))) or not all(
        re.fullmatch(NUMBER_PATTERN, name.replace(",", ".") if delimiter == ";" else name)
        for name in header
    )
    keys = [f"column {number}" for number in range(1, len(header) + 1)]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(f"{text}\n".encode()),
            arrow_csv.ReadOptions(column_names=keys, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        ).slice(has_header)
    except pa.ArrowInvalid:
        return None
    check_table_size(table.num_rows, table.num_columns)
    is_padded = header[1:] and all(name.startswith(" ") for name in header[1:])
    arrays = map(compute.utf8_ltrim_whitespace, table.columns) if is_padded else table.columns
    columns = [
        _convert_csv_column(name.strip(), cells, has_decimal_comma=delimiter == ";")
        for name, cells in zip(header if has_header else keys, arrays, strict=True)
    ]
    return Table(columns, table.num_rows, None, lambda row: str(row + 1 + has_header))


def read_parquet_table(data: bytes, max_bytes: int) -> Table | None:
    """Return the table in Parquet `data`, or None if it is invalid.

    Raise `TableTooLargeError` if it decompresses to over `max_bytes`.
    """
    try:
        file = parquet.ParquetFile(pa.py_buffer(data))
        metadata, batches, size = file.metadata, [], 0
        check_table_size(metadata.num_rows, metadata.num_columns)
        row_groups = map(metadata.row_group, range(metadata.num_row_groups))
        if sum(group.total_byte_size for group in row_groups) > max_bytes:
            raise TableTooLargeError
        # The metadata has the sizes before dictionary and run-length decoding.
        for batch in file.iter_batches(_BATCH_ROW_COUNT, use_threads=False):
            batches.append(batch)
            if (size := size + batch.nbytes) > max_bytes:
                raise TableTooLargeError
        table = pa.Table.from_batches(batches, file.schema_arrow)
        table.validate(full=True)
    except pa.ArrowException, OSError, ValueError:
        return None
    columns = [
        convert_arrow_column(name, cells)
        for name, cells in zip(table.column_names, table.columns, strict=True)
        if name != _PANDAS_INDEX_NAME or not pa.types.is_integer(cells.type)
    ]
    return Table(columns, table.num_rows)


def _select_delimiter(headers: Mapping[str, list[str]]) -> str:
    """Return the delimiter that gives the most columns, not counting decimal commas."""
    delimiter = max(headers, key=lambda candidate: len(headers[candidate]))
    # With a decimal comma in every field, commas give one column more than the real delimiter.
    for candidate in "\t;":
        if delimiter == "," and len(headers[","]) - 1 == len(headers[candidate]) > 1:
            return candidate
    return delimiter


def _read_header(sample: str, delimiter: str) -> list[str]:
    """Return the first row, if `delimiter` gives the first rows equal lengths."""
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter)
        nonblank_rows = (row for row in reader if row[1:] or "".join(row).strip())
        rows = list(islice(nonblank_rows, _SAMPLE_ROW_COUNT + 1))
        # The sample can end inside its last row.
        if len({len(row) for row in rows[:-1] or rows}) == 1:
            return rows[0]
    return []


def _convert_csv_column(name: str, cells: Any, *, has_decimal_comma: bool) -> Column:
    """Return `cells` as integers, floats or text. Samples show them as the file has them."""
    type_name, values = _parse_numbers(cells, has_decimal_comma=has_decimal_comma) or (
        "text",
        compute.if_else(compute.equal(cells, ""), None, cells),
    )
    return convert_arrow_column(name, values)._replace(
        type_name="empty" if values.null_count == len(values) else type_name,
        get_value=lambda row: cells[row].as_py(),
    )


def _parse_numbers(cells: Any, *, has_decimal_comma: bool) -> tuple[str, Any] | None:
    def match_cells(cells: Any, pattern: str) -> Any:
        return compute.match_substring_regex(cells, f"^({pattern})$")

    def match_all(cells: Any, pattern: str) -> bool:
        # Most columns of text fail in their first rows.
        parts = (cells.slice(0, _SAMPLE_ROW_COUNT), cells)
        return all(compute.all(match_cells(part, pattern), min_count=0).as_py() for part in parts)

    cells = compute.utf8_trim_whitespace(cells)
    if has_decimal_comma:
        cells = compute.replace_substring(cells, ",", ".")
    numbers = compute.if_else(match_cells(cells, _NUMERIC_NULL_PATTERN), None, cells)
    if numbers.null_count == len(numbers):
        return None
    with suppress(pa.ArrowInvalid):  # An integer of over 64 bits stays text, and so exact.
        if match_all(numbers, INTEGER_PATTERN):
            return "integer", compute.utf8_ltrim(numbers, "+").cast(pa.int64())
        if match_all(numbers, NUMBER_PATTERN):
            return "float", numbers.cast(pa.float64())
    return None
