"""The plain-text formatter of data diffs."""

from collections.abc import Sequence

from jupyter_rewind.merge.data_diff import DataDiff, SampleRow

_NULL_TEXT = "null"


def format_data_diff(diff: DataDiff) -> list[str]:
    """Return the notes of `diff`, then its sample rows as a table. The caller escapes the lines."""
    if not diff.samples:
        return list(diff.notes)
    rows = [["", "", *diff.sample_columns], *map(_format_sample, diff.samples)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
    return [*diff.notes, *table]


def _format_sample(row: SampleRow) -> list[str]:
    if row.old is None or row.new is None:
        return [
            "+" if row.old is None else "-",
            row.label,
            *_format_cells(row.old or row.new or ()),
        ]
    pairs = zip(_format_cells(row.old), _format_cells(row.new), strict=True)
    return ["~", row.label, *(old if old == new else f"{old} → {new}" for old, new in pairs)]


def _format_cells(cells: Sequence[str | None]) -> list[str]:
    return [_NULL_TEXT if cell is None else cell for cell in cells]
