"""Messages about renamed files."""

from jupyter_rewind.diagnostics.core import Code


class RenameCode(Code):
    """Why a change to a renamed file is a conflict."""

    ORIGIN_TAKEN = "it was moved from {origin}, where another file has been put since"
