"""Compares two versions of a table or an array. The result has the fields of `DataDiff`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .credentials import CredentialDetector
from .row_alignment import NULL_KEY, Alignment, Array, align_rows
from .table_columns import Column, Table, compute_keys, convert_to_table

Json = dict[str, Any]

MAX_CELL_COUNT = 20_000_000
MAX_COLUMN_COUNT = 2000
_SAMPLE_ROW_COUNT = 2
_SAMPLE_COLUMN_COUNT = 6
_MAX_CELL_LENGTH = 32
_MAX_NAME_LENGTH = 60
_MAX_LABEL_WORD_COUNT = 3
_HIDDEN_TEXT = "<hidden>"


class TableTooLargeError(Exception):
    """A version has over `MAX_CELL_COUNT` cells or `MAX_COLUMN_COUNT` columns."""


class _KeyedColumn(NamedTuple):
    column: Column
    keys: Array


def diff_variable(old: Mapping[str, object], new: Mapping[str, object], name: str) -> Json:
    """Answer a query for the variable `name` of two stored namespaces."""
    try:
        return {"diff": diff_values(old[name], new[name]), "is_too_large": False}
    except TableTooLargeError:
        return {"diff": None, "is_too_large": True}


def diff_values(old: object, new: object) -> Json | None:
    """Return the diff of two variables, or None unless they are comparable tables or arrays."""
    for value in (old, new):
        # Converting a large array can copy it.
        if isinstance(value, np.ndarray):
            check_table_size(value.size, 1)
    old_table, new_table = convert_to_table(old), convert_to_table(new)
    if old_table is None or new_table is None or old_table.layout != new_table.layout:
        return None
    if old_table.layout and old_table.row_count != new_table.row_count:
        return None  # Its elements are not rows.
    return diff_tables(old_table, new_table)


def check_table_size(row_count: int, column_count: int) -> None:
    """Raise `TableTooLargeError` if a table of this size is not compared."""
    if row_count * max(column_count, 1) > MAX_CELL_COUNT or column_count > MAX_COLUMN_COUNT:
        raise TableTooLargeError


def diff_tables(old: Table, new: Table) -> Json:
    """Return the diff of two tables, or raise `TableTooLargeError`."""
    for table in (old, new):
        check_table_size(table.row_count, len(table.columns))
    return _TableComparison(old, new).describe_changes()


class _TableComparison:
    def __init__(self, old: Table, new: Table) -> None:
        self._old, self._new = old, new
        self._old_columns, self._new_columns = _compute_column_keys(old, new)
        self._old_names = _match_columns(self._old_columns, self._new_columns)
        """By the new name of each column that both versions have."""
        self._credentials = CredentialDetector()
        self._credentials.add_environment_secrets()
        self._alignment = rows = self._align_rows()
        self._changed_rows = {
            name: np.flatnonzero(
                self._old_columns[old_name].keys[rows.old] != self._new_columns[name].keys[rows.new]
            )
            for name, old_name in self._old_names.items()
        }
        """By column, indices into the alignment."""

    def describe_changes(self) -> Json:
        old, new, rows = self._old, self._new, self._alignment
        is_changed = np.zeros(len(rows.new), bool)
        for indices in self._changed_rows.values():
            is_changed[indices] = True
        kept_names = list(self._old_names.values())
        has_labels = old.labels is not None and new.labels is not None
        sample_names = self._select_sample_columns()
        samples = list(self._iter_samples(sample_names)) if self._old_names else []
        return {
            "old_shape": (old.row_count, len(old.columns)),
            "new_shape": (new.row_count, len(new.columns)),
            "rows_added": new.row_count - len(rows.new),
            "rows_removed": old.row_count - len(rows.old),
            "rows_changed": int(is_changed.sum()),
            "rows_reordered": rows.is_reordered,
            "labels_changed": has_labels
            and bool((old.labels[rows.old] != new.labels[rows.new]).any()),
            "columns_reordered": kept_names != [n for n in self._old_columns if n in kept_names],
            "columns": list(self._iter_column_diffs()),
            "sample_columns": [self._format_name(name) for name in sample_names if samples],
            "samples": samples,
        }

    def _align_rows(self) -> Alignment:
        old, new = self._old, self._new
        if not self._old_names or new.layout:
            rows = np.arange(min(old.row_count, new.row_count))
            return Alignment(rows, rows)
        return align_rows(
            [self._old_columns[name].keys for name in self._old_names.values()],
            [self._new_columns[name].keys for name in self._old_names],
            None if old.labels is None or new.labels is None else (old.labels, new.labels),
        )

    def _iter_column_diffs(self) -> Iterator[Json]:
        for name, (column, keys) in self._new_columns.items():
            is_null = keys == NULL_KEY
            fields: Json = {
                "name": self._format_name(name),
                "old_type": None,
                "new_type": column.type_name[:_MAX_NAME_LENGTH],
                "new_nulls": int(is_null.sum()),
            }
            if name not in self._old_names:
                yield fields
                continue
            old_name, changed = self._old_names[name], self._changed_rows[name]
            old_column, old_keys = self._old_columns[old_name]
            was_null = old_keys == NULL_KEY
            filled_count = int(was_null[self._alignment.old[changed]].sum())
            nulled_count = int(is_null[self._alignment.new[changed]].sum())
            fields.update(
                old_name=None if old_name == name else self._format_name(old_name),
                old_type=old_column.type_name[:_MAX_NAME_LENGTH],
                changed=len(changed) - filled_count - nulled_count,
                filled=filled_count,
                nulled=nulled_count,
                old_nulls=int(was_null.sum()),
            )
            pairs = ((fields[f"old_{key}"], fields[f"new_{key}"]) for key in ("type", "nulls"))
            if len(changed) or old_name != name or any(old != new for old, new in pairs):
                yield fields
        kept_names = set(self._old_names.values())
        for name, (column, keys) in self._old_columns.items():
            if name not in kept_names:
                yield {
                    "name": self._format_name(name),
                    "old_type": column.type_name[:_MAX_NAME_LENGTH],
                    "new_type": None,
                    "old_nulls": int((keys == NULL_KEY).sum()),
                }

    def _select_sample_columns(self) -> list[str]:
        """Return the first column and the changed ones, then others, in the table's order."""
        names = list(self._old_names)
        changed = [name for name in names if len(self._changed_rows[name])]
        selected = list(dict.fromkeys([*names[:1], *changed, *names]))[:_SAMPLE_COLUMN_COUNT]
        return [name for name in names if name in selected]

    def _iter_samples(self, names: Sequence[str]) -> Iterator[Json]:
        rows = self._alignment
        old_columns = [self._old_columns[self._old_names[name]] for name in names]
        new_columns = [self._new_columns[name] for name in names]
        # The first change of each column comes before the second of any.
        changes = [self._changed_rows[name][:_SAMPLE_ROW_COUNT].tolist() for name in names]
        indices = [i for rank in range(_SAMPLE_ROW_COUNT) for c in changes for i in c[rank:][:1]]
        for index in sorted(list(dict.fromkeys(indices))[:_SAMPLE_ROW_COUNT]):
            old_row, new_row = int(rows.old[index]), int(rows.new[index])
            new_cells = self._format_row(self._new, new_columns, new_row)
            old_cells = self._format_row(self._old, old_columns, old_row)
            for i, (old, new) in enumerate(zip(old_columns, new_columns)):
                if old.keys[old_row] == new.keys[new_row] and old_cells[i] != _HIDDEN_TEXT:
                    old_cells[i] = new_cells[i]  # Equal values can print differently.
            yield {"label": self._new.format_label(new_row), "old": old_cells, "new": new_cells}
        for side, table, columns, matched in (
            ("old", self._old, old_columns, rows.old),
            ("new", self._new, new_columns, rows.new),
        ):
            for row in np.delete(np.arange(table.row_count), matched)[:_SAMPLE_ROW_COUNT].tolist():
                cells = self._format_row(table, columns, row)
                yield {"label": table.format_label(row), "old": None, "new": None, side: cells}

    def _format_row(
        self, table: Table, columns: Sequence[_KeyedColumn], row: int
    ) -> list[str | None]:
        # In a table of settings, one cell names the credential in another.
        values = (column.get_value(row) for column in table.columns)
        texts = (value for value in values if isinstance(value, str))
        names = [text for text in texts if text.count(" ") < _MAX_LABEL_WORD_COUNT]
        cells: list[str | None] = []
        for column, keys in columns:
            text = str(column.get_value(row))
            labels = [column.name, *column.source_names, *(name for name in names if name != text)]
            is_null = keys[row] == np.uint64(NULL_KEY)
            cells.append(None if is_null else self._format_text(text, labels, _MAX_CELL_LENGTH))
        return cells

    def _format_name(self, name: str) -> str:
        return self._format_text(name, (), _MAX_NAME_LENGTH)

    def _format_text(self, text: str, labels: Sequence[str], max_length: int) -> str:
        if self._credentials.is_credential(text, labels):
            return _HIDDEN_TEXT
        text = text if len(text) <= max_length else f"{text[: max_length - 1]}…"
        return text.encode(errors="backslashreplace").decode()


def _compute_column_keys(old: Table, new: Table) -> list[dict[str, _KeyedColumn]]:
    """Return the columns of each table by a distinct name."""
    tables = []
    for table in (old, new):
        counts: Counter[str] = Counter()
        columns = {}
        for column in table.columns:
            name = column.name or "(unnamed)"
            counts[name] += 1
            columns[f"{name} ({counts[name]})" if counts[name] > 1 else name] = column
        tables.append(columns)
    before, after = tables
    retyped = {n for n in before.keys() & after.keys() if before[n].type_name != after[n].type_name}
    return [
        {n: _KeyedColumn(c, compute_keys(c, parse_text=n in retyped)) for n, c in columns.items()}
        for columns in tables
    ]


def _match_columns(old: dict[str, _KeyedColumn], new: dict[str, _KeyedColumn]) -> dict[str, str]:
    """Return the old name by new name. A renamed column has a similar name or the same values."""
    matches = {name: name for name in new if name in old}
    for get_identity in (
        lambda name, _: re.sub(r"[\W_]", "", name).casefold(),
        lambda _, keys: hash(keys.tobytes()) if len(keys) and keys.min() < keys.max() else None,
    ):
        matched = set(matches.values())
        removed = {get_identity(n, c.keys): n for n, c in old.items() if n not in matched}
        for name, column in new.items() if removed else ():
            identity = name not in matches and get_identity(name, column.keys)
            if identity and identity in removed:
                matches[name] = removed.pop(identity)
    return {name: matches[name] for name in new if name in matches}
