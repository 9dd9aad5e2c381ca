"""Messages of data diffs, and of the filter of a diff."""

from jupyter_rewind.diagnostics.core import Code


class DataCode(Code):
    """The lines that describe a change to a table or an array."""

    SIZE = "{rows}, {columns}"
    ROWS_ADDED = "{count} added ({old} → {new})"
    ROWS_REMOVED = "{count} removed ({old} → {new})"
    ROWS_REPLACED = "{added} added, {removed} removed ({old} → {new})"
    ROWS_REORDERED = "rows reordered"
    ROW_LABELS_CHANGED = "row labels changed"
    COLUMNS_ADDED = "{count} added: {names}"
    COLUMNS_REMOVED = "{count} removed: {names}"
    COLUMNS_REORDERED = "columns reordered"
    COLUMN_CHANGED = "{name}: {changes}"
    MORE_COLUMNS_CHANGED = "{count} changed: {names}"
    NO_VALUE_CHANGED = "the same rows and values"
    TOO_LARGE = "no data diff: the table is too large"
    TOO_LARGE_FOR_PREVIEW = "no data diff: too large for a preview; `rewind diff` has it"
    BUDGET_EXCEEDED = "no data diff: too many tables changed; name this one in `rewind diff`"
    UNAVAILABLE = "no data diff: {reason}"


class DiffFilterCode(Code):
    """The paths that a diff is limited to."""

    FILTERED = "In {paths}: {headline}"
    UNKNOWN_SELECTOR = (
        "neither version has a path, cell or variable '{selector}'; check its spelling, or omit it "
        "to list all changes"
    )
