"""A change to a table or an array, as results list it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.data import DataCode
from jupyter_rewind.diagnostics.formatting import format_count, format_list

_MAX_DESCRIBED_COLUMN_COUNT = 8


@dataclass(frozen=True)
class ColumnDiff:
    """A column that was added, removed, renamed or retyped, or whose values differ."""

    name: str
    old_type: str | None
    """None if the column was added."""
    new_type: str | None
    """None if the column was removed."""
    changed: int = 0
    """Rows of both versions in which a value became another value."""
    filled: int = 0
    """Rows of both versions in which a null became a value."""
    nulled: int = 0
    """Rows of both versions in which a value became null."""
    old_nulls: int = 0
    """The nulls of the whole column, including those in removed rows."""
    new_nulls: int = 0
    old_name: str | None = None
    """Set if the column was renamed."""

    def format_changes(self) -> str:
        """Return text such as `int64 → float64, 3 values changed, 12 nulls filled`."""
        parts = [
            self.old_name and f"renamed from {self.old_name}",
            self.old_type != self.new_type and f"{self.old_type} → {self.new_type}",
            self.changed and f"{format_count(self.changed, 'value')} changed",
            self.filled and f"{format_count(self.filled, 'null')} filled",
            self.nulled and f"{format_count(self.nulled, 'value')} set to null",
        ]
        text = ", ".join(part for part in parts if isinstance(part, str))
        if self.old_nulls == self.new_nulls:
            return text
        nulls = f"nulls {self.old_nulls:,} → {self.new_nulls:,}"
        return f"{text} ({nulls})" if text else nulls


@dataclass(frozen=True)
class SampleRow:
    """One row, with a text or None (a null) for each of `DataDiff.sample_columns`."""

    label: str
    """Its index label or position. In a CSV file, its row number, with 1 for the header."""
    old: tuple[str | None, ...] | None
    """None if the row was added."""
    new: tuple[str | None, ...] | None
    """None if the row was removed."""


@dataclass(frozen=True)
class DataDiff:
    """What changed between two versions of a table or an array."""

    old_shape: tuple[int, int] | None = None
    """The row and column counts. None for a file that was added."""
    new_shape: tuple[int, int] | None = None
    rows_added: int = 0
    rows_removed: int = 0
    rows_changed: int = 0
    """Rows of both versions that differ in a column of both versions."""
    rows_reordered: bool = False
    labels_changed: bool = False
    """Whether a row of both versions has another index label, as after `reset_index`."""
    columns_reordered: bool = False
    columns: tuple[ColumnDiff, ...] = ()
    """Only those that differ."""
    sample_columns: tuple[str, ...] = ()
    samples: tuple[SampleRow, ...] = ()
    omitted: Diagnostic | None = None
    """Why the versions were not compared. The fields above then have their defaults."""
    notes: tuple[str, ...] = field(init=False, default=())
    """The fields above, apart from the samples, as a few lines of English."""

    def __post_init__(self) -> None:
        vars(self).setdefault("notes", tuple(map(str, self.describe_changes())))

    def describe_changes(self) -> list[Diagnostic]:
        """Return one diagnostic for each line of `notes`."""
        if self.omitted:
            return [self.omitted]
        if self.old_shape and self.new_shape:
            changes = [*self._describe_rows(self.old_shape[0], self.new_shape[0])]
            return [*changes, *self._describe_columns()] or [DataCode.NO_VALUE_CHANGED()]
        row_count, column_count = self.old_shape or self.new_shape or (0, 0)
        rows, columns = format_count(row_count, "row"), format_count(column_count, "column")
        return [DataCode.SIZE(rows=rows, columns=columns)]

    def _describe_rows(self, old_count: int, new_count: int) -> Iterator[Diagnostic]:
        old, new = f"{old_count:,}", f"{new_count:,}"
        added, removed = (format_count(n, "row") for n in (self.rows_added, self.rows_removed))
        if self.rows_added and self.rows_removed:
            yield DataCode.ROWS_REPLACED(added=added, removed=removed, old=old, new=new)
        elif self.rows_added:
            yield DataCode.ROWS_ADDED(count=added, old=old, new=new)
        elif self.rows_removed:
            yield DataCode.ROWS_REMOVED(count=removed, old=old, new=new)
        if self.rows_reordered:
            yield DataCode.ROWS_REORDERED()
        if self.labels_changed:
            yield DataCode.ROW_LABELS_CHANGED()

    def _describe_columns(self) -> Iterator[Diagnostic]:
        added = [f"{c.name} ({c.new_type})" for c in self.columns if c.old_type is None]
        removed = [c.name for c in self.columns if c.new_type is None]
        for code, names in ((DataCode.COLUMNS_ADDED, added), (DataCode.COLUMNS_REMOVED, removed)):
            if names:
                listed = format_list(names, _MAX_DESCRIBED_COLUMN_COUNT)
                yield code(count=format_count(len(names), "column"), names=listed)
        if self.columns_reordered:
            yield DataCode.COLUMNS_REORDERED()
        changed = [c for c in self.columns if None not in (c.old_type, c.new_type)]
        # Changed values come first, then changed types.
        changed.sort(key=lambda c: (not c.changed + c.filled + c.nulled, c.old_type == c.new_type))
        for column in changed[:_MAX_DESCRIBED_COLUMN_COUNT]:
            yield DataCode.COLUMN_CHANGED(name=column.name, changes=column.format_changes())
        if others := [column.name for column in changed[_MAX_DESCRIBED_COLUMN_COUNT:]]:
            listed = format_list(others, _MAX_DESCRIBED_COLUMN_COUNT)
            count = format_count(len(others), "more column")
            yield DataCode.MORE_COLUMNS_CHANGED(count=count, names=listed)
