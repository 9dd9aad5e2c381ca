"""Messages of garbage collection."""

from jupyter_rewind.diagnostics.core import Code


class RetentionCode(Code):
    """Why a collection is refused."""

    AGE_INVALID = "older_than must be 0 or more seconds, not {value} (nothing was deleted)"
