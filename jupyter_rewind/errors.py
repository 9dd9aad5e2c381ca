"""The errors that users see. Each carries a `Diagnostic`, whose text is the message."""

from jupyter_rewind.diagnostics.core import Diagnostic


class RewindError(Exception):
    """Rewind refused a request, or failed."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic


class UsageError(RewindError):
    """The command or its arguments are malformed."""


class DamagedError(RewindError):
    """A record or chunk in the store is missing, or fails its checksum."""


class BusyError(RewindError):
    """A cell or a turn is running, and the operation needs `confirm`."""


class StalePlanError(RewindError):
    """The workspace changed between planning an operation and applying it."""
