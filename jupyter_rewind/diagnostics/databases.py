"""Messages about the databases that a kernel holds open."""

from jupyter_rewind.diagnostics.core import Code


class DatabaseCode(Code):
    """Why a database is not restored, and notes on one that is."""

    TRANSACTION_OPEN = "it has an open transaction; commit or roll it back, and restore again"
    NOT_STORED = (
        "the kernel of {notebook} has this database open, and it changed, but Rewind writes no "
        "file that is outside the workspace or left out of it"
    )
    EMPTIED = (
        "{path} stays as an empty database and is not deleted, since the kernel of {notebook} has "
        "it open."
    )
    CONNECTION_STALE = (
        "{path} was deleted or replaced while the kernel of {notebook} had it open; connect again "
        "to use the restored file."
    )
    UNCOMMITTED_OMITTED = (
        "{path} had an open transaction at the checkpoint, and goes back to the commit before that."
    )
