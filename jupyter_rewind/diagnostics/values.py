"""Messages on live values that a restore cannot take back."""

from jupyter_rewind.diagnostics.core import Code


class ValueCode(Code):
    """Why a live variable differs from its checkpoint."""

    ITERATOR_ADVANCED = "kept live: {reason}, and its position can't go back"
